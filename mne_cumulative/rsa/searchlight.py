"""Searchlight RSA on source estimates."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, overload

import mne
import numpy as np
from joblib import Parallel, delayed
from scipy.sparse.csgraph import reverse_cuthill_mckee

from .._options import option, takes_options
from .._progress import bar, progress
from .._resources import check_memory, count_threads, map_threads
from ..inputs import (
    DEFAULT_WINDOWS,
    ConceptData,
    Estimate,
    Labels,
    Selection,
)
from . import other_metrics
from ._base import accumulates, check_kinds, fill_rsa_doc
from .layout import SourceLayout, Vertices
from .maps import SearchlightResult
from .models import (
    KERNEL_METRICS,
    Comparison,
    Features,
    Model,
    Models,
    Name,
    confound_mapping,
)
from .patches import check_radius, find_patches

_PATCHES_PER_TASK = 32


@dataclass(frozen=True, eq=False, kw_only=True)
class SearchlightSettings(Selection):
    """The options of `searchlight_rsa`."""

    spatial_radius: float = option(
        0.02,
        "float",
        """A patch holds the sources closer than this, in metres: along the cortex on
        a surface, and in a straight line in a volume.""",
    )
    windows: str | Sequence[str] = option(
        DEFAULT_WINDOWS,
        "str | sequence of str",
        """``"sliding"`` (one bin), ``"cumulative"`` (all bins so far), or both.""",
    )
    stc_rdm_metric: str | Callable[..., float] = option(
        "correlation",
        "str | callable",
        """The distance between patterns, as for :func:`scipy.spatial.distance.pdist`.
        All but ``"correlation"`` run through mne-rsa, and are much slower.""",
    )
    stc_rdm_params: Mapping[str, object] | None = option(
        None, "dict | None", "Further arguments of that distance."
    )
    rsa_metric: str = option(
        "spearman",
        "str",
        """``"spearman"``, ``"pearson"``, ``"partial-spearman"`` or ``"partial"``; or,
        through mne-rsa, ``"kendall-tau-a"`` or ``"regression"``. The partial ones and
        regression fit all the models of the dict together.""",
    )
    labels_rdm_model: Labels | None = option(
        None,
        "array-like, shape (n_model_concepts,) | None",
        "The concept of each row of the models that are given as RDMs.",
    )
    sel_vertices: Vertices | None = option(
        None,
        "mne.Label | list of mne.Label | list of array | None",
        """Score only the patches centred in these labels, or on these vertices (as in
        ``stc.vertices``). The patches still reach outside them.""",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        check_kinds(self.windows)
        check_radius(self.spatial_radius)
        if not self.suits_kernel:
            other_metrics.check_metrics(
                self.stc_rdm_metric, self.stc_rdm_params, self.rsa_metric
            )

    @property
    def suits_kernel(self) -> bool:
        """Whether this package's own kernel has the metrics."""
        plain = self.stc_rdm_metric == "correlation" and not self.stc_rdm_params
        return plain and self.rsa_metric in KERNEL_METRICS


@overload
def searchlight_rsa(
    stcs: Iterable[Estimate], features: Model, src: mne.SourceSpaces, **options: object
) -> SearchlightResult: ...
@overload
def searchlight_rsa(
    stcs: Iterable[Estimate],
    features: Mapping[Name, Model],
    src: mne.SourceSpaces,
    **options: object,
) -> dict[Name, SearchlightResult]: ...
@mne.verbose
@takes_options(SearchlightSettings, exclude=("picks", "categories", "noise_cov"))
@fill_rsa_doc
def searchlight_rsa(
    stcs: Iterable[Estimate],
    features: Features,
    src: mne.SourceSpaces,
    *,
    concepts: Labels,
    n_jobs: int | None = None,
    verbose: bool | str | int | None = None,
    **options: Any,
) -> SearchlightResult | dict[Hashable, SearchlightResult]:
    """Map where, and from when, the brain's similarity structure matches a model's.

    For each source and window, the distances between the concepts' patterns, over
    the sources nearby and the window's bins, are compared with the model's.

    Parameters
    ----------
    stcs : iterable of mne.SourceEstimate | mne.VolSourceEstimate
        Estimates with the same vertices and times, as from
        `concept_source_estimates`. Those with the same label are averaged. The
        components of vector estimates all join the pattern.
    %(features)s
    src : mne.SourceSpaces
        The surface or volume source space of the estimates; it may have more
        vertices than they do. It is not modified.
    concepts : array-like, shape (n_estimates,)
        Each estimate's concept.
    %(options)s
    %(threads)s
    %(verbose)s

    Returns
    -------
    maps : SearchlightResult | dict
        ``maps["cumulative"]`` is a source estimate with one column a window, and
        NaN where a patch is flat. A dict of models gives a dict of results.

    Examples
    --------
    >>> stcs, concepts = concept_source_estimates(epochs, inverse)  # doctest: +SKIP
    >>> searchlight_rsa(stcs, features, src, concepts=concepts).plot()  # doctest: +SKIP
    """
    settings = SearchlightSettings(concepts=concepts, **options)
    known = Models(features, settings.labels_rdm_model).known
    is_pair = isinstance(stcs, tuple) and isinstance(next(iter(stcs), None), list)
    if is_pair or isinstance(stcs, mne.BaseEpochs):
        raise TypeError(
            "stcs must be a list of source estimates, one or more for each concept. "
            "concept_source_estimates makes them from Epochs, and returns them "
            "together with their labels."
        )
    data = settings.gather(stcs, known)
    return searchlight_concepts(data, features, src, n_jobs=n_jobs, **options)


