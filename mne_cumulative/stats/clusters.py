"""Sign-flip cluster tests over participants: on surfaces, in volumes and over time."""

import numbers
from dataclasses import dataclass

import numpy as np
from scipy import sparse, stats

from .._resources import map_threads
from .pvalues import ROUNDING

# Points times flips in one task: about 20 ms of work, so Ctrl-C is soon obeyed.
_TASK_SIZE = 3e7


@dataclass(frozen=True)
class Clusters:
    """The clusters of some maps, by map and then from the heaviest down."""

    t: np.ndarray  # (n_maps, n_points); NaN where nothing was tested
    cluster_ids: np.ndarray  # (n_maps, n_points); each point's cluster, or -1
    pvalues: np.ndarray  # (n_clusters,)
    null: np.ndarray  # (n_maps, n_flips); the largest absolute mass under each flip

    @property
    def point_pvalues(self) -> np.ndarray:
        """The p-value of each point's cluster: 1 outside, and NaN if not tested."""
        pvalues = np.append(self.pvalues, 1.0)[self.cluster_ids]
        return np.where(np.isnan(self.t), np.nan, pvalues)


def sign_flips(
    n_participants: int,
    n_permutations: int,
    tail: int,
    rng: int | np.random.Generator | None = None,
) -> np.ndarray:
    """Return signs (n_flips, n_participants); the first row flips nobody.

    If there are at most ``n_permutations`` different rows, all are listed and a test
    is exact. To two tails, flipping everyone makes no difference, which halves them.
    """
    if tail not in (-1, 0, 1):
        raise ValueError(f"tail must be -1, 0 or 1, got {tail!r}.")
    if not isinstance(n_permutations, numbers.Integral) or n_permutations < 2:
        raise ValueError(f"n_permutations must be at least 2, got {n_permutations!r}.")
    if n_participants < 2:
        raise ValueError("A group test needs at least two participants.")
    rng = np.random.default_rng(rng)
    n_others = 2 ** (n_participants - (tail == 0)) - 1
    if n_participants > 62:  # too many to number, or ever to draw twice
        flipped = rng.integers(2, size=(n_permutations - 1, n_participants))
    else:
        codes = np.arange(min(n_others, n_permutations - 1))
        if len(codes) < n_others:
            codes = rng.choice(n_others, len(codes), replace=False)
        flipped = (codes[:, np.newaxis] + 1) >> np.arange(n_participants) & 1
    return np.vstack([np.ones(n_participants), 1.0 - 2 * flipped])


def sign_flip_test(
    values: np.ndarray,
    flips: np.ndarray,
    adjacency: sparse.sparray | None = None,
    *,
    threshold_p: float,
    tail: int,
    per_map: bool = False,
    n_jobs: int | None = None,
) -> Clusters:
    """Test clusters of one-sample t values by their mass, the sum of t.

    Parameters
    ----------
    values : ndarray, shape (n_participants, n_maps, n_points)
        The scores. A point that holds a NaN, or only zeros, is left out.
    flips : ndarray, shape (n_flips, n_participants)
        From `sign_flips`, with the same ``tail``.
    adjacency : scipy.sparse.sparray, shape (n_points, n_points) | None
        Which points are neighbours. None joins successive points, as in time.
    threshold_p : float
        Neighbours of one sign with a smaller uncorrected p-value form a cluster.
    tail : 0 | 1 | -1
        Test both signs, positive scores only, or negative scores only.
    per_map : bool
        False compares a cluster with each flip's largest in any map, which corrects
        over the maps. True compares it with those of its own map.
    n_jobs : int | None
        The number of threads; results do not depend on it.

    Returns
    -------
    clusters : Clusters
        The t values, the clusters and their p-values.
    """
    from . import _cluster_kernel as kernel

    if not 0 < threshold_p < (0.5 if tail else 1):
        raise ValueError(
            f"threshold_p must be a p-value, such as 0.01; got {threshold_p}."
        )
    n, n_maps, n_points = values.shape
    if adjacency is None:
        adjacency = np.eye(n_points, k=1)
    graph = sparse.csr_array(adjacency != 0)
    graph = graph + graph.T
    edges = graph.indptr.astype(np.uint32), graph.indices.astype(np.uint32)

    # Flips leave a point's sum of squares as it is. Scaled so that this is 1 / n, a
    # point whose flipped values sum to u has t = u * sqrt((n - 1) / (1 - u**2)). So
    # the threshold applies to u, and all flips are one matrix product.
    units = np.array(values.transpose(1, 2, 0), dtype=np.float64, order="C")
    lengths = np.sqrt(n * np.einsum("mpi,mpi->mp", units, units))
    tested = np.isfinite(lengths) & (lengths > 0)
    units[~tested], lengths[~tested] = 0, 1
    units /= lengths[..., np.newaxis]
    t_limit = stats.t.isf(threshold_p / (1 + (tail == 0)), n - 1)
    limit = t_limit / np.sqrt(n - 1 + t_limit**2)

    step = max(32, int(_TASK_SIZE / n_points))
    tasks = [(m, at) for m in range(n_maps) for at in range(0, len(flips), step)]

    def largest(task: tuple[int, int]) -> np.ndarray:
        signs = flips[task[1] : task[1] + step]
        return kernel.largest_masses(units[task[0]], signs, limit, tail, *edges)

    null = np.concatenate(list(map_threads(largest, tasks, n_jobs)))
    null = null.reshape(n_maps, len(flips))

    ids = np.full((n_maps, n_points), -1, dtype=np.int32)
    pvalues: list[float] = []
    for index, maxima in enumerate(null if per_map else [null.max(axis=0)] * n_maps):
        labels, masses = kernel.observed_clusters(units[index], limit, tail, *edges)
        order, inside = np.argsort(-masses, kind="stable"), labels >= 0
        ids[index, inside] = len(pvalues) + np.argsort(order)[labels[inside]]
        n_below = np.searchsorted(np.sort(maxima), masses[order] * (1 - ROUNDING))
        pvalues.extend((len(flips) - n_below) / len(flips))
    t = np.where(tested, kernel.t_of(units.sum(axis=2), n), np.nan)
    return Clusters(t, ids, np.array(pvalues), null)
