"""The centring and scale that predictors and targets share."""

import numpy as np
from scipy.special import stdtrit

# A channel that is this many times larger at test adds as much noise as a hundred
# sound ones. Ordinary data get there only by chance, and with very few training rows.
_TOO_LARGE = 10
_FALSE_ALARMS = 1e-8  # for each channel and fold of Gaussian data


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
    varies = sd > max(n_train, 16) * np.finfo(np.float64).eps * np.abs(mean)
    return mean, np.divide(1, sd, out=np.zeros_like(sd), where=varies)


def too_weak(test: np.ndarray, n_train: int) -> np.ndarray:
    """Mark the (bins, channels) that were all but flat in training, and are not now.

    ``test`` is (rows, bins, channels), z-scored on ``n_train`` other rows, so no
    unit matters. Such a channel is far too large in most bins, unlike a response,
    and beside the other channels, unlike a change of gain. It is marked from the
    first bin that shows it, so that later samples never change an earlier window.
    """
    n_rows, n_bins, _ = test.shape
    sizes = np.sqrt(np.einsum("rbc,rbc->bc", test, test) / n_rows)
    if sizes.max() <= _TOO_LARGE:
        return np.zeros(sizes.shape, dtype=bool)
    usual = np.quantile(sizes, 0.5, axis=0, method="lower")
    others = np.quantile(usual[usual > 0], 0.25, method="lower") if usual.any() else 1
    # A new value's z is Student's t, scaled, and most bins must pass the limit.
    chance = _FALSE_ALARMS ** (1 / (n_bins // 2 + 1))
    by_chance = -stdtrit(n_train - 1, chance / 2) * (1 + 2 / (n_train - 1)) ** 0.5
    limit = max(_TOO_LARGE, by_chance) * max(1, others)
    return (usual > limit) & (np.maximum.accumulate(sizes) > _TOO_LARGE)
