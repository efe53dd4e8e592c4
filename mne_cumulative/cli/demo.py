"""``mne-cumulative demo``: the paper in small, on simulated data."""

from argparse import Namespace
from functools import partial

from .._files import check_writable, make_folder
from ..simulation import simulate_study
from ..study import SourceRSA
from .study import REPORT, analyse


def run(args: Namespace) -> None:
    """Simulate a group, and analyse it as a study."""
    check_writable(make_folder(args.out) / REPORT, args.overwrite)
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
            cluster_options=dict(
                exclude=study.medial_wall, times=[0.06, 0.12, 0.2, 0.3, 0.42, 0.8]
            ),
        ),
    )
