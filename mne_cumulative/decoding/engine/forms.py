"""Ridge for many permutations at once.

With L = diag(1 / R[i, i]) R (see `ridge`), the leave-one-out error of targets Y is

    |L Y|² = Σ_ij M[i, j] G[i, j],   M = L' L,   G = Y Y'.

The *form* M depends on the brain data and alpha, and G on the pairing. With the
lower triangle of each packed into a vector, the errors of all windows, alphas and
pairings are one matrix product. A target with an alpha of its own is a G of its own.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby, islice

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

    def __init__(
        self,
        direct: RidgeSolver,
        examples: Sequence[np.ndarray],
        sizes: Sequence[int] | None = None,
    ) -> None:
        """Prepare for permutations of the (n, q) targets in ``examples``.

        ``sizes`` says how many entries each window's forms have, if not all.
        """
        self.per_target, any_ridge = direct.per_target, direct.batches[0][0]
        n_alphas, n = len(any_ridge.alphas), len(any_ridge.fixed)
        # The mean of G over all permutations is a multiple of the centring matrix.
        columns = [y[:, :1] if self.per_target else y for y in examples]
        grams = self.pack(np.array([np.eye(n) - 1 / n, *(y @ y.T for y in columns)]))
        windows = [(rs, k) for rs in direct.batches for k in range(len(rs[0].values))]
        self.maps = np.concatenate(
            [r.prediction_maps(k) for rs, k in windows for r in rs]
        )
        counts = [len(ridges) * n_alphas for ridges, _ in windows]
        self.first_map = np.cumsum(counts) - counts
        sizes = [grams.shape[1]] * len(windows) if sizes is None else sizes
        batches = self._batches(windows, sizes)
        self.search = Search(batches, n_alphas, grams[0], grams[1:])

    def _batches(
        self, windows: list[tuple[Sequence[Ridge], int]], sizes: Sequence[int]
    ) -> Iterator[np.ndarray]:
        """Yield (W, rhos x A, entries) forms, as many as stay in the cache."""
        n_alphas, shapes = len(windows[0][0][0].alphas), []
        for n_rhos, run in groupby(range(len(windows)), lambda k: len(windows[k][0])):
            step = max(1, 2 * CACHED_VALUES // (n_rhos * n_alphas * max(sizes)))
            while some := [sizes[k] for k in islice(run, step)]:
                shapes.append((len(some), n_rhos, n_alphas, max(some)))
        # One large array takes far fewer page faults than many small ones.
        ends, remaining = np.cumsum(np.prod(shapes, axis=1)), iter(windows)
        memory = np.split(np.empty(ends[-1]), ends[:-1])
        for shape, flat in zip(shapes, memory, strict=True):
            advance()
            forms = flat.reshape(shape)
            for by_rho, (ridges, window) in zip(forms, remaining, strict=False):
                for out, ridge in zip(by_rho, ridges, strict=True):
                    self.write_forms(ridge, window, out)
            yield forms.reshape(len(forms), -1, shape[-1])

    def choose(self, packed: np.ndarray) -> np.ndarray:
        """Return the (W, len(packed)) indices of the best ``maps``."""
        return self.search.choose(packed) + self.first_map[:, None]

    def pack(self, grams: np.ndarray) -> np.ndarray:
        """Turn (P, n, n) G's into the vectors that the forms multiply."""
        return np.ascontiguousarray(grams[:, np.tri(grams.shape[1], dtype=bool)])

    def write_forms(self, ridge: Ridge, window: int, out: np.ndarray) -> None:
        """Write one window's (A, entries) forms."""
        basis = ridge.basis[window]
        n, spanned = len(basis), np.hstack([basis, ridge.fixed])
        outside = (
            np.zeros((n, n)) if ridge.complete else np.eye(n) - spanned @ spanned.T
        )
        step = max(1, CACHED_VALUES // (n * n))
        for start in range(0, len(out), step):
            some = window, slice(start, start + step)
            root = loops.scale_columns(basis, np.sqrt(ridge.unfitted[some]))
            maps = root @ root.mT  # a symmetric product takes half the work
            loops.add_and_scale_rows(maps, outside, ridge.inflation[some])
            loops.pack_forms(maps.mT @ maps, out[some[1]])

    def fit_predict(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return (P, W, t, q) predictions for (P, n, q) targets, and the choices."""
        n_pairings, n, q = targets.shape
        if self.per_target:
            columns = np.ascontiguousarray(targets.mT).reshape(-1, n)
            parts = np.array_split(columns, max(1, len(columns) // ROWS_AT_ONCE))
            choice = np.hstack([self.choose(loops.pack_outer(y)) for y in parts])
            predictions = loops.predict_columns(self.maps, choice, columns)
            predictions = predictions.reshape(len(choice), -1, n_pairings, q)
            predictions = np.moveaxis(predictions, 2, 0)
        else:
            choice = self.choose(self.pack(targets @ targets.mT))
            predictions = self.maps[choice.T] @ targets[:, None]
        return predictions, choice - self.first_map[:, None]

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
        n_values = len(self.first_map) * t * n_partners
        for some in pairings.split(ROWS_AT_ONCE):
            packed = loops.pack_grams(grams, some.space, some.train)
            chosen = self.choose(packed).T.copy()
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
        chosen = self.choose(packed)
        with_truth = grams[pairings.space[:, None], pairings.train, pairings.test]
        both = np.empty((2, len(pairings), len(chosen), self.maps.shape[1]))
        for window, forms in enumerate(chosen):
            advance()
            loops.products_by_grams(
                self.maps, forms, packed, with_truth, both[:, :, window]
            )
        shape = len(pairings), -1, 1
        return both[0].reshape(shape), both[1].reshape(*shape, 1)
