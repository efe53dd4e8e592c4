"""Ridge for many permutations at once.

With L = diag(1 / R[i, i]) R (see `ridge`), the leave-one-out error of targets Y is

    |L Y|² = Σ_ij M[i, j] G[i, j],   M = L' L,   G = Y Y'.

The *form* M depends on the brain data and alpha, and G on the pairing. With the
lower triangle of each packed into a vector, the errors of all windows, alphas and
pairings are one matrix product. A target with an alpha of its own is a G of its own.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from ..._progress import advance
from . import loops
from .costs import CACHED_VALUES, ROWS_AT_ONCE, grams_pay_off
from .pairings import Pairings
from .ridge import Ridge
from .scores import AnyScoring, Scoring
from .search import Search
from .solvers import RidgeSolver


class FormSolver:
    """A `Solver` that gives what ``direct`` would."""

    def __init__(self, direct: RidgeSolver, examples: Sequence[np.ndarray]) -> None:
        """Prepare for permutations of the (n, q) targets in ``examples``."""
        self.per_target, any_ridge = direct.per_target, direct.batches[0][0]
        n_alphas, (_, t, _) = len(any_ridge.alphas), any_ridge.test.shape
        n = len(any_ridge.fixed)
        # The mean of G over all permutations is a multiple of the centring matrix.
        columns = [y[:, :1] if self.per_target else y for y in examples]
        grams = self.pack(np.array([np.eye(n) - 1 / n, *(y @ y.T for y in columns)]))
        windows = [(rs, k) for rs in direct.batches for k in range(len(rs[0].values))]
        first = np.cumsum([0, *(len(ridges) * n_alphas for ridges, _ in windows)])
        forms = np.zeros((first[-1], grams.shape[1]))
        self.maps, used = np.empty((first[-1], t, n)), []
        for start, (ridges, window) in zip(first, windows, strict=False):
            advance()
            sizes = []
            for index, ridge in enumerate(ridges):
                own = slice(start + index * n_alphas, start + (index + 1) * n_alphas)
                sizes.append(self.write_forms(ridge, window, forms[own]))
                self.maps[own] = ridge.prediction_maps(window)
            used.append(max(sizes))
        self.search = Search(forms, first, used, n_alphas, grams[0], grams[1:])

    def pack(self, grams: np.ndarray) -> np.ndarray:
        """Turn (P, n, n) G's into the vectors that the forms multiply."""
        return np.ascontiguousarray(grams[:, np.tri(grams.shape[1], dtype=bool)])

    def write_forms(self, ridge: Ridge, window: int, out: np.ndarray) -> int:
        """Write one window's (A, entries) forms; return how many entries they use."""
        basis = ridge.basis[window]
        (n, rank), spanned = basis.shape, np.hstack([basis, ridge.fixed])
        outside = None if ridge.complete else np.eye(n) - spanned @ spanned.T
        step = max(1, CACHED_VALUES // (n * n))
        for start in range(0, len(out), step):
            some = window, slice(start, start + step)
            scaled = basis * ridge.unfitted[some][:, None]
            maps = (scaled.reshape(-1, rank) @ basis.T).reshape(-1, n, n)
            if outside is not None:
                maps += outside
            maps *= ridge.inflation[some][:, :, None]
            loops.pack_forms(maps.mT @ maps, out[some[1]])
        return out.shape[1]

    def fit_predict(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return (P, W, t, q) predictions for (P, n, q) targets, and the choices."""
        n_pairings, n, q = targets.shape
        if self.per_target:
            columns = np.ascontiguousarray(targets.mT).reshape(-1, n)
            parts = np.array_split(columns, max(1, len(columns) // ROWS_AT_ONCE))
            choice = np.hstack([self.search.choose(loops.pack_outer(y)) for y in parts])
            predictions = loops.predict_columns(self.maps, choice, columns)
            predictions = predictions.reshape(len(choice), -1, n_pairings, q)
            predictions = np.moveaxis(predictions, 2, 0)
        else:
            choice = self.search.choose(self.pack(targets @ targets.mT))
            predictions = self.maps[choice.T] @ targets[:, None]
        return predictions, choice - self.search.first[:-1, None]

    def score(self, pairings: Pairings, scoring: AnyScoring) -> Iterator[np.ndarray]:
        """Yield (pairings, test windows, test rows) scores, a few at a time."""
        if self.per_target:
            for some in pairings.split(ROWS_AT_ONCE // pairings.n_targets):
                yield some.score(self.fit_predict(some.train_targets())[0], scoring)
            return
        assert isinstance(scoring, Scoring)
        (spaces,) = scoring.prepare(pairings.spaces.coordinates)
        for some, squares, products in self.products(pairings, spaces, scoring):
            if some.stretch is not None:
                squares *= some.stretch**2
                products *= some.stretch[..., None]
            truth = spaces[some.space[:, None], some.test][:, None]
            yield scoring.from_products(squares, products, truth)

    def products(
        self, pairings: Pairings, spaces: np.ndarray, scoring: Scoring
    ) -> Iterator[tuple[Pairings, np.ndarray, np.ndarray]]:
        """Yield a few pairings with what `Scoring.from_products` needs of them."""
        grams = pairings.spaces.grams
        (_, t, n), m, q = self.maps.shape, pairings.test.shape[1], spaces.shape[2]
        if m == 1 and not scoring.needs_axes and grams_pay_off(n, t, q):
            for some in pairings.split(4 * ROWS_AT_ONCE):
                yield some, *self._products_of_many_rows(some, grams)
            return
        n_partners = 1 if scoring.is_distance else m
        n_values = (len(self.search.first) - 1) * t * n_partners
        for some in pairings.split(ROWS_AT_ONCE):
            packed = loops.pack_grams(grams, some.space, some.train)
            chosen = self.search.choose(packed).T.copy()
            for few in some.split(CACHED_VALUES // n_values):
                own, chosen = np.split(chosen, [len(few)])
                rows = spaces, few.space, few.train, few.test
                yield few, *loops.predict_products(self.maps, own, rows, n_partners)

    def _products_of_many_rows(
        self, pairings: Pairings, grams: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Serve one concept's many test windows, in half the work of predicting.

        A prediction h' Y has the squared length Σ_ij h[i] h[j] G[i, j], another form.
        """
        packed = loops.pack_grams(grams, pairings.space, pairings.train)
        chosen, (_, t, n) = self.search.choose(packed), self.maps.shape
        packed *= self.pack(2 - np.eye(n)[None])
        with_truth = grams[pairings.space[:, None], pairings.train, pairings.test]
        squares, products = np.empty((2, len(pairings), len(chosen), t))
        for window, forms in enumerate(chosen):
            advance()
            for form in np.unique(forms):
                members, maps = np.flatnonzero(forms == form), self.maps[form]
                outer = loops.pack_outer(maps)
                for start in range(0, len(members), ROWS_AT_ONCE):
                    some = members[start : start + ROWS_AT_ONCE]
                    squares[some, window] = packed[some] @ outer.T
                products[members, window] = with_truth[members] @ maps.T
        shape = len(pairings), -1, 1
        return squares.reshape(shape), products.reshape(*shape, 1)
