"""Decoding at the paper's size, beside scikit-learn.

The slow side is timed on a sample of its fits and scaled up. It gets the better
of one BLAS thread on each core at once and all cores on one fit.
"""

import argparse
from functools import partial

import numpy as np
from _data import as_inputs, refit, simulate, window
from _timing import isolated, row, timed
from joblib import Parallel, cpu_count, delayed
from mne.decoding import cross_val_multiscore
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import LeaveOneOut
from sklearn.preprocessing import scale

import mne_cumulative as mc
from mne_cumulative.decoding.estimators.regressor import DEFAULT_ALPHAS

SHAPE = N_CONCEPTS, N_CHANNELS, N_BINS, N_FEATURES = 60, 204, 50, 300
CURVES = ("sliding", "cumulative")
N_PERMUTATIONS = 1000


def ours(windows, n_permutations, per_target=False, n_bins=N_BINS):
    epochs, features, labels = as_inputs(*simulate(*SHAPE[:2], n_bins, N_FEATURES))
    estimator = mc.ZeroShotRegressor(alpha_per_target=per_target)

    def run():
        result = mc.decode(
            epochs,
            features,
            concepts=labels,
            windows=windows,
            estimator=estimator,
            n_permutations=n_permutations,
            rng=0,
        )
        return [each.pvalues_corrected for each in result.values()]

    return timed(run)[0]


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
        RidgeCV(DEFAULT_ALPHAS, alpha_per_target=per_target),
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
    jobs = ("curves", "permutations", "per-target", "estimator", "linear")
    parser.add_argument("--job", nargs="+", choices=jobs, default=jobs)
    jobs = parser.parse_args().job
    n_refits = N_CONCEPTS * N_BINS * (N_PERMUTATIONS + 1)

    def report(job, peer, function, *args, note=""):
        seconds, peak = isolated(function, *args)
        row(job, seconds, peer, peak, note)
        return seconds

    if {"curves", "estimator"} & set(jobs):
        loop = {
            k: N_CONCEPTS * best_use_of_cores(partial(plain_loop, k)) for k in CURVES
        }
        serial = N_CONCEPTS * sum(plain_loop(kind) for kind in CURVES)
    if "curves" in jobs:
        note = f"one process: {serial:.0f} s"
        report(
            "Sliding and cumulative curves",
            sum(loop.values()),
            ours,
            CURVES,
            0,
            note=note,
        )
    if "permutations" in jobs:
        peer = 2 * n_refits * best_use_of_cores(partial(reduced_refit, False, 1))
        note = f"one process: {2 * n_refits * reduced_refit(False, 1):.0f} s"
        curves = report(
            "The same, 1000 permutations", peer, ours, CURVES, 1000, note=note
        )
        seconds, peak = isolated(ours, "generalizing", 1000)
        note = f"{seconds / curves:.1f} times the row above"
        row("Generalization, 1000 permutations", seconds, None, peak, note)
    if "per-target" in jobs:
        sizes = [partial(reduced_refit, True, n) for n in (5, 20, 100)]
        peer = n_refits * min(map(best_use_of_cores, sizes))
        note = f"one process: {n_refits * min(size() for size in sizes):.0f} s"
        job = "Cumulative, 1000 permutations, per-target alpha"
        report(job, peer, ours, "cumulative", 1000, True, note=note)
    if "estimator" in jobs:
        note = (
            f"one process: {serial:.0f} s; cumulative only: {loop['cumulative']:.0f} s"
        )
        report(
            "cross_val_multiscore, leave-one-out",
            sum(loop.values()),
            our_estimator,
            note=note,
        )
    if "linear" in jobs:
        for n_bins in (25, 100, 200):
            report(
                f"Curves, 1000 permutations, {n_bins} bins",
                None,
                ours,
                CURVES,
                1000,
                False,
                n_bins,
            )
            report(f"cross_val_multiscore, {n_bins} bins", None, our_estimator, n_bins)


if __name__ == "__main__":
    main()
