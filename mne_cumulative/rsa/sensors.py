"""RDMs over all sensors, and their RSA time courses."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, overload

import mne
import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from scipy.spatial.distance import squareform

from .._options import takes_options
from .._resources import check_memory
from ..features import FeatureSpace
from ..inputs import (
    DEFAULT_WINDOWS,
    ConceptData,
    Labels,
    Selection,
    label_key,
    list_labels,
    look_up_categories,
    match_labels,
    resolve_labels,
    unique_labels,
)
from ..viz.rsa import AxesGrid, plot_rdm_grid, plot_rsa_curves
from ._base import WindowedResult, accumulates, check_group, check_kinds, fill_rsa_doc
from .models import KERNEL_METRICS, Features, Model, Models, Name, known_labels

Curves = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False, repr=False)
class SensorRDMs(WindowedResult):
    """Correlation distances between concepts in each window, from `sensor_rdms`.

    ``result["cumulative"]`` has shape (n_times, n_concepts, n_concepts).

    Attributes
    ----------
    condensed : dict of ndarray, shape (n_times, n_pairs)
        The RDMs for each kind of window, as mne-rsa and scipy take them. A concept
        with the same value on all channels has NaN.
    times : ndarray, shape (n_times,)
        Each window's end, in seconds.
    bin_width : float
        Width of a bin, in seconds.
    concepts : ndarray, shape (n_concepts,)
        The concept of each row and column.
    categories : ndarray, shape (n_concepts,) | None
        Each concept's category.
    n_participants : int
        How many participants were averaged.
    """

    condensed: dict[str, np.ndarray]
    concepts: np.ndarray
    categories: np.ndarray | None
    n_participants: int
    # Each participant's data, if labels such as "run1/dog" may yet prove to be one
    # concept. They are not saved.
    tagged: tuple[ConceptData, ...] = ()

    @property
    def windows(self) -> tuple[str, ...]:
        """The kinds of window in the result."""
        return tuple(self.condensed)

    def __getitem__(self, kind: str) -> np.ndarray:
        return np.array([squareform(r) for r in self.condensed[self._check_kind(kind)]])

    def __repr__(self) -> str:
        group = f" of {self.n_participants} participants" * (self.n_participants > 1)
        return self._describe(f"{len(self.concepts)} concepts{group}")

    def _joined(self, known: Labels) -> "SensorRDMs":
        """Name the concepts as ``known`` does, and merge those that are one."""
        labels = np.array(resolve_labels(self.concepts.tolist(), known))
        if len(unique_labels(labels)[0]) == len(labels):
            return replace(self, concepts=labels, tagged=())
        if not self.tagged:
            raise ValueError(
                f"Some of {list_labels(self.concepts)} are one concept, and these RDMs "
                "cannot merge them. Give sensor_rdms features= or concepts=."
            )
        merged = (data.merge_tags(known) for data in self.tagged)
        return average_rdms([compute_rdms(data, self.windows) for data in merged])

    @overload
    def rsa(self, features: Model, **options: Any) -> Curves: ...
    @overload
    def rsa(
        self, features: Mapping[Name, Model], **options: Any
    ) -> dict[Name, Curves]: ...
    @fill_rsa_doc  # type: ignore[misc]
    def rsa(
        self,
        features: Features,
        *,
        rsa_metric: str = "spearman",
        labels_rdm_model: Labels | None = None,
    ) -> Curves | dict[Hashable, Curves]:
        """Correlate each window's RDM with a model's.

        Parameters
        ----------
        %(features)s
        %(rsa_metric)s
        %(labels_rdm_model)s

        Returns
        -------
        scores : dict
            For each kind of window, an array of shape (n_times,). A dict of models
            gives ``scores[model][kind]``.
        """
        from . import kernel

        if rsa_metric not in KERNEL_METRICS:
            raise ValueError(
                f"rsa_metric must be in {KERNEL_METRICS}, got {rsa_metric!r}."
            )
        models = Models(features, labels_rdm_model)
        brain, ranked = self._joined(models.known), rsa_metric == "spearman"
        units = kernel.unit_rdms(models.rdms(brain.concepts, rsa_metric), ranked)
        scores = [
            kernel.unit_rdms(rdms, ranked) @ units.T
            for rdms in brain.condensed.values()
        ]
        return models.like_features(
            dict(zip(self.windows, curves, strict=True))
            for curves in np.transpose(scores, (2, 0, 1))
        )

    @fill_rsa_doc
    def plot(
        self,
        times: ArrayLike | None = None,
        *,
        categories: Mapping[Hashable, Hashable] | None = None,
        scale: str = "percentile",
        axes: AxesGrid = None,
        show: bool = True,
    ) -> Figure:
        """Draw the RDMs, with one row a kind of window and one column a time.

        Parameters
        ----------
        %(times)s
        categories : dict | None
            Each concept's category, such as ``features.categories``, in place of
            the result's own.
        scale : "percentile" | "distance"
            Colour each distance by its rank in its own RDM, which shows the
            structure that RSA sees, or by its value, on one scale for each row.
        axes : array-like of matplotlib.axes.Axes | None
            One for each kind of window and time.
        %(show)s

        Returns
        -------
        %(fig)s
        """
        columns = self._columns(times, np.arange(len(self.times)))
        names = self.categories
        if categories is not None:
            names = look_up_categories(self.concepts, categories)
        return plot_rdm_grid(
            {kind: rdms[columns] for kind, rdms in self.condensed.items()},
            {kind: self._spans(kind, columns) for kind in self.windows},
            self.concepts,
            names,
            scale=scale,
            axes=axes,
            show=show,
        )

    @fill_rsa_doc
    def plot_rsa(
        self,
        features: Features,
        *,
        rsa_metric: str = "spearman",
        labels_rdm_model: Labels | None = None,
        axes: AxesGrid = None,
        show: bool = True,
    ) -> Figure:
        """Draw the time courses that :meth:`rsa` gives, with one panel a model.

        Parameters
        ----------
        features, rsa_metric, labels_rdm_model
            As for :meth:`rsa`.
        axes : array-like of matplotlib.axes.Axes | None
            One for each model.
        %(show)s

        Returns
        -------
        %(fig)s
        """
        models = features if isinstance(features, Mapping) else {"": features}
        scores = self.rsa(
            models, rsa_metric=rsa_metric, labels_rdm_model=labels_rdm_model
        )
        label = f"RSA score ({rsa_metric})"
        return plot_rsa_curves(scores, self.times, label=label, axes=axes, show=show)


@mne.verbose
@takes_options(Selection)
@fill_rsa_doc
def sensor_rdms(
    epochs: mne.BaseEpochs | Iterable[mne.Evoked],
    *,
    windows: str | Sequence[str] = DEFAULT_WINDOWS,
    features: FeatureSpace | Mapping[str, FeatureSpace] | None = None,
    verbose: bool | str | int | None = None,
    **options: Any,
) -> SensorRDMs:
    """Compute 1 - r between the concepts' patterns, over channels and a window's bins.

    Without ``noise_cov``, each channel type is divided by its spread over concepts in
    the first bin, before the response begins.

    Parameters
    ----------
    epochs : mne.Epochs | list of mne.Evoked
        The trials; each concept's are averaged.
    %(windows)s
    %(tags)s
    %(options)s
    %(verbose)s

    Returns
    -------
    rdms : SensorRDMs
        One RDM for each window.
    """
    data = Selection(**options).gather(epochs, known_labels(features))
    return compute_rdms(data, windows)


def compute_rdms(
    data: ConceptData, windows: str | Sequence[str] = DEFAULT_WINDOWS
) -> SensorRDMs:
    """Do what `sensor_rdms` does, on data that are averaged and binned."""
    from . import kernel

    kinds = check_kinds(windows)
    n_concepts, _, n_bins = data.data.shape
    if n_concepts < 2:
        raise ValueError("An RDM needs at least two concepts; check concepts.")
    check_memory(
        4 * n_concepts**2 * n_bins * len(kinds),
        "The RDMs",
        "Use wider bins, a shorter time range or fewer concepts.",
    )
    patterns = kernel.to_kernel_layout(_on_one_scale(data))
    rdms = kernel.window_rdms(patterns, [accumulates(kind) for kind in kinds])
    return SensorRDMs(
        condensed=dict(zip(kinds, rdms, strict=True)),
        times=data.times,
        bin_width=float(data.bin_width),
        concepts=data.concepts,
        categories=data.categories,
        n_participants=1,
        tagged=(data,) if any("/" in str(name) for name in data.concepts) else (),
    )


def _on_one_scale(brain: ConceptData) -> np.ndarray:
    """Scale mixed channel types alike, without looking ahead in time."""
    types = np.array(brain.info.get_channel_types() if brain.info else [])
    if brain.whitened or len(set(types)) < 2:
        return brain.data
    scaled = []
    for name in np.unique(types):
        data = brain.data[:, types == name]
        # The difference is exactly zero in a bin where the concepts are alike.
        spread = np.sqrt((data - data[0]).var(axis=0).mean(axis=0))
        if spread.any():
            scaled.append(data / spread[spread > 0][0])
    return np.concatenate(scaled, axis=1) if scaled else brain.data


def average_rdms(results: Sequence[SensorRDMs]) -> SensorRDMs:
    """Average participants' RDMs, joined by concept label.

    Parameters
    ----------
    results : list of SensorRDMs
        Results with the same concepts and windows. An average among them counts
        for as many participants as it holds.

    Returns
    -------
    average : SensorRDMs
        The mean, with the concepts in the first result's order.
    """
    first = check_group(results, SensorRDMs)[0]
    n_participants = sum(result.n_participants for result in results)
    means = {kind: np.zeros_like(rdms) for kind, rdms in first.condensed.items()}
    n_concepts = len(first.concepts)
    pair_of = squareform(np.arange(n_concepts * (n_concepts - 1) // 2))
    for index, result in enumerate(results):
        ours, theirs = (set(map(label_key, r.concepts)) for r in (first, result))
        if ours != theirs:
            raise ValueError(
                f"Result number {index} and the first differ in the concepts "
                f"{list_labels(sorted(ours ^ theirs))}. Select the concepts that all "
                "participants have before sensor_rdms; if only tags differ, give it "
                "features= or concepts=."
            )
        rows = match_labels(first.concepts, result.concepts)
        pairs = squareform(pair_of[np.ix_(rows, rows)], checks=False)
        weight = result.n_participants / n_participants
        for kind, mean in means.items():
            mean += weight * result.condensed[kind][:, pairs]
    tagged = tuple(data for result in results for data in result.tagged)
    return replace(
        first,
        condensed=means,
        n_participants=n_participants,
        tagged=tagged if len(tagged) == n_participants else (),
    )
