"""RDMs over all sensors, as a result: their RSA time courses, plots and average."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product, starmap
from typing import Any, Self, overload

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from scipy.spatial.distance import squareform

from .._progress import bar, progress
from ..features import FeatureSpace
from ..inputs import (
    Labels,
    label_key,
    list_labels,
    look_up_categories,
    match_labels,
    resolve_labels,
    unique_labels,
)
from ..inputs.confounds import confound_table
from ..viz.rsa import AxesGrid, plot_rdm_grid, plot_rsa_curves
from ._base import WindowedResult, check_group, fill_rsa_doc
from .distances import pair_indices, project
from .models import Comparison, Features, Model, Models, Name, confound_mapping

METRICS = dict(
    correlation="1 - r", euclidean="squared Euclidean", crossnobis="crossnobis"
)
Curves = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False, repr=False)
class SensorRDMs(WindowedResult):
    """Distances between concepts in each window, from `sensor_rdms`.

    ``result["cumulative"]`` has shape (n_times, n_concepts, n_concepts).

    Attributes
    ----------
    condensed : dict of ndarray, shape (n_times, n_pairs)
        The RDMs for each kind of window, as mne-rsa and scipy take them. A concept
        with the same value on all channels has no correlation, and gets NaN.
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
    metric : "correlation" | "euclidean" | "crossnobis"
        The distance.
    confounds : ndarray, shape (n_concepts, n_confounds) | None
        What `rsa` removes by default. The RDMs themselves are left as they are.
    confound_names : list of str
        The names of those columns.
    """

    condensed: dict[str, np.ndarray]
    concepts: np.ndarray
    categories: np.ndarray | None
    n_participants: int
    metric: str = "correlation"
    confounds: np.ndarray | None = None
    confound_names: list[str] = field(default_factory=list)
    # The norms (n_times, n_concepts) that one participant's correlations divided by.
    norms: dict[str, np.ndarray] = field(default_factory=dict)
    # If labels such as "run1/dog" may yet prove to be one concept: for each
    # participant, what computes the RDMs anew for the known labels. Not saved.
    tagged: tuple[Callable[[Labels], "SensorRDMs"], ...] = ()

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
        return average_rdms([compute(known) for compute in self.tagged])

    def _like(self, other: "SensorRDMs", concepts: np.ndarray) -> Self:
        """Keep ``concepts``, in their order, to go with RDMs of the same metric."""
        if self.metric != other.metric:
            raise ValueError(
                f"The RDMs differ in their metric: {other.metric} and {self.metric}."
            )
        rows = match_labels(concepts, self.concepts)
        if np.array_equal(rows, np.arange(len(self.concepts))):
            return self
        pairs = pair_indices(rows, len(self.concepts))
        return replace(
            self,
            concepts=concepts,
            condensed={kind: rdms[:, pairs] for kind, rdms in self.condensed.items()},
            norms={kind: norms[:, rows] for kind, norms in self.norms.items()},
            categories=None if self.categories is None else self.categories[rows],
            confounds=None if self.confounds is None else self.confounds[rows],
        )

    def _has_confounds_of(self, other: "SensorRDMs") -> bool:
        if self.confounds is None or other.confounds is None:
            return self.confounds is other.confounds
        same = self.confound_names == other.confound_names
        return same and np.allclose(self.confounds, other.confounds, atol=0)

    def _confounds(self, given: FeatureSpace | None) -> tuple[np.ndarray, list[str]]:
        """Return the confounds to remove, one row a concept, and their names."""
        values, names = self.confounds, self.confound_names
        if given is not None:
            if not isinstance(given, FeatureSpace):
                raise TypeError(
                    "confounds must be a FeatureSpace here. Give metadata columns to "
                    "sensor_rdms."
                )
            table = confound_table(given, None, self.concepts, np.empty(0, int))
            values, names = table.to_numpy(float), list(table)
        if values is None:
            values = np.empty((len(self.concepts), 0))
        return values, names

    def _units(
        self,
        kinds: Sequence[str],
        mapping: np.ndarray | None,
        ranked: bool,
    ) -> Iterator[np.ndarray]:
        """Yield each window's RDM after ``mapping``, scaled as by `unit_rdms`."""
        from .kernel import unit_rdms

        if mapping is not None and self.metric == "correlation" and not self.norms:
            raise ValueError(
                "Confounds cannot be removed from correlation distances that were "
                "averaged, or saved by version 0.1. Give each participant's new RDMs "
                "to sensor_rsa_test."
            )

        def unit(kind: str, window: int) -> np.ndarray:
            rdm = self.condensed[kind][window]
            if mapping is not None:
                norms = self.norms[kind][window] if self.norms else None
                rdm = project(rdm, mapping, norms)
            return unit_rdms(rdm[np.newaxis], ranked)[0]

        cells = list(product(kinds, range(len(self.times))))
        return progress(starmap(unit, cells), len(cells))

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
        confounds: FeatureSpace | None = None,
    ) -> Curves | dict[Hashable, Curves]:
        """Correlate each window's RDM with a model's.

        Parameters
        ----------
        %(features)s
        %(rsa_metric)s
        %(labels_rdm_model)s
        %(confounds)s

        Returns
        -------
        scores : dict
            For each kind of window, an array of shape (n_times,). A dict of models
            gives ``scores[model][kind]``.
        """
        models = Models(features, labels_rdm_model)
        brain = self._joined(models.known)
        mapping = confound_mapping(brain._confounds(confounds)[0])
        rdms = models.rdms(brain.concepts, rsa_metric, mapping)
        comparison = Comparison(rdms, rsa_metric)
        units = brain._units(self.windows, mapping, comparison.ranked)
        with bar("RSA"):
            plain = np.array([comparison.units @ unit for unit in units])
        return models.like_features(
            dict(zip(self.windows, np.split(curves, len(self.windows)), strict=True))
            for curves in comparison.finish(plain).T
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
            distance=METRICS[self.metric],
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
        confounds: FeatureSpace | None = None,
        axes: AxesGrid = None,
        show: bool = True,
    ) -> Figure:
        """Draw the time courses that :meth:`rsa` gives, with one panel a model.

        Parameters
        ----------
        features, rsa_metric, labels_rdm_model, confounds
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
            models,
            rsa_metric=rsa_metric,
            labels_rdm_model=labels_rdm_model,
            confounds=confounds,
        )
        label = f"RSA score ({rsa_metric})"
        return plot_rsa_curves(scores, self.times, label=label, axes=axes, show=show)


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
    for index, result in enumerate(results):
        ours, theirs = (set(map(label_key, r.concepts)) for r in (first, result))
        if ours != theirs:
            raise ValueError(
                f"Result number {index} and the first differ in the concepts "
                f"{list_labels(sorted(ours ^ theirs))}. Select the concepts that all "
                "participants have before sensor_rdms; if only tags differ, give it "
                "features= or concepts=."
            )
        aligned = result._like(first, first.concepts)
        if not first._has_confounds_of(aligned):
            raise ValueError(
                f"Result number {index} and the first differ in confounds."
            )
        for kind, mean in means.items():
            mean += result.n_participants / n_participants * aligned.condensed[kind]
    tagged = tuple(each for result in results for each in result.tagged)
    return replace(
        first,
        condensed=means,
        n_participants=n_participants,
        norms=first.norms if n_participants == 1 else {},
        tagged=tagged if len(tagged) == n_participants else (),
    )
