"""The arguments that decode and study share."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import fields
from inspect import signature
from typing import Any

from .._options import add_arguments
from ..decoding import Settings, TrialSettings, ZeroShotRegressor
from ..inputs import DEFAULT_WINDOWS
from ..rsa import estimate_sources
from ..study.concepts import MAX_TO_GENERALIZE
from ..study.run import DEFAULT_SEED
from ..study.targets import target_options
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
    trials = parser.add_argument_group(
        "a target in place of features",
        "--scoring is then roc_auc, balanced_accuracy or correlation, and --cv a "
        "number of folds of trials (default: 5).",
    )
    shared = [each.name for each in fields(Settings)]
    add_arguments(trials, TrialSettings, shared)  # type: ignore[arg-type]
    trials.add_argument(
        "--target-events",
        nargs="*",
        metavar="TAG",
        help="decode the event names, or which of these tags they have",
    )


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


def has_target(args: Namespace) -> bool:
    """Tell whether a target is to be decoded, and not features."""
    chosen = bool(args.features), bool(args.target), args.target_events is not None
    if sum(chosen) != 1:
        raise ValueError("Give one of: features files, --target and --target-events.")
    if args.features and (args.groups or args.pseudo_trials):
        raise ValueError("--groups and --pseudo-trials go with a target.")
    return not args.features


def settings_options(args: Namespace) -> dict[str, Any]:
    """Return the fields of `Settings` or `TrialSettings` that the arguments set."""
    given = {f.name: getattr(args, f.name) for f in fields(Settings) if f.name in args}
    given |= dict(
        confounds=find_confounds(args), windows=args.windows or DEFAULT_WINDOWS
    )
    if has_target(args):
        if args.alphas or args.alpha_per_target:
            raise ValueError("--alphas and --alpha-per-target go with features.")
        target = args.target or args.target_events or None
        trials = dict(
            target=target, groups=args.groups, pseudo_trials=args.pseudo_trials
        )
        return target_options(**given, **trials)
    if args.paper:
        sensors = args.command == "study" or not args.inverse
        given |= dict(resample=True, picks=args.picks or ("grad" if sensors else None))
    per_target = args.alpha_per_target or args.paper
    return given | dict(
        estimator=ZeroShotRegressor(alphas=args.alphas, alpha_per_target=per_target)
    )
