"""``mne-cumulative demo``: the paper in small, on simulated data."""

from argparse import ArgumentParser, Namespace
from functools import partial

from .._folder import open_folder
from ..report import REPORT
from ..simulation import simulate_study
from ..study import SourceRSA
from .options import DEFAULT
from .output import analyse


def add_arguments(parser: ArgumentParser) -> None:
    """Add this command's arguments."""
    add = partial(parser.add_argument, help=DEFAULT)
    add("--out", default="mne-cumulative-demo", metavar="DIR")
    add("--participants", type=int, default=6, metavar="N")
    add("--n-concepts", type=int, default=60, metavar="N")
    add("--n-permutations", type=int, default=200, metavar="N")
    add(
        "--scenario",
        choices=("accumulation", "maintenance", "none"),
        default="accumulation",
        help=f"what is planted ({DEFAULT})",
    )
    add("--seed", type=int, default=0)


def run(args: Namespace) -> None:
    """Simulate a group, and analyse it as a study."""
    with open_folder(args.out) as folder:
        folder.check([REPORT], args.overwrite)
    study = simulate_study(
        args.participants,
        n_concepts=args.n_concepts,
        scenario=args.scenario,
        tmax=0.8,
        spacing="ico3",
        rng=args.seed,
    )
    planted = "; ".join(
        f"{model} {1000 * onset:.0f}-{1000 * complete:.0f} ms"
        for model, (onset, complete) in study.truth.dropna().iterrows()
    )
    analyse(
        {name: partial(study.epochs, name) for name in study.participants},
        study.features,
        args.out,
        args.overwrite,
        note=f"All data here are simulated (scenario {args.scenario!r}, seed "
        f"{args.seed}). Planted arrival of information: {planted or 'none'}.",
        concepts="concept",
        picks="grad",
        n_permutations=args.n_permutations,
        rng=args.seed,
        rsa=SourceRSA(
            # All have the template's head and like noise, so one operator serves.
            [study.inverse_operator()] * args.participants,
            cluster_options=dict(exclude=study.medial_wall),
        ),
    )
