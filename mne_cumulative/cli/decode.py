"""``mne-cumulative decode``."""

import uuid
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from dataclasses import replace
from itertools import compress

import mne
import pandas as pd
from mne.utils import logger

from .._files import safe_name
from .._folder import open_folder
from ..arrivals import filter_noise, time_arrivals
from ..decoding import (
    DecodingResult,
    Settings,
    concept_patterns,
    decode_concepts,
    warn_about_alphas,
)
from ..decoding.design import match_recordings
from ..features import FeatureSpace
from ..inputs import CUMULATIVE, ConceptData, curve_kinds
from ..report import write_report
from ..rsa import estimate_sources
from ..study.decoding import MAX_TO_GENERALIZE, add_matrix
from ..study.loading import load, load_epochs, without_later_parts
from . import options
from .features import read_spaces
from .output import REPORT, arrivals_table, write_table

TABLE, ARRIVALS = "decoding.csv", "arrivals.csv"
# With several feature spaces, each has one of these.
_FORMS = _DECODING, _TIMED, _PATTERNS = (
    "decoding{}.h5",
    "arrivals{}.h5",
    "patterns{}-ave.fif",
)


def add_arguments(parser: ArgumentParser) -> None:
    """Add this command's arguments."""
    add = parser.add_argument
    add("epochs", metavar="EPOCHS", help="an -epo.fif file")
    add("features", nargs="+", metavar="FEATURES", help="tables, .npz or .mat files")
    options.add_analysis_arguments(parser)
    add("--n-jobs", type=int, metavar="N", help="threads (default: all)")
    add = parser.add_argument_group("a second recording").add_argument
    add(
        "--test-set",
        dest="test_file",
        metavar="EPOCHS",
        help="a fixed test set of other concepts",
    )
    add("--transfer-to", metavar="EPOCHS", help="test on the same concepts in this")
    add = parser.add_argument_group("sources and patterns").add_argument
    add("--inverse", metavar="FILE", help="decode this inverse operator's estimates")
    add("--label", nargs="+", metavar="FILE", help="only those in these .label files")
    add(
        "--patterns",
        type=float,
        metavar="TIME",
        help="save the patterns of the window that ends then",
    )
    add(
        "--patterns-window",
        choices=curve_kinds(),
        default=CUMULATIVE.name,
        help=options.DEFAULT,
    )
    options.add_source_arguments(parser)


def run(args: Namespace) -> None:
    """Decode one recording, and write its results, table and report."""
    _check(args)
    # The shell may have put all parts of a split file in the place of EPOCHS.
    files = [args.epochs, *args.features]
    args.epochs, *args.features = (files[n] for n in without_later_parts(files))
    spaces = read_spaces(args)
    cov = args.noise_files and load(args.noise_files[0], mne.read_cov)
    settings = Settings(noise_cov=cov, **options.settings_options(args))
    tags = {name: f"-{safe_name(name)}" if len(spaces) > 1 else "" for name in spaces}
    wanted = compress(_FORMS, [True, args.arrivals, args.patterns is not None])
    names = [form.format(tag) for form in wanted for tag in tags.values()]
    names += [TABLE, *[ARRIVALS] * args.arrivals, REPORT]

    with open_folder(args.out) as folder:
        folder.check(names, args.overwrite)
        data = _gather(args.epochs, spaces, settings, settings.denoise or args.arrivals)
        window = args.patterns, args.patterns_window
        patterns = {
            _PATTERNS.format(tag): concept_patterns(
                data, spaces[name], settings, *window
            )
            for name, tag in tags.items()
            if args.patterns is not None
        }
        data, test = _train_and_test(args, data, spaces, settings)
        results = decode_concepts(
            data,
            spaces,
            add_matrix(settings, data, False if args.windows else None),
            test=test,
            transfer=bool(args.transfer_to),
            n_jobs=args.n_jobs,
        )
        warn_about_alphas(settings, results.values())
        run = uuid.uuid4().hex
        # Without a source, the results of an earlier run's other spaces stay.
        for name, result in results.items():
            with folder.writing(_DECODING.format(tags[name])) as path:
                result.save(path)
        for file, evokeds in patterns.items():
            with folder.writing(file) as path:
                mne.write_evokeds(path, evokeds, verbose="error")
        tables = {name: _table(result) for name, result in results.items()}
        write_table(
            folder, TABLE, pd.concat(tables, names=["features"]).droplevel(1), run
        )
        arrivals = {}
        if args.arrivals:
            arrivals = time_arrivals([filter_noise(data)], spaces, rng=settings.seed)
            write_table(folder, ARRIVALS, arrivals_table(arrivals), run)
        for name, timed in arrivals.items():
            with folder.writing(_TIMED.format(tags[name])) as path:
                timed.save(path)
        note = _files_read(args)
        found = write_report(folder, results, arrivals=arrivals, note=note, source=run)
        folder.remove_outdated(run)
    logger.info("\n\n".join([*found, f"Wrote {', '.join(names)} in {folder.path}"]))
    there = [path for form in _FORMS for path in folder.path.glob(form.format("*"))]
    if earlier := sorted({path.name for path in there} - set(names)):
        logger.warning(
            f"Kept from an earlier run, and not in the report: {', '.join(earlier)}"
        )


