"""The z-scored predictors of each window of one fold, and their ridge models."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..._scaling import centre
from .ridge import Ridge, is_narrow


def running_mean(data: np.ndarray) -> np.ndarray:
    """Average bins 0..k of (rows, bins, channels), for each k."""
    return data.cumsum(axis=1) / np.arange(1, data.shape[1] + 1)[:, None]


class FoldWindows:
    """Windows over ``data`` (rows, bins, channels), with the training rows first.

    Window k ends with bin ``k + width - 1``. ``data`` may be overwritten.
    ``unscaled_test`` has every bin of the test rows, for generalizing.
    """

    def __init__(
        self,
        data: np.ndarray,
        n_train: int,
        width: int = 1,
        unscaled_test: np.ndarray | None = None,
    ) -> None:
        self.n_train, self.width, self.n_channels = n_train, width, data.shape[2]
        self.columns = np.ascontiguousarray(data).reshape(len(data), -1)
        self.mean, self.scale = centre(self.columns, n_train)
        self.columns *= self.scale
        self.unscaled_test = unscaled_test
        self._bin_products: tuple[range, np.ndarray] | None = None
        self._scatter: np.ndarray | None = None
        self._n_summed = 0
        self._sum: np.ndarray | float = 0.0

    def _slide(self, columns: np.ndarray, width: int) -> np.ndarray:
        """View (rows, columns) as (windows, rows, predictors)."""
        step = self.n_channels
        view = sliding_window_view(columns, width * step, axis=1)[:, ::step]
        return view.transpose(1, 0, 2)

    def sliding(self, windows: range) -> tuple[np.ndarray, np.ndarray]:
        """Return the training and the test predictors, each (W, rows, predictors).

        When generalizing, the test rows repeat for each test window, scaled as
        the training window.
        """
        some = slice(windows.start, windows.stop)
        rows = self._slide(self.columns, self.width)[some]
        if self.unscaled_test is None:
            return rows[:, : self.n_train], rows[:, self.n_train :]
        test = self.unscaled_test.reshape(len(self.unscaled_test), -1)
        test = self._slide(test, self.width).reshape(-1, rows.shape[2])
        test = test - self._slide(self.mean, self.width)[some]
        test *= self._slide(self.scale, self.width)[some]
        return rows[:, : self.n_train], test

    def cumulative(self, window: int) -> tuple[np.ndarray, np.ndarray]:
        """Return one cumulative window's predictors, as `sliding` does."""
        rows = self.columns[None, :, : (window + self.width) * self.n_channels]
        return rows[:, : self.n_train], rows[:, self.n_train :]

    def predictors(
        self, windows: range, cumulative: bool
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield each window's training and test rows, as (rows, bins, channels)."""
        for k in windows:
            pair = self.cumulative(k) if cumulative else self.sliding(range(k, k + 1))
            train, test = (
                rows[0].reshape(len(rows[0]), -1, self.n_channels) for rows in pair
            )
            yield train, test

    def _products(self, bins: range) -> np.ndarray:
        """Return each bin's inner products, which two window kinds share."""
        if self._bin_products is None or self._bin_products[0] != bins:
            rows = self._slide(self.columns, 1)[bins.start : bins.stop]
            self._bin_products = bins, (rows @ rows.mT)[:, :, : self.n_train]
        return self._bin_products[1]

    def sliding_ridges(self, windows: range, alphas: np.ndarray) -> Iterator[Ridge]:
        """Yield the models of consecutive sliding or generalizing windows."""
        single = self.width == 1 and self.unscaled_test is None
        if single and not is_narrow(self.n_train, self.n_channels):
            yield Ridge.from_products(self._products(windows), alphas)
        else:
            yield Ridge.from_predictors(*self.sliding(windows), alphas)

    def cumulative_ridges(self, windows: range, alphas: np.ndarray) -> Iterator[Ridge]:
        """Yield the models of consecutive cumulative windows; call it in order."""
        n_train, n_channels = self.n_train, self.n_channels
        bins = range(windows.start + self.width - 1, windows.stop + self.width - 1)
        while bins and is_narrow(n_train, (bins.start + 1) * n_channels):
            if self._scatter is None:
                widest = self.columns[:n_train, :n_train]
                self._scatter = (widest.T @ widest)[None]
            train, test = self.cumulative(bins.start - self.width + 1)
            scatter = self._scatter[:, : train.shape[2], : train.shape[2]]
            yield Ridge.from_predictors(train, test, alphas, scatter)
            bins = bins[1:]
        if not bins:
            return
        if self._n_summed < bins.start:
            first, last = self._n_summed * n_channels, bins.start * n_channels
            skipped = self.columns[:, first:last]
            self._sum = self._sum + (skipped @ skipped.T)[:, :n_train]
        # A window's Gram matrix is the running sum of its bins'.
        sums = self._products(bins).copy()
        for total in sums:
            total += self._sum
            self._sum = total
        self._n_summed = bins.stop
        yield Ridge.from_products(sums, alphas)
