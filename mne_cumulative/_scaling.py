"""The averaging, centring and scale that predictors and targets share."""

import numpy as np
from scipy.special import stdtrit

# A channel that is this many times larger at test adds as much noise as a hundred
# sound ones. Ordinary data get there only by chance, and with very few training rows.
_TOO_LARGE = 10
_TOO_LARGE_ONCE = 20  # heavy tails give a single value of ten SDs now and then
_FALSE_ALARMS = 1e-8  # for each channel, bin and fold of Gaussian data


def centre(values: np.ndarray, n_train: int) -> tuple[np.ndarray, np.ndarray]:
    """Centre ``values`` (..., rows, columns), in place, on its first ``n_train`` rows.

    Returns the means and the reciprocal standard deviations (ddof 0), each
    (..., 1, columns). The reciprocal is 0 for a column that is constant up to
    rounding, a test that does not depend on units.
    """
    train = values[..., :n_train, :]
    mean = np.full((1, n_train), 1 / n_train) @ train
    values -= mean
    sd = np.sqrt(np.einsum("...ij,...ij->...j", train, train) / n_train)[..., None, :]
    return mean, reciprocal(sd, mean, n_train)


def reciprocal(sd: np.ndarray, mean: np.ndarray, n_rows: int) -> np.ndarray:
    """Return 1 / sd, or 0 where the SD is only the rounding of the mean."""
    varies = sd > max(n_rows, 16) * np.finfo(np.float64).eps * np.abs(mean)
    return np.divide(1, sd, out=np.zeros_like(sd), where=varies)


def average_runs(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Average consecutive runs of rows, of the lengths ``counts``."""
    if len(values) == len(counts):
        return values
    starts = np.cumsum(counts) - counts
    sums = np.add.reduceat(values, starts, dtype=np.float64)
    return sums / counts.reshape(-1, *[1] * (values.ndim - 1))


def too_weak(test: np.ndarray, n_train: int) -> np.ndarray:
    """Mark the (bins, channels) that were all but flat in training, and are not now.

    ``test`` is (rows, bins, channels), z-scored on ``n_train`` other rows, so no
    unit matters. Such a channel is far too large in at least half of the bins so
    far, unlike a response, and beside the other channels, unlike a change of gain.
    Later bins have no say, so that they never change an earlier window.
    """
    sizes = np.sqrt(np.einsum("rbc,rbc->bc", test, test) / len(test))
    weak = np.zeros(sizes.shape, dtype=bool)
    for last in np.flatnonzero(np.maximum.accumulate(sizes.max(axis=1)) > _TOO_LARGE):
        n_needed = last // 2 + 1
        usual = np.sort(sizes[: last + 1], axis=0)[-n_needed]
        if usual.max() <= _TOO_LARGE:
            continue
        # A new value's z is Student's t, scaled, and so many bins must pass the limit.
        t = -stdtrit(n_train - 1, _FALSE_ALARMS ** (1 / n_needed) / 2)
        limit = _TOO_LARGE if n_needed * len(test) > 1 else _TOO_LARGE_ONCE
        limit = max(limit, t * (1 + 2 / (n_train - 1)) ** 0.5)
        others = np.quantile(usual[usual > 0], 0.25, method="lower")
        weak[last] = usual > limit * max(1, others)
    return weak
