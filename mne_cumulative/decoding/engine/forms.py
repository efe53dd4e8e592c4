"""Ridge for many permutations at once.

With L = diag(1 / R[i, i]) R (see `ridge`), the leave-one-out error of targets Y is

    |L Y|² = Σ_ij M[i, j] G[i, j],   M = L' L,   G = Y Y'.

The *form* M depends on the brain data and alpha, and G on the pairing. With the
lower triangle of each packed into a vector, the errors of all windows, alphas and
pairings are one matrix product. A target with an alpha of its own is a G of its own.

A window's forms are nearly linearly dependent, so the product uses a basis of a few,
in float32. Where its error bound leaves the best alpha in doubt, the forms decide.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from . import loops
from .costs import CACHED_VALUES, ROWS_AT_ONCE, grams_pay_off
from .pairings import Pairings
from .ridge import Ridge
from .scores import Scoring

# Trades the size of the basis against the rechecks, and so sets only the speed.
# benchmarks/kernels.py times the values around it.
DOUBT = 5e-3  # the chance that a step's value is too near 0 to tell its sign


class _Compressed(NamedTuple):
    """Each form of a window, less the last, is trend e + mixing @ basis, ± margin."""

    trend: np.ndarray  # (A,)
    mixing: np.ndarray  # (A, A), of which the first len(basis) columns are used
    margin: np.ndarray  # (A,)
    basis: np.ndarray  # (a few, pairs)


def _compress(forms: np.ndarray, typical: np.ndarray, ratio: float) -> _Compressed:
    """Find a basis for a window's (A, pairs) forms.

    What matters is the sign of each step from one alpha to the next. Split G into
    its part along the unit vector ``typical``, e, which no permutation changes, and
    a rest g, which is ``ratio`` times shorter. The first part is kept exactly. If
    the basis misses a length m of a step, its value is off by at most m |g|.

    Over permutations, that value is roughly normal, with the mean ratio |g| step · e
    and the SD |g| |step| / √pairs. A step may lose the m that leaves it a chance of
    `DOUBT` to be within m |g| of 0, which is much for a step whose sign is plain.
    """
    n_alphas, n_pairs = forms.shape
    steps = forms[:-1] - forms[1:]
    trend, overlap = steps @ typical, steps @ steps.T
    # No step counts as shorter than what rounding in the forms could hide.
    noise = np.finfo(float).eps * n_pairs * np.linalg.norm(forms[0]) / DOUBT
    sizes = np.maximum(np.sqrt(overlap.diagonal()), noise)
    sd = sizes / np.sqrt(n_pairs)
    z = ratio * np.abs(trend) / sd
    allowed = np.minimum(sd * (z + ndtri(ndtr(-z) + DOUBT)), sizes)
    overlap = (overlap - np.outer(trend, trend)) / np.outer(allowed, allowed)
    power, directions = np.linalg.eigh(overlap)
    # Column k: the square of what each step loses without the k + 1 weakest directions.
    lost = np.cumsum(directions**2 * np.abs(power), axis=1)
    n_dropped = np.count_nonzero(lost.max(axis=0, initial=0) <= 1)
    kept = directions[:, n_dropped:]
    missed = np.sqrt(lost[:, :n_dropped].max(axis=1, initial=0)) * allowed
    basis = (kept.T / allowed) @ steps
    mixing = np.zeros((n_alphas - 1, n_alphas))
    mixing[:, : len(basis)] = kept * allowed[:, None]
    rounding = np.finfo(np.float32).eps * np.sqrt(n_pairs)  # of a float32 sum
    missed += rounding * np.abs(mixing[:, : len(basis)]) @ np.linalg.norm(basis, axis=1)
    summed = np.tri(n_alphas - 1, n_alphas).T
    basis = basis.astype(np.float32)
    return _Compressed(summed @ trend, summed @ mixing, summed @ missed, basis)


def error_forms(ridge: Ridge, window: int, out: np.ndarray) -> None:
    """Write one window's packed forms into ``out`` (A, pairs)."""
    basis = ridge.basis[window]
    n, rank = basis.shape
    outside = None if ridge.complete else np.eye(n) - 1 / n - basis @ basis.T
    step = max(1, CACHED_VALUES // (n * n))
    for start in range(0, len(out), step):
        some = window, slice(start, start + step)
        scaled = basis * ridge.unfitted[some][:, None]
        maps = (scaled.reshape(-1, rank) @ basis.T).reshape(-1, n, n)
        if outside is not None:
            maps += outside
        maps *= ridge.inflation[some][:, :, None]
        loops.pack_forms(maps.mT @ maps, out[some[1]])


class FormSolver:
    """Ridge with the alphas that refits would choose; as `RidgeSolver`."""

    def __init__(
        self, ridges: Sequence[Ridge], per_target: bool, examples: Sequence[np.ndarray]
    ) -> None:
        """Prepare for permutations of the (n, q) targets in ``examples``."""
        self.per_target, self.alphas = per_target, ridges[0].alphas
        maps = np.concatenate([ridge.prediction_maps() for ridge in ridges])
        n_windows, n_alphas, t, n = maps.shape
        self.maps = maps.reshape(-1, t, n)
        # The mean of G over all permutations is a multiple of the centring matrix.
        self.typical = (np.eye(n) - 1 / n)[np.tril_indices(n)]
        self.typical /= np.linalg.norm(self.typical)
        examples = [y[:, :1] if per_target else y for y in examples]
        grams = np.array([(y @ y.T)[np.tril_indices(n)] for y in examples])
        along, _, lengths = loops.split(grams, self.typical)
        ratio = min(np.divide(along, lengths, out=0 * along, where=lengths > 0))
        self.forms = np.empty((n_windows * n_alphas, len(self.typical)))
        self.first_form = np.arange(n_windows + 1) * n_alphas
        parts: list[_Compressed] = []
        for ridge in ridges:
            for window in range(len(ridge.values)):
                forms = self.forms[self.first_form[len(parts)] :][:n_alphas]
                error_forms(ridge, window, forms)
                parts.append(_compress(forms, self.typical, ratio))
        self.compressed = _Compressed(*map(np.concatenate, zip(*parts, strict=True)))
        self.first_basis = np.cumsum([0, *(len(part.basis) for part in parts)])

    def choose(self, grams: np.ndarray) -> np.ndarray:
        """Return, for each window and packed G, the form with the least error."""
        trend, mixing, margin, basis = self.compressed
        along, rest, lengths = loops.split(grams, self.typical)
        choice = np.empty((len(self.first_form) - 1, len(grams)), np.intp)
        loops.choose(
            (self.forms, trend, mixing, margin),
            (self.first_form, self.first_basis),
            (grams, along, lengths, basis @ rest.T),
            choice,
        )
        return choice

    def fit_predict(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return (P, W, t, q) predictions for (P, n, q) targets, and the alphas."""
        n_pairings, n, q = targets.shape
        if self.per_target:
            columns = np.ascontiguousarray(targets.mT).reshape(-1, n)
            parts = np.array_split(columns, max(1, len(columns) // ROWS_AT_ONCE))
            choice = np.hstack([self.choose(loops.pack_outer(y)) for y in parts])
            predictions = loops.predict_columns(self.maps, choice, columns)
            predictions = predictions.reshape(len(choice), -1, n_pairings, q)
            predictions = np.moveaxis(predictions, 2, 0)
        else:
            i, j = np.tril_indices(n)
            choice = self.choose((targets @ targets.mT)[:, i, j].copy())
            predictions = self.maps[choice.T] @ targets[:, None]
        return predictions, self.alphas[choice - self.first_form[:-1, None]]

    def score(self, pairings: Pairings, scoring: Scoring) -> Iterator[np.ndarray]:
        """Yield (pairings, test windows, test rows) scores, a few at a time."""
        if self.per_target:
            for some in pairings.split(ROWS_AT_ONCE // pairings.spaces.shape[2]):
                yield some.score(self.fit_predict(some.train_targets())[0], scoring)
            return
        n_partners = 1 if scoring.is_distance else pairings.test.shape[1]
        n_values = (len(self.first_form) - 1) * self.maps.shape[1] * n_partners
        grams = pairings.spaces @ pairings.spaces.mT
        _, t, n = self.maps.shape
        if pairings.test.shape[1] == 1 and grams_pay_off(
            n, t, pairings.spaces.shape[2]
        ):
            for some in pairings.split(4 * ROWS_AT_ONCE):
                yield self._score_many_rows(some, grams, scoring)
            return
        for some in pairings.split(ROWS_AT_ONCE):
            chosen = self.choose(loops.pack_grams(grams, some.space, some.train))
            chosen = chosen.T.copy()
            for few in some.split(CACHED_VALUES // n_values):
                truth, (own, chosen) = few.test_targets(), np.split(chosen, [len(few)])
                squares, products = loops.predict_products(
                    self.maps,
                    own,
                    (few.spaces, few.space, few.train),
                    truth,
                    n_partners,
                )
                yield scoring.from_products(squares, products, truth[:, None])

    def _score_many_rows(
        self, pairings: Pairings, grams: np.ndarray, scoring: Scoring
    ) -> np.ndarray:
        """Score one concept's many test windows, in half the work of predicting.

        A prediction h' Y has the squared length Σ_ij h[i] h[j] G[i, j], another form.
        """
        packed = loops.pack_grams(grams, pairings.space, pairings.train)
        chosen = self.choose(packed)
        _, t, n = self.maps.shape
        packed *= (2 - np.eye(n))[np.tril_indices(n)]
        with_truth = grams[pairings.space[:, None], pairings.train, pairings.test]
        squares, products = np.empty((2, len(pairings), len(chosen), t))
        for window, forms in enumerate(chosen):
            for form in np.unique(forms):
                members, maps = np.flatnonzero(forms == form), self.maps[form]
                outer = loops.pack_outer(maps)
                for start in range(0, len(members), ROWS_AT_ONCE):
                    some = members[start : start + ROWS_AT_ONCE]
                    squares[some, window] = packed[some] @ outer.T
                products[members, window] = with_truth[members] @ maps.T
        shape, truth = (len(pairings), -1, 1), pairings.test_targets()[:, None]
        products = products.reshape(*shape, 1)
        return scoring.from_products(squares.reshape(shape), products, truth)
