"""Group statistics on searchlight maps, through MNE's cluster permutation test."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import mne
import numpy as np
from joblib import Parallel, delayed
from scipy import sparse, stats

from .._resources import count_threads, progress
from ..inputs import check_windows
from ._base import check_group, find_windows
from .maps import ClusterResult, SearchlightResult

# Fewer permutations than this, in all, finish before worker processes would start.
_MIN_PARALLEL_PERMUTATIONS = 20_000


@mne.verbose
def rsa_cluster_test(
    results: Sequence[Any],
    *,
    times: Any = None,
    windows: str | Sequence[str] | None = None,
    joint: bool = False,
    threshold_p: float = 0.01,
    alpha: float = 0.05,
    n_permutations: int = 5000,
    tail: int = 0,
    exclude: Any = None,
    adjacency: Any = None,
    rng: Any = None,
    n_jobs: int | None = None,
    verbose: bool | str | int | None = None,
) -> Any:
    """Find clusters where a group's RSA scores differ from zero.

    This is :func:`mne.stats.permutation_cluster_1samp_test`, with the sum of t as
    a cluster's mass. A point where any participant has NaN is left out.

    Parameters
    ----------
    results : list of SearchlightResult | list of dict
        Each participant's output of `searchlight_rsa`, in a common source space.
    times : array-like | None
        The ends of the windows to test, in seconds. None tests all.
    windows : str | sequence of str | None
        The kinds of window to test, each on its own. None tests all.
    joint : bool
        False tests each window alone, which corrects over space but not over
        time. True lets clusters extend over successive tested windows, and
        corrects over both.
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
    n_jobs : int | None
        How many processes to use. None uses as many as NumPy would use threads.
    %(verbose)s

    Returns
    -------
    group : ClusterResult | dict
        The table ``group.clusters``, and masked maps such as
        ``group["cumulative"]``. Dicts of results give a dict with the same keys.
    """
    groups = _by_model(results)
    for name, value in dict(threshold_p=threshold_p, alpha=alpha).items():
        if not 0 < value < (0.5 if tail and name == "threshold_p" else 1):
            raise ValueError(f"{name} must be a p-value, such as 0.01; got {value}.")
    if tail not in (-1, 0, 1):
        raise ValueError(f"tail must be -1, 0 or 1, got {tail!r}.")
    if not isinstance(n_permutations, numbers.Integral) or n_permutations < 2:
        raise ValueError(f"n_permutations must be at least 2, got {n_permutations!r}.")
    n_flips = min(n_permutations, 2 ** (len(results) - (tail == 0)))
    if 1 / n_flips >= alpha:
        mne.utils.warn(
            f"No cluster can be significant: {len(results)} participants and "
            f"{n_permutations} permutations give no p-value below {1 / n_flips:.3g}."
        )
    settings = dict(
        n_participants=len(results),
        threshold_p=float(threshold_p),
        alpha=float(alpha),
        n_permutations=int(n_flips),
        tail=int(tail),
        joint=bool(joint),
    )
    t_limit = stats.t.isf(threshold_p / (1 + (tail == 0)), len(results) - 1)
    options = dict(
        threshold=-t_limit if tail < 0 else t_limit,
        n_permutations=int(n_flips),
        tail=tail,
        seed=int(np.random.default_rng(rng).integers(2**32)),
    )
    tests = {
        name: _test_model(
            group, times, windows, exclude, adjacency, options, settings, n_jobs
        )
        for name, group in groups.items()
    }
    return tests if isinstance(results[0], Mapping) else tests[None]


def _by_model(results: Sequence[Any]) -> dict[Any, list[SearchlightResult]]:
    """Return each model's results, checked to be comparable between participants."""
    groups: dict[Any, Any] = {None: results}
    if isinstance(results, Sequence) and results and isinstance(results[0], Mapping):
        if any(
            not isinstance(r, Mapping) or set(r) != set(results[0]) for r in results
        ):
            raise ValueError("The participants' results are not of the same models.")
        groups = {name: [result[name] for result in results] for name in results[0]}
    for group in groups.values():
        first, *others = check_group(group, SearchlightResult)
        if not others:
            raise ValueError("A group test needs at least two participants.")
        for index, result in enumerate(others, 1):
            ours, theirs = first.layout.vertices, result.layout.vertices
            if len(ours) != len(theirs) or not all(map(np.array_equal, ours, theirs)):
                raise ValueError(
                    f"Result number {index} and the first differ in their vertices. "
                    "Morph all participants to one source space before the searchlight."
                )
            for name in ("rsa_metric", "stc_rdm_metric", "spatial_radius"):
                if getattr(result, name) != getattr(first, name):
                    raise ValueError(
                        f"Result number {index} and the first differ in {name}."
                    )
    return groups


