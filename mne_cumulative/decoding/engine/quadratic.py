"""Ridge for many permutations at once.

For each alpha, the leave-one-out error is a quadratic form ``y' M y`` and the
prediction is ``h' y``, where M and h depend on the brain data alone. So the
errors of all permutations are one matrix product. The M's of a window are
nearly linearly dependent, and that product needs only a basis of them.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .pairings import Pairings
from .ridge import Ridge

_CACHED_VALUES = 2**17  # the size of working arrays that stay in the cache
_SHARED_TOLERANCE = 1e-5
_FLOAT32_ERROR = 1e-6  # relative to the product of two packed matrices' norms


@cache
def _pairs(n: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the rows, columns and multiplicities that pack a symmetric matrix.

    Entry (k, i) is row i and column i + k modulo n, so that the packed outer
    product of a vector is that vector times its own rotations.
    """
    shift, row = np.divmod(np.arange((n // 2 + 1) * n), n)
    return row, (row + shift) % n, np.where(2 * shift % n, 2.0, 1.0)


def _packed_products(columns: np.ndarray) -> np.ndarray:
    """Return the packed outer product of each column with itself."""
    n = len(columns)
    doubled = np.concatenate([columns, columns])
    rotations = sliding_window_view(doubled, n, axis=0)[: n // 2 + 1].mT
    return np.multiply(rotations, doubled[:n], order="C").reshape(-1, columns.shape[1])


def _packed_grams(pairings: Pairings) -> np.ndarray:
    """Return the (P, pairs) inner products of each pairing's training targets."""
    n_concepts = pairings.spaces.shape[1]
    row, column, _ = _pairs(pairings.train.shape[1])
    grams = pairings.grams()
    packed = np.empty((len(pairings), len(row)))
    step = max(1, _CACHED_VALUES // (4 * len(row)))
    for start in range(0, len(pairings), step):
        some = pairings[start : start + step]
        first = (some.space[:, None] * n_concepts + some.train) * n_concepts
        entries = first.take(row, axis=1)
        entries += some.train.take(column, axis=1)
        grams.take(entries, out=packed[start : start + step], mode="clip")
    return packed


def _error_forms(ridges: Sequence[Ridge]) -> Iterator[np.ndarray]:
    """Yield each window's packed M's, (A, pairs)."""
    n = ridges[0].basis.shape[1]
    row, column, multiplicity = _pairs(n)
    entries = row * n + column
    for ridge in ridges:
        for window in range(len(ridge.values)):
            maps = ridge.residual_maps(window)
            forms = (maps.mT @ maps).reshape(len(maps), -1).take(entries, axis=1)
            forms *= multiplicity
            yield forms


def _compress(rows: np.ndarray, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
    """Factor ``rows`` as ``mixing @ basis``, each row to within ``tolerance``."""
    power, directions = np.linalg.eigh(rows @ rows.T)
    # Column k: each row's squared error if directions 0..k are dropped.
    lost = np.cumsum(directions**2 * np.abs(power), axis=1).max(axis=0)
    mixing = directions[:, min(np.searchsorted(lost, tolerance**2), len(rows) - 1) :]
    return mixing, mixing.T @ rows


class _CompressedForms:
    """The bases of several windows in one matrix, and the way back to alphas."""

    def __init__(self, mixings: list[np.ndarray], bases: list[np.ndarray]) -> None:
        ranks = np.array([len(basis) for basis in bases])
        self.basis = np.concatenate(bases)
        offsets = np.minimum(np.arange(ranks.max()), ranks[:, None] - 1)
        self.rows = (np.cumsum(ranks) - ranks)[:, None] + offsets
        shape = (len(bases), len(mixings[0]), ranks.max())
        self.mixing = np.zeros(shape, mixings[0].dtype)
        for padded, mixing in zip(self.mixing, mixings, strict=True):
            padded[:, : mixing.shape[1]] = mixing


class SharedAlphaSolver:
    """Predicts for many pairings, with one alpha for all targets.

    The search is in float32 on the compressed forms. Wherever its error bound
    leaves the best alpha in doubt, the exact forms decide.
    """

    def __init__(self, ridges: Sequence[Ridge]) -> None:
        self.maps = np.concatenate([ridge.prediction_maps() for ridge in ridges])
        self.forms = list(_error_forms(ridges))
        mixings, bases, margins = [], [], []
        for forms in self.forms:
            # The steps between neighbouring alphas span ten orders of magnitude, and
            # each must keep its sign, so they are compressed at equal size.
            steps = np.diff(forms, axis=0, prepend=forms[:1])
            sizes = np.sqrt(np.einsum("ak,ak->a", steps, steps))
            sizes = np.maximum(sizes, 1e-9 * np.linalg.norm(forms[0]))
            steps /= sizes[:, None]
            mixing, basis = _compress(steps, _SHARED_TOLERANCE)
            mixings.append(np.cumsum(mixing * sizes[:, None], axis=0))
            bases.append(basis.astype(np.float32))
            margins.append(np.cumsum(sizes) * (_SHARED_TOLERANCE + _FLOAT32_ERROR))
        self.compressed = _CompressedForms(mixings, bases)
        self.margins = np.array(margins)

    def _choose(self, packed: np.ndarray) -> np.ndarray:
        """Return the (P, W) indices of the best alphas for packed target Grams."""
        rough = packed.astype(np.float32)
        norm = np.sqrt(np.einsum("pk,pk->p", rough, rough).max())
        coefficients = self.compressed.basis @ rough.T
        choice = np.empty((len(self.forms), len(packed)), dtype=np.intp)
        for window, rows in enumerate(self.compressed.rows):
            errors = coefficients[rows].T @ self.compressed.mixing[window].T
            # If tilting the curve both ways by its error bound leaves the minimum
            # in place, no curve within the bound has it elsewhere.
            tilt = norm * self.margins[window]
            choice[window] = (errors + tilt).argmin(axis=1)
            errors -= tilt
            (doubtful,) = np.nonzero(errors.argmin(axis=1) != choice[window])
            if len(doubtful):
                exact = packed[doubtful] @ self.forms[window].T
                choice[window, doubtful] = exact.argmin(axis=1)
        return choice.T

    def predict(self, pairings: Pairings) -> Iterator[np.ndarray]:
        """Yield (pairings, W, n_test, q) predictions, a few pairings at a time."""
        n_windows, n_alphas, n_test, n = self.maps.shape
        chosen = self._choose(_packed_grams(pairings)) + np.arange(n_windows) * n_alphas
        maps = self.maps.reshape(-1, n_test * n)
        size = n_windows * n_test * max(n, pairings.spaces.shape[2])
        step = max(1, _CACHED_VALUES // size)
        for start in range(0, len(pairings), step):
            targets = pairings[start : start + step].train_targets()
            weights = maps.take(chosen[start : start + step], axis=0)
            predictions = weights.reshape(len(targets), -1, n) @ targets
            yield predictions.reshape(len(targets), n_windows, n_test, -1)

    def distances(self, pairings: Pairings) -> np.ndarray:
        """Return (P, W, n_test) Euclidean distances to the one held-out concept.

        A prediction's squared length is a quadratic form too. For the many test
        rows of generalization, that takes half the work of predicting.
        """
        packed = _packed_grams(pairings)
        truth = pairings.test_targets()
        along = (pairings.train_targets() @ truth.mT)[:, :, 0] * -2
        n_windows, _, n_test, n = self.maps.shape
        squares = np.empty((len(pairings), n_windows, n_test))
        choice = self._choose(packed)
        packed *= _pairs(n)[2]
        step = max(1, 2 * _CACHED_VALUES // packed.shape[1])
        for window, chosen in enumerate(choice.T):
            for alpha in np.unique(chosen):
                weights = self.maps[window, alpha].T
                products = _packed_products(weights)
                (members,) = np.nonzero(chosen == alpha)
                for start in range(0, len(members), step):
                    some = members[start : start + step]
                    squares[some, window] = (
                        packed[some] @ products + along[some] @ weights
                    )
        squares += (truth**2).sum(axis=2, keepdims=True)
        return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


class PerTargetSolver:
    """Predicts for many pairings, with an alpha for each target.

    Near-ties between alphas are too many to recheck. A wrong one moves the mean
    score in proportion to 1 / ``n_values`` (concepts times targets), so the
    precision follows that number.
    """

    def __init__(self, ridges: Sequence[Ridge], n_values: int) -> None:
        self.ridges = ridges
        exact = n_values < 4000
        self.dtype: Any = np.float64 if exact else np.float32
        tolerance = 0 if exact else min(3e-3, 1e-11 * n_values**2)
        mixings, bases = [], []
        for forms in _error_forms(ridges):
            mixing, basis = _compress(forms - forms[-1], tolerance)
            mixings.append(mixing.astype(self.dtype))
            bases.append(basis.astype(self.dtype))
        self.compressed = _CompressedForms(mixings, bases)
        self.maps = None
        # For a few test rows, predicting with every alpha is the quickest way.
        if ridges[0].test.shape[1] <= 2:
            maps = [ridge.prediction_maps() for ridge in ridges]
            self.maps = np.concatenate(maps, dtype=self.dtype)

    def _choose(self, targets: np.ndarray) -> np.ndarray:
        """Return the (W, columns) indices of the best alphas for (n, columns)."""
        n_columns = targets.shape[1]
        coefficients = self.compressed.basis @ _packed_products(targets)
        mixing = self.compressed.mixing
        n_windows, n_alphas, _ = mixing.shape
        integer = np.dtype(f"i{targets.itemsize}")
        mask = 2 ** (n_alphas - 1).bit_length() - 1
        indices = np.repeat(np.arange(n_alphas, dtype=integer)[:, None], n_columns, 1)
        best = np.empty((n_windows, n_columns), self.dtype)
        step = max(1, _CACHED_VALUES // indices.size)
        for start in range(0, n_windows, step):
            some = slice(start, start + step)
            errors = mixing[some] @ coefficients[self.compressed.rows[some]]
            # min is vectorised over columns and argmin is not, so each error
            # carries its index in its lowest bits.
            bits = errors.view(integer)
            bits &= ~mask
            bits |= indices
            errors.min(axis=1, out=best[some])
        return best.view(integer) & mask

    def _predict_columns(self, targets: np.ndarray) -> np.ndarray:
        rough = targets.astype(self.dtype)
        choice = self._choose(rough)
        if self.maps is None:
            ends = np.cumsum([len(ridge.values) for ridge in self.ridges])
            return np.concatenate(
                [
                    ridge.test @ ridge.shrink(ridge.basis.mT @ targets, chosen)
                    for ridge, chosen in zip(
                        self.ridges, np.split(choice, ends[:-1]), strict=True
                    )
                ]
            )
        every = self.maps.reshape(-1, len(rough)) @ rough
        every = every.reshape(*self.maps.shape[:3], -1)
        return np.take_along_axis(every, choice[:, None, None], axis=1)[:, 0]

    def predict(self, pairings: Pairings) -> Iterator[np.ndarray]:
        """Yield (pairings, W, n_test, q) predictions, a few pairings at a time."""
        n_columns = max(64, min(1024, 2**21 // self.compressed.basis.shape[1]))
        step = max(1, n_columns // pairings.spaces.shape[2])
        for start in range(0, len(pairings), step):
            targets = pairings[start : start + step].train_targets()
            columns = np.hstack(list(targets))
            predictions = np.concatenate(
                [
                    self._predict_columns(columns[:, first : first + n_columns])
                    for first in range(0, columns.shape[1], n_columns)
                ],
                axis=2,
            )
            shape = (*predictions.shape[:2], len(targets), -1)
            yield predictions.reshape(shape).transpose(2, 0, 1, 3)
