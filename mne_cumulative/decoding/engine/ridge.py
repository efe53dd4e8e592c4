"""Ridge regression with exact leave-one-out errors, on batches of windows.

One eigendecomposition of a window serves every alpha and every target. In the
shapes, W counts windows, n training rows, r eigenvalues, A alphas and q targets.
Predictors and targets are centred, which accounts for the intercept.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

_EPS = np.finfo(np.float64).eps
_SYMMETRIC_FROM = 160  # rows from which BLAS's symmetric product is the quicker one


def _zero_rounding(values: np.ndarray) -> np.ndarray:
    """Set eigenvalues that are only rounding error to zero."""
    return np.where(values > values[:, -1:] * (values.shape[1] * _EPS), values, 0)


@dataclass(frozen=True)
class Ridge:
    """All ridge models of some windows, whatever the targets."""

    alphas: np.ndarray  # (A,), increasing
    values: np.ndarray  # (W, r): eigenvalues of the Gram matrix
    basis: np.ndarray  # (W, n, r): its eigenvectors
    test: np.ndarray  # (W, n_test, r): test rows' inner products with them
    axes: np.ndarray | None = None  # (W, r, r): ``test`` for unit predictors, if narrow

    @classmethod
    def from_products(cls, products: np.ndarray, alphas: np.ndarray) -> "Ridge":
        """Start from (W, n + n_test, n) inner products with the training rows."""
        n = products.shape[2]
        gram = products[:, :n]
        # Giving the constant vector a negative eigenvalue sorts it first.
        mean_value = np.einsum("wii->w", gram) / n + 1
        values, basis = np.linalg.eigh(gram - (mean_value / n)[:, None, None])
        values = values[:, 1:]
        values = _zero_rounding(np.where(mean_value[:, None] > 1, values, 0))
        basis = np.ascontiguousarray(basis[:, :, 1:])
        test = (products[:, n:] @ basis) * (values > 0)[:, None]
        return cls(alphas, values, basis, test)

    @classmethod
    def from_predictors(
        cls,
        train: np.ndarray,
        test: np.ndarray,
        alphas: np.ndarray,
        scatter: np.ndarray | None = None,
    ) -> "Ridge":
        """Start from (W, rows, predictors), on whichever side is smaller.

        ``scatter`` is ``train.mT @ train``, if that is known already.
        """
        if not is_narrow(*train.shape[1:]):
            products = np.concatenate([train @ train.mT, test @ train.mT], axis=1)
            return cls.from_products(products, alphas)
        values, axes = np.linalg.eigh(train.mT @ train if scatter is None else scatter)
        values = _zero_rounding(values)
        lengths = np.sqrt(values)[:, None]
        unit = np.divide(axes, lengths, out=np.zeros_like(axes), where=lengths > 0)
        axes *= lengths
        return cls(alphas, values, train @ unit, test @ axes, axes)

    @property
    def complete(self) -> bool:
        """Whether the basis spans every centred target."""
        return self.axes is None

    @cached_property
    def inverse(self) -> np.ndarray:
        """(W, A, r): one over eigenvalue plus alpha."""
        return 1 / (self.values[:, None] + self.alphas[:, None])

    @cached_property
    def unfitted(self) -> np.ndarray:
        """(W, A, r): the share of each direction that stays in the residual."""
        return self.inverse * self.alphas[:, None]

    @cached_property
    def _outside(self) -> np.ndarray:
        """(W, n): the share of each row that the basis and the mean do not span."""
        n = self.basis.shape[1]
        spanned = 1 / n + np.einsum("wij,wij->wi", self.basis, self.basis)
        return np.maximum(1 - spanned, 0)

    @cached_property
    def inflation(self) -> np.ndarray:
        """(W, A, n): turns a residual into the leave-one-out residual."""
        remainder = self.unfitted @ (self.basis**2).mT
        if not self.complete:
            remainder += self._outside[:, None]
        return 1 / remainder

    @cached_property
    def _subtracts(self) -> bool:
        """Whether residuals can be the targets minus the fit, the cheaper way.

        Near interpolation that loses all digits, and they are built up from the
        unfitted shares instead.
        """
        return not self.complete and self._outside.min() > 0.01

    @cached_property
    def _shares(self) -> np.ndarray:
        """(W, A, r): residuals are ``base + basis @ (shares * loadings)``."""
        return (
            -self.values[:, None] * self.inverse if self._subtracts else self.unfitted
        )

    def fit(self, targets: np.ndarray, per_target: bool) -> tuple[np.ndarray, ...]:
        """Choose alpha for centred (n, q) targets.

        Returns the alphas' indices, (W, 1) or (W, q), and the (W, r, q) weights:
        ``test @ weights`` predicts.
        """
        loadings = self.basis.mT @ targets
        choice = self.errors(targets, loadings, per_target).argmin(axis=1)
        return choice, self.shrink(loadings, choice)

    def errors(
        self, targets: np.ndarray, loadings: np.ndarray, per_target: bool
    ) -> np.ndarray:
        """Return the (W, A, 1 or q) sums of squared leave-one-out errors."""
        base = None
        if self._subtracts:
            base = targets[None]
        elif not self.complete:
            base = targets - self.basis @ loadings
        search = self._errors_per_target if per_target else self._total_errors
        return search(loadings, base)

    def shrink(self, loadings: np.ndarray, choice: np.ndarray) -> np.ndarray:
        """Turn ``basis.mT @ targets`` into weights, given the alphas' indices."""
        return loadings * self.inverse[np.arange(len(choice))[:, None], choice].mT

    def coefficients(self, weights: np.ndarray) -> np.ndarray:
        """Return the predictors' coefficients if narrow, else the training rows'."""
        if self.axes is not None:
            return self.axes @ weights
        return (self.basis * (self.values > 0)[:, None]) @ weights

    def _errors_per_target(
        self, loadings: np.ndarray, base: np.ndarray | None
    ) -> np.ndarray:
        errors = np.empty((*self.inverse.shape[:2], loadings.shape[2]))
        # A few alphas at a time keep the residuals in the cache.
        step = max(1, 2**16 // (self.basis.shape[1] * loadings.shape[2]))
        for window, basis in enumerate(self.basis):
            for start in range(0, len(self.alphas), step):
                some = window, slice(start, start + step)
                residuals = (basis * self._shares[some][:, None]) @ loadings[window]
                if base is not None:
                    residuals += base[window % len(base)]
                residuals *= residuals
                errors[some] = (self.inflation[some][:, None] ** 2 @ residuals)[:, 0]
        return errors

    @cached_property
    def _partial_fractions(self) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
        """Split s[j] * s[k], for s = `_shares`, into a term in j and one in k.

        The product is c[k, j] * f[j] + c[j, k] * f[k], where c is free of alpha. For
        two eigenvalues that are near, it is the mean of the two squares instead.
        Returns c, the near pairs (None if there is only the diagonal) and f.
        """
        values = self.values
        gaps = values[:, :, None] - values[:, None]
        near = np.abs(gaps) <= 1e-6 * values[:, None]
        near |= near.mT
        gaps[near] = np.inf
        pairs = near if np.count_nonzero(near) > values.size else None
        if self._subtracts:
            return values[:, :, None] / gaps, pairs, -self._shares
        # f is alpha * s up to a constant; take the one that cancels the fewest digits.
        smallest = np.where(values > 0, values, values[:, -1:]).min(axis=1)
        small = self.alphas**2 < (smallest * values[:, -1])[:, None]
        factor = np.where(small[:, :, None], self.alphas[:, None], -values[:, None])
        return 1 / gaps, pairs, factor * self._shares

    def _total_errors(
        self, loadings: np.ndarray, base: np.ndarray | None
    ) -> np.ndarray:
        """Sum the errors over targets without computing any residual.

        A row's squared residual is a double sum over eigenvectors. Partial
        fractions make it a single sum, so one matrix product serves all alphas.
        """
        basis, shares = self.basis, self._shares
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
        squares = shares**2 @ own.mT + (2 * fractions) @ crossed.mT
        if base is not None:
            mixed = base @ loadings.mT
            mixed *= basis
            squares += (2 * shares) @ mixed.mT
            squares += np.einsum("wiq,wiq->wi", base, base)[:, None]
        return (squares * self.inflation**2).sum(axis=2, keepdims=True)

    def residual_maps(self, window: int) -> np.ndarray:
        """Return the (A, n, n) matrices from targets to leave-one-out residuals."""
        basis = self.basis[window]
        n, rank = basis.shape
        if n > _SYMMETRIC_FROM:
            scaled = basis * np.sqrt(self.unfitted[window])[:, None]
            maps = scaled @ scaled.mT
        else:
            scaled = basis * self.unfitted[window][:, None]
            maps = (scaled.reshape(-1, rank) @ basis.T).reshape(-1, n, n)
        if not self.complete:
            maps += np.eye(n) - 1 / n - basis @ basis.T
        maps *= self.inflation[window][:, :, None]
        return maps

    def prediction_maps(self) -> np.ndarray:
        """Return the (W, A, n_test, n) matrices from targets to predictions."""
        scaled = self.test[:, None] * self.inverse[:, :, None]
        maps = scaled.reshape(len(scaled), -1, scaled.shape[3]) @ self.basis.mT
        return maps.reshape(*scaled.shape[:3], -1)


def is_narrow(n_rows: int, n_predictors: int) -> bool:
    """Tell whether the predictors' side of a problem is the smaller one."""
    return n_predictors < n_rows - 1
