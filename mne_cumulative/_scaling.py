"""The centring and scale that predictors and targets share."""

import numpy as np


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
