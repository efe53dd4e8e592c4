"""RDMs over all sensors, and their RSA time courses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import mne
import numpy as np
from scipy.spatial.distance import squareform

from .._resources import check_memory
from ..inputs import (
    ConceptData,
    check_windows,
    gather_concepts,
    label_key,
    list_labels,
    match_labels,
)
from ..inputs.concepts import look_up_categories
from ..inputs.labels import resolve_tags
from ._base import WINDOWS, WindowedResult, check_group
from .models import KERNEL_METRICS, Models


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
    times: np.ndarray
    bin_width: float
    concepts: np.ndarray
    categories: np.ndarray | None
    n_participants: int

    @property
    def windows(self) -> tuple[str, ...]:
        """The kinds of window in the result."""
        return tuple(self.condensed)

    def __getitem__(self, kind: str) -> np.ndarray:
        return np.array([squareform(r) for r in self.condensed[self._check_kind(kind)]])

    def __repr__(self) -> str:
        group = f" of {self.n_participants} participants" * (self.n_participants > 1)
        return self._describe(f"{len(self.concepts)} concepts{group}")

    def rsa(
        self,
        features: Any,
        *,
        rsa_metric: str = "spearman",
        labels_rdm_model: Any = None,
    ) -> dict[Any, Any]:
        """Correlate each window's RDM with a model's.

        Parameters
        ----------
        features : FeatureSpace | ndarray | dict
            A feature space, a square or condensed RDM, or a dict of these.
        rsa_metric : "spearman" | "pearson"
            The correlation. For others, give ``condensed`` to ``mne_rsa.rsa``.
        labels_rdm_model : array-like, shape (n_model_concepts,) | None
            The concept of each row of the models that are given as RDMs.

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
        known = dict.fromkeys(label_key(label).casefold() for label in models.known)
        labels = np.array([resolve_tags(c, known) for c in self.concepts.tolist()])
        ranked = rsa_metric == "spearman"
        units = kernel.unit_models(models.rdms(labels), ranked)
        scores = {
            kind: kernel.score_rdms(rdms, units, ranked)
            for kind, rdms in self.condensed.items()
        }
        return models.like_features(
            [
                {kind: values[:, index] for kind, values in scores.items()}
                for index in range(len(models))
            ]
        )

    def plot(
        self,
        times: Any = None,
        *,
        categories: Mapping[Any, Any] | None = None,
        scale: str = "percentile",
        axes: Any = None,
        show: bool = True,
    ) -> Any:
        """Draw the RDMs, with one row a kind of window and one column a time.

        Parameters
        ----------
        times : array-like | None
            The ends of the windows to show, in seconds. None spreads six evenly.
        categories : dict | None
            Each concept's category, such as ``features.categories``, in place of
            the result's own.
        scale : "percentile" | "distance"
            Colour each distance by its rank in its own RDM, which shows the
            structure that RSA sees, or by its value, on one scale for each row.
        axes : array-like of matplotlib.axes.Axes | None
            One for each kind of window and time.
        show : bool
            Whether to show the figure.

        Returns
        -------
        fig : matplotlib.figure.Figure
            The figure.
        """
        from ..viz.rsa import plot_rdm_grid

        columns = self._columns(times)
        names = self.categories
        if categories is not None:
            names = look_up_categories(self.concepts, categories)
        return plot_rdm_grid(
            {kind: rdms[columns] for kind, rdms in self.condensed.items()},
            {kind: self._spans(kind)[columns] for kind in self.windows},
            self.concepts,
            names,
            scale=scale,
            axes=axes,
            show=show,
        )

    def plot_rsa(
        self,
        features: Any,
        *,
        rsa_metric: str = "spearman",
        labels_rdm_model: Any = None,
        axes: Any = None,
        show: bool = True,
    ) -> Any:
        """Draw the time courses that :meth:`rsa` gives, with one panel a model.

        Parameters
        ----------
        features, rsa_metric, labels_rdm_model
            As for :meth:`rsa`.
        axes : array-like of matplotlib.axes.Axes | None
            One for each model.
        show : bool
            Whether to show the figure.

        Returns
        -------
        fig : matplotlib.figure.Figure
            The figure.
        """
        from ..viz.rsa import plot_rsa_curves

        models = features if isinstance(features, Mapping) else {"": features}
        scores = self.rsa(
            models, rsa_metric=rsa_metric, labels_rdm_model=labels_rdm_model
        )
        label = f"RSA score ({rsa_metric})"
        return plot_rsa_curves(scores, self.times, label=label, axes=axes, show=show)


