"""The group's cluster test on searchlight maps."""

from collections.abc import Hashable, Mapping, Sequence
from typing import overload

import mne
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._docs import fill_doc
from .._progress import bar, progress
from ..inputs import check_windows
from ..stats.clusters import sign_flip_test, sign_flips
from ._base import check_alpha, check_group, find_windows
from .layout import Vertices
from .maps import ClusterResult, SearchlightResult
from .models import Name


@overload
def rsa_cluster_test(
    results: Sequence[SearchlightResult], **options: object
) -> ClusterResult: ...
@overload
def rsa_cluster_test(
    results: Sequence[Mapping[Name, SearchlightResult]], **options: object
) -> dict[Name, ClusterResult]: ...
@mne.verbose
@fill_doc()
def rsa_cluster_test(
    results: Sequence[SearchlightResult | Mapping[Name, SearchlightResult]],
    *,
    times: ArrayLike | None = None,
    windows: str | Sequence[str] | None = None,
    correct_windows: bool = True,
    joint: bool = False,
    threshold_p: float = 0.01,
    alpha: float = 0.05,
    n_permutations: int = 5000,
    tail: int = 0,
    exclude: Vertices | None = None,
    adjacency: sparse.sparray | np.ndarray | None = None,
    rng: int | np.random.Generator | None = None,
    n_jobs: int | None = None,
    verbose: bool | str | int | None = None,
) -> ClusterResult | dict[Hashable, ClusterResult]:
    """Find clusters where a group's RSA scores differ from zero.

    The test flips the signs of participants' maps, with the sum of t as a cluster's
    mass, as :func:`mne.stats.permutation_cluster_1samp_test` does. It is about the
    concepts that were shown; `sensor_rsa_test` also covers new ones. A point where
    any participant has NaN is left out.

    Parameters
    ----------
    results : list of SearchlightResult | list of dict
        Each participant's output of `searchlight_rsa`, in a common source space.
    times : array-like | None
        The ends of the windows to test, in seconds. None tests all.
    windows : str | sequence of str | None
        The kinds of window to test. None tests all.
    correct_windows : bool
        Whether to correct over all tested windows, of every kind, as well as over
        space. False tests each window alone, as Ghazaryan et al. (2023) did.
    joint : bool
        Whether clusters extend over successive tested windows. That corrects over
        time in any case.
    threshold_p : float
        Points with a smaller uncorrected p-value form clusters.
    alpha : float
        Clusters with a smaller p-value are significant.
    n_permutations : int
        How many sign flips to draw. If there are fewer, the test is exact.
    tail : 0 | 1 | -1
        Test both signs, positive scores only, or negative scores only.
    exclude : mne.Label | list of mne.Label | list of array | None
        Labels to leave out, such as the medial wall, or vertices as in
        ``stc.vertices``.
    adjacency : scipy.sparse.sparray, shape (n_vertices, n_vertices) | None
        Which vertices are neighbours. None takes the source space's mesh or grid.
    rng : int | numpy.random.Generator | None
        The seed. The same sign flips serve every window and model.
    %(threads)s
    %(verbose)s

    Returns
    -------
    group : ClusterResult | dict
        The table ``group.clusters``, and masked maps such as
        ``group["cumulative"]``. Dicts of results give a dict with the same keys.

    Examples
    --------
    >>> group = rsa_cluster_test(maps, exclude=medial_wall, rng=0)  # doctest: +SKIP
    >>> group.clusters.query("significant")  # doctest: +SKIP
    """
    groups = _by_model(results)
    flips = sign_flips(len(results), n_permutations, tail, rng)
    check_alpha(alpha, flips)

    def test(group: list[SearchlightResult]) -> ClusterResult:
        first = group[0]
        kinds = check_windows(windows or first.windows, first.windows)
        columns = find_windows(first.times, first.times if times is None else times)
        values = _stack(group, kinds, columns, exclude)
        graph = _neighbours(first, adjacency, len(columns) if joint else 1)
        found = sign_flip_test(
            values.reshape(len(group), -1, graph.shape[0]),
            flips,
            graph,
            threshold_p=threshold_p,
            tail=tail,
            per_map=not correct_windows,
            n_jobs=n_jobs,
        )
        shape = (len(kinds), len(first.layout.rows), len(first.times))
        t_values, ids = np.full(shape, np.nan), np.full(shape, -1, dtype=np.int32)
        t_values[..., columns] = found.t.reshape(values.shape[1:]).mT
        ids[..., columns] = found.cluster_ids.reshape(values.shape[1:]).mT
        return ClusterResult(
            scores={k: np.mean([r.scores[k] for r in group], axis=0) for k in kinds},
            times=first.times,
            bin_width=first.bin_width,
            layout=first.layout,
            rsa_metric=first.rsa_metric,
            confound_names=first.confound_names,
            t_values=dict(zip(kinds, t_values, strict=True)),
            cluster_ids=dict(zip(kinds, ids, strict=True)),
            pvalues=found.pvalues,
            tested=np.isin(np.arange(len(first.times)), columns),
            n_participants=len(group),
            threshold_p=float(threshold_p),
            alpha=float(alpha),
            n_permutations=len(flips),
            tail=int(tail),
            joint=bool(joint),
            correct_windows=bool(correct_windows),
        )

    with bar("Cluster tests"):
        done = progress(map(test, groups.values()), len(groups))
        tests = dict(zip(groups, done, strict=True))
    return tests if isinstance(results[0], Mapping) else tests[None]


