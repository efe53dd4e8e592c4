"""Predictions for a block of windows, by one fit for each pairing."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.multioutput import MultiOutputRegressor
from sklearn.utils import get_tags

from ..._resources import advance
from ...inputs.windows import WINDOW_KINDS, WindowKind
from .costs import ROWS_AT_ONCE
from .pairings import Pairings
from .predictors import FoldWindows
from .ridge import Ridge
from .scores import Scoring


class Solver(Protocol):
    """The models of W windows, for any targets."""

    def fit_predict(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Return (P, W, t, q) predictions for (P, n, q) targets, and the alphas."""

    def score(self, pairings: Pairings, scoring: Scoring) -> Iterator[np.ndarray]:
        """Yield (pairings, test windows, test rows) scores, a few at a time."""


class RidgeSolver:
    """Ridge with leave-one-out alpha."""

    def __init__(self, ridges: Sequence[Ridge], per_target: bool) -> None:
        self.ridges, self.per_target = ridges, per_target

    def fit_predict(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return (P, W, t, q) predictions for (P, n, q) targets, and the alphas."""
        columns = targets.swapaxes(0, 1).reshape(targets.shape[1], -1)
        predictions, alphas = [], []
        for ridge in self.ridges:
            advance()
            choice, weights = ridge.fit(columns, self.per_target, len(targets))
            predictions.append(ridge.test @ weights)
            alphas.append(ridge.alphas[choice])
        stacked = np.concatenate(predictions)
        stacked = stacked.reshape(*stacked.shape[:2], len(targets), -1)
        return np.moveaxis(stacked, 2, 0), np.concatenate(alphas)

    def score(self, pairings: Pairings, scoring: Scoring) -> Iterator[np.ndarray]:
        """Yield (pairings, test windows, test rows) scores, a few at a time."""
        for some in pairings.split(ROWS_AT_ONCE // pairings.spaces.shape[2]):
            yield some.score(self.fit_predict(some.train_targets())[0], scoring)


class RefitSolver:
    """Any scikit-learn regressor, refitted for each window and pairing."""

    def __init__(
        self,
        estimator: BaseEstimator,
        fold: FoldWindows,
        windows: Sequence[tuple[WindowKind, int]],
    ) -> None:
        self.estimator, self.fold, self.windows = estimator, fold, windows

    def fit_predict(self, targets: np.ndarray) -> tuple[np.ndarray, None]:
        """Return (1, W, t, q) predictions for (1, n, q) targets."""
        estimator, (y,), (_, n, q) = self.estimator, targets, targets.shape
        accepts = get_tags(estimator).target_tags
        if q == 1 and accepts.single_output:
            y = y[:, 0]
        elif not accepts.multi_output:
            estimator = MultiOutputRegressor(estimator)
        predictions = []
        for kind, window in self.windows:
            advance()
            rows = self.fold.predictors(kind, window)
            rows = rows.mT.reshape(len(rows), -1)  # channel by channel, as in MNE
            predictions.append(clone(estimator).fit(rows[:n], y).predict(rows[n:]))
        return np.reshape(predictions, (1, len(predictions), -1, q)), None

    def score(self, pairings: Pairings, scoring: Scoring) -> Iterator[np.ndarray]:
        """Yield the scores of one pairing at a time."""
        for one in pairings.split(1):
            yield one.score(self.fit_predict(one.train_targets())[0], scoring)


def make_solver(
    fold: FoldWindows,
    windows: Sequence[tuple[WindowKind, int]],
    alphas: np.ndarray | None,
    per_target: bool,
    estimator: BaseEstimator | None,
) -> Solver:
    """Return the solver of some windows, which are in order of kind."""
    if alphas is None:
        return RefitSolver(estimator, fold, windows)
    ridges: list[Ridge] = []
    for kind in dict.fromkeys(kind for kind, _ in windows):
        ridges += fold.ridges(kind, [k for own, k in windows if own is kind], alphas)
    return RidgeSolver(ridges, per_target)


def fitted_values(
    data: np.ndarray,
    targets: np.ndarray,
    kind: str,
    window: int,
    width: int,
    alphas: np.ndarray | None,
    per_target: bool = False,
    estimator: BaseEstimator | None = None,
) -> tuple[np.ndarray, np.ndarray | None]:
    """Fit one window of (rows, bins, channels); return its fit, and its alphas."""
    fold = FoldWindows(np.concatenate([data, data]), len(data), width)
    windows = [(WINDOW_KINDS[kind], window)]
    solver = make_solver(fold, windows, alphas, per_target, estimator)
    fitted, chosen = solver.fit_predict((targets - targets.mean(axis=0))[None])
    return fitted[0, 0], chosen
