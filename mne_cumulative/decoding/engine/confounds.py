"""The regression on a constant and the confounds, fitted on training rows alone."""

import numpy as np

from ..._scaling import centre

# A direction or residual this much smaller than the whole is only rounding error.
NEGLIGIBLE = np.finfo(np.float64).eps ** 0.5


def regressors(confounds: np.ndarray, n_train: int) -> np.ndarray:
    """Mix a constant and (rows, k) confounds so that the training rows are orthonormal.

    With these columns Q, the fit to values v is ``Q @ Q[:n_train].T @ v[:n_train]``.
    """
    scaled = confounds.astype(np.float64)
    scaled *= centre(scaled, n_train)[1]
    scaled = np.column_stack([np.ones(len(scaled)), scaled])
    _, sizes, mixing = np.linalg.svd(scaled[:n_train], full_matrices=False)
    kept = sizes > NEGLIGIBLE * sizes[0]
    return scaled @ (mixing[kept].T / sizes[kept])


def residuals(values: np.ndarray, columns: np.ndarray, n_train: int) -> np.ndarray:
    """Return what `regressors`' ``columns`` leave of (rows, ...) ``values``."""
    flat = values.reshape(len(values), -1)
    left = flat - columns @ (columns[:n_train].T @ flat[:n_train])
    before, after = (np.linalg.norm(each[:n_train], axis=0) for each in (flat, left))
    left[:, (after <= NEGLIGIBLE * before) & (before > 0)] = 0
    return left.reshape(values.shape)
