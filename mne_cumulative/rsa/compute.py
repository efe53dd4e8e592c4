"""From a recording to its RDMs over all sensors."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import mne
import numpy as np
import pandas as pd

from .._options import takes_options
from .._progress import bar
from .._resources import check_memory
from ..features import FeatureSpace
from ..inputs import (
    DEFAULT_WINDOWS,
    ConceptData,
    Labels,
    Selection,
    list_labels,
    resolve_labels,
    unique_labels,
)
from ..inputs.trials import read_trials
from . import distances
from ._base import accumulates, check_kinds, fill_rsa_doc
from .models import known_labels
from .sensors import METRICS, SensorRDMs

_FEWEST_TO_CORRELATE = 3  # channels; over two, a correlation is always 1 or -1


@mne.verbose
@takes_options(Selection)
@fill_rsa_doc
def sensor_rdms(
    epochs: mne.BaseEpochs | Iterable[mne.Evoked],
    *,
    metric: str | None = None,
    runs: str | Labels | None = None,
    windows: str | Sequence[str] = DEFAULT_WINDOWS,
    features: FeatureSpace | Mapping[str, FeatureSpace] | None = None,
    verbose: bool | str | int | None = None,
    **options: Any,
) -> SensorRDMs:
    """Compute the distances between concepts, over channels and a window's bins.

    Without ``noise_cov``, crossnobis whitens by the trials' own noise. For the other
    metrics, each channel type is divided by its spread over concepts in the first bin.

    Parameters
    ----------
    epochs : mne.Epochs | list of mne.Evoked
        The trials.
    metric : "correlation" | "euclidean" | "crossnobis" | None
        One minus Pearson's r, or the mean squared difference, between concepts'
        averages; or the cross-validated Mahalanobis distance, which needs repeated
        trials and which noise does not inflate. None is ``"correlation"``, or
        ``"euclidean"`` with fewer than three channels.
    runs : str | array-like, shape (n_trials,) | None
        For crossnobis, a metadata column's name or each trial's run. None takes each
        concept's first trial as one run, its second as the next, and so on.
    %(windows)s
    %(tags)s
    %(options)s
    %(verbose)s

    Returns
    -------
    rdms : SensorRDMs
        One RDM for each window.

    Examples
    --------
    >>> rdms = sensor_rdms(epochs, metric="crossnobis")  # doctest: +SKIP
    >>> rdms.rsa(features)["cumulative"]  # doctest: +SKIP
    """
    selection, known = Selection(**options), known_labels(features)
    if metric != "crossnobis":
        if runs is not None:
            raise ValueError('runs goes only with metric="crossnobis".')
        return compute_rdms(selection.gather(epochs, known), windows, metric)
    epochs = epochs if isinstance(epochs, mne.BaseEpochs) else list(epochs)
    trials, numbers = selection.gather_trials(epochs, known)
    if runs is not None:
        labels = read_trials(epochs, runs, selection.picks).labels
        runs = [labels[number] for number in numbers]
    return crossnobis_rdms(trials, windows, runs)


@bar("RDMs")
def compute_rdms(
    data: ConceptData,
    windows: str | Sequence[str] = DEFAULT_WINDOWS,
    metric: str | None = None,
) -> SensorRDMs:
    """Do what `sensor_rdms` does, on data that are averaged and binned."""
    from . import kernel

    if metric is None:
        enough = len(data.ch_names) >= _FEWEST_TO_CORRELATE
        metric = "correlation" if enough else "euclidean"
    kinds = _check(data, windows)
    patterns, cumulative = _on_one_scale(data), list(map(accumulates, kinds))
    rdms: Iterable[np.ndarray]
    norms = {}
    if metric == "correlation":
        rdms = kernel.window_rdms(kernel.to_kernel_layout(patterns), cumulative)
        norms = {k: distances.pattern_norms(patterns, accumulates(k)) for k in kinds}
    elif metric == "euclidean":
        rdms = distances.euclidean(patterns, cumulative)
    else:
        raise ValueError(f"metric must be in {tuple(METRICS)}, got {metric!r}.")
    again = partial(_merged_rdms, data, kinds, metric)
    return replace(_result(data, kinds, rdms, metric, again), norms=norms)


@bar("RDMs")
def crossnobis_rdms(
    trials: ConceptData,
    windows: str | Sequence[str] = DEFAULT_WINDOWS,
    runs: Labels | None = None,
    known: Labels = (),
) -> SensorRDMs:
    """Do the same for crossnobis, on the output of `Selection.gather_trials`."""
    concepts, rows = unique_labels(resolve_labels(trials.concepts.tolist(), known))
    data = trials.merge_tags(known)
    kinds = _check(data, windows)
    of_trial = pd.Series(rows).groupby(rows).cumcount() if runs is None else runs
    run_rows = unique_labels(of_trial)[1]
    if (few := pd.Series(run_rows).groupby(rows).nunique().to_numpy() < 2).any():
        unit = "trials" if runs is None else "runs"
        raise ValueError(
            f"Crossnobis needs each concept in two {unit} or more, and "
            f"{list_labels(concepts[few])} have one. If those are tagged names, give "
            'features=. Else leave them out, or use metric="euclidean".'
        )
    white = trials.data
    if not trials.whitened:
        dof = len(rows) - len(concepts)
        white = distances.whiten_trials(white, white - data.data[rows], dof)
    rdms = distances.crossnobis(white, rows, run_rows, list(map(accumulates, kinds)))
    again = partial(crossnobis_rdms, trials, kinds, runs)
    return _result(data, kinds, rdms, "crossnobis", again)


def _merged_rdms(
    data: ConceptData, kinds: Sequence[str], metric: str, known: Labels
) -> SensorRDMs:
    return compute_rdms(data.merge_tags(known), kinds, metric)


def _check(data: ConceptData, windows: str | Sequence[str]) -> tuple[str, ...]:
    """Return the kinds of window, if their RDMs can be made."""
    kinds = check_kinds(windows)
    n_concepts, _, n_bins = data.data.shape
    if n_concepts < 2:
        raise ValueError("An RDM needs at least two concepts; check concepts.")
    check_memory(
        4 * n_concepts**2 * n_bins * len(kinds),
        "The RDMs",
        "Use wider bins, a shorter time range or fewer concepts.",
    )
    return kinds


def _result(
    data: ConceptData,
    kinds: Sequence[str],
    rdms: Iterable[np.ndarray],
    metric: str,
    again: partial[SensorRDMs],
) -> SensorRDMs:
    return SensorRDMs(
        condensed=dict(zip(kinds, rdms, strict=True)),
        times=data.times,
        bin_width=float(data.bin_width),
        concepts=data.concepts,
        categories=data.categories,
        n_participants=1,
        metric=metric,
        confounds=data.confounds,
        confound_names=list(data.confound_names),
        tagged=(again,) if any("/" in str(name) for name in data.concepts) else (),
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
