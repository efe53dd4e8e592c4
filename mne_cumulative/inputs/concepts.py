"""From trials to one binned response a concept."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import mne
import numpy as np

from .bins import make_bins
from .labels import (
    is_missing,
    label_key,
    list_labels,
    match_labels,
    resolve_tags,
    unique_labels,
)
from .trials import Trials, find_channels, metadata_column, read_trials


@dataclass(frozen=True)
class ConceptData:
    """Binned responses, averaged over each concept's trials."""

    data: np.ndarray  # (n_concepts, n_channels, n_bins)
    concepts: np.ndarray
    times: np.ndarray  # each bin's end
    bin_width: float
    counts: np.ndarray  # trials a concept
    ch_names: list[str]
    info: mne.Info | None = None
    vertices: list[np.ndarray] | None = None
    categories: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "ConceptData":
        """Keep the concepts in ``rows``, in that order."""
        categories = None if self.categories is None else self.categories[rows]
        return replace(
            self,
            data=self.data[rows],
            concepts=self.concepts[rows],
            counts=self.counts[rows],
            categories=categories,
        )

    def pick(self, ch_names: Sequence[str]) -> "ConceptData":
        """Keep the named channels, in that order."""
        if list(ch_names) == self.ch_names:
            return self
        rows = find_channels(ch_names, self.ch_names)
        info = self.info and mne.pick_info(self.info, rows, verbose=False)
        return replace(
            self,
            data=self.data[:, rows],
            ch_names=list(ch_names),
            info=info,
            vertices=None,
        )

    def whiten(self, noise_cov: mne.Covariance | None) -> "ConceptData":
        """Whiten across channels, staying in channel space."""
        if noise_cov is None:
            return self
        if not isinstance(noise_cov, mne.Covariance) or self.info is None:
            raise TypeError("noise_cov must be an mne.Covariance, with sensor data.")
        good = set(noise_cov.ch_names) - set(noise_cov["bads"])
        if missing := [name for name in self.ch_names if name not in good]:
            raise ValueError(
                f"The channels {list_labels(missing)} are bad or missing in noise_cov. "
                "Leave them out with picks."
            )
        whitener, _, colorer = mne.cov.compute_whitener(
            noise_cov, self.info, self.ch_names, return_colorer=True, verbose="error"
        )
        # A channel with no noise, such as the reference, keeps only rounding error,
        # which z-scoring would make a predictor.
        whitener[np.einsum("ij,ji->i", whitener, colorer) < 1e-8] = 0
        return replace(self, data=whitener @ self.data)


def gather_concepts(
    inst: Any,
    *,
    concepts: Any = None,
    picks: Any = None,
    tmin: float | None = 0.0,
    tmax: float | None = None,
    bin_width: float = 0.02,
    noise_cov: mne.Covariance | None = None,
    categories: Any = None,
    known: Any = (),
) -> ConceptData:
    """Average and bin Epochs, Evoked responses or source estimates by concept.

    ``known`` lists the labels that have features, which tells the concept from
    the other tags in an event name. ``categories`` is a metadata column's name
    or a mapping from concepts. `ConceptData` is returned as it is, but whitened.
    """
    if isinstance(inst, ConceptData):
        return inst.whiten(noise_cov)
    trials = read_trials(inst, concepts, picks)
    bins = make_bins(trials.times, trials.sfreq, tmin, tmax, bin_width)
    labels, rows = index_concepts(trials, known)
    found = _find_categories(trials, labels, rows, categories)
    data, counts = average_trials(trials, rows, bins.apply)
    if not np.isfinite(data).all():
        bad = ~np.isfinite(data).all(axis=2)
        raise ValueError(
            "The data hold NaN or infinite values, in the channels "
            f"{list_labels(np.array(trials.ch_names)[bad.any(axis=0)])} for the "
            f"concepts {list_labels(labels[bad.any(axis=1)])}. Mark those channels "
            "as bad, or drop those trials."
        )
    if trials.info is not None:
        _clear_residues(data, np.array(trials.info.get_channel_types()))
    return ConceptData(
        data,
        labels,
        bins.times,
        bin_width,
        counts,
        trials.ch_names,
        trials.info,
        trials.vertices,
        found,
    ).whiten(noise_cov)


def _clear_residues(data: np.ndarray, types: np.ndarray) -> None:
    """Zero the rounding error that baseline correction leaves of flat channels.

    It is minute and constant in time, and z-scoring would make it a predictor.
    """
    sizes = np.maximum(data.max(axis=(0, 2)), -data.min(axis=(0, 2)))
    for name in np.unique(types):
        minute = (types == name) & (sizes < 1e-9 * sizes[types == name].max())
        for channel in np.flatnonzero(minute & (data.shape[2] > 1)):
            if np.ptp(data[:, channel], axis=1).max() <= 1e-9 * sizes[channel]:
                data[:, channel] = 0


def index_concepts(trials: Trials, known: Any = ()) -> tuple[np.ndarray, np.ndarray]:
    """Return the concepts, and each trial's index among them (-1 with no label)."""
    labelled = np.array([not is_missing(label) for label in trials.labels], dtype=bool)
    if not labelled.any():
        raise ValueError("No trial has a concept label; check concepts.")
    if not labelled.all():
        mne.utils.warn(
            f"{(~labelled).sum()} of {len(labelled)} trials have no concept label "
            "(NaN or empty) and are left out."
        )
    keys = dict.fromkeys(label_key(label).casefold() for label in known)
    rows = np.full(len(labelled), -1)
    labels, rows[labelled] = unique_labels(
        [resolve_tags(trials.labels[trial], keys) for trial in np.flatnonzero(labelled)]
    )
    return labels, rows


def average_trials(
    trials: Trials,
    rows: np.ndarray,
    reduce: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each concept's mean of ``reduce(trial)``, and its number of trials."""
    counts = np.bincount(rows[rows >= 0], trials.weights[rows >= 0])
    n_times = reduce(trials.times).shape[-1]
    means = np.zeros((len(counts), len(trials.ch_names), n_times))
    with np.errstate(invalid="ignore"):
        for array, row, weight in zip(trials.arrays, rows, trials.weights, strict=True):
            if np.iscomplexobj(array):
                raise ValueError("The data are complex; take their real part or power.")
            if row >= 0:
                means[row] += reduce(array) * (weight / counts[row])
    return means, counts


def _find_categories(
    trials: Trials, labels: np.ndarray, rows: np.ndarray, categories: Any
) -> np.ndarray | None:
    if categories is None:
        return None
    if isinstance(categories, Mapping):
        return look_up_categories(labels, categories)
    if not isinstance(categories, str):
        raise TypeError(
            "categories must be a metadata column's name or a dict from concepts."
        )
    found: list[set[str]] = [set() for _ in labels]
    column = metadata_column(trials.metadata, categories)
    for row, category in zip(rows, column, strict=True):
        if row >= 0 and not is_missing(category):
            found[row].add(label_key(category))
    if unclear := [labels[row] for row, names in enumerate(found) if len(names) != 1]:
        raise ValueError(
            f"The concepts {list_labels(unclear)} have no category, or several, in "
            f"the metadata column {categories!r}."
        )
    return np.array([names.pop() for names in found])


def look_up_categories(labels: np.ndarray, categories: Mapping[Any, Any]) -> np.ndarray:
    """Return each concept's category, as text."""
    known = {label: name for label, name in categories.items() if not is_missing(name)}
    names = np.array([label_key(name) for name in known.values()])
    return names[match_labels(labels, known, "categories")]