@mne.verbose
def sensor_rdms(
    epochs: mne.BaseEpochs | list[mne.Evoked],
    *,
    concepts: Any = None,
    categories: Any = None,
    picks: Any = None,
    tmin: float | None = 0.0,
    tmax: float | None = None,
    bin_width: float = 0.02,
    windows: str | Sequence[str] = WINDOWS,
    noise_cov: mne.Covariance | None = None,
    verbose: bool | str | int | None = None,
) -> SensorRDMs:
    """Compute 1 - r between the concepts' patterns, over channels and a window's bins.

    Parameters
    ----------
    epochs : mne.Epochs | list of mne.Evoked
        The trials; each concept's are averaged.
    concepts : str | array-like, shape (n_trials,) | None
        A metadata column's name, one label a trial, or None for the event names.
    categories : str | dict | None
        A metadata column's name, or each concept's category, to label figures.
    picks : str | array-like | None
        The channels. None takes the good data channels.
    tmin : float | None
        Start of the first bin, in seconds. None is the first sample.
    tmax : float | None
        Bins that end after this time, or that the data do not fill, are dropped.
    bin_width : float
        Width of a bin, in seconds.
    windows : str | sequence of str
        ``"sliding"`` (one bin), ``"cumulative"`` (all bins so far), or both.
    noise_cov : mne.Covariance | None
        Whiten the channels with this. Without it, each channel type is divided by
        its spread over concepts in the first bin, before the response begins.
    %(verbose)s

    Returns
    -------
    rdms : SensorRDMs
        One RDM for each window.
    """
    from . import kernel

    kinds = check_windows(windows, WINDOWS)
    brain = gather_concepts(
        epochs,
        concepts=concepts,
        picks=picks,
        tmin=tmin,
        tmax=tmax,
        bin_width=bin_width,
        noise_cov=noise_cov,
        categories=categories,
    )
    n_concepts, _, n_bins = brain.data.shape
    if n_concepts < 2:
        raise ValueError("An RDM needs at least two concepts; check concepts.")
    check_memory(
        4 * n_concepts**2 * n_bins * len(kinds),
        "The RDMs",
        "Use wider bins, a shorter time range or fewer concepts.",
    )
    data = brain.data if noise_cov is not None else _on_one_scale(brain)
    rdms = kernel.window_rdms(
        kernel.to_kernel_layout(data), [kind == "cumulative" for kind in kinds]
    )
    return SensorRDMs(
        condensed=dict(zip(kinds, rdms, strict=True)),
        times=brain.times,
        bin_width=float(brain.bin_width),
        concepts=brain.concepts,
        categories=brain.categories,
        n_participants=1,
    )


def _on_one_scale(brain: ConceptData) -> np.ndarray:
    """Scale mixed channel types alike, without looking ahead in time."""
    if brain.info is None or len(set(brain.info.get_channel_types())) == 1:
        return brain.data
    types = np.array(brain.info.get_channel_types())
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
                "participants have before sensor_rdms."
            )
        rows = match_labels(first.concepts, result.concepts)
        pairs = squareform(pair_of[np.ix_(rows, rows)], checks=False)
        weight = result.n_participants / n_participants
        for kind, mean in means.items():
            mean += weight * result.condensed[kind][:, pairs]
    return replace(first, condensed=means, n_participants=n_participants)
