"""The scaled predictors of each window of one fold, and their ridge models."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

import numpy as np
from scipy.linalg import toeplitz

from ..._progress import advance
from ..._scaling import centre, too_weak
from ...inputs import confound_basis
from ...inputs.windows import WindowKind
from .confounds import residuals
from .costs import CACHED_VALUES
from .denoise import RHOS, Denoiser
from .ridge import Ridge, is_narrow

_PADDING = 8


def count_predictors(kind: WindowKind, window: int, width: int, n_channels: int) -> int:
    """Return how many predictors a window has."""
    bins = kind.bins(window, width)
    return n_channels * (1 if kind.averages else bins.stop - bins.start)


def share_weights(rows: np.ndarray, rho: float) -> np.ndarray:
    """Mix (rows, bins, channels) so that their products are Σ_st rho^|s-t| X_s X_t'."""
    if not rho:
        return rows
    return np.linalg.cholesky(toeplitz(rho ** np.arange(rows.shape[1]))).T @ rows


@dataclass
class _RunningSum:
    """The products of a growing window, for one rho."""

    bins: slice
    products: np.ndarray | float = 0.0
    past: np.ndarray | None = None  # Σ_s rho^(stop - s) X_s


class FoldWindows:
    """Windows over ``data`` (rows, bins, channels), with the training rows first.

    ``data`` may be overwritten. Channels that were too weak in training are found
    from the other rows, or from ``recording``, the whole of which they come from.
    ``confounds`` (rows, k) are regressed out. A ``denoiser`` replaces the z-scoring.
    """

    def __init__(
        self,
        data: np.ndarray,
        n_train: int,
        width: int = 1,
        recording: np.ndarray | None = None,
        confounds: np.ndarray | None = None,
        denoiser: Denoiser | None = None,
    ) -> None:
        self.n_train, self.width = n_train, width
        rows = np.ascontiguousarray(data)
        self.mean, self.scale = centre(rows.reshape(len(rows), -1), n_train)
        self._mean = self.mean.reshape(rows.shape[1:])
        self._scale = self.scale.reshape(rows.shape[1:])
        rows[:n_train, self._scale == 0] = 0  # only rounding was left
        test = rows[n_train:] if recording is None else recording - self._mean
        if len(test):
            weak = too_weak(test * self._scale, n_train)
            rows[:, weak] = self._scale[weak] = 0
        # Now only differences between bins matter, and an offset would cost digits.
        self._mean = self._mean - self._mean[0]
        self.fixed = np.full((n_train, 1), n_train**-0.5)
        if confounds is not None:
            columns = confound_basis(confounds, n_train)
            rows, self.fixed = residuals(rows, columns, n_train), columns[:n_train]
            self._scale = centre(_flatten(rows), n_train)[1].reshape(rows.shape[1:])
        self.z_scores, self.rhos = denoiser is None, RHOS if denoiser else (0.0,)
        if denoiser is not None:
            rows, self._mean = denoiser.apply(rows), denoiser.apply(self._mean)
            self._scale = np.ones_like(self._mean)
        self.rows = rows
        self._running: dict[float, _RunningSum] = {}
        self._bin_products: dict[int, np.ndarray] = {}
        self._tests: dict[str, np.ndarray] = {}

    @cached_property
    def columns(self) -> np.ndarray:
        """The z-scored (rows, bins x channels) predictors of all bins."""
        return _flatten(self.rows * self._scale)

    @cached_property
    def _sums(self) -> np.ndarray:
        """The sums of the first 0, 1, ... bins, which give any mean in one step."""
        return np.pad(self.rows, ((0, 0), (1, 0), (0, 0))).cumsum(axis=1)

    def _test_windows(self, kind: WindowKind) -> np.ndarray:
        """Return the uncentred test rows of every window, one after another."""
        if kind.name not in self._tests:
            rows = self.rows[self.n_train :] + self._mean
            windows = range(rows.shape[1] - self.width + 1)
            cut = [kind.take(rows, window, self.width) for window in windows]
            self._tests[kind.name] = np.vstack(cut)
        return self._tests[kind.name]

    def predictors(self, kind: WindowKind, window: int) -> np.ndarray:
        """Return one window's (rows, bins, channels).

        If the kind generalizes, the test rows repeat for each test window, centred
        and scaled as the training window is.
        """
        bins = kind.bins(window, self.width)
        rows, scale = self.rows[:, bins], self._scale[bins]
        if kind.averages:
            total = self._sums[:, bins.stop] - self._sums[:, bins.start]
            rows = total[:, None] / rows.shape[1]
            scale = centre(rows[:, 0], self.n_train)[1] if self.z_scores else scale[:1]
        if kind.generalizes:
            test = self._test_windows(kind) - kind.take(self._mean, window, self.width)
            rows = np.vstack([rows[: self.n_train], test])
        return rows * scale

    def _products(self, kind: WindowKind, window: int, rho: float) -> np.ndarray:
        """Return all rows' inner products with the training rows.

        They are a sum over pairs of bins, so a window that grows adds its new bins'
        products with each other and, if rho is not 0, with the past.
        """
        if kind.averages or kind.generalizes:
            return self._gram(share_weights(self.predictors(kind, window), rho))
        bins, total = kind.bins(window, self.width), self._running.get(rho)
        if not total or bins.start != total.bins.start or bins.stop < total.bins.stop:
            total = self._running[rho] = _RunningSum(slice(bins.start, bins.start))
        first, total.bins = total.bins.stop, bins
        if first == bins.stop:
            return np.asarray(total.products)
        new = slice(first, bins.stop)
        is_one = bins.stop == first + 1
        if not is_one or (added := self._bin_products.get(first)) is None:
            added = self._gram(share_weights(self.rows[:, new] * self._scale[new], rho))
            if is_one and added.size <= CACHED_VALUES:  # for other kinds and rhos
                self._bin_products[first] = added
        if rho:
            rows, powers = self.rows[:, new], rho ** np.arange(bins.stop - first)
            past = rho * (powers[::-1] @ rows)
            if total.past is not None:
                crossed = (powers @ rows) @ total.past.T
                added = added + (crossed + crossed.T)[:, : self.n_train]
                past += rho * powers[-1] * total.past
            total.past = past
        total.products = products = total.products + added
        return products

    def _gram(self, rows: np.ndarray) -> np.ndarray:
        rows, n = _flatten(rows), self.n_train
        if len(rows) < 2 * n:  # the symmetric product takes half the work
            return (rows @ rows.T)[:, :n]
        return rows @ rows[:n].T

    def candidates(
        self, kind: WindowKind, windows: Iterable[int], alphas: np.ndarray
    ) -> Iterator[list[Ridge]]:
        """Yield the windows' models in order, in batches of one shape, for each rho.

        Narrow windows of about one size are padded with zeros, to share a batch.
        """
        (n, k), n_channels = self.fixed.shape, self.rows.shape[2]

        def shape(window: int) -> tuple[int | None, int]:
            size = count_predictors(kind, window, self.width, n_channels)
            n_rhos = len(self.rhos) if size > n_channels else 1
            padded = size + -size % _PADDING
            return padded if is_narrow(n + 1 - k, size) else None, n_rhos

        def model(batch: list[int], rho: float, narrow: bool) -> Ridge:
            advance()
            if not narrow:
                products = np.stack([self._products(kind, each, rho) for each in batch])
                return Ridge.from_products(products, alphas, self.fixed)
            if kind.generalizes and not rho and not kind.averages:
                return self._sharing_tests(kind, batch, alphas)
            cut = [share_weights(self.predictors(kind, each), rho) for each in batch]
            rows = np.zeros((len(cut), len(cut[0]), max(each[0].size for each in cut)))
            for padded, each in zip(rows, cut, strict=True):
                padded[:, : each[0].size] = _flatten(each)
            return Ridge.from_predictors(rows[:, :n], rows[:, n:], alphas, self.fixed)

        for (size, n_rhos), group in groupby(windows, shape):
            run, step = list(group), max(1, 2 * CACHED_VALUES // (n * (size or n)))
            for batch in (run[i : i + step] for i in range(0, len(run), step)):
                yield [model(batch, rho, bool(size)) for rho in self.rhos[:n_rhos]]

    def _sharing_tests(
        self, kind: WindowKind, windows: list[int], alphas: np.ndarray
    ) -> Ridge:
        """Return narrow models that all read one unscaled copy of the test windows."""
        train, mean, scale = (
            np.stack([_flatten(kind.take(each, k, self.width)) for k in windows])
            for each in (self.rows[: self.n_train], self._mean[None], self._scale[None])
        )
        test = _flatten(self._test_windows(kind))[None]
        ridge = Ridge.from_predictors(train * scale, test, alphas, self.fixed)
        return replace(ridge, projection=scale.mT * ridge.projection, origin=mean)

    def ridges(
        self, kind: WindowKind, windows: Iterable[int], alphas: np.ndarray
    ) -> Iterator[Ridge]:
        """Yield the first of the `candidates`, which without a denoiser is all."""
        return (each[0] for each in self.candidates(kind, windows, alphas))


def _flatten(rows: np.ndarray) -> np.ndarray:
    return rows.reshape(len(rows), -1)