@bar("Searchlight")
def searchlight_concepts(
    data: ConceptData,
    features: Features,
    src: mne.SourceSpaces,
    *,
    n_jobs: int | None = None,
    **options: Any,
) -> SearchlightResult | dict[Hashable, SearchlightResult]:
    """Do what `searchlight_rsa` does, on sources that are averaged and binned."""
    settings = SearchlightSettings(**options)
    models = Models(features, settings.labels_rdm_model)
    mapping = confound_mapping(data.confounds)
    rdms = models.rdms(data.concepts, settings.rsa_metric, mapping)
    layout = SourceLayout.from_src(src).at(data.vertices, data.subject)
    centres = np.ones(len(layout.rows), dtype=bool)
    if settings.sel_vertices is not None:
        centres = layout.mask(settings.sel_vertices, "sel_vertices")
        if not centres.any():
            raise ValueError("sel_vertices holds no vertex of the source estimates.")
    times = data.times
    if settings.tmax is not None:
        times = times[: max(1, np.searchsorted(times, settings.tmax + 1e-6))]
    kinds, n_workers = check_kinds(settings.windows), count_threads(n_jobs)
    shape = (len(rdms), len(kinds), int(centres.sum()), len(times))
    check_memory(
        data.data.nbytes
        + 8 * np.prod(shape, dtype=float)
        + 4 * n_workers * rdms.nbytes,
        "The searchlight",
        "Use wider bins, a shorter time range or a coarser source space.",
    )

    graph = find_patches(src, layout, settings.spatial_radius)
    # Neighbours in turn find most of their data still in the cache.
    order = reverse_cuthill_mckee(graph, symmetric_mode=True)
    order = order[centres[order]]
    tasks = np.array_split(order, -(-len(order) // _PATCHES_PER_TASK))
    series = np.arange(len(data.ch_names)).reshape(len(layout.rows), -1)
    members = np.split(graph.indices, graph.indptr[1:-1])
    patches = [[series[members[row]].ravel() for row in task] for task in tasks]
    patterns = data.data[..., : len(times)]
    if mapping is not None:
        patterns = np.tensordot(mapping, patterns, 1)
    blocks = _score(patterns, patches, rdms, settings, n_workers)
    scores = np.empty(shape)
    place = np.cumsum(centres) - 1
    for task, block in zip(tasks, blocks, strict=True):
        scores[:, :, place[task]] = block.transpose(3, 2, 0, 1)
    if np.isnan(scores).all():
        mne.utils.warn(
            "Every score is NaN: in each patch and window, some concept's pattern is "
            "flat or all concepts have the same one."
        )

    distance = settings.stc_rdm_metric
    return models.like_features(
        SearchlightResult(
            scores=dict(zip(kinds, of_model, strict=True)),
            times=times,
            bin_width=float(data.bin_width),
            concepts=data.concepts,
            layout=replace(layout, rows=layout.rows[centres]),
            spatial_radius=float(settings.spatial_radius),
            stc_rdm_metric=distance if isinstance(distance, str) else "custom",
            rsa_metric=settings.rsa_metric,
            confound_names=list(data.confound_names),
        )
        for of_model in scores
    )


def _score(
    data: np.ndarray,
    tasks: list[list[np.ndarray]],
    rdms: np.ndarray,
    settings: SearchlightSettings,
    n_workers: int,
) -> Iterator[np.ndarray]:
    """Yield each task's scores, shape (n_patches, n_bins, n_kinds, n_models)."""
    cumulative = [accumulates(kind) for kind in check_kinds(settings.windows)]
    if settings.suits_kernel:
        from . import kernel

        comparison = Comparison(rdms, settings.rsa_metric)
        score = partial(
            kernel.score_patches,
            kernel.to_kernel_layout(data),
            cumulative=cumulative,
            models=comparison.units,
            ranked=comparison.ranked,
        )
        return map(comparison.finish, map_threads(score, tasks, n_workers))
    metrics = settings.stc_rdm_metric, settings.stc_rdm_params, settings.rsa_metric
    job = delayed(other_metrics.score_patches)
    # mne-rsa loops in Python, so it needs processes to use several cores.
    parallel = Parallel(min(n_workers, len(tasks)), "loky", return_as="generator")
    blocks = parallel(job(data, task, cumulative, rdms, *metrics) for task in tasks)
    return progress(blocks, len(tasks))
