"""Searchlight patches: the sources within a radius of each source."""

import hashlib
import numbers

import mne
import numpy as np
from mne.utils import logger
from scipy import sparse
from scipy.spatial import KDTree

from .layout import SourceLayout

_MAX_RADIUS = 0.2  # metres; no two sources are further apart in a straight line
_CACHE_SIZE = 4  # hemispheres
_geodesic_cache: dict[bytes, sparse.csr_array] = {}


def check_radius(radius: float) -> None:
    """Refuse a radius that cannot be in metres."""
    if not isinstance(radius, numbers.Real) or not 0 < radius < _MAX_RADIUS:
        raise ValueError(
            f"spatial_radius is in metres, above 0 and below {_MAX_RADIUS}; got "
            f"{radius!r}. For 2 cm, give 0.02."
        )


def find_patches(
    src: mne.SourceSpaces, layout: SourceLayout, radius: float
) -> sparse.csr_array:
    """Mark in each row the members of one source's patch, among ``layout.rows``."""
    if layout.kind == "surface":
        blocks = [
            _geodesic_neighbours(part, radius)
            if len(vertices)
            else sparse.csr_array((len(part["vertno"]),) * 2, dtype=bool)
            for part, vertices in zip(src, layout.vertices, strict=True)
        ]
        near = sparse.csr_array(sparse.block_diag(blocks))[layout.rows][:, layout.rows]
    else:
        # Grid points exactly one radius apart stay outside, however they round.
        tree = KDTree(layout.positions[layout.rows])
        pairs = tree.query_pairs(radius * (1 - 1e-5), output_type="ndarray")
        marks = np.ones(len(pairs), dtype=bool)
        near = sparse.csr_array((marks, tuple(pairs.T)), shape=(tree.n, tree.n))
        near = near + near.T
    if not near.nnz:
        raise ValueError(
            f"No two sources are within spatial_radius={radius:g} m of each other, so "
            "every patch would be one source. The radius is in metres: 2 cm is 0.02."
        )
    return near + sparse.eye_array(len(layout.rows), dtype=bool, format="csr")


def _geodesic_neighbours(part: dict, radius: float) -> sparse.csr_array:
    """Mark the pairs of one hemisphere's sources that are closer than ``radius``."""
    if part["dist"] is not None and np.min(part["dist_limit"]) >= np.float32(radius):
        return _within(part, radius)
    # Every participant of a group is morphed to the same surface.
    digest = hashlib.sha256(repr(radius).encode())
    for name in ("rr", "tris", "vertno"):
        digest.update(np.ascontiguousarray(part[name]).data)
    key = digest.digest()
    near = _geodesic_cache.pop(key, None)
    if near is None:
        logger.info("Measuring distances along the cortex, which src lacks.")
        # MNE only assigns keys, so a shallow copy protects the caller's src.
        copy = mne.SourceSpaces([dict(part), dict(part, vertno=part["vertno"][:1])])
        mne.add_source_space_distances(copy, dist_limit=radius, verbose=False)
        near = _within(copy[0], radius)
    _geodesic_cache[key] = near
    for stale in list(_geodesic_cache)[:-_CACHE_SIZE]:
        _geodesic_cache.pop(stale, None)
    return near


def _within(part: dict, radius: float) -> sparse.csr_array:
    # Pairs that are not stored are too far apart to have been measured.
    near = sparse.csr_array(part["dist"])[part["vertno"]][:, part["vertno"]]
    near.data = (near.data > 0) & (near.data < radius)
    near.eliminate_zeros()
    return near
