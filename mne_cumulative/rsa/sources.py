"""From each concept's response at the sensors to its source estimate."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import mne
import numpy as np
from mne.io.constants import FIFF
from mne.minimum_norm import InverseOperator, apply_inverse, prepare_inverse_operator

from .._options import takes_options
from .._progress import advance, bar
from .._resources import check_memory
from ..features import FeatureSpace
from ..inputs import (
    ConceptData,
    Estimate,
    Region,
    Selection,
    label_masks,
    list_labels,
    source_names,
)
from ._base import fill_rsa_doc
from .models import known_labels

_BATCH_BYTES = 128e6
_UNBINNED = (
    "confounds",
    "picks",
    "tmin",
    "tmax",
    "bin_width",
    "resample",
    "categories",
    "noise_cov",
)


@mne.verbose
@takes_options(Selection, exclude=_UNBINNED)
@fill_rsa_doc
def concept_source_estimates(
    epochs: mne.BaseEpochs | Iterable[mne.Evoked],
    inverse_operator: InverseOperator,
    *,
    morph: mne.SourceMorph | None = None,
    lambda2: float = 1 / 9,
    method: str = "dSPM",
    pick_ori: str | None = None,
    features: FeatureSpace | Mapping[str, FeatureSpace] | None = None,
    verbose: bool | str | int | None = None,
    **options: Any,
) -> tuple[list[Estimate], np.ndarray]:
    """Average each concept's trials and estimate their sources.

    Parameters
    ----------
    epochs : mne.Epochs | list of mne.Evoked
        The trials. Pass them through `bin_epochs` first to save time and memory.
    inverse_operator : mne.minimum_norm.InverseOperator
        The participant's inverse operator.
    morph : mne.SourceMorph | None
        A morph to the group's source space.
    lambda2, method
        As for :func:`mne.minimum_norm.apply_inverse`.
    pick_ori : None | "normal" | "vector" | "signed"
        Also as there: None gives magnitudes unless orientations are fixed.
        ``"signed"`` keeps the currents' signs with any operator, by taking the
        normal component on a surface and all three elsewhere.
    %(tags)s
    %(options)s
    %(verbose)s

    Returns
    -------
    stcs : list of mne.SourceEstimate | list of mne.VolSourceEstimate
        One for each concept. All are noise-normalised for the mean number of
        trials, so a concept with more trials does not look stronger.
    concepts : ndarray, shape (n_concepts,)
        Their labels, sorted.

    Examples
    --------
    >>> binned = bin_epochs(epochs)  # doctest: +SKIP
    >>> stcs, concepts = concept_source_estimates(binned, inverse)  # doctest: +SKIP
    """
    first = epochs
    if not isinstance(epochs, mne.BaseEpochs):
        epochs = list(epochs)
        first = next(iter(epochs), None)
    if not isinstance(first, mne.BaseEpochs | mne.Evoked):
        raise TypeError("concept_source_estimates takes Epochs or a list of Evoked.")
    tstep = 1 / first.info["sfreq"]
    samples = Selection(tmin=None, bin_width=tstep, **options)
    data = samples.gather(epochs, known_labels(features))
    values, like = _apply(data, inverse_operator, morph, lambda2, method, pick_ori)
    wrap, tmin = type(like), first.times[0]
    stcs = [wrap(one, like.vertices, tmin, tstep, like.subject) for one in values]
    return stcs, data.concepts


def estimate_sources(
    data: ConceptData,
    inverse: InverseOperator,
    morph: mne.SourceMorph | None = None,
    *,
    lambda2: float = 1 / 9,
    method: str = "dSPM",
    pick_ori: str | None = None,
    labels: Sequence[Region] | None = None,
) -> ConceptData:
    """Do what `concept_source_estimates` does, and keep the sources in ``labels``."""
    values, like = _apply(data, inverse, morph, lambda2, method, pick_ori)
    vertices = like.vertices
    if labels:
        if not isinstance(like, mne.SourceEstimate | mne.VectorSourceEstimate):
            raise TypeError("Labels need a source space on the cortical surface.")
        masks = label_masks(vertices, labels, like.subject)
        vertices = [part[mask] for part, mask in zip(vertices, masks, strict=True)]
        values = values[:, np.concatenate(masks)]
        if not values.size:
            raise ValueError("The labels hold no vertex of the source space.")
    return replace(
        data,
        data=values.reshape(len(values), -1, len(data.times)),
        ch_names=source_names(vertices, values.ndim == 4),
        info=None,
        vertices=vertices,
        subject=like.subject,
        noise=None,
        before=None,
    )


@bar("Source estimates")
def _apply(
    data: ConceptData,
    inverse: InverseOperator,
    morph: mne.SourceMorph | None,
    lambda2: float,
    method: str,
    pick_ori: str | None,
) -> tuple[np.ndarray, Estimate]:
    """Return concepts x sources (x 3) x times, and an estimate on those sources."""
    if not isinstance(inverse, InverseOperator):
        raise TypeError(
            "inverse_operator must be an InverseOperator, as from "
            f"mne.minimum_norm.read_inverse_operator; got {type(inverse).__name__}."
        )
    if morph is not None and not isinstance(morph, mne.SourceMorph):
        raise TypeError(
            "morph must be a SourceMorph, as from mne.compute_source_morph; got "
            f"{type(morph).__name__}."
        )
    if data.whitened:
        raise ValueError("The inverse operator whitens the data; give no noise_cov.")
    needed = inverse["eigen_fields"]["col_names"]
    if missing := [name for name in needed if name not in data.ch_names]:
        raise ValueError(
            f"The inverse operator uses the channels {list_labels(missing)}, which are "
            "bad or missing in the data. Make it from these Epochs' info."
        )
    if pick_ori == "signed":
        pick_ori = "normal" if inverse["src"].kind == "surface" else "vector"
        if inverse["source_ori"] == FIFF.FIFFV_MNE_FIXED_ORI:
            pick_ori = None
    n_concepts, _, n_times = data.data.shape
    n_out = inverse["nsource"] if morph is None else sum(map(len, morph.vertices_to))
    shape = (n_concepts, n_out, *[3] * (pick_ori == "vector"), n_times)
    check_memory(
        8 * np.prod(shape, dtype=float),
        "The source estimates",
        "Pass bin_epochs(epochs), or crop or decimate the Epochs.",
    )
    nave = max(1, round(data.counts.mean()))
    prepared = prepare_inverse_operator(
        inverse, nave, lambda2, method, copy="non-src", verbose=False
    )
    values = np.empty(shape)
    step = max(1, int(_BATCH_BYTES / (24 * n_times * max(inverse["nsource"], n_out))))
    for start in range(0, n_concepts, step):
        # Side by side in time, the concepts share one product with the kernel.
        batch = np.hstack(list(data.data[start : start + step]))
        evoked = mne.EvokedArray(batch, data.info, nave=nave, verbose=False)
        stc = apply_inverse(
            evoked, prepared, lambda2, method, pick_ori, prepared=True, verbose=False
        )
        if morph is not None:
            stc = morph.apply(stc, verbose=False)
        by_concept = stc.data.reshape(*shape[1:-1], -1, n_times)
        values[start : start + step] = np.moveaxis(by_concept, -2, 0)
        advance(step / n_concepts)
    return values, stc
