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
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from ..._resources import advance
from . import loops
from .costs import CACHED_VALUES, ROWS_AT_ONCE, grams_pay_off
from .pairings import Pairings
from .ridge import Ridge
from .scores import AnyScoring, Scoring
from .solvers import RidgeSolver

# Trades the size of the basis against the rechecks, and so sets only the speed.
# benchmarks/kernels.py times the values around it.
DOUBT = 5e-3  # the chance that a step's value is too near 0 to tell its sign


class _Compressed(NamedTuple):
    """A window's forms, less a common one, are trend e + mixing @ basis ± margin."""

    trend: np.ndarray  # (A,)
    mixing: np.ndarray  # (A, a few)
    margin: np.ndarray  # (A,)
    basis: np.ndarray  # (a few, pairs)


@cache
def _paths(n_forms: int, n_alphas: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the form that each steps to, and the steps that sum to each.

    A form steps to that of the next alpha, and each rho's last to the first rho's.
    """
    rho, alpha = np.divmod(np.arange(n_forms), n_alphas)
    following = np.where(alpha + 1 < n_alphas, np.arange(n_forms) + 1, n_alphas - 1)
    return following, 1.0 * ((rho[:, None] == rho) & (alpha[:, None] <= alpha))


def _compress(
    forms: np.ndarray, n_alphas: int, typical: np.ndarray, ratio: float
) -> _Compressed:
    """Find a basis for a window's (A, pairs) forms.

    What matters is the sign of each step from one alpha to the next. Split G into
    its part along the unit vector ``typical``, e, which no permutation changes, and
    a rest g, which is ``ratio`` times shorter. The first part is kept exactly. If
    the basis misses a length m of a step, its value is off by at most m |g|.

    Over permutations, that value is roughly normal, with the mean ratio |g| step · e
    and the SD |g| |step| / √pairs. A step may lose the m that leaves it a chance of
    `DOUBT` to be within m |g| of 0, which is much for a step whose sign is plain.
    """
    n_forms, n_pairs = forms.shape
    following, summed = _paths(n_forms, n_alphas)
    steps = forms[following]
    np.subtract(forms, steps, out=steps)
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
    mixing = kept * allowed[:, None]
    rounding = np.finfo(np.float32).eps * np.sqrt(n_pairs)  # of a float32 sum
    missed += rounding * np.abs(mixing) @ np.linalg.norm(basis, axis=1)
    basis = basis.astype(np.float32)
    return _Compressed(summed @ trend, summed @ mixing, summed @ missed, basis)


def error_forms(ridge: Ridge, window: int, out: np.ndarray) -> None:
    """Write one window's packed forms into ``out`` (A, pairs)."""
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


class FormSolver:
    """Ridge with the alphas that refits would choose; as `RidgeSolver`."""

    def __init__(self, direct: RidgeSolver, examples: Sequence[np.ndarray]) -> None:
        """Prepare for permutations of the (n, q) targets in ``examples``."""
        self.per_target = per_target = direct.per_target
        first = direct.batches[0][0]
        self.n_alphas, (_, t, _), n = (
            len(first.alphas),
            first.test.shape,
            len(first.fixed),
        )
        # The mean of G over all permutations is a multiple of the centring matrix.
        self.typical = (np.eye(n) - 1 / n)[np.tril_indices(n)]
        self.typical /= np.linalg.norm(self.typical)
        examples = [y[:, :1] if per_target else y for y in examples]
        grams = np.array([(y @ y.T)[np.tril_indices(n)] for y in examples])
        along, _, lengths = loops.split(grams, self.typical)
        ratio = min(np.divide(along, lengths, out=0 * along, where=lengths > 0))
        windows = [(rs, k) for rs in direct.batches for k in range(len(rs[0].values))]
        counts = [len(ridges) * self.n_alphas for ridges, _ in windows]
        self.first_form = np.cumsum([0, *counts])
        self.forms = np.empty((sum(counts), len(self.typical)))
        self.maps = np.empty((sum(counts), t, n))
        parts, stop = [], 0
        for ridges, window in windows:
            advance()
            start = stop
            for ridge in ridges:
                own = slice(stop, stop := stop + self.n_alphas)
                error_forms(ridge, window, self.forms[own])
                self.maps[own] = ridge.prediction_maps(window)
            forms = self.forms[start:stop]
            parts.append(_compress(forms, self.n_alphas, self.typical, ratio))
        trends, mixings, margins, bases = zip(*parts, strict=True)
        mixing = np.zeros((stop, max(map(len, bases))))
        for start, own_mixing in zip(self.first_form, mixings, strict=False):
            mixing[start : start + len(own_mixing), : own_mixing.shape[1]] = own_mixing
        self.compressed = _Compressed(
            np.concatenate(trends), mixing, np.concatenate(margins), np.vstack(bases)
        )
        self.first_basis = np.cumsum([0, *map(len, bases)])

    def choose(self, grams: np.ndarray) -> np.ndarray:
        """Return, for each window and packed G, the form with the least error."""
        trend, mixing, margin, basis = self.compressed
        along, rest, lengths = loops.split(grams, self.typical)
        choice = np.empty((len(self.first_form) - 1, len(grams)), np.intp)
        loops.choose(
            (self.forms, trend, mixing, margin),
            (self.first_form, self.first_basis),
            (grams, along, lengths, basis @ rest.T),
            self.n_alphas,
            choice,
        )
        return choice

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
            i, j = np.tril_indices(n)
            choice = self.choose((targets @ targets.mT)[:, i, j].copy())
            predictions = self.maps[choice.T] @ targets[:, None]
        return predictions, choice - self.first_form[:-1, None]

    def score(self, pairings: Pairings, scoring: AnyScoring) -> Iterator[np.ndarray]:
        """Yield (pairings, test windows, test rows) scores, a few at a time."""
        if self.per_target:
            for some in pairings.split(ROWS_AT_ONCE // pairings.spaces.shape[2]):
                yield some.score(self.fit_predict(some.train_targets())[0], scoring)
            return
        assert isinstance(scoring, Scoring)
        n_partners = 1 if scoring.is_distance else pairings.test.shape[1]
        n_values = (len(self.first_form) - 1) * self.maps.shape[1] * n_partners
        grams = pairings.spaces @ pairings.spaces.mT
        _, t, n = self.maps.shape
        _, m = pairings.test.shape
        (spaces,) = scoring.prepare(pairings.spaces)
        if m == 1 and not scoring.needs_axes and grams_pay_off(n, t, spaces.shape[2]):
            for some in pairings.split(4 * ROWS_AT_ONCE):
                yield self._score_many_rows(some, grams, scoring)
            return
        for some in pairings.split(ROWS_AT_ONCE):
            chosen = self.choose(loops.pack_grams(grams, some.space, some.train))
            chosen = chosen.T.copy()
            for few in some.split(CACHED_VALUES // n_values):
                own, chosen = np.split(chosen, [len(few)])
                truth = spaces[few.space[:, None], few.test]
                squares, products = loops.predict_products(
                    self.maps, own, (spaces, few.space, few.train), truth, n_partners
                )
                yield _score_products(squares, products, truth, few, scoring)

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
        squares = squares.reshape(len(pairings), -1, 1)
        products, truth = products.reshape(*squares.shape, 1), pairings.test_targets()
        return _score_products(squares, products, truth, pairings, scoring)


def _score_products(
    squares: np.ndarray,
    products: np.ndarray,
    truth: np.ndarray,
    pairings: Pairings,
    scoring: Scoring,
) -> np.ndarray:
    if pairings.stretch is not None:
        squares *= pairings.stretch**2
        products *= pairings.stretch[..., None]
    return scoring.from_products(squares, products, truth[:, None])
