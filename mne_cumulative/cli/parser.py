"""The commands' arguments."""

from argparse import ArgumentParser
from typing import Any

from .. import __version__


def make_parser() -> ArgumentParser:
    """Build the parser of all commands."""
    parser = ArgumentParser(
        prog="mne-cumulative",
        description="When, where and for how long does the brain gather information "
        "about a stimulus?",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, (summary, add_arguments) in {
        "demo": ("Run the whole analysis on a simulated group.", _demo),
        "decode": ("Decode features from one recording.", _decode),
        "study": ("Analyse a group; an interrupted run resumes.", _study),
        "features": ("Make features files from pictures or words.", _features),
    }.items():
        command = commands.add_parser(name, help=summary, description=summary)
        add_arguments(command)
        command.add_argument(
            "--overwrite", action="store_true", help="replace earlier output"
        )
        command.add_argument("--quiet", action="store_true", help="show no progress")
    return parser


def _number_or_text(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


def _demo(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--out",
        default="mne-cumulative-demo",
        metavar="DIR",
        help="default: %(default)s",
    )
    add("--participants", type=int, default=6, metavar="N", help="default: %(default)s")
    add("--n-concepts", type=int, default=60, metavar="N", help="default: %(default)s")
    add(
        "--n-permutations",
        type=int,
        default=200,
        metavar="N",
        help="default: %(default)s",
    )
    add(
        "--scenario",
        choices=("accumulation", "maintenance", "none"),
        default="accumulation",
        help="what is planted (default: %(default)s)",
    )
    add("--seed", type=int, default=0, help="default: %(default)s")


def _shared(parser: ArgumentParser) -> Any:
    """Add what decode and study have in common; return the folds' group."""
    add = parser.add_argument
    add("--out", required=True, metavar="DIR", help="the folder for the results")
    add(
        "--concepts",
        metavar="COLUMN",
        help="metadata column of labels (default: event names)",
    )
    add = parser.add_argument_group("feature tables").add_argument
    add(
        "--n-components",
        type=_number_or_text,
        metavar="N",
        help="PCA in each fold: a number or 'all'",
    )
    add(
        "--labels",
        type=_number_or_text,
        metavar="COLUMN",
        help="the labels' name, or position from 0",
    )
    add(
        "--vectors",
        nargs="+",
        type=_number_or_text,
        metavar="COLUMN",
        help="the features' columns",
    )
    add(
        "--header",
        choices=("yes", "no"),
        help="whether the first row names the columns",
    )
    add(
        "--skip-rows",
        type=int,
        default=0,
        metavar="N",
        help="rows to ignore at the top",
    )
    add("--sep", help="the character between cells")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark")
    add("--encoding", default="utf-8-sig", help="default: UTF-8")
    add("--sheet", type=_number_or_text, help="the sheet of a workbook")
    add = parser.add_argument_group(
        "brain data and windows (times in seconds)"
    ).add_argument
    add(
        "--picks",
        nargs="+",
        metavar="PICK",
        help="channel types or names (default: good data channels)",
    )
    add("--tmin", type=float, default=0.0, help="start of the first bin (default: 0)")
    add("--tmax", type=float, help="end of the last bin (default: the data's end)")
    add(
        "--bin-width",
        type=float,
        default=0.02,
        metavar="WIDTH",
        help="default: %(default)s",
    )
    add(
        "--window-width",
        type=float,
        metavar="WIDTH",
        help="of sliding windows (default: one bin)",
    )
    add(
        "--windows",
        nargs="+",
        choices=("sliding", "cumulative", "average", "generalizing"),
        metavar="KIND",
        help="of %(choices)s (default: sliding and cumulative, and generalizing for "
        "a single recording or the grand average, up to 150 concepts)",
    )
    add(
        "--noise-cov",
        nargs="+",
        metavar="FILE",
        help="whiten with this covariance; in a study, one or one each",
    )
    add = parser.add_argument_group("model and tests").add_argument
    add(
        "--alphas",
        nargs="+",
        type=float,
        metavar="ALPHA",
        help="the ridge penalties to choose from",
    )
    add("--alpha-per-target", action="store_true", help="one penalty for each feature")
    add(
        "--scoring",
        default="euclidean",
        help="euclidean (default), cosine, rank, 2-vs-2 or top-K",
    )
    add(
        "--n-permutations",
        type=int,
        default=1000,
        metavar="N",
        help="default: %(default)s",
    )
    add(
        "--permute",
        choices=("concepts", "within-categories"),
        default="concepts",
        help="default: %(default)s",
    )
    add(
        "--correction",
        choices=("fdr", "max", "cluster"),
        default="fdr",
        help="default: %(default)s",
    )
    add(
        "--seed", type=int, default=0, help="of the permutations (default: %(default)s)"
    )
    folds = parser.add_argument_group("folds")
    add = folds.add_argument
    add(
        "--cv",
        type=_number_or_text,
        help="a number of folds, leave-one-out, leave-two-out or "
        "leave-one-category-out",
    )
    add(
        "--categories",
        metavar="COLUMN",
        help="metadata column of categories (default: the features' own)",
    )
    add(
        "--hold-out",
        nargs="+",
        metavar="CONCEPT",
        help="hold these out as a fixed test set",
    )
    return folds


def _decode(parser: ArgumentParser) -> None:
    parser.add_argument("epochs", metavar="EPOCHS", help="an -epo.fif file")
    parser.add_argument(
        "features", nargs="+", metavar="FEATURES", help="tables, .npz or .mat files"
    )
    add = _shared(parser).add_argument
    add("--test-set", metavar="EPOCHS", help="a fixed test set of other concepts")
    add(
        "--transfer-to",
        metavar="EPOCHS",
        help="test on this recording of the same concepts",
    )
    add = parser.add_argument_group("sources and patterns").add_argument
    add(
        "--inverse",
        metavar="FILE",
        help="decode the source estimates of this inverse operator",
    )
    add(
        "--label",
        nargs="+",
        metavar="FILE",
        help="and only those in these .label files",
    )
    add(
        "--patterns",
        type=float,
        metavar="TIME",
        help="save the patterns of the window that ends then",
    )
    add(
        "--patterns-window",
        choices=("cumulative", "sliding", "average"),
        default="cumulative",
        help="default: %(default)s",
    )
    parser.add_argument(
        "--n-jobs", type=int, metavar="N", help="threads (default: all)"
    )


def _study(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "epochs",
        nargs="+",
        metavar="EPOCHS",
        help="an -epo.fif file for each participant",
    )
    add(
        "--features",
        nargs="+",
        required=True,
        metavar="FILE",
        help="tables, .npz or .mat files",
    )
    add(
        "--paper",
        action="store_true",
        help="the authors' choices: gradiometers, resampling, an alpha for each "
        "feature, and the first window for a curve that never improves (hours)",
    )
    _shared(parser)
    add = parser.add_argument_group(
        "searchlight RSA (files in the order of EPOCHS)"
    ).add_argument
    add(
        "--inverse",
        nargs="+",
        metavar="FILE",
        help="each participant's inverse operator",
    )
    add("--morph", nargs="+", metavar="FILE", help="each participant's morph to --src")
    add("--src", metavar="FILE", help="the group's source space")
    add(
        "--method",
        default="dSPM",
        choices=("MNE", "dSPM", "sLORETA", "eLORETA"),
        help="default: %(default)s",
    )
    add(
        "--radius",
        type=float,
        default=0.02,
        help="of a patch, in metres (default: %(default)s)",
    )
    add(
        "--exclude",
        nargs="+",
        metavar="FILE",
        help=".label files to leave out, such as the medial wall",
    )
    add(
        "--cluster-times",
        nargs="+",
        type=float,
        metavar="TIME",
        help="the windows to test (default: all)",
    )
    add(
        "--cluster-permutations",
        type=int,
        default=5000,
        metavar="N",
        help="default: %(default)s",
    )
    add(
        "--joint",
        action="store_true",
        help="let clusters extend over time, and correct over it",
    )
    add = parser.add_argument_group("parallel work").add_argument
    add(
        "--n-jobs",
        type=int,
        metavar="N",
        help="participants at once (default: in turn, on all cores)",
    )
    add(
        "--scheduler",
        metavar="ADDRESS",
        help="run on the Dask cluster with this scheduler",
    )


def _features(parser: ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add(
        "--pictures",
        metavar="DIR",
        help="a folder of pictures for each concept, through CORnet-S",
    )
    add("--vectors", metavar="FILE", help="a word2vec, GloVe or fastText file")
    parser.add_argument(
        "--out",
        required=True,
        metavar="PATH",
        help="an .npz file or, for several layers, a folder",
    )
    add = parser.add_argument_group("words").add_argument
    add(
        "--words",
        nargs="+",
        metavar="WORD",
        help="the concepts; CONCEPT=WORD looks up another word",
    )
    add(
        "--words-from",
        metavar="FILE",
        help="a UTF-8 text file with one such entry a line",
    )
    add = parser.add_argument_group("pictures").add_argument
    add(
        "--weights", metavar="FILE", help="a CORnet-S checkpoint (default: download it)"
    )
    add(
        "--layers",
        nargs="+",
        default=["V1", "V2", "V4", "IT"],
        metavar="LAYER",
        help="default: V1 V2 V4 IT",
    )
    add(
        "--recurrent-pass",
        type=int,
        default=0,
        metavar="N",
        help="default: %(default)s",
    )
    add("--batch-size", type=int, default=8, metavar="N", help="default: %(default)s")
    add("--device", help="such as cuda (default: the CPU)")
