"""``mne-cumulative decode``."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from dataclasses import replace

import mne
import pandas as pd
from mne.utils import logger

from .._files import safe_name, write_csv
from .._folder import open_folder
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
from ..report import make_report, save_report
from ..report.prose import findings
from ..rsa import estimate_sources
from ..study.decoding import add_matrix
from ..study.loading import load, load_epochs, without_later_parts
from . import options
from .features import read_spaces

TABLE, REPORT = "decoding.csv", "report.html"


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
    result_files = {name: f"decoding{tag}.h5" for name, tag in tags.items()}
    pattern_files = {name: f"patterns{tag}-ave.fif" for name, tag in tags.items()}
    if args.patterns is None:
        pattern_files.clear()
    names = [*result_files.values(), *pattern_files.values(), TABLE, REPORT]

    with open_folder(args.out) as folder:
        folder.check(names, args.overwrite)
        data = _gather(args.epochs, spaces, settings)
        window = args.patterns, args.patterns_window
        patterns = {
            file: concept_patterns(data, spaces[name], settings, *window)
            for name, file in pattern_files.items()
        }
        results = _decode(args, data, spaces, settings)
        for name, result in results.items():
            with folder.writing(result_files[name]) as path:
                result.save(path)
            logger.info(f"{name}: {findings(result)}")
        for file, evokeds in patterns.items():
            with folder.writing(file) as path:
                mne.write_evokeds(path, evokeds, verbose="error")
        tables = {name: result.to_data_frame() for name, result in results.items()}
        table = pd.concat(tables, names=["features"]).droplevel(1).reset_index()
        with folder.writing(TABLE) as path:
            write_csv(table, path, overwrite=False)
        with folder.writing(REPORT) as path:
            report = make_report(results, note=_files_read(args))
            save_report(report, path, overwrite=False)
    logger.info(f"Wrote {', '.join(names)} in {folder.path}")
    there = [*folder.path.glob("decoding*.h5"), *folder.path.glob("patterns*-ave.fif")]
    if earlier := sorted({path.name for path in there} - set(names)):
        logger.warning(
            f"Kept from an earlier run, and not in the report: {', '.join(earlier)}"
        )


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
    file: str, spaces: Mapping[str, FeatureSpace], settings: Settings
) -> ConceptData:
    """Return a recording's data, not whitened yet."""
    known = [label for space in spaces.values() for label in space.labels]
    return replace(settings, noise_cov=None).gather(load_epochs(file), known)


def _decode(
    args: Namespace,
    data: ConceptData,
    spaces: Mapping[str, FeatureSpace],
    settings: Settings,
) -> dict[str, DecodingResult]:
    test = None
    if args.inverse:
        data = estimate_sources(
            data,
            load(args.inverse, mne.minimum_norm.read_inverse_operator),
            labels=args.label and [load(file, mne.read_label) for file in args.label],
            **options.source_options(args),
        )
    elif file := args.test_file or args.transfer_to:
        data, test = match_recordings(data, _gather(file, spaces, settings))
    results = decode_concepts(
        data.whiten(settings.noise_cov),
        spaces,
        add_matrix(settings, data, False if args.windows else None),
        test=test and test.whiten(settings.noise_cov),
        transfer=bool(args.transfer_to),
        n_jobs=args.n_jobs,
    )
    warn_about_alphas(settings, results.values())
    return results


def _files_read(args: Namespace) -> str:
    files = [args.epochs, args.test_file, args.transfer_to, args.inverse]
    files += [*(args.label or ()), *(args.noise_files or ()), *args.features]
    return f"Files read: {', '.join(filter(None, files))}."
