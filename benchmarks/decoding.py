"""Decoding at the paper's size, beside scikit-learn.

The slow side is timed on a sample of its fits and scaled up. It gets the better
of one BLAS thread on each core at once and all cores on one fit. ``--against``
names a checkout of another commit, which then runs each of our jobs too.
"""

import argparse
from functools import partial

import numpy as np
from _data import ALPHAS, as_inputs, refit, simulate, window
from _timing import isolated, row, timed
from joblib import Parallel, cpu_count, delayed
from mne.decoding import cross_val_multiscore
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import LeaveOneOut
from sklearn.preprocessing import scale

import mne_cumulative as mc

SHAPE = N_CONCEPTS, N_CHANNELS, N_BINS, N_FEATURES = 60, 204, 50, 300
CURVES = ("sliding", "cumulative")
N_PERMUTATIONS = 1000
SCORES = "cosine", "correlation", "rank", "top-5", "2-vs-2"


def ours(shape=SHAPE, per_target=False, **options):
    """Return the seconds of `decode` and its p-values, once its loops are compiled."""
    estimator = mc.ZeroShotRegressor(alpha_per_target=per_target)

    def run(epochs, features, labels):
        result = mc.decode(
            epochs, features, concepts=labels, estimator=estimator, rng=0, **options
        )
        return [each.pvalues_corrected for each in result.values()]

    if options.get("n_permutations", N_PERMUTATIONS):
        run(*as_inputs(*simulate(24, min(shape[1], 30), 2, 5)))
    return timed(partial(run, *as_inputs(*simulate(*shape))))[0]


def our_per_target():
    """Return the seconds of all permutations, from those of a few."""
    few, more = (
        ours(per_target=True, windows="cumulative", n_permutations=count)
        for count in (20, 120)
    )
    return few + (more - few) * (N_PERMUTATIONS - 20) / 100


def our_estimator(n_bins=N_BINS):
    X, vectors = simulate(*SHAPE[:2], n_bins, N_FEATURES)
    estimator = mc.CumulativeSlidingEstimator(mc.ZeroShotRegressor())
    return timed(lambda: cross_val_multiscore(estimator, X, vectors, cv=LeaveOneOut()))[
        0
    ]


def plain_loop(kind):
    """Return the seconds of one fold's fits."""
    X, vectors = simulate(*SHAPE)
    sample = range(2, N_BINS, 5)
    return 5 * timed(lambda: [refit(window(X, kind, k), vectors, 1) for k in sample])[0]


def reduced_refit(per_target, n_stacked):
    """Return the seconds a permutation, on predictors reduced to 59 dimensions."""
    X, vectors = simulate(*SHAPE)
    u, s, _ = np.linalg.svd(scale(window(X, "cumulative", 25)[1:]), full_matrices=False)
    rng, rows = np.random.default_rng(0), u * s
    targets = np.hstack([rng.permutation(scale(vectors[1:])) for _ in range(n_stacked)])
    model, n_fits = (
        RidgeCV(ALPHAS, alpha_per_target=per_target),
        100 // n_stacked,
    )
    seconds, _ = timed(
        lambda: [model.fit(rows, targets).predict(rows[:1]) for _ in range(n_fits)]
    )
    return seconds / (n_fits * n_stacked)


def best_use_of_cores(measure):
    n_cores = cpu_count()
    together = Parallel(n_cores)(delayed(measure)() for _ in range(n_cores))
    return min(measure(), np.mean(together) / n_cores)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    jobs = "curves permutations per-target estimator linear one-channel scores concepts"
    parser.add_argument("--job", nargs="+", choices=jobs.split(), default=jobs.split())
    parser.add_argument("--against", metavar="DIR")
    args = parser.parse_args()
    jobs, n_refits = args.job, N_CONCEPTS * N_BINS * (N_PERMUTATIONS + 1)

    def report(job, function=ours, peer=None, note="", compare=True, **options):
        seconds, peak = isolated(partial(function, **options))
        row(job, seconds, peer, peak, note)
        if args.against and compare:
            other, peak = isolated(partial(function, **options), checkout=args.against)
            row(
                f"  {args.against}",
                other,
                None,
                peak,
                f"{other / seconds:.2f}x as long",
            )

    if {"curves", "estimator"} & set(jobs):
        loop = sum(best_use_of_cores(partial(plain_loop, kind)) for kind in CURVES)
        loop *= N_CONCEPTS
    if "curves" in jobs:
        report("Sliding and cumulative curves", peer=loop, n_permutations=0)
    if "permutations" in jobs:
        peer = 2 * n_refits * best_use_of_cores(partial(reduced_refit, False, 1))
        report("The same, 1000 permutations", peer=peer)
        report("Generalization, 1000 permutations", windows="generalizing")
    if "per-target" in jobs:
        sizes = [partial(reduced_refit, True, n) for n in (5, 20, 100)]
        peer = n_refits * min(map(best_use_of_cores, sizes))
        report("Cumulative, 1000 permutations, per-target alpha", our_per_target, peer)
    if "estimator" in jobs:
        report("cross_val_multiscore, leave-one-out", our_estimator, loop)
    for n_bins in (25, 100, 200) if "linear" in jobs else ():
        shape = N_CONCEPTS, N_CHANNELS, n_bins, N_FEATURES
        report(f"Curves, 1000 permutations, {n_bins} bins", shape=shape)
    if "one-channel" in jobs:
        report("100 concepts, one channel, 30 bins", shape=(100, 1, 30, N_FEATURES))
    for name in SCORES if "scores" in jobs else ():
        report(f"Scores by {name}, with defaults", scoring=name, compare=False)
    for n in (30, 100, 150, 151, 600) if "concepts" in jobs else ():
        shape = n, 32, 30, N_FEATURES
        report(f"{n} concepts, 32 channels, 30 bins", shape=shape, compare=n <= 100)


if __name__ == "__main__":
    main()
