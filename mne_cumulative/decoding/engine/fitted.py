"""One window's decoder, fitted on all rows."""

import numpy as np
from sklearn.base import BaseEstimator

from ...inputs import WINDOW_KINDS
from .predictors import FoldWindows
from .solvers import RefitSolver, RidgeSolver, Solver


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
    predictors = WINDOW_KINDS[kind].take(data, window, width)
    n_rows, n_bins, _ = predictors.shape
    windows = FoldWindows(np.concatenate([predictors] * 2), n_rows, n_bins)
    solver: Solver
    if alphas is None:
        solver = RefitSolver(estimator, list(windows.predictors(range(1), False)))
    else:
        solver = RidgeSolver(list(windows.sliding_ridges(range(1), alphas)), per_target)
    (fitted,), chosen = solver.fit_predict(targets - targets.mean(axis=0))
    return fitted, chosen
