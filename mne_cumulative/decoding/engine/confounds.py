"""The regression on a constant and the confounds, fitted on training rows alone."""

import numpy as np

# A residual this much smaller than the whole is only rounding error.
NEGLIGIBLE = np.finfo(np.float64).eps ** 0.5


def residuals(values: np.ndarray, columns: np.ndarray, n_train: int) -> np.ndarray:
    """Return what `confound_basis`' ``columns`` leave of (rows, ...) ``values``."""
    flat = values.reshape(len(values), -1)
    left = flat - columns @ (columns[:n_train].T @ flat[:n_train])
    before, after = (np.linalg.norm(each[:n_train], axis=0) for each in (flat, left))
    left[:, (after <= NEGLIGIBLE * before) & (before > 0)] = 0
    return left.reshape(values.shape)
