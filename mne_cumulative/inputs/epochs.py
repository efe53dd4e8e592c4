"""Concept averaging and binning that return Epochs."""

from typing import Any

import mne
import numpy as np
import pandas as pd

from .bins import make_bins
from .concepts import ConceptData, average_trials, index_concepts
from .labels import label_key
from .trials import read_trials


@mne.verbose
def average_concepts(
    epochs: mne.BaseEpochs | list[mne.Evoked],
    *,
    concepts: Any = None,
    picks: Any = None,
    verbose: bool | str | int | None = None,
) -> mne.EpochsArray:
    """Average the trials of each concept.

    Parameters
    ----------
    epochs : mne.Epochs | list of mne.Evoked
        The trials. Epochs that are not preloaded are read a few at a time.
    concepts : str | array-like, shape (n_trials,) | None
        A metadata column's name, one label a trial, or None for the event names.
    picks : str | array-like | None
        Channels to keep. None keeps the good data channels.
    %(verbose)s

    Returns
    -------
    averages : mne.EpochsArray
        One epoch a concept, sorted by label. The labels are the event names and
        the metadata column ``concept``; ``n_trials`` has the trial counts.
    """
    trials = read_trials(epochs, concepts, picks)
    if trials.info is None:
        raise TypeError("average_concepts takes Epochs or a list of Evoked.")
    labels, rows = index_concepts(trials)
    data, counts = average_trials(trials, rows)
    return _concept_epochs(data, trials.info, trials.times[0], labels, counts)


def as_epochs(binned: ConceptData) -> mne.EpochsArray:
    """Return binned concept averages as `bin_epochs` of `average_concepts` would."""
    assert binned.info is not None
    info = binned_info(binned.info, binned.bin_width)
    tmin = binned.times[0] - binned.bin_width
    return _concept_epochs(binned.data, info, tmin, binned.concepts, binned.counts)


def _concept_epochs(
    data: np.ndarray,
    info: mne.Info,
    tmin: float,
    labels: np.ndarray,
    counts: np.ndarray,
) -> mne.EpochsArray:
    codes = np.arange(1, len(labels) + 1)
    return _make_epochs(
        data,
        info,
        tmin,
        events=np.column_stack([codes * data.shape[2], 0 * codes, codes]),
        event_id={label_key(label): code + 1 for code, label in enumerate(labels)},
        metadata=pd.DataFrame({"concept": labels, "n_trials": counts.astype(int)}),
    )


@mne.verbose
def bin_epochs(
    epochs: mne.BaseEpochs,
    *,
    tmin: float | None = 0.0,
    tmax: float | None = None,
    bin_width: float = 0.02,
    picks: Any = None,
    verbose: bool | str | int | None = None,
) -> mne.EpochsArray:
    """Average each epoch's samples in consecutive time bins.

    Unlike resampling, this never moves a response into an earlier bin.

    Parameters
    ----------
    epochs : mne.Epochs
        The trials.
    tmin : float | None
        Start of the first bin, in seconds. None is the first sample.
    tmax : float | None
        Bins that end after this time, or that the data do not fill, are dropped.
    bin_width : float
        Width of a bin, in seconds.
    picks : str | array-like | None
        Channels to keep. None keeps the good data channels.
    %(verbose)s

    Returns
    -------
    binned : mne.EpochsArray
        One sample a bin, with the same events and metadata. A sample's time is
        its bin's start, so binning the result again changes nothing.
    """
    if not isinstance(epochs, mne.BaseEpochs):
        raise TypeError(f"bin_epochs takes Epochs, got {type(epochs).__name__}.")
    if not epochs.preload:
        epochs = epochs.copy().drop_bad(verbose=False)
    trials = read_trials(epochs, epochs.events[:, 2], picks)
    bins = make_bins(trials.times, trials.sfreq, tmin, tmax, bin_width)
    assert trials.info is not None
    return _make_epochs(
        np.array([bins.apply(trial) for trial in trials.arrays]),
        binned_info(trials.info, bin_width),
        bins.times[0] - bin_width,
        events=epochs.events,
        event_id=epochs.event_id,
        metadata=epochs.metadata,
        selection=epochs.selection,
        drop_log=epochs.drop_log,
    )


def binned_info(info: mne.Info, bin_width: float) -> mne.Info:
    """Return ``info`` for data with one sample a bin."""
    lowpass = min(info["lowpass"], 0.5 / bin_width)
    return mne.Info({**info, "sfreq": 1 / bin_width, "lowpass": lowpass})


def _make_epochs(
    data: np.ndarray, info: mne.Info, tmin: float, **kwargs: Any
) -> mne.EpochsArray:
    epochs = mne.EpochsArray(
        data, info, tmin=tmin, proj=False, on_missing="ignore", verbose=False, **kwargs
    )
    # The constructor rounds tmin to a whole number of samples.
    if abs(epochs.tmin - tmin) > 1e-9:
        epochs.shift_time(tmin, relative=False)
    return epochs
