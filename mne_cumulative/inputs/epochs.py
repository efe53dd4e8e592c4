"""Concept averaging and binning that return Epochs."""

from typing import Any

import mne
import numpy as np
import pandas as pd

from .._docs import fill_doc
from .._options import takes_options
from .._progress import bar, progress
from .averaging import average_trials, label_trials
from .labels import label_key
from .selection import Selection
from .trials import BinnedEpochs, read_trials

_BINNING = ("tmin", "tmax", "bin_width")
_NEITHER = ("resample", "categories", "confounds", "noise_cov")


@mne.verbose
@takes_options(Selection, exclude=_BINNING + _NEITHER)
@fill_doc()
def average_concepts(
    epochs: mne.BaseEpochs | list[mne.Evoked],
    *,
    verbose: bool | str | int | None = None,
    **options: Any,
) -> mne.EpochsArray:
    """Average the trials of each concept.

    Parameters
    ----------
    epochs : mne.Epochs | list of mne.Evoked
        The trials. Epochs that are not preloaded are read a few at a time.
    %(options)s
    %(verbose)s

    Returns
    -------
    averages : mne.EpochsArray
        One epoch a concept, sorted by label. The labels are the event names and
        the metadata column ``concept``; ``n_trials`` has the trial counts.
    """
    selection = Selection(**options)
    trials = read_trials(epochs, selection.concepts, selection.picks)
    if trials.info is None:
        raise TypeError("average_concepts takes Epochs or a list of Evoked.")
    means = average_trials(trials, *label_trials(trials, ()), selection.reject)
    labels, codes = means.concepts, np.arange(1, len(means.concepts) + 1)
    return _make_epochs(
        BinnedEpochs if trials.is_binned else mne.EpochsArray,
        means.data,
        trials.info,
        trials.times[0],
        events=np.column_stack([codes * len(trials.times), 0 * codes, codes]),
        event_id={label_key(label): code + 1 for code, label in enumerate(labels)},
        metadata=pd.DataFrame(dict(concept=labels, n_trials=means.counts.astype(int))),
    )


@mne.verbose
@takes_options(Selection, exclude=("concepts", "reject", *_NEITHER))
@fill_doc()
def bin_epochs(
    epochs: mne.BaseEpochs, *, verbose: bool | str | int | None = None, **options: Any
) -> mne.EpochsArray:
    """Average each epoch's samples in consecutive time bins.

    Unlike resampling, this never moves a response into an earlier bin.

    Parameters
    ----------
    epochs : mne.Epochs
        The trials.
    %(options)s
    %(verbose)s

    Returns
    -------
    binned : mne.EpochsArray
        One sample a bin, with the same events and metadata. A sample's time is
        its bin's start, so binning the result again changes nothing. They can be
        saved only if ``tmin`` is a multiple of ``bin_width``, as FIF files require.
    """
    if not isinstance(epochs, mne.BaseEpochs):
        raise TypeError(f"bin_epochs takes Epochs, got {type(epochs).__name__}.")
    selection = Selection(**options)
    if not epochs.preload:
        epochs = epochs.copy()
        epochs.drop_bad(verbose=False)
    trials = read_trials(epochs, epochs.events[:, 2], selection.picks)
    bins, reduce = selection.binning(trials)
    with bar("Binning"):
        data = np.array([*progress(map(reduce, trials.read()), len(epochs))])
    binned = _make_epochs(
        BinnedEpochs,
        data,
        binned_info(trials.info, bins.width),
        bins.times[0] - bins.width,
        event_id=epochs.event_id,
        # The constructor refuses repeated events, which indexing Epochs can give.
        events=epochs.events * [0, 1, 1] + np.outer(range(len(epochs)), [1, 0, 0]),
    )
    binned.events, binned.selection = epochs.events.copy(), epochs.selection.copy()
    binned.drop_log = epochs.drop_log
    binned.metadata = None if epochs.metadata is None else epochs.metadata.copy()
    return binned


def binned_info(info: mne.Info, bin_width: float) -> mne.Info:
    """Return ``info`` for data with one sample a bin."""
    lowpass = min(info["lowpass"], 0.5 / bin_width)
    return mne.Info({**info, "sfreq": 1 / bin_width, "lowpass": lowpass})


def _make_epochs(
    cls: type[mne.EpochsArray],
    data: np.ndarray,
    info: mne.Info,
    tmin: float,
    **kwargs: object,
) -> mne.EpochsArray:
    epochs = cls(
        data,
        info,
        tmin=tmin,
        proj=False,
        on_missing="ignore",
        verbose="error",
        **kwargs,
    )
    # The constructor rounds tmin to a whole number of samples.
    if abs(epochs.tmin - tmin) > 1e-9:
        epochs.shift_time(tmin, relative=False)
    return epochs
