"""``mne-cumulative decode``."""

from argparse import Namespace
from typing import Any

import mne
import pandas as pd

from .._files import atomic_path, check_writable, make_folder, safe_name, write_csv
from ..decoding import compute_patterns, decode
from ..inputs import gather_concepts
from ..inputs.epochs import as_epochs
from ..report import make_report, save_report
from ..report.prose import findings
from ..rsa import concept_source_estimates
from ..study.participants import load, read_epochs
from .options import decoding_options, generalizes, read_spaces

_BINNING = ("concepts", "picks", "tmin", "tmax", "bin_width")


def run(args: Namespace) -> None:
    """Decode one recording, and write its results, table and report."""
    _check(args)
    spaces = read_spaces(args)
    epochs = load(args.epochs, read_epochs)
    options = decoding_options(args)
    options["windows"] += ["generalizing"] * generalizes(args, spaces)
    options["noise_cov"] = args.noise_cov and load(args.noise_cov[0], mne.read_cov)
    for name in ("test_set", "transfer_to"):
        if file := getattr(args, name):
            options[name] = load(file, read_epochs)

    out = make_folder(args.out)
    tags = {name: f"-{safe_name(name)}" if len(spaces) > 1 else "" for name in spaces}
    result_files = {name: out / f"decoding{tag}.h5" for name, tag in tags.items()}
    pattern_files = {name: out / f"patterns{tag}-ave.fif" for name, tag in tags.items()}
    if args.patterns is None:
        pattern_files.clear()
    table_file, report_file = out / "decoding.csv", out / "report.html"
    files = [*result_files.values(), *pattern_files.values(), table_file, report_file]
    for path in files:
        check_writable(path, args.overwrite)

    shared = (*_BINNING, "window_width", "noise_cov", "estimator")
    patterns = {
        name: compute_patterns(
            epochs,
            spaces[name],
            args.patterns,
            window=args.patterns_window,
            **{key: options[key] for key in shared},
        )
        for name in pattern_files
    }
    data: Any = epochs
    if args.inverse:
        data, options = _to_sources(args, epochs, options, next(iter(spaces.values())))
    results = decode(data, spaces, **options)

    for name, result in results.items():
        result.save(result_files[name], overwrite=args.overwrite)
        mne.utils.logger.info(f"{name}: {findings(result)}")
    for name, evokeds in patterns.items():
        with atomic_path(pattern_files[name], overwrite=args.overwrite) as partial:
            mne.write_evokeds(partial, evokeds, verbose="error")
    tables = {name: result.to_data_frame() for name, result in results.items()}
    table = pd.concat(tables, names=["features"]).droplevel(1).reset_index()
    write_csv(table, table_file, overwrite=args.overwrite)
    inputs = (
        "epochs",
        "test_set",
        "transfer_to",
        "inverse",
        "label",
        "noise_cov",
        "features",
    )
    given = "; ".join(
        f"{name}: {value if isinstance(value, str) else ', '.join(value)}"
        for name in inputs
        if (value := getattr(args, name))
    )
    report = make_report(results, note=f"Files read. {given}")
    save_report(report, report_file, overwrite=args.overwrite)
    mne.utils.logger.info(f"Wrote {', '.join(path.name for path in files)} in {out}")
    earlier = {*out.glob("decoding*.h5"), *out.glob("patterns*-ave.fif")} - set(files)
    if earlier:
        names = ", ".join(sorted(path.name for path in earlier))
        mne.utils.logger.warning(
            f"Kept from an earlier run, and not in the report: {names}"
        )


def _check(args: Namespace) -> None:
    if args.test_set and (args.hold_out or args.transfer_to):
        raise ValueError("--test-set goes with neither --hold-out nor --transfer-to.")
    if args.noise_cov and len(args.noise_cov) > 1:
        raise ValueError("--noise-cov takes one file here.")
    if args.label and not args.inverse:
        raise ValueError("--label needs --inverse.")
    sensor_only = (
        args.picks,
        args.noise_cov,
        args.test_set,
        args.transfer_to,
        args.patterns,
    )
    if args.inverse and any(value is not None for value in sensor_only):
        raise ValueError(
            "--inverse goes with none of --picks, --noise-cov, --test-set, "
            "--transfer-to and --patterns."
        )


def _to_sources(
    args: Namespace, epochs: mne.BaseEpochs, options: dict[str, Any], space: Any
) -> tuple[list[Any], dict[str, Any]]:
    """Return binned source estimates, and the options to decode them with."""
    binning = {key: options[key] for key in (*_BINNING, "categories")}
    binned = gather_concepts(epochs, known=space.labels, **binning)
    inverse = load(args.inverse, mne.minimum_norm.read_inverse_operator)
    # Signed currents keep the information that their magnitude would lose.
    free = inverse["source_ori"] != mne.io.constants.FIFF.FIFFV_MNE_FIXED_ORI
    orientation = "normal" if inverse["src"].kind == "surface" else "vector"
    stcs, concepts = concept_source_estimates(
        as_epochs(binned),
        inverse,
        concepts="concept",
        pick_ori=orientation if free else None,
        verbose=False,
    )
    if binned.categories is not None:
        options["categories"] = dict(
            zip(binned.concepts, binned.categories, strict=True)
        )
    labels = args.label and [load(file, mne.read_label) for file in args.label]
    return stcs, dict(options, concepts=concepts, picks=labels, tmin=None, tmax=None)
