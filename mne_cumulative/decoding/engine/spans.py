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
    rows: np.ndarray,
    stops: Sequence[int],
    scoring: AnyScoring,
) -> FormSolver:
    """Return the quicker solver, for windows over (n, bins, channels) ``rows``.

    Each window is made of the bins before its stop.
    """
    ridges = [ridge for batch in direct.batches for ridge in batch]
    n, k = ridges[0].fixed.shape
    columns = rows[:, : max(stops)].reshape(n, -1)
    if (
        span_pays_off(n, k + columns.shape[1])
        and not direct.per_target
        and isinstance(scoring, Scoring)
        and not scoring.needs_axes
        and all(ridge.inflation.max() < _MAX_INFLATION for ridge in ridges)
    ):
        span = np.linalg.qr(np.hstack([ridges[0].fixed, columns]))[0]
        if k == 1:  # targets are centred, so G 1 = 0 and Z needs no intercept
            span, k = span[:, 1:], 0
        # Z is in order of time, so an early window needs only its first columns.
        sizes = [n * (1 + k + stop * rows.shape[2]) for stop in stops]
        return SpanSolver(direct, examples, sizes, np.ascontiguousarray(span))
    return FormSolver(direct, examples)


class SpanSolver(FormSolver):
    """A `FormSolver` whose windows all lie in the (n, k) ``span``, Z."""

    def __init__(
        self,
        direct: RidgeSolver,
        examples: Sequence[np.ndarray],
        sizes: Sequence[int],
        span: np.ndarray,
    ) -> None:
        self.span = span
        super().__init__(direct, examples, sizes)
        self.span_maps = self.maps @ span

    def pack(self, grams: np.ndarray) -> np.ndarray:
        """Turn (P, n, n) G's into their diagonals and Z' G."""
        products = (self.span.T @ grams).reshape(len(grams), -1)
        return np.hstack([np.einsum("pii->pi", grams), products])

    def write_forms(self, ridge: Ridge, window: int, out: np.ndarray) -> None:
        """Write one window's (A, entries) forms."""
        # Directions without variance come first, and fit nothing.
        used = np.s_[..., np.count_nonzero(ridge.values[window] == 0) :]
        fitted = ridge.values[window][used] * ridge.inverse[window][used]
        basis = np.hstack([ridge.basis[window][used], ridge.fixed])
        forms = out.reshape(len(out), -1, len(basis))
        loops.write_span_forms(basis, fitted, ridge.inflation[window], self.span, forms)

    def products(
        self, pairings: Pairings, spaces: np.ndarray, scoring: Scoring
    ) -> Iterator[tuple[Pairings, np.ndarray, np.ndarray]]:
        """Yield them from Z' G Z and Z' G, for predictions h' Y with h = Z c."""
        grams, m = pairings.spaces.grams, pairings.test.shape[1]
        n_partners = 1 if scoring.is_distance else m
        n_values = len(self.first_map) * self.maps.shape[1] * n_partners
        for some in pairings.split(ROWS_AT_ONCE):
            paired = grams, some.space, some.train, some.test
            packed, inner, with_truth = loops.pack_spans(paired, self.span)
            chosen, done = self.choose(packed).T.copy(), 0
            for few in some.split(CACHED_VALUES // n_values):
                own = slice(done, done := done + len(few))
                rows = chosen[own], inner[own], with_truth[own]
                yield few, *loops.span_products(self.span_maps, *rows, n_partners)
