"""``mne-cumulative decode``."""

import uuid
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import mne
import pandas as pd
from mne.utils import logger

from .._files import safe_name
from .._folder import OutputFolder, open_folder
from ..arrivals import Arrivals, filter_noise, time_arrivals
from ..decoding import (
    DecodingResult,
    Settings,
    SharedSettings,
    TrialSettings,
    concept_patterns,
    decode_concepts,
    decode_target,
    target_patterns,
    warn_about_alphas,
)
from ..decoding.design import match_recordings
from ..features import FeatureSpace
from ..inputs import CUMULATIVE, ConceptData, curve_kinds
from ..report import REPORT, write_report
from ..rsa import estimate_sources
from ..study.concepts import MAX_TO_GENERALIZE, add_matrix
from ..study.loading import load, load_epochs, without_later_parts
from . import options
from .features import read_spaces
from .output import arrivals_table, write_table

TABLE, ARRIVALS = "decoding.csv", "arrivals.csv"
# With several feature spaces, each has one of these.
_FORMS = "decoding{}.h5", "patterns{}-ave.fif", "arrivals{}.h5"


def add_arguments(parser: ArgumentParser) -> None:
    """Add this command's arguments."""
    add = parser.add_argument
    add("epochs", metavar="EPOCHS", help="an -epo.fif file")
    # Unlike nargs="*", this also finds files that come after a flag.
    add(
        "features",
        nargs="+",
        metavar="FEATURES",
        help="tables, .npz or .mat files; none with a target",
    ).required = False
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


class _Found(NamedTuple):
    """Each by feature space or target."""

    results: dict[str, DecodingResult]
    patterns: dict[str, list[mne.Evoked]]
    arrivals: dict[str, Arrivals]


def run(args: Namespace) -> None:
    """Decode one recording, and write its results, table and report."""
    # The shell may have put all parts of a split file in the place of EPOCHS.
    files = [args.epochs, *(args.features or ())]
    args.epochs, *args.features = (files[n] for n in without_later_parts(files))
    _check(args)
    chosen, spaces = options.settings_options(args), read_spaces(args)
    chosen["noise_cov"] = args.noise_files and load(args.noise_files[0], mne.read_cov)
    # Arrivals are of one recording, and the curves would be of the other.
    args.arrivals &= bool(spaces) and not (args.test_file or args.transfer_to)
    tags = {name: f"-{safe_name(name)}" for name in spaces if len(spaces) > 1}
    wanted = compress(_FORMS, [True, args.patterns is not None, args.arrivals])
    names = [form.format(tag) for form in wanted for tag in tags.values() or [""]]
    names += [TABLE, *[ARRIVALS] * args.arrivals, REPORT]
    with open_folder(args.out) as folder:
        folder.check(names, args.overwrite)
        if spaces:
            found = _decode_features(args, spaces, Settings(**chosen))
        else:
            found = _decode_target(args, TrialSettings(**chosen))
        findings = _write(folder, found, tags, _files_read(args))
    logger.info("\n\n".join([*findings, f"Wrote {', '.join(names)} in {folder.path}"]))
    there = [path for form in _FORMS for path in folder.path.glob(form.format("*"))]
    if earlier := sorted({path.name for path in there} - set(names)):
        logger.warning(
            f"Kept from an earlier run, and not in the report: {', '.join(earlier)}"
        )


def _decode_features(
    args: Namespace, spaces: Mapping[str, FeatureSpace], settings: Settings
) -> _Found:
    known = [label for space in spaces.values() for label in space.labels]
    # Whitening waits until a second recording's channels are matched.
    gather = replace(settings, noise_cov=None).gather
    data = gather(
        load_epochs(args.epochs), known, noise=settings.denoise or args.arrivals
    )
    patterns = {
        name: concept_patterns(
            data, space, settings, args.patterns, args.patterns_window
        )
        for name, space in spaces.items()
        if args.patterns is not None
    }
    test = None
    if file := args.test_file or args.transfer_to:
        data, test = match_recordings(data, gather(load_epochs(file), known))
        test = test.whiten(settings.noise_cov)
    data = _as_decoded(args, data, settings)
    results = decode_concepts(
        data,
        spaces,
        add_matrix(settings, len(data.concepts), False if args.windows else None),
        test=test,
        transfer=bool(args.transfer_to),
        n_jobs=args.n_jobs,
    )
    warn_about_alphas(settings, results.values())
    arrivals = {}
    if args.arrivals:
        arrivals = time_arrivals([filter_noise(data)], spaces, rng=settings.seed)
    return _Found(results, patterns, arrivals)


def _decode_target(args: Namespace, settings: TrialSettings) -> _Found:
    name, patterns = str(settings.name("target")), {}
    data = replace(settings, noise_cov=None).gather(load_epochs(args.epochs))
    if args.patterns is not None:
        patterns[name] = target_patterns(
            data, settings, args.patterns, args.patterns_window
        )
    result = decode_target(
        _as_decoded(args, data, settings), settings, n_jobs=args.n_jobs
    )
    return _Found({name: result}, patterns, {})


def _as_decoded(
    args: Namespace, data: ConceptData, settings: SharedSettings
) -> ConceptData:
    if not args.inverse:
        return data.whiten(settings.noise_cov)
    inverse = load(args.inverse, mne.minimum_norm.read_inverse_operator)
    labels = args.label and [load(file, mne.read_label) for file in args.label]
    return estimate_sources(
        data, inverse, labels=labels, **options.source_options(args)
    )


def _write(
    folder: OutputFolder, found: _Found, tags: Mapping[str, str], note: str
) -> list[str]:
    """Write everything, and return the findings."""
    # These have no source, so that an earlier run's of other spaces stay.
    for name, result in found.results.items():
        decoding, patterns, timed = (form.format(tags.get(name, "")) for form in _FORMS)
        with folder.writing(decoding) as path:
            result.save(path)
        if found.patterns:
            with folder.writing(patterns) as path:
                mne.write_evokeds(path, found.patterns[name], verbose="error")
        if found.arrivals:
            with folder.writing(timed) as path:
                found.arrivals[name].save(path)
    run, tables = uuid.uuid4().hex, {k: _table(v) for k, v in found.results.items()}
    write_table(folder, TABLE, pd.concat(tables, names=["features"]).droplevel(1), run)
    if found.arrivals:
        write_table(folder, ARRIVALS, arrivals_table(found.arrivals), run)
    findings = write_report(
        folder, found.results, arrivals=found.arrivals, note=note, source=run
    )
    folder.remove_outdated(run)
    return findings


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
    if options.has_target(args) and (args.test_file or args.transfer_to):
        raise ValueError("--test-set and --transfer-to go with features only.")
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


def _files_read(args: Namespace) -> str:
    files = [args.epochs, args.test_file, args.transfer_to, args.inverse]
    files += [*(args.label or ()), *(args.noise_files or ()), *args.features]
    return f"Files read: {', '.join(filter(None, files))}."
