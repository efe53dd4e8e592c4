"""Ridge regression with exact leave-one-out errors, on batches of windows.

Let the Gram matrix X X' of a window's centred training rows be U diag(λ) U'. For
centred targets y, with loadings b = U' y, and for any penalty α:

    prediction for a test row x     x' X' U (b / (λ + α))
    residuals of the fit            R y = (y - U b) + U (s b),   s = α / (λ + α)
    leave-one-out residual, row i   (R y)[i] / R[i, i]

R is the identity less the hat matrix, intercept included, so the last line is the
usual shortcut. Its term y - U b is zero if U spans all centred vectors. Building
residuals up like this keeps the digits that subtracting a near-perfect fit loses.

Confounds are unpenalised regressors, like the intercept. "Centred" then means free
of them all, whose orthonormal columns are Q.

In the shapes, W counts windows, n training rows, t test rows, r eigenvalues, A
alphas and q targets.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .confounds import NEGLIGIBLE
from .costs import CACHED_VALUES, fractions_pay_off

_EPS = np.finfo(np.float64).eps


def is_narrow(n_rows: int, n_predictors: int) -> bool:
    """Tell whether the predictors' side of a problem is the smaller one."""
    return n_predictors < n_rows - 1


def _zero_rounding(values: np.ndarray) -> np.ndarray:
    """Set eigenvalues that are only rounding error to zero."""
    return np.where(values > values[:, -1:] * (values.shape[1] * _EPS), values, 0)