def _by_model(results: object) -> dict[Hashable, list[SearchlightResult]]:
    """Return each model's results, checked to be comparable between participants."""
    groups: dict[Hashable, object] = {None: results}
    if isinstance(results, Sequence) and results and isinstance(results[0], Mapping):
        if any(
            not isinstance(r, Mapping) or set(r) != set(results[0]) for r in results
        ):
            raise ValueError("The participants' results are not of the same models.")
        groups = {name: [result[name] for result in results] for name in results[0]}
    checked = {name: check_group(g, SearchlightResult) for name, g in groups.items()}
    for first, *others in checked.values():
        for index, result in enumerate(others, 1):
            ours, theirs = first.layout.vertices, result.layout.vertices
            if len(ours) != len(theirs) or not all(map(np.array_equal, ours, theirs)):
                raise ValueError(
                    f"Result number {index} and the first differ in their vertices. "
                    "Morph all participants to one source space before the searchlight."
                )
            for name in (
                "rsa_metric",
                "stc_rdm_metric",
                "spatial_radius",
                "confound_names",
            ):
                if getattr(result, name) != getattr(first, name):
                    raise ValueError(
                        f"Result number {index} and the first differ in {name}."
                    )
    return checked


def _stack(
    group: list[SearchlightResult],
    kinds: Sequence[str],
    columns: np.ndarray,
    exclude: Vertices | None,
) -> np.ndarray:
    """Return participants x kinds x windows x vertices, NaN where not to be tested."""
    values = np.array([[r.scores[k][:, columns].T for k in kinds] for r in group])
    values[0][np.ptp(values, axis=0) == 0] = np.nan
    if exclude is not None:
        excluded = group[0].layout.mask(exclude, "exclude")
        if excluded.all():
            raise ValueError("exclude leaves no vertex to test.")
        values[0][..., excluded] = np.nan
    return values


def _neighbours(
    maps: SearchlightResult,
    adjacency: sparse.sparray | np.ndarray | None,
    n_windows: int,
) -> sparse.sparray:
    """Join neighbouring vertices, and each vertex in ``n_windows`` successive maps."""
    graph = sparse.csr_array(
        maps.layout.adjacency() if adjacency is None else adjacency
    )
    if graph.shape != (n_vertices := len(maps.layout.rows),) * 2:
        raise ValueError(
            f"adjacency has shape {graph.shape}, and the maps {n_vertices} vertices."
        )
    return sparse.kronsum(graph, sparse.csr_array(np.eye(n_windows, k=1)))
