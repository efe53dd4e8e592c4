"""Fit the engine's cost model, and print the prices for `costs.SECONDS`.

Each step of the engine is timed on one core over a range of sizes. The prices are
those that make the relative error of the counted work least.
"""

import itertools

import numpy as np
from _data import ALPHAS
from _timing import fastest
from scipy.optimize import nnls
from threadpoolctl import threadpool_limits

from mne_cumulative.decoding.engine import Scoring, costs
from mne_cumulative.decoding.engine.forms import FormSolver
from mne_cumulative.decoding.engine.pairings import Pairings, Spaces
from mne_cumulative.decoding.engine.predictors import FoldWindows
from mne_cumulative.decoding.engine.solvers import RidgeSolver
from mne_cumulative.inputs.windows import SLIDING

N_ALPHAS, N_FITS = len(ALPHAS), 256


def steps(n, n_channels, n_windows, rng):
    """Yield the name, seconds and counted work of each step, for one window."""
    data = rng.standard_normal((n + 1, n_windows, n_channels))
    fold, r = FoldWindows(data, n), min(n, n_channels)

    def decompose():
        return list(fold.ridges(SLIDING, range(n_windows), ALPHAS))

    def timed(name, function, *work):
        return name, fastest(function) / n_windows, np.sum(work, axis=0)

    yield timed("decomposing", decompose, costs.decomposing(n, n_channels, 1))
    ridges = decompose()
    for q in (3, min(n, 300)):
        space = rng.standard_normal((n + 1, q))
        y = space[:n] - space[:n].mean(axis=0)
        for per_target in (False, True):
            fractions = not per_target and costs.fractions_pay_off(n, r, N_ALPHAS, q)
            search = costs.by_fractions if fractions else costs.by_residuals
            yield timed(
                search.__name__,
                lambda y=y, each=per_target: [ridge.fit(y, each) for ridge in ridges],
                search(n, r, N_ALPHAS, q),
            )
        if n > 200:
            continue
        yield timed(
            "building_forms",
            lambda y=y: FormSolver(RidgeSolver([[r] for r in ridges], False), [y]),
            costs.building_forms(n, r, N_ALPHAS, 1),
        )
        solver, zeros = (
            FormSolver(RidgeSolver([[r] for r in ridges], False), [y]),
            np.zeros(N_FITS, int),
        )
        orders = rng.random((N_FITS, n)).argsort(axis=1)
        pairings = Pairings(Spaces(space[None]), zeros, orders, zeros[:, None] + n)
        yield timed(
            "by_forms and predicting",
            lambda s=solver, p=pairings: list(s.score(p, Scoring("euclidean"))),
            costs.by_forms(n, N_ALPHAS, N_FITS),
            costs.predicting(n, 1, N_FITS * q),
        )


def main():
    rng = np.random.default_rng(0)
    rows = [
        row
        for n, n_channels in itertools.product((30, 60, 150, 400), (2, 20, 200))
        for row in steps(n, n_channels, 20 if n < 200 else 2, rng)
    ]
    names, seconds, work = map(np.array, zip(*rows, strict=True))
    relative = work / seconds[:, None]
    prices = nnls(relative / relative.max(axis=0), np.ones(len(rows)))[0]
    prices /= relative.max(axis=0)
    print("SECONDS = (" + ", ".join(f"{price:.1e}" for price in prices) + ")")
    print("Modelled over measured time: least, median and most")
    for name in np.unique(names):
        ratios = relative[names == name] @ prices
        print(f"{name:<28}", np.quantile(ratios, [0, 0.5, 1]).round(2))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