def _table(result: DecodingResult) -> pd.DataFrame:
    """List each concept's curves while that is small, and otherwise their means."""
    means = result.to_data_frame(average=True).drop(columns=["sem", "gain_sem"])
    if len(result.concepts) > MAX_TO_GENERALIZE or not result.curve_kinds:
        return means
    curves = replace(
        result, windows={kind: result[kind] for kind in result.curve_kinds}
    )
    table = curves.to_data_frame()
    if "test_time" in means:
        table.insert(3, "test_time", table["time"])
    return pd.concat([table, means[~means["window"].isin(result.curve_kinds)]])


def _check(args: Namespace) -> None:
    if args.test_file and (args.test_set or args.transfer_to):
        raise ValueError("--test-set goes with neither --hold-out nor --transfer-to.")
    if args.noise_files and len(args.noise_files) > 1:
        raise ValueError("--noise-cov takes one file here.")
    if (args.label or args.orientation) and not args.inverse:
        raise ValueError("--label and --orientation need --inverse.")
    sensor_only = args.picks or args.noise_files or args.test_file or args.transfer_to
    if args.inverse and (sensor_only or args.patterns is not None):
        raise ValueError(
            "--inverse goes with none of --picks, --noise-cov, --test-set, "
            "--transfer-to and --patterns."
        )


def _gather(
    file: str, spaces: Mapping[str, FeatureSpace], settings: Settings, noise: bool
) -> ConceptData:
    """Return a recording's data, not whitened yet."""
    known = [label for space in spaces.values() for label in space.labels]
    return replace(settings, noise_cov=None).gather(
        load_epochs(file), known, noise=noise
    )


def _train_and_test(
    args: Namespace,
    data: ConceptData,
    spaces: Mapping[str, FeatureSpace],
    settings: Settings,
) -> tuple[ConceptData, ConceptData | None]:
    if args.inverse:
        inverse = load(args.inverse, mne.minimum_norm.read_inverse_operator)
        labels = args.label and [load(file, mne.read_label) for file in args.label]
        how = options.source_options(args)
        return estimate_sources(data, inverse, labels=labels, **how), None
    if file := args.test_file or args.transfer_to:
        data, test = match_recordings(data, _gather(file, spaces, settings, False))
        return data.whiten(settings.noise_cov), test.whiten(settings.noise_cov)
    return data.whiten(settings.noise_cov), None


def _files_read(args: Namespace) -> str:
    files = [args.epochs, args.test_file, args.transfer_to, args.inverse]
    files += [*(args.label or ()), *(args.noise_files or ()), *args.features]
    return f"Files read: {', '.join(filter(None, files))}."
