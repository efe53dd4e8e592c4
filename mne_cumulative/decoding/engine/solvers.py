"""Predictions for a block of windows, by one fit for each pairing."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.multioutput import MultiOutputRegressor
from sklearn.utils import get_tags

from ..._progress import advance, part
from ...inputs import confound_basis
from ...inputs.windows import WINDOW_KINDS, WindowKind
from .confounds import residuals
from .costs import ROWS_AT_ONCE
from .denoise import Denoiser
from .pairings import Pairings
from .predictors import FoldWindows
from .ridge import Ridge
from .scores import AnyScoring


class Solver(Protocol):
    """The models of W windows, for any targets."""

    def fit_predict(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Return (P, W, t, q) predictions for (P, n, q) targets, and the choices.

        Those are (W, P or P x q) indices into the rhos times the alphas.
        """

    def score(self, pairings: Pairings, scoring: AnyScoring) -> Iterator[np.ndarray]:
        """Yield (pairings, test windows, test rows) scores, a few at a time."""


class RidgeSolver:
    """Ridge with the alpha, and the rho, of the least leave-one-out error."""

    def __init__(self, batches: Sequence[Sequence[Ridge]], per_target: bool) -> None:
        self.batches, self.per_target = batches, per_target

    def fit_predict(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Fit all pairings at once, with their targets side by side."""
        n_pairings, n, q = targets.shape
        columns = targets.swapaxes(0, 1).reshape(n, -1)
        parts = [self._fit_predict(ridges, columns, q) for ridges in self.batches]
        predictions, choice = map(np.concatenate, zip(*parts, strict=True))
        predictions = predictions.reshape(len(choice), -1, n_pairings, q)
        return np.moveaxis(predictions, 2, 0), choice

    def _fit_predict(
        self, ridges: Sequence[Ridge], columns: np.ndarray, q: int
    ) -> tuple[np.ndarray, np.ndarray]:
        together, loadings, errors = 1 if self.per_target else q, [], []
        for ridge in ridges:
            advance()
            loadings.append(ridge.basis.mT @ columns)
            errors.append(ridge.errors(columns, loadings[-1], together))
        choice = np.concatenate(errors, axis=1).argmin(axis=1)
        rho, alpha = np.divmod(choice, len(ridges[0].alphas))
        each = [
            ridge.predict(ridge.shrink(own, alpha))
            for ridge, own in zip(ridges, loadings, strict=True)
        ]
        if len(each) == 1:
            return each[0], choice
        return np.choose(rho.repeat(together, axis=1)[:, None], each), choice

    def score(self, pairings: Pairings, scoring: AnyScoring) -> Iterator[np.ndarray]:
        """Yield (pairings, test windows, test rows) scores, a few at a time."""
        for some in pairings.split(ROWS_AT_ONCE // pairings.n_targets):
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
            with part(0):  # its own progress is not that of the fold
                model = clone(estimator).fit(rows[:n], y)
            predictions.append(model.predict(rows[n:]))
        return np.reshape(predictions, (1, len(predictions), -1, q)), None

    def score(self, pairings: Pairings, scoring: AnyScoring) -> Iterator[np.ndarray]:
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
    batches: list[list[Ridge]] = []
    for kind in dict.fromkeys(kind for kind, _ in windows):
        batches += fold.candidates(
            kind, [k for own, k in windows if own is kind], alphas
        )
    return RidgeSolver(batches, per_target)


def fitted_values(
    data: np.ndarray,
    targets: np.ndarray,
    kind: str,
    window: int,
    width: int,
    alphas: np.ndarray | None,
    per_target: bool = False,
    estimator: BaseEstimator | None = None,
    confounds: np.ndarray | None = None,
    denoise: Callable[[np.ndarray], Denoiser] | None = None,
) -> tuple[np.ndarray, np.ndarray | None]:
    """Fit one window of (rows, bins, channels); return its fit, and its alphas."""
    n, targets = len(data), targets - targets.mean(axis=0)
    if confounds is not None:
        targets = residuals(targets, confound_basis(confounds, n), n)
        confounds = np.concatenate([confounds, confounds])
    denoiser = denoise(np.arange(n)) if denoise else None
    fold = FoldWindows(
        np.concatenate([data, data]), n, width, None, confounds, denoiser
    )
    windows = [(WINDOW_KINDS[kind], window)]
    solver = make_solver(fold, windows, alphas, per_target, estimator)
    fitted, choice = solver.fit_predict(targets[None])
    if alphas is None or choice is None:
        return fitted[0, 0], None
    return fitted[0, 0], alphas[choice % len(alphas)]
