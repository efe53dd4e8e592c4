"""Choosing alpha when several rows are trials of one concept."""

import numpy as np

from ..engine.ridge import Ridge

_MAX_LEVELS = 20  # more than a rating scale or word length has


def find_repeats(vectors: np.ndarray) -> list[np.ndarray] | None:
    """Group equal rows: for each size, an array (groups, size) of their indices.

    None if no row repeats, or if equal rows need not be one concept. With two
    vectors in all, leaving one out would also leave nothing to fit.
    """
    groups: dict[bytes, list[int]] = {}
    for index, row in enumerate(vectors + 0.0):  # adding 0 turns -0.0 into 0.0
        groups.setdefault(row.tobytes(), []).append(index)
    is_count = vectors.shape[1] == 1 and not (vectors % 1).any()
    if not (_MAX_LEVELS if is_count else 2) < len(groups) < len(vectors):
        return None
    return [
        np.array([rows for rows in groups.values() if len(rows) == size])
        for size in sorted(set(map(len, groups.values())))
    ]


def held_out_errors(
    ridge: Ridge, targets: np.ndarray, repeats: list[np.ndarray]
) -> np.ndarray:
    """Return the (windows, alphas, targets) errors of leaving each group out.

    Each group adds its mean squared error. Let R = I - H turn targets into the
    residuals r of the fit to all rows. Replacing the targets of group g by their
    held-out predictions, y[g] - e, gives the fit without g, whose residuals in g are
    then zero: r[g] - R[g, g] e = 0. In the basis U of ``ridge``,

        R = U diag(unfitted) U' + (I - 1/n - U U'),

    where the second term is zero if the basis is complete.
    """
    n, n_targets = targets.shape
    errors = np.zeros((*ridge.unfitted.shape[:2], n_targets))
    for window, basis in enumerate(ridge.basis):
        loadings = basis.T @ targets
        for rows in repeats:
            size, own = rows.shape[1], basis[rows]
            outside_block, outside_residuals = 0.0, 0.0
            if not ridge.complete:
                outside_block = np.eye(size) - 1 / n - own @ own.mT
                outside_residuals = targets[rows] - own @ loadings
            for index, unfitted in enumerate(ridge.unfitted[window]):
                scaled = own * unfitted
                residuals = np.tensordot(scaled, loadings, 1) + outside_residuals
                held_out = np.linalg.inv(scaled @ own.mT + outside_block) @ residuals
                errors[window, index] += (held_out**2).sum(axis=(0, 1)) / size
    return errors
