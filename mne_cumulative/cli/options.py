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
from .features import add_table_arguments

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
    return dict(
        method=args.method, pick_ori=_ORIENTATIONS[args.orientation or "signed"]
    )


def settings_options(args: Namespace) -> dict[str, Any]:
    """Return the fields of `Settings` that the arguments give."""
    given = {each.name: getattr(args, each.name, None) for each in fields(Settings)}
    ridge = ZeroShotRegressor(
        alphas=args.alphas, alpha_per_target=args.alpha_per_target
    )
    return {name: value for name, value in given.items() if name in args} | dict(
        estimator=ridge, windows=args.windows or DEFAULT_WINDOWS
    )
