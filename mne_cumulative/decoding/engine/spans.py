"""Shorter forms, for windows that have few predictors between them.

Let B be a window's basis U beside the fixed regressors Q, f the share of each column
that is fitted (1 - s, and 1 for Q) and D = diag(1 / R[i, i]). Then R = I - B f B', and

    |D R Y|² = Σ_i D[i]² G[i, i] + Σ_ij W[i, j] (G B)[i, j],
    W = (B f B' D² B - 2 D² B) f.

If k orthonormal columns Z span every window's B, the errors need only the diagonal of
G and G Z: n (k + 1) entries in place of n² / 2. The predictions lie in Z too.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from . import loops
from .costs import CACHED_VALUES, ROWS_AT_ONCE, span_pays_off
from .forms import FormSolver
from .pairings import Pairings
from .ridge import Ridge
from .scores import AnyScoring, Scoring
from .solvers import RidgeSolver

_PRECISION = 1e-12  # of the forms, of which the sum above cancels a factor of D²
_MAX_INFLATION = (_PRECISION / np.finfo(np.float64).eps) ** 0.5


def make_form_solver(
    direct: RidgeSolver,
    examples: Sequence[np.ndarray],
    columns: np.ndarray,
    scoring: AnyScoring,
) -> FormSolver:
    """Return the quicker solver, for windows that are made of (n, p) ``columns``."""
    ridges = [ridge for batch in direct.batches for ridge in batch]
    n, k = ridges[0].fixed.shape
    if (
        span_pays_off(n, k + columns.shape[1])
        and not direct.per_target
        and isinstance(scoring, Scoring)
        and not scoring.needs_axes
        and all(ridge.inflation.max() < _MAX_INFLATION for ridge in ridges)
    ):
        span = np.linalg.qr(np.hstack([ridges[0].fixed, columns]))[0]
        return SpanSolver(direct, examples, np.ascontiguousarray(span))
    return FormSolver(direct, examples)


class SpanSolver(FormSolver):
    """A `FormSolver` whose windows all lie in the (n, k) ``span``, Z."""

    def __init__(
        self, direct: RidgeSolver, examples: Sequence[np.ndarray], span: np.ndarray
    ) -> None:
        self.span = span
        super().__init__(direct, examples)
        self.span_maps = self.maps @ span

    def pack(self, grams: np.ndarray) -> np.ndarray:
        """Turn (P, n, n) G's into their diagonals and Z' G."""
        products = (self.span.T @ grams).reshape(len(grams), -1)
        return np.hstack([np.einsum("pii->pi", grams), products])

    def write_forms(self, ridge: Ridge, window: int, out: np.ndarray) -> int:
        """Write one window's (A, entries) forms; return how many entries they use."""
        basis = np.vstack([ridge.basis[window].T, ridge.fixed.T])
        shares = ridge.values[window] * ridge.inverse[window]
        fitted = np.hstack([shares, np.ones((len(out), ridge.fixed.shape[1]))])[:, None]
        # Z is in order of time, so an early window needs only its first columns.
        mixing = self.span.T @ basis.T
        k = 1 + np.flatnonzero(np.abs(mixing).max(axis=1) > _PRECISION)[-1]
        squares, (r, n) = ridge.inflation[window] ** 2, basis.shape
        weighted = basis * squares[:, None]
        inner = (weighted.reshape(-1, n) @ basis.T).reshape(-1, r, r) * fitted
        weights = (inner.reshape(-1, r) @ basis).reshape(-1, r, n)
        weighted *= 2
        weights -= weighted
        forms = out.reshape(len(out), -1, n)
        forms[:, 0] = squares
        np.matmul(mixing[:k] * fitted, weights, out=forms[:, 1 : k + 1])
        return (k + 1) * n

    def products(
        self, pairings: Pairings, spaces: np.ndarray, scoring: Scoring
    ) -> Iterator[tuple[Pairings, np.ndarray, np.ndarray]]:
        """Yield them from Z' G Z and Z' G, for predictions h' Y with h = Z c."""
        grams, (n, k), m = (
            pairings.spaces.grams,
            self.span.shape,
            pairings.test.shape[1],
        )
        n_values = (len(self.search.first) - 1) * self.maps.shape[1] * max(k, m)
        for some in pairings.split(ROWS_AT_ONCE):
            rows = grams, some.space, some.train, some.test
            packed, with_truth = loops.pack_spans(rows, self.span)
            chosen, done = self.search.choose(packed).T, 0
            for few in some.split(CACHED_VALUES // n_values):
                own = slice(done, done := done + len(few))
                rows_by_span = packed[own].reshape(-1, n) @ self.span
                inner = rows_by_span.reshape(-1, k + 1, k)[:, 1:]
                weights = self.span_maps.take(chosen[own], axis=0).reshape(
                    len(few), -1, k
                )
                squares = np.vecdot(weights @ inner, weights).reshape(len(few), -1, m)
                products = (weights @ with_truth[own]).reshape(*squares.shape, m)
                if scoring.is_distance:
                    products = np.einsum("...ii->...i", products)[..., None]
                yield few, np.maximum(squares, 0), products
