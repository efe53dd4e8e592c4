"""Distances between concepts' vectors."""

import numpy as np
from scipy.spatial.distance import pdist, squareform

from ..inputs import list_labels

METRICS = {
    "cosine": "cosine",
    "correlation": "correlation",
    "euclidean": "Euclidean",
    "cityblock": "city-block",
}
ANGLES = ("cosine", "correlation")


def pair_distances(vectors: np.ndarray, labels: np.ndarray, metric: str) -> np.ndarray:
    """Return the square matrix, rounded so that ties on paper stay tied in ranks."""
    if metric not in ANGLES:
        rdm = squareform(pdist(vectors, metric))
        largest = rdm.max() or 1
        return (rdm / largest).round(13) * largest
    if metric == "correlation":
        vectors = vectors - vectors.mean(axis=1, keepdims=True)
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    if not norms.all():
        raise ValueError(
            f"The vectors of {list_labels(labels[norms[:, 0] == 0])} are zero or flat, "
            f"so they have no {metric} distance."
        )
    unit = vectors / norms
    rdm = np.clip(1 - unit @ unit.T, 0, 2).round(13)
    np.fill_diagonal(rdm, 0)
    return rdm


def find_swamping(vectors: np.ndarray) -> int | None:
    """Return the column that holds over 90% of the squared values, if one does.

    The two longest rows are left out: outliers do not make a column's scale.
    """
    squares = vectors**2
    totals = squares[np.argsort(squares.sum(axis=1))[:-2]].sum(axis=0)
    return int(totals.argmax()) if totals.max() > 0.9 * totals.sum() else None
