"""From Epochs to one source estimate a concept."""

from typing import Any

import mne
import numpy as np
from mne.minimum_norm import InverseOperator, apply_inverse, prepare_inverse_operator

from .._resources import check_memory
from ..inputs import average_concepts, list_labels

_BATCH_BYTES = 128e6


@mne.verbose
def concept_source_estimates(
    epochs: mne.BaseEpochs | list[mne.Evoked],
    inverse_operator: InverseOperator,
    *,
    concepts: Any = None,
    morph: mne.SourceMorph | None = None,
    lambda2: float = 1 / 9,
    method: str = "dSPM",
    pick_ori: str | None = None,
    verbose: bool | str | int | None = None,
) -> tuple[list[Any], np.ndarray]:
    """Average each concept's trials and estimate their sources.

    Parameters
    ----------
    epochs : mne.Epochs | list of mne.Evoked
        The trials. Pass them through `bin_epochs` first to save time and memory.
    inverse_operator : mne.minimum_norm.InverseOperator
        The participant's inverse operator.
    concepts : str | array-like, shape (n_trials,) | None
        A metadata column's name, one label a trial, or None for the event names.
    morph : mne.SourceMorph | None
        A morph to the group's source space.
    lambda2, method, pick_ori
        As for :func:`mne.minimum_norm.apply_inverse`.
    %(verbose)s

    Returns
    -------
    stcs : list of mne.SourceEstimate | list of mne.VolSourceEstimate
        One for each concept. All are noise-normalised for the mean number of
        trials, so a concept with more trials does not look stronger.
    concepts : ndarray, shape (n_concepts,)
        Their labels, sorted.
    """
    if not isinstance(inverse_operator, InverseOperator):
        raise TypeError(
            "inverse_operator must be an InverseOperator, as from "
            "mne.minimum_norm.read_inverse_operator; got "
            f"{type(inverse_operator).__name__}."
        )
    if morph is not None and not isinstance(morph, mne.SourceMorph):
        raise TypeError(
            "morph must be a SourceMorph, as from mne.compute_source_morph; got "
            f"{type(morph).__name__}."
        )
    averages = average_concepts(epochs, concepts=concepts)
    needed = inverse_operator["eigen_fields"]["col_names"]
    if missing := [name for name in needed if name not in averages.ch_names]:
        raise ValueError(
            f"The inverse operator uses the channels {list_labels(missing)}, which are "
            "bad or missing in the data. Make it from these Epochs' info."
        )
    data = averages.get_data(copy=False)
    n_concepts, _, n_times = data.shape
    n_sources = inverse_operator["nsource"]
    n_out = n_sources if morph is None else sum(map(len, morph.vertices_to))
    check_memory(
        8 * n_concepts * n_times * n_out * (3 if pick_ori == "vector" else 1),
        "The source estimates",
        "Pass bin_epochs(epochs), or crop or decimate the Epochs.",
    )
    nave = max(1, round(averages.metadata["n_trials"].mean()))
    prepared = prepare_inverse_operator(
        inverse_operator, nave, lambda2, method, copy="non-src", verbose=False
    )
    step = max(1, int(_BATCH_BYTES / (8 * n_times * max(3 * n_sources, n_out))))
    stcs = []
    for start in range(0, n_concepts, step):
        # Side by side in time, the concepts share one product with the kernel.
        batch = data[start : start + step]
        evoked = mne.EvokedArray(
            np.hstack(list(batch)), averages.info, nave=nave, verbose=False
        )
        stc = apply_inverse(
            evoked, prepared, lambda2, method, pick_ori, prepared=True, verbose=False
        )
        if morph is not None:
            stc = morph.apply(stc, verbose=False)
        stcs += [
            type(stc)(part.copy(), stc.vertices, averages.tmin, stc.tstep, stc.subject)
            for part in np.split(stc.data, len(batch), axis=-1)
        ]
    return stcs, np.array(averages.metadata["concept"].tolist())
