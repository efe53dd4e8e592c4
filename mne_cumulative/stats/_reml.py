"""Cell means with a random intercept per concept, and Satterthwaite's df."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from .pvalues import ROUNDING


@dataclass(frozen=True)
class CellFit:
    """The fitted mean of each cell, and what tests of their combinations need."""

    means: np.ndarray  # (n_cells,)
    covariance: np.ndarray  # (n_cells, n_cells)
    # The slope of that covariance in theta, the ratio of concept SD to residual SD
    covariance_slope: np.ndarray
    # The covariance of the estimates of theta and the log of the residual variance
    parameter_covariance: np.ndarray
    concept_sd: float
    residual_sd: float

    def estimate(self, weights: np.ndarray) -> tuple[np.ndarray, ...]:
        """Give the value, standard error and df of each row of weights on the cells."""
        variance = ((weights @ self.covariance) * weights).sum(axis=1)
        slope = ((weights @ self.covariance_slope) * weights).sum(axis=1)
        gradient = np.c_[slope / variance, np.ones(len(weights))]  # of log(variance)
        df = 2 / ((gradient @ self.parameter_covariance) * gradient).sum(axis=1)
        return weights @ self.means, np.sqrt(variance), df

    def f_test(self, weights: np.ndarray) -> tuple[float, int, float]:
        """Give F, df1 and df2 for the hypothesis that all rows of weights give 0."""
        directions = np.linalg.eigh(weights @ self.covariance @ weights.T)[1]
        value, error, df = self.estimate(directions.T @ weights)
        # The F distribution whose mean is that of these independent squared t's
        df2 = 2 + 1 / np.mean(1 / (df - 2)) if (df > 2).all() else min(2, df.max())
        return float(np.mean((value / error) ** 2)), len(weights), float(df2)


def fit_cells(values: np.ndarray, cells: np.ndarray, concepts: np.ndarray) -> CellFit:
    """Fit ``values ~ cell + (1|concept)`` by REML.

    ``cells`` and ``concepts`` number each value's levels from 0, with none unused. A
    concept is in a cell at most once.
    """
    incidence = np.zeros((cells.max() + 1, concepts.max() + 1))
    incidence[cells, concepts] = 1
    per_cell, per_concept = incidence.sum(axis=1), incidence.sum(axis=0)
    plain_means = np.bincount(cells, values) / per_cell
    residuals = values - plain_means[cells]
    sums = np.bincount(concepts, residuals)
    n_free = len(values) - len(per_cell)

    # The residuals split into independent parts. Those between concepts have variance
    # sigma^2 * (1 + ratio * load), where ratio = theta^2, and the others sigma^2.
    between = np.diag(per_concept) - (incidence.T / per_cell) @ incidence
    loads, directions = np.linalg.eigh(between)
    used = loads > 1e-9
    loads = loads[used]
    squares = (sums @ directions[:, used]) ** 2 / loads
    total = residuals @ residuals
    within = total - squares.sum()

    # With one value a concept, values are independent and the two variances act as one.
    repeated = per_concept.max() > 1
    rounding = ROUNDING * total + ROUNDING**2 * (values @ values)
    if (within if repeated else total) <= rounding:
        raise ValueError(
            "The plateaus leave no variation from which to estimate an error: there "
            "are too few concepts, or all of them differ between models and "
            "participants by exactly the same amounts."
        )
    ratio = _variance_ratio(loads, squares, within, n_free) if repeated else 0.0
    theta = np.sqrt(ratio)
    variance = (within + (squares / (1 + ratio * loads)).sum()) / n_free

    # Observed information. In terms of theta, a concept variance of zero drops out of
    # the df by itself, as it does in lmerTest.
    slopes = loads / (1 + ratio * loads)
    misfit = squares / (variance * (1 + ratio * loads))
    curvature = 2 * ratio * slopes**2 @ (2 * misfit - 1) + slopes @ (1 - misfit)
    cross = theta * slopes @ misfit
    information = np.array([[curvature, cross], [cross, n_free / 2]])

    shrinkage = 1 / (1 + ratio * per_concept)
    shrunk = incidence * shrinkage
    inverse = np.linalg.inv(np.diag(per_cell) - ratio * shrunk @ incidence.T)
    leverage = inverse @ shrunk
    return CellFit(
        means=plain_means - ratio * leverage @ sums,
        covariance=variance * inverse,
        covariance_slope=2 * theta * variance * leverage @ leverage.T,
        parameter_covariance=np.linalg.pinv(information),
        concept_sd=float(np.sqrt(ratio * variance)) if repeated else np.nan,
        residual_sd=float(np.sqrt(variance)),
    )


def _variance_ratio(
    loads: np.ndarray, squares: np.ndarray, within: float, n_free: int
) -> float:
    """Estimate the concept variance over the residual variance.

    With sigma^2 at its best, and v = 1 + ratio * loads, REML minimises
    n_free * log(within + sum(squares / v)) + sum(log(v)).
    """

    def slope(ratio: float) -> float:
        v = 1 + ratio * loads
        variance = (within + (squares / v).sum()) / n_free
        return float(loads / v @ (1 - squares / (v * variance)))

    if slope(0) >= 0:
        return 0.0
    upper = 1.0
    while slope(upper) < 0:  # it ends, as sum(log(v)) grows without bound
        upper *= 10
    return float(brentq(slope, 0, upper))
