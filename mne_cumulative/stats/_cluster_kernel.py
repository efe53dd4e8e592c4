"""The compiled loops of `sign_flip_test`, which explains ``units`` and u.

``units`` is one map, (n_points, n_participants). The neighbours of point p are
``neighbours[starts[p] : starts[p + 1]]``. Indices are unsigned, which spares numba a
test for negative ones.
"""

import numpy as np

from .._compile import compiled

# The sums of this many flips stay in a core's own cache for the usual 5124 points.
_FLIPS_AT_ONCE = 16


def t_of(u: np.ndarray | float, n: int) -> np.ndarray:
    """Turn sums into t values, which stay finite where all participants agree."""
    return u * np.sqrt((n - 1) / np.maximum(1 - u * u, 1e-15))


_t_of = compiled(t_of)


def largest_masses(
    units: np.ndarray,
    flips: np.ndarray,
    limit: float,
    tail: int,
    starts: np.ndarray,
    neighbours: np.ndarray,
) -> np.ndarray:
    """Return each flip's largest absolute cluster mass, or 0 without a cluster."""
    n_points, n = units.shape
    # A float32 product finds the few points that may pass; float64 then decides.
    # As sum(abs(units[p])) <= 1, float32 is off by less than (n + 2) * 2**-24.
    screen = np.float32(limit - (n + 2) * 2.0**-23)
    high = screen if tail >= 0 else np.float32(np.inf)
    low = -screen if tail <= 0 else np.float32(-np.inf)
    units32 = units.T.astype(np.float32, order="C")
    sums = np.empty((_FLIPS_AT_ONCE, n_points), np.float32)
    largest = []
    for signs in np.split(flips, range(_FLIPS_AT_ONCE, len(flips), _FLIPS_AT_ONCE)):
        block = np.dot(signs.astype(np.float32), units32, out=sums[: len(signs)])
        largest.append(
            _weigh(block, low, high, units, signs, limit, tail, starts, neighbours)
        )
    return np.concatenate(largest)


def observed_clusters(
    units: np.ndarray,
    limit: float,
    tail: int,
    starts: np.ndarray,
    neighbours: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each point's cluster, or -1, and each cluster's absolute mass."""
    n_points, n = units.shape
    points = np.arange(n_points).astype(np.uint32)
    t, masses = np.zeros((2, n_points))
    labels = np.full(n_points, -1, np.int32)
    _fill_t(units, np.ones(n), points, limit, tail, t)
    n_clusters = _flood(t, points, starts, neighbours, points.copy(), labels, masses)
    return labels, masses[:n_clusters]


@compiled
def _weigh(
    sums: np.ndarray,
    low: np.float32,
    high: np.float32,
    units: np.ndarray,
    flips: np.ndarray,
    limit: float,
    tail: int,
    starts: np.ndarray,
    neighbours: np.ndarray,
) -> np.ndarray:
    """Return the largest mass of a few flips, given their rough ``sums``."""
    size = -(-len(units) // 8) * 8 + 8
    marks, labels = np.zeros(size, np.uint8), np.empty(size, np.int32)
    points, stack = np.empty(size, np.uint32), np.empty(size, np.uint32)
    t, masses, largest = np.zeros(size), np.empty(size), np.zeros(len(flips))
    for row in range(len(flips)):
        found = points[: _screen(sums[row], low, high, marks, points)]
        _fill_t(units, flips[row], found, limit, tail, t)
        n_clusters = _flood(t, found, starts, neighbours, stack, labels, masses)
        for cluster in range(n_clusters):
            largest[row] = max(largest[row], masses[cluster])
    return largest


@compiled
def _screen(
    sums: np.ndarray,
    low: np.float32,
    high: np.float32,
    marks: np.ndarray,
    points: np.ndarray,
) -> int:
    """List in ``points`` the sums outside ``low`` to ``high``; return their count."""
    for point in range(len(sums)):
        marks[point] = (sums[point] > high) | (sums[point] < low)
    # Few are marked, so skip eight at a time.
    words, count = marks.view(np.uint64), np.uintp(0)
    for word in range(len(words)):
        if words[word]:
            for point in range(np.uintp(8 * word), np.uintp(8 * word + 8)):
                points[count] = point
                count += marks[point]
    return int(np.intp(count))


@compiled
def _fill_t(
    units: np.ndarray,
    signs: np.ndarray,
    points: np.ndarray,
    limit: float,
    tail: int,
    t: np.ndarray,
) -> None:
    """Write the t of those ``points`` that pass the threshold."""
    for point in points:
        u = 0.0
        for participant in range(len(signs)):
            u += signs[participant] * units[point, participant]
        if (u * tail if tail else abs(u)) > limit:
            t[point] = _t_of(u, len(signs))


@compiled
def _flood(
    t: np.ndarray,
    points: np.ndarray,
    starts: np.ndarray,
    neighbours: np.ndarray,
    stack: np.ndarray,
    labels: np.ndarray,
    masses: np.ndarray,
) -> int:
    """Label and weigh the clusters of non-zero ``t``, clear it, and count them."""
    n_clusters = 0
    for seed in points:
        if t[seed] == 0:
            continue
        sign, mass = np.sign(t[seed]), t[seed]
        t[seed], stack[0], depth = 0, seed, 1
        while depth:
            depth -= 1
            point = stack[depth]
            labels[point] = n_clusters
            for edge in range(starts[point], starts[point + 1]):
                other = neighbours[edge]
                if t[other] * sign > 0:
                    mass += t[other]
                    t[other], stack[depth] = 0, other
                    depth += 1
        masses[n_clusters] = abs(mass)
        n_clusters += 1
    return n_clusters
