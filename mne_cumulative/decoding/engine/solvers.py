"""Predictions for a block of windows, by the quickest exact route."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.multioutput import MultiOutputRegressor
from sklearn.utils import get_tags

from .pairings import Pairings
from .quadratic import PerTargetSolver, SharedAlphaSolver
from .ridge import Ridge
from .scores import Scoring

_MAX_FORM_BYTES = 500e6
_CALL_FLOPS = 5e5  # the arithmetic that fits in the overhead of fitting one window


class RidgeSolver:
    """Ridge with leave-one-out alpha, for any targets."""

    def __init__(self, ridges: Sequence[Ridge], per_target: bool) -> None:
        self.ridges, self.per_target = ridges, per_target
        self._quadratic: dict[int, SharedAlphaSolver | PerTargetSolver] = {}

    def fit_predict(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return (W, n_test, q) predictions for (n, q) targets, and the alphas."""
        predictions, alphas = [], []
        for ridge in self.ridges:
            choice, weights = ridge.fit(targets, self.per_target)
            predictions.append(ridge.test @ weights)
            alphas.append(ridge.alphas[choice])
        return np.concatenate(predictions), np.concatenate(alphas)

    def score(
        self, pairings: Pairings, scoring: Scoring, n_total: int
    ) -> Iterator[np.ndarray]:
        """Yield (pairings, all test rows) scores for some of ``n_total`` pairings."""
        _, n_concepts, n_targets = pairings.spaces.shape
        if not self._forms_pay_off(n_total, n_targets):
            return _score(_one_by_one(self, pairings), pairings, scoring)
        key = n_concepts * n_targets if self.per_target else 0
        if key not in self._quadratic:
            self._quadratic = {
                key: PerTargetSolver(self.ridges, key)
                if self.per_target
                else SharedAlphaSolver(self.ridges)
            }
        solver = self._quadratic[key]
        generalizes = pairings.test.shape[1] == 1 < self.ridges[0].test.shape[1] // 10
        if (
            generalizes
            and scoring.name == "euclidean"
            and isinstance(solver, SharedAlphaSolver)
        ):
            return iter([solver.distances(pairings)])
        return _score(solver.predict(pairings), pairings, scoring)

    def _forms_pay_off(self, n_pairings: int, q: int) -> bool:
        costs = np.zeros(2)
        for ridge in self.ridges:
            n_windows, n, rank = ridge.basis.shape
            shape = n, rank, ridge.test.shape[1], len(ridge.alphas)
            costs += n_windows * _costs(*shape, q, n_pairings, self.per_target)
        return costs[1] < costs[0]


def _costs(
    n: int,
    r: int,
    n_test: int,
    n_alphas: int,
    q: int,
    n_pairings: int,
    per_target: bool,
) -> np.ndarray:
    """Return one window's cost by refits and by quadratic forms, as operations."""
    if per_target:
        search = 2 * n_alphas * n * (r + 20) * q
        product = 6 * n * n * q + 2 * r * q * (n + n_test)
    else:
        search = 4 * n * r * q + 3 * n * r * r + 300 * n * (r + q)
        product = (15 if n <= 100 else 100) * n * n + 2 * n_test * n * q
    set_up = n_alphas * n * n * (n + r + 620) + 10 * _CALL_FLOPS
    if _form_size(n, n_test, n_alphas) > _MAX_FORM_BYTES:
        set_up = np.inf
    refit = search + 2 * n_test * r * q + _CALL_FLOPS
    return np.array([n_pairings * refit, set_up + n_pairings * product])


def _form_size(n: int, n_test: int, n_alphas: int) -> int:
    return n_alphas * n * (5 * n + 16 * n_test)


def form_bytes(
    n: int,
    r: int,
    n_test: int,
    n_alphas: int,
    q: int,
    n_pairings: int,
    per_target: bool,
) -> int:
    """Return the memory of one window's quadratic forms, if they will be used."""
    refits, forms = _costs(n, r, n_test, n_alphas, q, n_pairings, per_target)
    return _form_size(n, n_test, n_alphas) if forms < refits else 0


class RefitSolver:
    """Any scikit-learn regressor, refitted for each window and pairing."""

    def __init__(
        self, estimator: Any, windows: Sequence[tuple[np.ndarray, np.ndarray]]
    ) -> None:
        self.estimator, self.windows = estimator, windows

    def fit_predict(self, targets: np.ndarray) -> tuple[np.ndarray, None]:
        """Return (W, n_test, q) predictions for (n, q) targets."""
        estimator = self.estimator
        accepts = get_tags(estimator).target_tags
        y = (
            targets[:, 0]
            if targets.shape[1] == 1 and accepts.single_output
            else targets
        )
        if y.ndim == 2 and not accepts.multi_output:
            estimator = MultiOutputRegressor(estimator)
        predictions = [
            clone(estimator).fit(_flatten(train), y).predict(_flatten(test))
            for train, test in self.windows
        ]
        return np.reshape(predictions, (len(predictions), -1, targets.shape[1])), None

    def score(
        self, pairings: Pairings, scoring: Scoring, n_total: int
    ) -> Iterator[np.ndarray]:
        """Yield the scores of one pairing at a time."""
        return _score(_one_by_one(self, pairings), pairings, scoring)


Solver = RidgeSolver | RefitSolver


def _score(
    predictions: Iterator[np.ndarray], pairings: Pairings, scoring: Scoring
) -> Iterator[np.ndarray]:
    truth = pairings.test_targets()[:, None]
    for some in predictions:
        yield scoring(some.reshape(len(some), -1, *truth.shape[2:]), truth[: len(some)])
        truth = truth[len(some) :]


def _flatten(window: np.ndarray) -> np.ndarray:
    """Turn (rows, bins, channels) into a new (rows, channels x bins), MNE's order."""
    return window.mT.copy().reshape(len(window), -1)


def _one_by_one(solver: Solver, pairings: Pairings) -> Iterator[np.ndarray]:
    for index in range(len(pairings)):
        (targets,) = pairings[index : index + 1].train_targets()
        yield solver.fit_predict(targets)[0][None]
