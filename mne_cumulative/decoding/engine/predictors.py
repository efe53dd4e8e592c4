"""The z-scored predictors of each window of one fold, and their ridge models."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import groupby

import numpy as np

from ..._resources import advance
from ..._scaling import centre, too_weak
from ...inputs.windows import CUMULATIVE, WindowKind
from .costs import CACHED_VALUES
from .ridge import Ridge, is_narrow


def count_predictors(kind: WindowKind, window: int, width: int, n_channels: int) -> int:
    """Return how many predictors a window has."""
    bins = kind.bins(window, width)
    return n_channels * (1 if kind.averages else bins.stop - bins.start)


class FoldWindows:
    """Windows over ``data`` (rows, bins, channels), with the training rows first.

    ``data`` may be overwritten. Channels that were too weak in training are found
    from the other rows, or from ``recording``, the whole of which they come from.
    """

    def __init__(
        self,
        data: np.ndarray,
        n_train: int,
        width: int = 1,
        recording: np.ndarray | None = None,
    ) -> None:
        self.n_train, self.width = n_train, width
        self.rows = rows = np.ascontiguousarray(data)
        self.mean, self.scale = centre(rows.reshape(len(rows), -1), n_train)
        self._mean = self.mean.reshape(rows.shape[1:])
        self._scale = self.scale.reshape(rows.shape[1:])
        rows[:n_train, self._scale == 0] = 0  # only rounding was left
        test = rows[n_train:] if recording is None else recording - self._mean
        if len(test):
            weak = too_weak(test * self._scale, n_train)
            rows[:, weak] = self._scale[weak] = 0
        self._summed, self._sum = slice(0, 0), np.zeros(())
        self._added: dict[tuple[int, int], np.ndarray] = {}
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
            _, scale = centre(rows[:, 0], self.n_train)
        if kind.generalizes:
            test = self._test_windows(kind) - kind.take(self._mean, window, self.width)
            rows = np.vstack([rows[: self.n_train], test])
        return rows * scale

    def _products(self, kind: WindowKind, window: int) -> np.ndarray:
        """Return all rows' inner products with the training rows."""
        if kind.averages or kind.generalizes:
            return self._with_training(self.predictors(kind, window))
        # They are a sum over bins, so a window that grows only adds its new ones.
        bins = kind.bins(window, self.width)
        if bins.start != self._summed.start or bins.stop < self._summed.stop:
            self._summed, self._sum = slice(bins.start, bins.start), np.zeros(())
        new = slice(self._summed.stop, bins.stop)
        if (added := self._added.get((new.start, new.stop))) is None:
            added = self._with_training(self.rows[:, new] * self._scale[new])
            if added.size <= CACHED_VALUES:  # another kind may add the same bins
                self._added[new.start, new.stop] = added
        self._summed, self._sum = bins, self._sum + added
        return self._sum

    def _with_training(self, rows: np.ndarray) -> np.ndarray:
        rows = _flatten(rows)
        train = rows[: self.n_train]
        return np.concatenate([train @ train.T, rows[self.n_train :] @ train.T])

    def ridges(
        self, kind: WindowKind, windows: Iterable[int], alphas: np.ndarray
    ) -> Iterator[Ridge]:
        """Yield the windows' models in order, in batches of one shape."""
        n = self.n_train

        def narrow_size(window: int) -> int | None:
            size = count_predictors(kind, window, self.width, self.rows.shape[2])
            return size if is_narrow(n, size) else None

        for size, group in groupby(windows, narrow_size):
            run, step = list(group), max(1, CACHED_VALUES // (n * (size or n)))
            for batch in (run[i : i + step] for i in range(0, len(run), step)):
                advance()
                if size is None:
                    products = np.stack([self._products(kind, k) for k in batch])
                    yield Ridge.from_products(products, alphas)
                else:
                    rows = np.stack([_flatten(self.predictors(kind, k)) for k in batch])
                    yield Ridge.from_predictors(rows[:, :n], rows[:, n:], alphas)

    def cumulative_ridges(self, windows: range, alphas: np.ndarray) -> Iterator[Ridge]:
        """Yield the models of cumulative windows."""
        return self.ridges(CUMULATIVE, windows, alphas)


def _flatten(rows: np.ndarray) -> np.ndarray:
    return rows.reshape(len(rows), -1)
