"""Decoding thousands of concepts, beside scikit-learn and himalaya.

The peers are timed on a sample of windows, with all cores, and scaled up.
himalaya has no leave-one-out shortcut, so it chooses alpha by its default five
folds; that is a different, coarser criterion than ours and scikit-learn's. Our refit
permutations are timed on two of the ten folds.
"""

import argparse

import numpy as np
from _data import ALPHAS, as_inputs, refit, simulate, window
from _timing import isolated, row, timed
from sklearn.model_selection import KFold

import mne_cumulative as mc

FOLDS_SHAPE = 1654, 17, 50, 512
FIXED_SHAPE = 1654 + 200, 63, 100, 1024


def ours(shape, options):
    epochs, features, labels = as_inputs(*simulate(*shape))
    return timed(
        lambda: mc.decode(epochs, features, concepts=labels, rng=0, **options)
    )[0]


def himalaya_model(n_rows, n_predictors):
    from himalaya.kernel_ridge import KernelRidgeCV
    from himalaya.ridge import RidgeCV

    model = KernelRidgeCV if n_predictors > n_rows else RidgeCV
    return model(ALPHAS, solver_params=dict(local_alpha=False))


def peer(shape, n_test, make_model=lambda *shape: None):
    """Return the seconds of one fold's two curves."""
    X, vectors = simulate(*shape)
    n_bins, total = shape[2], 0
    samples = {
        "sliding": [5, 15],
        "cumulative": np.arange(n_bins // 10, n_bins, n_bins // 5),
    }
    for kind, sample in samples.items():
        for k in sample:
            rows = window(X, kind, k)
            model = make_model(len(X) - n_test, rows.shape[1])
            seconds, _ = timed(lambda r=rows, m=model: refit(r, vectors, n_test, m))
            total += seconds * n_bins / len(sample)
    return total


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    choices = "default", "folds", "fixed"
    parser.add_argument("--job", nargs="+", choices=choices, default=choices)
    jobs = parser.parse_args().job
    if "default" in jobs:
        curves, peak = isolated(ours, FOLDS_SHAPE, dict(n_permutations=0))
        row("10 folds, curves", curves, 10 * peer(FOLDS_SHAPE, 166), peak)
        seconds, peak = isolated(ours, FOLDS_SHAPE, {})
        note = f"{seconds / curves:.1f} times the curves"
        row("The same, the default 1000 permutations", seconds, None, peak, note)
    if "folds" in jobs:
        splits = list(KFold(10).split(range(FOLDS_SHAPE[0])))[:2]
        options = dict(cv=splits, n_permutations=20, refit=True)
        seconds, peak = isolated(ours, FOLDS_SHAPE, options)
        theirs = 10 * 21 * peer(FOLDS_SHAPE, 166)
        row("10 folds, 20 refit permutations", 5 * seconds, theirs, peak)
    if "fixed" in jobs:
        peers = {
            "scikit-learn": peer(FIXED_SHAPE, 200),
            "himalaya": peer(FIXED_SHAPE, 200, himalaya_model),
        }
        options = dict(test_set=range(200), n_permutations=0)
        curves, peak = isolated(ours, FIXED_SHAPE, options)
        note = ", ".join(f"{name} {seconds:.0f} s" for name, seconds in peers.items())
        row("Fixed test set, curves", curves, min(peers.values()), peak, note)
        seconds, peak = isolated(ours, FIXED_SHAPE, options | dict(n_permutations=1000))
        row(
            "The same, 1000 permutations",
            seconds,
            None,
            peak,
            f"{seconds / curves - 1:+.0%}",
        )


if __name__ == "__main__":
    main()
