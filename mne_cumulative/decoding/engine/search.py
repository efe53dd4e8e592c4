"""For each window and vector G, the form M with the least M · G; see `forms`.

A window's forms are nearly linearly dependent, so the search uses a basis of a few, in
float32. Where its error bound leaves the best in doubt, the forms themselves decide.

What matters is the sign of each step d from one alpha's form to the next's. Split G
into c e + g, where the unit vector e is G's mean over permutations. Then c d · e is
kept exactly, and if the basis misses a length m of d, d · g is off by at most m |g|.
"""

from collections.abc import Iterator
from functools import cache
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from . import loops
from .costs import CACHED_VALUES

# Trades the size of the basis against the rechecks, and so sets only the speed.
# benchmarks/kernels.py times the values around it.
DOUBT = 5e-3  # the chance that a step's value is too near 0 to tell its sign


class _Compressed(NamedTuple):
    """A window's forms, less a common one, are trend e + mixing @ basis ± margin."""

    trend: np.ndarray  # (A,)
    mixing: np.ndarray  # (A, a few)
    margin: np.ndarray  # (A,)
    basis: np.ndarray  # (a few, entries)


class Search:
    """The forms of W windows, of which window w has ``first[w]`` to ``first[w + 1]``.

    A window's forms are those of each alpha for each rho, and are 0 after its first
    ``used[w]`` entries. ``typical`` is along e, and ``examples`` are some G's.
    """

    def __init__(
        self,
        forms: np.ndarray,
        first: np.ndarray,
        used: list[int],
        n_alphas: int,
        typical: np.ndarray,
        examples: np.ndarray,
    ) -> None:
        self.forms, self.first, self.n_alphas = forms, first, n_alphas
        self.typical = typical / np.linalg.norm(typical)
        along, _, lengths = loops.split(examples, self.typical)
        ratio = min(np.divide(along, lengths, out=0 * along, where=lengths > 0))
        parts: list[_Compressed] = []
        for count, group in groupby(np.diff(first)):
            stop = len(parts) + len(list(group))
            step = max(1, 2 * CACHED_VALUES // (count * forms.shape[1]))
            for low, high in pairwise([*range(len(parts), stop, step), stop]):
                batch = forms[first[low] : first[high], : max(used[low:high])]
                parts += self._compress(batch.reshape(high - low, count, -1), ratio)
        self.trend = np.concatenate([part.trend for part in parts])
        self.margin = np.concatenate([part.margin for part in parts])
        self.first_basis = np.cumsum([0, *(len(part.basis) for part in parts)])
        self.mixing = np.zeros((len(forms), np.diff(self.first_basis).max()))
        self.basis = np.zeros((self.first_basis[-1], forms.shape[1]), np.float32)
        for form, row, part in zip(first, self.first_basis, parts, strict=False):
            rank, size = part.basis.shape
            self.mixing[form : form + len(part.mixing), :rank] = part.mixing
            self.basis[row : row + rank, :size] = part.basis

    def _compress(self, forms: np.ndarray, ratio: float) -> Iterator[_Compressed]:
        """Find a basis for each window's (A, entries) forms; ``ratio`` is c / |g|.

        Over permutations, d · G is roughly normal, with the mean c d · e and the SD
        |d| |g| / √entries. A step may lose the m that leaves it a chance of `DOUBT`
        to be within m |g| of 0, which is much for a step whose sign is plain.
        """
        n_entries = len(self.typical)
        following, summed = _paths(forms.shape[1], self.n_alphas)
        steps = forms[:, following]
        np.subtract(forms, steps, out=steps)
        trend, overlap = steps @ self.typical[: forms.shape[2]], steps @ steps.mT
        # No step counts as shorter than what rounding in the forms could hide.
        noise = np.finfo(float).eps * n_entries * np.linalg.norm(forms[:, :1], axis=2)
        sizes = np.maximum(np.sqrt(np.einsum("waa->wa", overlap)), noise / DOUBT)
        sd = sizes / np.sqrt(n_entries)
        z = ratio * np.abs(trend) / sd
        allowed = np.minimum(sd * (z + ndtri(ndtr(-z) + DOUBT)), sizes)[..., None]
        overlap -= trend[:, :, None] * trend[:, None]
        power, directions = np.linalg.eigh(overlap / (allowed * allowed.mT))
        # Column k: what each step loses without the k + 1 weakest directions, squared.
        lost = np.cumsum(directions**2 * np.abs(power)[:, None], axis=2)
        dropped = lost.max(axis=1, keepdims=True) <= 1
        missed = np.sqrt((lost * dropped).max(axis=2)) * allowed[..., 0]
        # A float32 sum is rounded relative to the whole length of a basis row.
        along = np.einsum("wa,wab->wb", trend, directions / allowed)
        lengths = np.sqrt(np.abs(power) + along**2)
        mixing = directions * allowed * ~dropped
        rounding = np.finfo(np.float32).eps * np.sqrt(n_entries)
        missed += rounding * (np.abs(mixing) @ lengths[..., None])[..., 0]
        trend, mixing, margin = trend @ summed.T, summed @ mixing, missed @ summed.T
        for w, weakest in enumerate(dropped.sum(axis=(1, 2))):
            basis = (directions[w, :, weakest:] / allowed[w]).T @ steps[w]
            yield _Compressed(trend[w], mixing[w, :, weakest:], margin[w], basis)

    def choose(self, grams: np.ndarray) -> np.ndarray:
        """Return the (W, len(grams)) indices of the best forms."""
        along, rest, lengths = loops.split(grams, self.typical)
        choice = np.empty((len(self.first) - 1, len(grams)), np.intp)
        loops.choose(
            (self.forms, self.trend, self.mixing, self.margin),
            (self.first, self.first_basis),
            (grams, along, lengths, self.basis @ rest.T),
            self.n_alphas,
            choice,
        )
        return choice


@cache
def _paths(n_forms: int, n_alphas: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the form that each steps to, and the steps that sum to each.

    A form steps to that of the next alpha, and each rho's last to the first rho's.
    """
    rho, alpha = np.divmod(np.arange(n_forms), n_alphas)
    following = np.where(alpha + 1 < n_alphas, np.arange(n_forms) + 1, n_alphas - 1)
    return following, 1.0 * ((rho[:, None] == rho) & (alpha[:, None] <= alpha))
