"""``mne-cumulative study``."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import joblib
import mne

from .._extras import import_extra
from ..rsa import rsa_cluster_test, searchlight_rsa
from ..study import SourceRSA
from ..study.loading import for_each, load, name_participants
from . import options
from .features import read_spaces
from .output import analyse


def add_arguments(parser: ArgumentParser) -> None:
    """Add this command's arguments."""
    add, files = parser.add_argument, dict[str, Any](nargs="+", metavar="FILE")
    add("epochs", nargs="+", metavar="EPOCHS", help="each participant's -epo.fif file")
    add("--features", help="tables, .npz or .mat files", **files)
    options.add_analysis_arguments(parser)
    add = parser.add_argument_group(
        "searchlight RSA (files in the order of the participants)"
    ).add_argument
    add("--inverse", help="each participant's inverse operator", **files)
    add("--morph", help="each participant's morph to --src", **files)
    add("--src", metavar="FILE", help="the group's source space")
    add(
        "--radius",
        type=float,
        default=options.default_of(searchlight_rsa, "spatial_radius"),
        help=f"of a patch, in metres ({options.DEFAULT})",
    )
    add("--exclude", help=".label files to leave out, such as the medial wall", **files)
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
        default=options.default_of(rsa_cluster_test, "n_permutations"),
        metavar="N",
        help=options.DEFAULT,
    )
    add("--joint", action="store_true", help="let clusters extend over time")
    options.add_source_arguments(parser)
    add = parser.add_argument_group("parallel work").add_argument
    add(
        "--n-jobs",
        type=int,
        metavar="N",
        help="participants at once (default: in turn, on all cores)",
    )
    add("--scheduler", metavar="ADDRESS", help="run on this Dask scheduler's cluster")


def run(args: Namespace) -> None:
    """Analyse participants' files, and write the tables and the report."""
    rsa_flags = args.morph, args.src, args.exclude, args.cluster_times, args.orientation
    if not args.inverse and (any(rsa_flags) or args.joint):
        raise ValueError("The options of searchlight RSA need --inverse.")
    if args.inverse and options.has_target(args):
        raise ValueError("Searchlight RSA needs features, not a target.")
    chosen, participants = (
        options.settings_options(args),
        name_participants(args.epochs),
    )
    spaces = read_spaces(args) if args.features else None
    if covs := args.noise_files:
        covs = covs * len(participants) if len(covs) == 1 else covs
        chosen["noise_cov"] = for_each(covs, list(participants), "--noise-cov files")
    with _backend(args.scheduler):
        analyse(
            participants,
            spaces,
            args.out,
            args.overwrite,
            generalize=False if args.windows else None,
            rsa=_source_rsa(args) if args.inverse else None,
            arrivals=args.arrivals,
            n_jobs=args.n_jobs,
            **chosen,
        )


def _source_rsa(args: Namespace) -> SourceRSA:
    excluded = args.exclude and [load(file, mne.read_label) for file in args.exclude]
    return SourceRSA(
        args.inverse,
        args.morph,
        args.src,
        inverse_options=options.source_options(args),
        searchlight_options=dict(spatial_radius=args.radius),
        cluster_options=dict(
            exclude=excluded,
            times=args.cluster_times,
            n_permutations=args.cluster_permutations,
            joint=args.joint,
        ),
    )


@contextmanager
def _backend(scheduler: str | None) -> Iterator[None]:
    if scheduler is None:
        yield
        return
    distributed = import_extra("distributed", "--scheduler")
    with distributed.Client(scheduler), joblib.parallel_config(backend="dask"):
        yield
