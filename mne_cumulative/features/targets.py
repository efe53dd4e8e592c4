"""Target spaces fitted on training concepts: z-score, PCA, mean of exemplars."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

import numpy as np
from scipy.linalg.lapack import dpstrf

from .._resources import map_threads
from .._scaling import average_runs, centre
from .leave_one_out import leave_one_out_grams

_BLOCK_BYTES = 2e6
_CACHE_BYTES = 300e6
_FEWEST_TO_SHARE = 15  # folds

Components = int | Literal["all"] | None
_Key = tuple[bytes, bool | None]


@dataclass
class ConceptTargets:
    """Fits, and remembers, the target space of each set of training concepts.

    ``vectors[rows]`` are the concepts' exemplars, ``counts`` in a row for each.
    Without ``rescale`` they are centred, but keep their scale.
    """

    vectors: np.ndarray
    rows: np.ndarray
    counts: np.ndarray
    n_components: Components
    rescale: bool = True
    _cache: dict[_Key, np.ndarray] = field(default_factory=dict)
    _cached_bytes: int = 0

    def n_dimensions(self, axes: bool) -> int:
        """Return the most columns that `fit` can give."""
        most = self.vectors.shape[1]
        if self.n_components is not None:
            asked = len(self.rows) if self.n_components == "all" else self.n_components
            most = min(most, asked)
        return most if axes else min(most, len(self.counts))

    def fit_all(self, masks: np.ndarray, axes: bool, n_jobs: int | None) -> None:
        """Do `fit` for as many of ``masks`` as can be remembered."""
        size = 8 * len(self.counts) * self.n_dimensions(axes)
        is_new = [(mask.tobytes(), axes) not in self._cache for mask in masks]
        masks = masks[is_new][: int((_CACHE_BYTES - self._cached_bytes) / size)]
        if not axes and self._share_their_work(masks):
            exemplars = self.vectors, self.rows, self.counts
            if (grams := leave_one_out_grams(*exemplars, masks, n_jobs)) is not None:
                for mask, gram in zip(masks, grams, strict=True):
                    self._remember((mask.tobytes(), axes), partial(_square_root, gram))
                return
        deque(map_threads(partial(self.fit, axes=axes), masks, n_jobs), maxlen=0)

    def _share_their_work(self, masks: np.ndarray) -> bool:
        """Tell whether `leave_one_out_grams` can do these fits, and is quicker."""
        n_rows, n_columns = len(self.rows), self.vectors.shape[1]
        return (
            self.n_components == "all"
            and self.rescale
            and len(masks) >= _FEWEST_TO_SHARE
            and ((~masks).sum(axis=1) == 1).all()
            and 2 * len(self.counts) <= n_rows <= n_columns / 10
            and 8 * len(self.counts) * n_columns <= _CACHE_BYTES
        )

    def fit(self, train: np.ndarray, axes: bool = True) -> np.ndarray:
        """Return all concepts' coordinates in the space of those marked in ``train``.

        Without ``axes`` the space may be rotated, which keeps distances and angles
        and needs no more dimensions than there are concepts.
        """
        return self._remember((train.tobytes(), axes), lambda: self._fit(train, axes))

    def components(self, train: np.ndarray) -> np.ndarray:
        """Return the principal components of every exemplar."""
        return self._remember((train.tobytes(), None), lambda: self._fit_pca(train))

    def _remember(self, key: _Key, compute: Callable[[], np.ndarray]) -> np.ndarray:
        if (array := self._cache.get(key)) is None:
            array = compute()
            array.flags.writeable = False
            if self._cached_bytes + array.nbytes <= _CACHE_BYTES:
                self._cached_bytes += array.nbytes
                self._cache[key] = array
        return array

    def _scale(self, train: np.ndarray) -> "ScaledRows":
        of_row = np.repeat(train, self.counts)
        return ScaledRows(self.vectors, self.rows, of_row, self.rescale)

    def _fit_pca(self, train: np.ndarray) -> np.ndarray:
        assert self.n_components is not None
        return self._scale(train).fit_pca(self.n_components)

    def _fit(self, train: np.ndarray, axes: bool) -> np.ndarray:
        if self.n_components is not None:
            coordinates = self._average(self._fit_pca(train))
            blocks = iter([coordinates])
            n_columns = coordinates.shape[1]
        else:
            scaled = self._scale(train)
            blocks = (self._average(block[scaled.back]) for block in scaled.blocks())
            n_columns = self.vectors.shape[1]
        if axes or n_columns <= len(train):
            return np.hstack(list(blocks))
        gram = np.zeros((len(train), len(train)))
        for block in blocks:
            gram += block @ block.T
        return _square_root(gram)

    def _average(self, exemplars: np.ndarray) -> np.ndarray:
        return average_runs(exemplars, self.counts)


def standardize(
    vectors: np.ndarray, n_train: int, rescale: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """Z-score feature vectors in place; return the mean and the factor applied.

    A dimension that is constant in training has no unit, so its factor is 0.
    """
    mean, scale = centre(vectors, n_train)
    if not rescale:
        scale = np.sign(scale)
    vectors *= scale
    return mean, scale


def _square_root(gram: np.ndarray) -> np.ndarray:
    """Return coordinates whose inner products are ``gram``."""
    factor, pivots, rank, _ = dpstrf(gram, lower=True)
    return np.tril(factor)[np.argsort(pivots), : max(rank, 1)]


class ScaledRows:
    """``vectors[rows]``, z-scored on the rows marked in ``train``."""

    def __init__(
        self, vectors: np.ndarray, rows: np.ndarray, train: np.ndarray, rescale: bool
    ):
        order = np.argsort(~train, kind="stable")
        self.vectors, self.rescale = vectors, rescale
        self.rows = rows[order]
        self.back = np.argsort(order)
        self.n_train = int(train.sum())

    def blocks(self, n_columns: int | None = None) -> Iterator[np.ndarray]:
        """Yield a few columns at a time, with the training rows first."""
        step = n_columns or max(256, int(_BLOCK_BYTES / (8 * len(self.rows))))
        for start in range(0, self.vectors.shape[1], step):
            block = self.vectors[self.rows, start : start + step]
            block = block.astype(np.float64, copy=False)
            standardize(block, self.n_train, self.rescale)
            yield block

    def fit_pca(self, n_components: int | Literal["all"]) -> np.ndarray:
        """Return all rows' principal components."""
        n_train, n_columns = self.n_train, self.vectors.shape[1]
        wide = n_columns >= n_train
        if wide:
            projection = np.zeros((len(self.rows), n_train))
            for block in self.blocks():
                train = block[:n_train]
                projection[:n_train] += train @ train.T
                projection[n_train:] += block[n_train:] @ train.T
            power, directions = np.linalg.eigh(projection[:n_train])
        else:
            (projection,) = self.blocks(n_columns)
            train = projection[:n_train]
            power, directions = np.linalg.eigh(train.T @ train)
        rank = int((power > power[-1] * len(power) * np.finfo(float).eps).sum())
        if not rank or (n_components != "all" and n_components > n_train):
            raise ValueError(
                f"n_components={n_components!r} is more than the {rank} components of "
                f'the {n_train} training rows of the features. Use fewer, or "all".'
            )
        kept = rank if n_components == "all" else min(rank, n_components)
        power, directions = power[::-1][:kept], directions[:, ::-1][:, :kept]
        scores = projection @ (directions / np.sqrt(power) if wide else directions)
        # An eigenvector's sign is arbitrary; fix it, for repeatable patterns.
        extreme = np.abs(scores[:n_train]).argmax(axis=0)
        scores *= np.sign(scores[extreme, np.arange(kept)])
        return scores[self.back]
