"""Activation patterns of a decoder, from its inputs and outputs."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import pinv


def haufe_patterns(X: ArrayLike, outputs: ArrayLike, joint: bool = False) -> np.ndarray:
    """Compute how the data change with each output of a decoder.

    Unlike a decoder's weights, these activation patterns (Haufe et al. 2014,
    NeuroImage 87, 96-110) can be read as brain activity. The covariance of the
    predictors is never built.

    Parameters
    ----------
    X : array-like, shape (n_rows, ...)
        The data, in physical units.
    outputs : array-like, shape (n_rows, n_outputs)
        The decoder's outputs for ``X``.
    joint : bool
        If False, each output is taken on its own: ``cov(X, output) / var(output)``.
        If True, the other outputs are held fixed: ``cov(X, outputs)`` times the
        pseudo-inverse of ``cov(outputs)``, which is equation 6 of the paper and is
        unstable where outputs are nearly collinear.

    Returns
    -------
    patterns : ndarray, shape (n_outputs, ...)
        In the units of ``X`` per unit of output. A constant output gives zeros.
    """
    X, outputs = np.asarray(X), np.asarray(outputs)
    if outputs.ndim != 2 or outputs.shape[:1] != X.shape[:1]:
        raise ValueError(
            "outputs must have shape (n_rows, n_outputs), with a row for each row of "
            f"X, got {outputs.shape} for X of shape {X.shape}."
        )
    if len(X) < 2:
        raise ValueError(f"Patterns need at least 2 rows of data, got {len(X)}.")
    if not (np.isfinite(X).all() and np.isfinite(outputs).all()):
        raise ValueError("Patterns need data and outputs without NaN or inf.")

    # Variation below this is rounding error, which a division would magnify.
    precision = 1e-6 if outputs.dtype == np.float32 else 1e-12
    outputs = outputs.astype(float)
    floor = precision * np.linalg.norm(outputs, axis=0)
    outputs -= outputs.mean(axis=0)
    norms = np.linalg.norm(outputs, axis=0)
    varies = norms > floor

    weights = np.zeros(outputs.shape[::-1])
    if not joint:
        weights[varies] = (outputs[:, varies] / norms[varies] ** 2).T
    elif varies.any():
        weights[varies] = pinv(outputs[:, varies], atol=np.linalg.norm(floor[varies]))
    return np.tensordot(weights, X - X.mean(axis=0, dtype=float), axes=1)