@dataclass(frozen=True)
class Ridge:
    """All ridge models of some windows, whatever the targets."""

    alphas: np.ndarray  # (A,), increasing
    values: np.ndarray  # (W, r): λ
    basis: np.ndarray  # (W, n, r): U
    # x' X' U is (rows - origin) @ projection, which few targets need not work out.
    rows: np.ndarray  # (W or 1, t, p)
    projection: np.ndarray  # (W, p, r)
    fixed: np.ndarray  # (n, 1 + confounds): Q
    axes: np.ndarray | None = None  # (W, r, r): X' U, if narrow
    origin: np.ndarray | None = None  # (W, 1, p)

    @classmethod
    def from_products(
        cls, products: np.ndarray, alphas: np.ndarray, fixed: np.ndarray
    ) -> "Ridge":
        """Start from (W, n + t, n) inner products with the training rows."""
        n, k = fixed.shape
        gram = products[:, :n]
        # Giving Q a negative eigenvalue sorts it first, and apart from the other
        # directions without variance.
        mean_value = np.einsum("wii->w", gram)[:, None] / n
        shift = np.where(mean_value > 0, mean_value, 1)[:, None]
        shifted = -shift * (fixed @ fixed.T)
        shifted += gram
        values, basis = np.linalg.eigh(shifted)
        values = _zero_rounding(np.where(mean_value > 0, values[:, k:], 0))
        basis = np.ascontiguousarray(basis[:, :, k:])
        projection = basis if values.all() else basis * (values > 0)[:, None]
        return cls(alphas, values, basis, products[:, n:].copy(), projection, fixed)

    @classmethod
    def from_predictors(
        cls, train: np.ndarray, test: np.ndarray, alphas: np.ndarray, fixed: np.ndarray
    ) -> "Ridge":
        """Start from narrow (W, rows, r) X: X' X = V diag(λ) V', U = X V / √λ."""
        values, axes = np.linalg.eigh(train.mT @ train)
        values = _zero_rounding(values)
        lengths = np.sqrt(values)[:, None]
        unit = np.divide(axes, lengths, out=np.zeros_like(axes), where=lengths > 0)
        axes *= lengths
        return cls(alphas, values, train @ unit, test, axes, fixed, axes)

    def _project(self, matrix: np.ndarray) -> np.ndarray:
        product = self.rows @ matrix
        return product if self.origin is None else product - self.origin @ matrix

    @cached_property
    def test(self) -> np.ndarray:
        """(W, t, r): x' X' U."""
        return self._project(self.projection)

    def predict(self, weights: np.ndarray) -> np.ndarray:
        """Return ``test @ weights``, multiplied in the cheaper order."""
        if weights.shape[2] < self.rows.shape[1]:
            return self._project(self.projection @ weights)
        return self.test @ weights

    @property
    def complete(self) -> bool:
        """Whether the basis spans every centred target."""
        return self.axes is None

    @cached_property
    def inverse(self) -> np.ndarray:
        """(W, A, r): 1 / (λ + α)."""
        return 1 / (self.values[:, None] + self.alphas[:, None])

    @cached_property
    def unfitted(self) -> np.ndarray:
        """(W, A, r): s, the share of each direction that stays in the residual."""
        return self.inverse * self.alphas[:, None]

    @cached_property
    def inflation(self) -> np.ndarray:
        """(W, A, n): 1 / R[i, i]."""
        squares, free = self.basis**2, 1 - (self.fixed**2).sum(axis=1)
        diagonal = self.unfitted @ squares.mT
        if not self.complete:
            diagonal += np.maximum(free - squares.sum(axis=2), 0)[:, None]
        # A row that has a confound to itself cannot be left out, and does not count.
        diagonal[..., free < NEGLIGIBLE] = np.inf
        return 1 / diagonal

    def fit(self, targets: np.ndarray, per_target: bool) -> tuple[np.ndarray, ...]:
        """Choose alpha for centred (n, q) targets.

        Returns the alphas' indices, (W, 1) or (W, q), and the (W, r, q) weights:
        ``test @ weights`` predicts.
        """
        loadings = self.basis.mT @ targets
        together = 1 if per_target else targets.shape[1]
        choice = self.errors(targets, loadings, together).argmin(axis=1)
        return choice, self.shrink(loadings, choice)

    def shrink(self, loadings: np.ndarray, choice: np.ndarray) -> np.ndarray:
        """Turn the loadings into weights, given the alphas' indices."""
        inverse = self.inverse[np.arange(len(choice))[:, None], choice].mT
        sets = loadings.reshape(*inverse.shape, -1)
        return (sets * inverse[..., None]).reshape(loadings.shape)

    def coefficients(self, weights: np.ndarray) -> np.ndarray:
        """Return the predictors' coefficients if narrow, else the training rows'."""
        if self.axes is not None:
            return self.axes @ weights
        return (self.basis * (self.values > 0)[:, None]) @ weights

    def errors(
        self, targets: np.ndarray, loadings: np.ndarray, together: int
    ) -> np.ndarray:
        """Sum the squared leave-one-out residuals of each ``together`` columns.

        An alpha that is sure to lose may get an infinite error.
        """
        outside = None
        if not self.complete:
            if self.fixed.shape[1] > 1:
                targets = targets - self.fixed @ (self.fixed.T @ targets)
            outside = self.basis @ loadings
            np.subtract(targets, outside, out=outside)
        n_windows, n, r = self.basis.shape
        if together == 1 or not fractions_pay_off(n, r, len(self.alphas), together):
            errors = self._errors_by_residuals(loadings, outside)
            return errors.reshape(n_windows, len(self.alphas), -1, together).sum(axis=3)
        sums = [
            self._errors_by_fractions(
                loadings[..., first : first + together],
                None if outside is None else outside[..., first : first + together],
            )
            for first in range(0, targets.shape[1], together)
        ]
        return np.stack(sums, axis=2)

    def _may_win(self, loadings: np.ndarray, outside: np.ndarray | None) -> np.ndarray:
        """Mark the (W, A) alphas that might be the best for some column.

        An error lies between |R y|² times the least and the most of 1 / R[i, i]², and
        |R y|² = |y - U b|² + |s b|² takes no product with U. Under permutation, this
        often rules out the small alphas.
        """
        squares = self.unfitted**2 @ loadings**2
        if outside is not None:
            squares += np.einsum("wiq,wiq->wq", outside, outside)[:, None]
        least = self.inflation.min(axis=2, keepdims=True) ** 2
        most = self.inflation.max(axis=2, keepdims=True) ** 2
        limit = (most * squares).min(axis=1, keepdims=True)
        return (least * squares <= limit).any(axis=2)

    def _errors_by_residuals(
        self, loadings: np.ndarray, outside: np.ndarray | None
    ) -> np.ndarray:
        """Return the (W, A, columns) errors, straight from their definition."""
        (n_windows, n, r), may_win = self.basis.shape, self._may_win(loadings, outside)
        errors = np.full((n_windows, len(self.alphas), loadings.shape[2]), np.inf)
        step = max(1, CACHED_VALUES // ((n + r) * loadings.shape[2]))
        for window, basis in enumerate(self.basis):
            by_column = loadings[window].T.copy()
            alphas = np.flatnonzero(may_win[window])
            rest = None if outside is None else outside[window].T.copy()
            for start in range(0, len(alphas), step):
                some = window, alphas[start : start + step]
                kept = self.unfitted[some][:, None] * by_column
                residuals = (kept.reshape(-1, r) @ basis.T).reshape(len(kept), -1, n)
                if rest is not None:
                    residuals += rest
                residuals *= residuals
                weights = self.inflation[some][..., None] ** 2
                errors[some] = (residuals @ weights)[..., 0]
        return errors

    @cached_property
    def _partial_fractions(self) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
        """Split s[j] s[k] into (f[k] - f[j]) / (λ[j] - λ[k]), where f = α s.

        At a relative gap g this loses eps / g of precision, and the mean of s[j]²
        and s[k]² is off by g², so that serves for gaps below the cube root of eps.
        Returns 2 / gaps, those near pairs (None if only j = k), and f.
        """
        values = self.values
        gaps = values[:, :, None] - values[:, None]
        near = np.abs(gaps) <= _EPS ** (1 / 3) * values[:, None]
        near |= near.mT
        gaps[near] = np.inf
        # f less α, which is -λ s, serves as well; the smaller cancels fewer digits.
        smallest = np.where(values > 0, values, values[:, -1:]).min(axis=1)
        small = self.alphas**2 < (smallest * values[:, -1])[:, None]
        factor = np.where(small[:, :, None], self.alphas[:, None], -values[:, None])
        pairs = near if np.count_nonzero(near) > values.size else None
        return 2 / gaps, pairs, factor * self.unfitted

    def _errors_by_fractions(
        self, loadings: np.ndarray, outside: np.ndarray | None
    ) -> np.ndarray:
        """Return the (W, A) errors of all columns, without computing a residual.

        With B = b b', row i of U (s b) has the squared length
        Σ_jk U[i, j] U[i, k] B[j, k] s[j] s[k]. In partial fractions, j ≠ k gives
        2 Σ_k f[k] U[i, k] Σ_j U[i, j] B[j, k] / (λ[j] - λ[k]), whose inner sum is
        free of α. So one large product serves all alphas.
        """
        basis, unfitted = self.basis, self.unfitted
        couplings, near, fractions = self._partial_fractions
        overlap = loadings @ loadings.mT
        if near is None:
            own = basis * np.einsum("wjj->wj", overlap)[:, None]
        else:
            own = basis @ (overlap * near)
        own *= basis
        overlap *= couplings
        crossed = basis @ overlap
        crossed *= basis
        squares = unfitted**2 @ own.mT
        squares += fractions @ crossed.mT
        if outside is not None:
            mixed = outside @ loadings.mT
            mixed *= basis
            squares += (2 * unfitted) @ mixed.mT
            squares += np.einsum("wiq,wiq->wi", outside, outside)[:, None]
        return np.vecdot(squares, self.inflation**2)

    def prediction_maps(self, window: int) -> np.ndarray:
        """Return one window's (A, t, n) matrices from targets to predictions."""
        scaled = self.test[window] * self.inverse[window][:, None]
        maps = scaled.reshape(-1, scaled.shape[2]) @ self.basis[window].T
        return maps.reshape(*scaled.shape[:2], -1)
