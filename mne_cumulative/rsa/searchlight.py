"""Searchlight RSA on source estimates."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import mne
import numpy as np
from joblib import Parallel, delayed
from scipy.sparse.csgraph import reverse_cuthill_mckee

from .._resources import check_memory, count_threads, map_threads, progress
from ..inputs import check_windows, gather_concepts
from . import other_metrics
from ._base import WINDOWS
from .layout import SourceLayout
from .maps import SearchlightResult
from .models import KERNEL_METRICS, Models
from .patches import check_radius, find_patches

_PATCHES_PER_TASK = 32


@mne.verbose
def searchlight_rsa(
    stcs: Iterable[Any],
    features: Any,
    src: mne.SourceSpaces,
    *,
    concepts: Any,
    spatial_radius: float = 0.02,
    tmin: float | None = 0.0,
    tmax: float | None = None,
    bin_width: float = 0.02,
    windows: str | Sequence[str] = WINDOWS,
    stc_rdm_metric: Any = "correlation",
    stc_rdm_params: dict[str, Any] | None = None,
    rsa_metric: str = "spearman",
    labels_rdm_model: Any = None,
    sel_vertices: Any = None,
    n_jobs: int | None = None,
    verbose: bool | str | int | None = None,
) -> Any:
    """Map where, and from when, the brain's similarity structure matches a model's.

    For each source and window, the distances between the concepts' patterns, over
    the sources nearby and the window's bins, are compared with the model's.

    Parameters
    ----------
    stcs : iterable of mne.SourceEstimate | mne.VolSourceEstimate
        Estimates with the same vertices and times, as from
        `concept_source_estimates`. Those with the same label are averaged. The
        components of vector estimates all join the pattern.
    features : FeatureSpace | ndarray | dict
        The model: a feature space, compared by cosine distance, or a square or
        condensed RDM. A dict of models shares the work on the brain data.
    src : mne.SourceSpaces
        The surface or volume source space of the estimates; it may have more
        vertices than they do. It is not modified.
    concepts : array-like, shape (n_estimates,)
        Each estimate's concept.
    spatial_radius : float
        A patch holds the sources closer than this, in metres: along the cortex on
        a surface, and in a straight line in a volume.
    tmin : float | None
        Start of the first bin, in seconds. None is the first sample.
    tmax : float | None
        Bins that end after this time, or that the data do not fill, are dropped.
    bin_width : float
        Width of a bin, in seconds.
    windows : str | sequence of str
        ``"sliding"`` (one bin), ``"cumulative"`` (all bins so far), or both.
    stc_rdm_metric : str | callable
        The distance between patterns, as for :func:`scipy.spatial.distance.pdist`.
        All but ``"correlation"`` run through mne-rsa, and are much slower.
    stc_rdm_params : dict | None
        Further arguments of that distance.
    rsa_metric : str
        ``"spearman"`` or ``"pearson"``; or, through mne-rsa, ``"kendall-tau-a"``,
        ``"partial"``, ``"partial-spearman"`` or ``"regression"``. The last three
        fit all the models of the dict together.
    labels_rdm_model : array-like, shape (n_model_concepts,) | None
        The concept of each row of the models that are given as RDMs.
    sel_vertices : mne.Label | list of mne.Label | list of array | None
        Score only the patches centred in these labels, or on these vertices (as in
        ``stc.vertices``). The patches still reach outside them.
    n_jobs : int | None
        How many cores to use. None uses as many as NumPy would; -1 uses all.
    %(verbose)s

    Returns
    -------
    maps : SearchlightResult | dict
        ``maps["cumulative"]`` is a source estimate with one column a window, and
        NaN where a patch is flat. A dict of models gives a dict of results.
    """
    kinds = check_windows(windows, WINDOWS)
    radius = check_radius(spatial_radius)
    models = Models(features, labels_rdm_model)
    n_workers = count_threads(n_jobs)
    params = dict(stc_rdm_params or {})
    own = stc_rdm_metric == "correlation" and rsa_metric in KERNEL_METRICS
    own = own and not params
    if not own:
        other_metrics.check_metrics(stc_rdm_metric, params, rsa_metric, len(models))
    layout = SourceLayout.from_src(src)
    first, stcs = _peek(stcs)
    layout = _join(first, layout)
    centres = np.ones(len(layout.rows), dtype=bool)
    if sel_vertices is not None:
        centres = layout.mask(sel_vertices, "sel_vertices")
        if not centres.any():
            raise ValueError("sel_vertices holds no vertex of the source estimates.")

    brain = gather_concepts(
        stcs,
        concepts=concepts,
        tmin=tmin,
        tmax=tmax,
        bin_width=bin_width,
        known=models.known,
    )
    data, labels, times = brain.data, brain.concepts, brain.times
    del brain
    rdms = models.rdms(labels)
    shape = (len(models), len(kinds), int(centres.sum()), len(times))
    check_memory(
        data.nbytes + 8 * np.prod(shape, dtype=float) + 4 * n_workers * rdms.nbytes,
        "The searchlight",
        "Use wider bins, a shorter time range or a coarser source space.",
    )
    graph = find_patches(src, layout, radius)
    # Neighbours in turn find most of their data still in the cache.
    order = reverse_cuthill_mckee(graph, symmetric_mode=True)
    order = order[centres[order]]
    tasks = np.array_split(order, -(-len(order) // _PATCHES_PER_TASK))
    series = np.arange(data.shape[1]).reshape(len(layout.rows), -1)
    members = np.split(graph.indices, graph.indptr[1:-1])
    patches = [[series[members[row]].ravel() for row in task] for task in tasks]
    cumulative = [kind == "cumulative" for kind in kinds]

    if own:
        from . import kernel

        data = kernel.to_kernel_layout(data)
        ranked = rsa_metric == "spearman"
        score = partial(
            kernel.score_patches,
            data,
            cumulative=cumulative,
            models=kernel.unit_models(rdms, ranked),
            ranked=ranked,
        )
        blocks = map_threads(score, patches, n_workers, "Searchlight")
    else:
        # mne-rsa loops in Python, so it needs processes to use several cores.
        jobs = (
            delayed(other_metrics.score_patches)(
                data, task, cumulative, rdms, stc_rdm_metric, params, rsa_metric
            )
            for task in patches
        )
        parallel = Parallel(min(n_workers, len(tasks)), return_as="generator")
        blocks = progress(parallel(jobs), len(tasks), "Searchlight")
    scores = np.empty(shape)
    place = np.cumsum(centres) - 1
    for task, block in zip(tasks, blocks, strict=True):
        scores[:, :, place[task]] = block.transpose(3, 2, 0, 1)
    if np.isnan(scores).all():
        mne.utils.warn(
            "Every score is NaN: in each patch and window, some concept's pattern is "
            "flat or all concepts have the same one."
        )

    distance = stc_rdm_metric if isinstance(stc_rdm_metric, str) else "custom"
    return models.like_features(
        [
            SearchlightResult(
                scores=dict(zip(kinds, of_model, strict=True)),
                times=times,
                bin_width=float(bin_width),
                concepts=labels,
                layout=replace(layout, rows=layout.rows[centres]),
                spatial_radius=radius,
                stc_rdm_metric=distance,
                rsa_metric=rsa_metric,
            )
            for of_model in scores
        ]
    )


def _peek(stcs: Iterable[Any]) -> tuple[Any, Iterable[Any]]:
    """Return the first estimate and all of them, even from a generator."""
    items = iter(stcs if isinstance(stcs, Iterable) else ())
    first = next(items, None)
    if not hasattr(first, "vertices"):
        raise TypeError(
            "stcs must be a list of source estimates, one or more for each concept. "
            "concept_source_estimates makes them from Epochs, and returns them "
            "together with their labels."
        )
    return first, itertools.chain([first], items)


def _join(stc: Any, layout: SourceLayout) -> SourceLayout:
    """Match an estimate with the source space."""
    on_surface = isinstance(stc, mne.SourceEstimate | mne.VectorSourceEstimate)
    if on_surface != (layout.kind == "surface"):
        raise ValueError(
            f"src is a {layout.kind} source space, which does not fit estimates of "
            f"type {type(stc).__name__}."
        )
    if stc.subject and layout.subject and stc.subject != layout.subject:
        raise ValueError(
            f"The source estimates are of the subject {stc.subject!r}, and src of "
            f"{layout.subject!r}. Morph them, or give their own source space."
        )
    return replace(layout.at(stc.vertices), subject=stc.subject or layout.subject)
