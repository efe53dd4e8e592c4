"""For each window and vector G, the form M with the least M · G; see `forms`.

A window's forms are nearly linearly dependent, so the search uses a basis of a few, in
float32. Where its error bound leaves the best in doubt, the forms themselves decide.

What matters is the sign of each step d from one alpha's form to the next's. Split G
into c e + g, where the unit vector e is G's mean over permutations. Then c d · e is
kept exactly, and if the basis misses a length m of d, d · g is off by at most m |g|.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from . import loops

# Trades the size of the basis against the rechecks, and so sets only the speed.
# benchmarks/kernels.py times the values around it.
DOUBT = 5e-3  # the chance that a step's value is too near 0 to tell its sign
_N_BLOCKS = 4


class _Estimate(NamedTuple):
    """Some windows' forms, less a common one, are trend e + mixing @ basis ± margin."""

    trend: np.ndarray  # (W, A)
    mixing: np.ndarray  # (W, A, a few)
    margin: np.ndarray  # (W, A)
    rank: np.ndarray  # (W,): how many rows each has in the basis
    recipe: np.ndarray  # (W, a few, A): what makes those rows of the steps


class _Batch(NamedTuple):
    """What `loops.choose` needs of some windows."""

    forms: np.ndarray  # (W, A, entries)
    trend: np.ndarray
    mixing: np.ndarray
    margin: np.ndarray
    first_row: np.ndarray  # (W + 1,): where each one's rows start in the basis


class Search:
    """Chooses among the forms of some windows, given in (W, A, entries) ``batches``.

    A window's forms are those of each alpha for each rho, and may lack entries at the
    end that are 0. ``typical`` is along e, and ``examples`` are some G's.
    """

    def __init__(
        self,
        batches: Iterable[np.ndarray],
        n_alphas: int,
        typical: np.ndarray,
        examples: np.ndarray,
    ) -> None:
        self.n_alphas, self.typical = n_alphas, typical / np.linalg.norm(typical)
        along, _, lengths = loops.split(examples, self.typical)
        # The least c / |g|.
        self.ratio = min(np.divide(along, lengths, out=0 * along, where=lengths > 0))
        self.batches: list[_Batch] = []
        self.basis: list[np.ndarray] = []  # row by row
        for _, run in groupby(batches, lambda forms: forms.shape[1]):
            self._add(run)
        self.blocks = list(_blocks(self.basis))

    def _rows(self, forms: np.ndarray) -> np.ndarray:
        """Return each window's steps, and then e."""
        following, _ = _paths(forms.shape[1], self.n_alphas)
        return loops.steps_and_typical(forms, following, self.typical)

    def _add(self, batches: Iterable[np.ndarray]) -> None:
        """Find the bases of windows that have equally many forms."""
        kept, products, scales = [], [], []
        for forms in batches:  # each while it is still in the cache
            rows = self._rows(forms)
            kept.append(forms)
            products.append(rows @ rows.mT)
            scales.append(np.vecdot(forms[:, :1], forms[:, :1]))
        estimate = self._compress(np.concatenate(products), np.vstack(scales) ** 0.5)
        first_row = np.cumsum([len(self.basis), *estimate.rank])
        ends = np.cumsum([0, *map(len, kept)])
        for forms, (low, high) in zip(kept, pairwise(ends), strict=True):
            trend, mixing, margin, ranks, recipe = (part[low:high] for part in estimate)
            bases = (recipe @ self._rows(forms)[:, :-1]).astype(np.float32)
            for rows, rank in zip(bases, ranks, strict=True):
                self.basis.extend(rows[:rank])
            own_rows = first_row[low : high + 1]
            self.batches.append(_Batch(forms, trend, mixing, margin, own_rows))

    def _compress(self, products: np.ndarray, scale: np.ndarray) -> _Estimate:
        """Estimate forms of the length ``scale``, from the products of their `_rows`.

        Over permutations, d · G is roughly normal, with the mean c d · e and the SD
        |d| |g| / √entries. A step may lose the m that leaves it a chance of `DOUBT`
        to be within m |g| of 0, which is much for a step whose sign is plain.
        """
        n_entries = len(self.typical)
        trend, overlap = products[:, -1, :-1], products[:, :-1, :-1]
        # No step counts as shorter than what rounding in the forms could hide.
        noise = np.finfo(float).eps * n_entries * scale
        sizes = np.maximum(np.sqrt(np.einsum("waa->wa", overlap)), noise / DOUBT)
        sd = sizes / np.sqrt(n_entries)
        z = self.ratio * np.abs(trend) / sd
        allowed = np.minimum(sd * (z + ndtri(ndtr(-z) + DOUBT)), sizes)[..., None]
        overlap -= trend[:, :, None] * trend[:, None]
        power, directions = np.linalg.eigh(overlap / (allowed * allowed.mT))
        # Column k: what each step loses without the k + 1 weakest directions, squared.
        lost = np.cumsum(directions**2 * np.abs(power)[:, None], axis=2)
        dropped = lost.max(axis=1, keepdims=True) <= 1
        missed = np.sqrt((lost * dropped).max(axis=2)) * allowed[..., 0]
        # A float32 sum is rounded relative to the whole length of a basis row.
        recipe, mixing = directions / allowed, directions * allowed * ~dropped
        lengths = np.sqrt(np.abs(power) + np.einsum("wa,wab->wb", trend, recipe) ** 2)
        rounding = np.finfo(np.float32).eps * np.sqrt(n_entries)
        missed += rounding * (np.abs(mixing) @ lengths[..., None])[..., 0]
        rank = (~dropped).sum(axis=(1, 2))
        _, summed = _paths(trend.shape[1], self.n_alphas)
        strongest = np.s_[..., : -1 - rank.max() : -1]
        return _Estimate(
            trend @ summed.T,
            summed @ mixing[strongest],
            missed @ summed.T,
            rank,
            recipe[strongest].mT.copy(),
        )

    def choose(self, grams: np.ndarray) -> np.ndarray:
        """Return the (W, len(grams)) indices of the best among each window's forms."""
        along, rest, lengths = loops.split(grams, self.typical)
        products = np.zeros((len(self.basis), len(grams)), np.float32)
        for rows, entries, block in self.blocks:
            products[rows] += block @ rest[:, entries].T
        by_gram = grams, along, lengths, products
        return np.vstack(
            [loops.choose(*batch, *by_gram, self.n_alphas) for batch in self.batches]
        )


def _blocks(
    rows: list[np.ndarray],
) -> Iterator[tuple[np.ndarray | slice, slice, np.ndarray]]:
    """Cut rows of unequal lengths into a few dense blocks, with little padding."""
    sizes = np.array([len(row) for row in rows], int)
    ends = np.unique(np.sort(sizes)[:: -1 - len(sizes) // _N_BLOCKS])
    for start, stop in pairwise([0, *ends]):
        reaching = np.flatnonzero(sizes > start)
        block = np.zeros((len(reaching), stop - start), np.float32)
        for out, row in zip(block, reaching, strict=True):
            out[: sizes[row] - start] = rows[row][start:stop]
        yield reaching if start else slice(None), slice(start, stop), block


@cache
def _paths(n_forms: int, n_alphas: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the form that each steps to, and the steps that sum to each.

    A form steps to that of the next alpha, and each rho's last to the first rho's.
    """
    rho, alpha = np.divmod(np.arange(n_forms), n_alphas)
    following = np.where(alpha + 1 < n_alphas, np.arange(n_forms) + 1, n_alphas - 1)
    return following, 1.0 * ((rho[:, None] == rho) & (alpha[:, None] <= alpha))