def _test_model(
    group: list[SearchlightResult],
    times: Any,
    windows: str | Sequence[str] | None,
    exclude: Any,
    adjacency: Any,
    options: dict[str, Any],
    settings: dict[str, Any],
    n_jobs: int | None,
) -> ClusterResult:
    first = group[0]
    layout, shape = first.layout, (len(first.layout.rows), len(first.times))
    kinds = check_windows(windows or first.windows, first.windows)
    columns = find_windows(first.times, first.times if times is None else times)
    kept = np.arange(shape[0])
    if exclude is not None:
        kept = kept[~layout.mask(exclude, "exclude")]
        if not kept.size:
            raise ValueError("exclude leaves no vertex to test.")
    graph = sparse.csr_array(layout.adjacency() if adjacency is None else adjacency)
    if graph.shape != (shape[0],) * 2:
        raise ValueError(
            f"adjacency has shape {graph.shape}, and the maps {shape[0]} vertices."
        )
    # MNE scans the edges at every permutation, so it gets each of them only once.
    graph = sparse.coo_array(sparse.triu((graph + graph.T)[kept][:, kept], k=1))

    spans = [columns] if settings["joint"] else columns[:, np.newaxis]
    tasks = [(kind, span) for kind in kinds for span in spans]
    jobs = (
        delayed(_test_windows)(
            np.array([result.scores[kind][np.ix_(kept, span)].T for result in group]),
            graph,
            options,
        )
        for kind, span in tasks
    )
    n_workers = min(count_threads(n_jobs), len(tasks))
    work = len(kinds) * len(columns) * options["n_permutations"]
    if n_jobs is None and work < _MIN_PARALLEL_PERMUTATIONS:
        n_workers = 1
    outcomes = Parallel(n_workers, "loky", return_as="generator")(jobs)

    t_values = {kind: np.full(shape, np.nan) for kind in kinds}
    ids = {kind: np.full(shape, -1, dtype=np.int32) for kind in kinds}
    pvalues: list[float] = []
    for (kind, span), (t, local_ids, p) in zip(
        tasks, progress(outcomes, len(tasks), "Cluster tests"), strict=True
    ):
        t_values[kind][np.ix_(kept, span)] = t.T
        shifted = np.where(local_ids < 0, -1, local_ids + len(pvalues))
        ids[kind][np.ix_(kept, span)] = shifted.T
        pvalues.extend(p)
    return ClusterResult(
        scores={
            kind: np.mean([result.scores[kind] for result in group], axis=0)
            for kind in kinds
        },
        times=first.times,
        bin_width=first.bin_width,
        layout=layout,
        rsa_metric=first.rsa_metric,
        t_values=t_values,
        cluster_ids=ids,
        pvalues=np.array(pvalues),
        tested=np.isin(np.arange(shape[1]), columns),
        **settings,
    )


def _test_windows(
    scores: np.ndarray, graph: sparse.coo_array, options: dict[str, Any]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Test participants x windows x vertices; return t, cluster ids and p-values."""
    usable = np.ptp(scores, axis=0) > 0  # False for NaN too
    # Left-out points get harmless values, or NaN would reach every statistic.
    scores = np.where(usable, scores, np.arange(len(scores)).reshape(-1, 1, 1))
    t = np.where(usable, mne.stats.ttest_1samp_no_p(scores), np.nan)
    ids = np.full(t.shape, -1)
    extreme = t * options["tail"] if options["tail"] else abs(t)
    if not (extreme > abs(options["threshold"])).any():
        return t, ids, np.empty(0)
    # verbose=False would come too late to silence a worker's note about "seed".
    with mne.use_log_level("WARNING"):
        _, clusters, pvalues, _ = mne.stats.permutation_cluster_1samp_test(
            scores,
            adjacency=graph,
            exclude=~usable.ravel(),
            out_type="indices",
            buffer_size=None,
            n_jobs=1,
            **options,
        )
    order = np.lexsort(([-abs(t[cluster].sum()) for cluster in clusters], pvalues))
    for rank, index in enumerate(order):
        ids[clusters[index]] = rank
    return t, ids, pvalues[order]
