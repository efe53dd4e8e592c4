"""The arguments that decode and study share."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import fields
from inspect import signature
from typing import Any

from .._options import add_arguments
from ..decoding import Settings, ZeroShotRegressor
from ..inputs import DEFAULT_WINDOWS
from ..rsa import estimate_sources
from ..study.decoding import MAX_TO_GENERALIZE
from ..study.run import DEFAULT_SEED
from .features import add_table_arguments, find_confounds

DEFAULT = "default: %(default)s"
# Signed currents keep the information that their magnitude would lose.
_ORIENTATIONS = {"signed": "signed", "magnitude": None}


def default_of(function: Callable[..., object], parameter: str) -> object:
    """Return a function's own default, so that a flag need not repeat it."""
    return signature(function).parameters[parameter].default


def add_analysis_arguments(parser: ArgumentParser) -> None:
    """Add a flag for each setting, and those that stand for objects."""
    add = parser.add_argument
    add("--out", required=True, metavar="DIR", help="the folder for the results")
    add_arguments(parser, Settings, exclude=["windows", "paper"])
    parser.set_defaults(rng=DEFAULT_SEED)
    flag = next(f.metadata["flag"] for f in fields(Settings) if f.name == "windows")
    add(
        "--windows",
        **flag,
        metavar="KIND",
        help=f"of %(choices)s (default: {' and '.join(DEFAULT_WINDOWS)} and, up to "
        f"{MAX_TO_GENERALIZE} concepts, the generalization matrix of a single "
        "recording or the grand average)",
    )
    add(
        "--noise-cov",
        nargs="+",
        dest="noise_files",
        metavar="FILE",
        help="whiten with this covariance; in a study, one or one each",
    )
    add("--alphas", nargs="+", type=float, help="the ridge penalties to choose from")
    add("--alpha-per-target", action="store_true", help="one penalty for each feature")
    add(
        "--paper",
        action="store_true",
        help="the authors' choices (gradiometers, resampling, an alpha for each "
        "feature, magnitudes of sources), tests (refits, each concept's plateau, "
        "clusters in each window alone), tables and figures; a study takes hours",
    )
    add(
        "--no-arrivals",
        dest="arrivals",
        action="store_false",
        help="skip timing when new information arrives",
    )
    add_table_arguments(parser)


def add_source_arguments(parser: ArgumentParser) -> None:
    """Add the options of source estimates."""
    add = parser.add_argument_group("source estimates, with --inverse").add_argument
    add(
        "--method",
        default=default_of(estimate_sources, "method"),
        choices=("MNE", "dSPM", "sLORETA", "eLORETA"),
        help=DEFAULT,
    )
    add(
        "--orientation",
        choices=_ORIENTATIONS,
        help="keep the currents' sign (the default), or take their magnitude",
    )


def source_options(args: Namespace) -> dict[str, Any]:
    """Return the arguments of `estimate_sources`."""
    default = "magnitude" if args.paper else "signed"
    return dict(method=args.method, pick_ori=_ORIENTATIONS[args.orientation or default])


def settings_options(args: Namespace) -> dict[str, Any]:
    """Return the fields of `Settings` that the arguments give."""
    given = {f.name: getattr(args, f.name) for f in fields(Settings) if f.name in args}
    given["confounds"] = find_confounds(args)
    per_target = args.alpha_per_target or args.paper
    if args.paper:
        sensors = args.command == "study" or not args.inverse
        given |= dict(resample=True, picks=args.picks or ("grad" if sensors else None))
    return given | dict(
        estimator=ZeroShotRegressor(alphas=args.alphas, alpha_per_target=per_target),
        windows=args.windows or DEFAULT_WINDOWS,
    )
