"""What each route of the engine earns, and its share of the matrix-product rate.

One fold is timed on one core, as the cost model would solve it and with one route
barred. The limit is the time that a kernel's products would take at the rate of large
square ones. Copies, comparisons and small shapes make up the rest.
"""

from functools import partial
from unittest import mock

import numpy as np
from _data import ALPHAS, simulate
from _timing import fastest, row
from threadpoolctl import threadpool_limits

from mne_cumulative import FeatureSpace
from mne_cumulative.decoding import engine
from mne_cumulative.decoding.engine import (
    costs,
    forms,
    problem,
    ridge,
    search,
    spans,
    task,
)
from mne_cumulative.decoding.engine.pairings import Pairings, Spaces
from mne_cumulative.decoding.engine.predictors import FoldWindows
from mne_cumulative.decoding.engine.solvers import RidgeSolver
from mne_cumulative.inputs.windows import CUMULATIVE

EUCLIDEAN = engine.Scoring("euclidean")
PAPER = 60, 204, 50, 300


def one_fold(shape, n_permutations, kinds=("cumulative",), per_target=False, n_test=1):
    """Return a function that solves the first fold."""
    X, vectors = simulate(*shape)
    data, rows = X.mT.copy(), np.arange(len(X))
    pairings = np.tile(rows, (1 + n_permutations, 1))
    pairings[1:] = np.random.default_rng(0).permuted(pairings[1:], axis=1)
    splits = [(rows[n_test:], rows[:n_test])]
    targets = [FeatureSpace(vectors, rows).targets(rows)]
    inputs = data, data, 1, kinds, splits, pairings, targets, EUCLIDEAN, ALPHAS
    whole = task.Task(0, range(shape[2]))
    pairers = engine.Problem(*inputs, per_target).pairers()
    return lambda: task.solve_task(engine.Problem(*inputs, per_target), pairers, whole)


def without_forms(*size):
    return costs.window_cost(*size)._replace(by_forms=False)


def routes():
    no_forms = partial(mock.patch.object, problem, "window_cost", without_forms)
    no_fractions = mock.patch.object(ridge, "fractions_pay_off", lambda *_: False)
    no_grams = mock.patch.object(forms, "grams_pay_off", lambda *_: False)
    short = 60, 204, 10, 300
    jobs = {
        "Forms, one alpha": (one_fold(short, 1000), no_forms()),
        "Forms, an alpha a target": (one_fold(short, 50, per_target=True), no_forms()),
        "Forms in a span, one channel": (
            one_fold((100, 1, 30, 300), 1000, ("sliding", "cumulative")),
            mock.patch.object(spans, "span_pays_off", lambda *_: False),
        ),
        "Partial fractions, 600 concepts": (
            one_fold((600, 64, 10, 300), 0, n_test=60),
            no_fractions,
        ),
        "Lengths from Grams, generalizing": (
            one_fold(PAPER, 1000, ("generalizing",)),
            no_grams,
        ),
    }
    for name, (solve, barred) in jobs.items():
        seconds = fastest(solve)
        with barred:
            row(
                name, seconds, note=f"{fastest(solve, 1) / seconds:.1f}x the next route"
            )


def product_rate(dtype):
    left, right = np.ones((2, 1500, 1500), dtype)
    return 2 * len(left) ** 3 / fastest(lambda: left @ right)


def rates():
    double, single = product_rate(np.float64), product_rate(np.float32)
    print(f"GFLOPS: float64 {double / 1e9:.0f}, float32 {single / 1e9:.0f}")
    X, vectors = simulate(*PAPER)
    n, n_windows = len(X) - 1, X.shape[2]
    batches = list(
        FoldWindows(X.mT.copy(), n).candidates(CUMULATIVE, range(50), ALPHAS)
    )
    vectors -= vectors[:n].mean(axis=0)
    # One shared alpha needs only as many dimensions as there are concepts.
    rotated = np.linalg.qr(vectors.T)[1].T.copy()
    chosen = search.DOUBT
    for per_target, space, count in (False, rotated, 1000), (True, vectors, 30):
        orders = np.random.default_rng(0).random((count, n)).argsort(axis=1)
        zeros, q = np.zeros(count, int), space.shape[1]
        pairings = Pairings(Spaces(space[None]), zeros, orders, zeros[:, None] + n)
        for doubt in chosen / 10, chosen, chosen * 10:
            with mock.patch.object(search, "DOUBT", doubt):
                solver = forms.FormSolver(RidgeSolver(batches, per_target), [space[:n]])
            seconds = fastest(lambda s=solver, p=pairings: list(s.score(p, EUCLIDEAN)))
            basis = solver.search.basis
            limit = sum(map(len, basis)) * (q if per_target else 1) / single
            limit = 2 * count * (limit + n_windows * n * q / double)
            row(
                f"{'Per-target' if per_target else 'Shared'} alpha, DOUBT={doubt:g}",
                seconds,
                note=f"basis of {len(basis) / n_windows:.1f}; "
                f"{limit / seconds:.0%} of the product rate",
            )


if __name__ == "__main__":
    with threadpool_limits(1):
        routes()
        rates()
