"""One way to walk through Epochs, Evoked responses and source estimates."""

import itertools
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import mne
import numpy as np
import pandas as pd

from .bins import same_times
from .labels import Labels, list_labels

_CHUNK_BYTES = 32e6

Estimate: TypeAlias = (
    mne.SourceEstimate
    | mne.VectorSourceEstimate
    | mne.VolSourceEstimate
    | mne.VolVectorSourceEstimate
    | mne.MixedSourceEstimate
    | mne.MixedVectorSourceEstimate
)
Recording: TypeAlias = mne.BaseEpochs | Iterable[mne.Evoked] | Iterable[Estimate]
Region: TypeAlias = mne.Label | mne.BiHemiLabel
Picks: TypeAlias = (
    str | slice | Region | Sequence[str | int | Region] | np.ndarray | None
)
Concepts: TypeAlias = str | Labels | None


class BinnedEpochs(mne.EpochsArray):
    """Epochs in which a sample is the mean of the bin that starts at its time."""

    def save(self, *args: object, **kwargs: object) -> object:
        """Save as other Epochs do, unless the file would have other times."""
        sfreq = self.info["sfreq"]
        if abs(self.tmin * sfreq - round(self.tmin * sfreq)) > 1e-3:
            raise ValueError(
                f"A FIF file cannot hold these times: its first sample must be at a "
                f"multiple of {1 / sfreq:g} s, and the first bin starts at "
                f"{self.tmin:g} s. Give bin_epochs a tmin that is a multiple of "
                "bin_width, or save the Epochs before binning."
            )
        return super().save(*args, **kwargs)


@dataclass(frozen=True)
class Trials:
    """Labelled (n_channels, n_samples) arrays that are read one at a time."""

    read: Callable[[], Iterator[np.ndarray]]
    labels: list[Hashable]
    weights: np.ndarray
    times: np.ndarray
    sfreq: float
    ch_names: list[str]
    info: mne.Info | None = None
    vertices: list[np.ndarray] | None = None
    subject: str | None = None
    metadata: pd.DataFrame | None = None
    is_binned: bool = False
    onsets: np.ndarray | None = None  # in the recording, if these are single trials
    rereadable: bool = True

    @property
    def ch_types(self) -> np.ndarray:
        """Each channel's type; sources are all of one."""
        if self.info is None:
            return np.zeros(len(self.ch_names))
        return np.array(self.info.get_channel_types())


def read_trials(inst: Recording, concepts: Concepts, picks: Picks) -> Trials:
    """Open Epochs, or an iterable of Evoked or of source estimates."""
    if isinstance(inst, mne.BaseEpochs):
        return _from_epochs(inst, concepts, picks)
    items: Iterator[mne.Evoked | Estimate] = iter(
        inst if isinstance(inst, Iterable) else ()
    )
    first = next(items, None)
    if isinstance(first, mne.Evoked):
        return _from_evokeds([first, *items], concepts, picks)
    if isinstance(first, Estimate):
        estimates = itertools.chain([first], items) if items is inst else inst
        return _from_estimates(first, estimates, concepts, picks)
    raise TypeError(
        "The data must be Epochs, or a list of Evoked or of source estimates, got "
        f"{type(inst).__name__}. Wrap an array in mne.EpochsArray."
    )


def pick_channels(info: mne.Info, picks: Picks) -> mne.Info:
    """Return the info of the picked channels; None picks the good data channels."""
    probe = mne.EvokedArray(np.zeros((info["nchan"], 1)), info, verbose=False)
    try:
        probe.pick("data" if picks is None else picks, exclude="bads", verbose=False)
        if picks is None:
            types = np.array(probe.get_channel_types())
            probe.pick(np.flatnonzero(types != "ref_meg"), verbose=False)
    except (ValueError, IndexError) as error:
        wanted = "good data channels" if picks is None else f"channels for {picks=}"
        raise ValueError(
            f"There are no {wanted}: the data have the channel types "
            f"{list_labels(info.get_channel_types(unique=True))}, and "
            f"{len(info['bads'])} of {info['nchan']} channels are bad. ({error})"
        ) from None
    return probe.info


def _apply_projectors(info: mne.Info) -> tuple[mne.Info, np.ndarray | None]:
    """Return ``info`` as `apply_proj` would leave it, and the matrix it would apply."""
    if all(projector["active"] for projector in info["projs"]):
        return info, None
    with mne.use_log_level("ERROR"):
        probe = mne.EvokedArray(np.eye(info["nchan"]), info).apply_proj()
    return probe.info, probe.data


def _channel_reader(
    projector: np.ndarray | None, rows: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    """Return the function that takes all channels to the projected ``rows``."""
    # Unused channels stay out of the product, as they may hold NaN.
    used = rows if projector is None else np.flatnonzero(projector[rows].any(axis=0))
    matrix = None if projector is None else projector[np.ix_(rows, used)]
    return lambda data: _real(data[used] if matrix is None else matrix @ data[used])


def _real(data: np.ndarray) -> np.ndarray:
    if np.iscomplexobj(data):
        raise ValueError("The data are complex; take their real part or power.")
    return data


def metadata_column(metadata: pd.DataFrame | None, name: str) -> list[Hashable]:
    """Return a column of the Epochs' metadata, or say which there are."""
    if metadata is None or name not in metadata:
        found = "there is no metadata"
        if metadata is not None:
            found = f"the columns are {list_labels(metadata.columns, 30)}"
        raise ValueError(f"There is no metadata column {name!r}: {found}.")
    return list(metadata[name])


def find_channels(names: Iterable[str], among: list[str]) -> np.ndarray:
    """Return each name's position in ``among``."""
    position = {name: row for row, name in enumerate(among)}
    return np.array([position[name] for name in names])


def _check_count(concepts: str | Labels, n_items: int, noun: str) -> list[Hashable]:
    if isinstance(concepts, str):
        raise ValueError(
            f"concepts={concepts!r} names a metadata column, which only Epochs have. "
            f"Give one label for each of the {noun}."
        )
    if len(concepts) != n_items:
        raise ValueError(f"concepts has {len(concepts)} labels for {n_items} {noun}.")
    if getattr(concepts, "ndim", 1) != 1:
        raise ValueError(f"concepts must be 1-D, got shape {np.array(concepts).shape}.")
    return list(concepts)


def _from_epochs(epochs: mne.BaseEpochs, concepts: Concepts, picks: Picks) -> Trials:
    info, projector = _apply_projectors(epochs.info)
    info = pick_channels(info, picks)
    offered = epochs.selection
    if not epochs.preload:
        # Rejection is still pending, and would change the caller's Epochs.
        epochs = epochs.copy()
        epochs.drop_bad(verbose=False)
    if not len(epochs):
        raise ValueError("There are no trials: all epochs were dropped.")
    if concepts is None:
        names = {code: name for name, code in epochs.event_id.items()}
        if len(names) < len(epochs.event_id):
            raise ValueError(
                "Several event names share an event code, so they do not tell the "
                "concept. Give a metadata column or one label a trial as concepts."
            )
        labels = [names[code] for code in epochs.events[:, 2]]
    elif isinstance(concepts, str):
        labels = metadata_column(epochs.metadata, concepts)
    elif len(concepts) == len(epochs.drop_log) != len(offered):
        # One label an event, from before some epochs were dropped.
        labels = list(np.asarray(concepts, dtype=object)[epochs.selection])
    else:
        labels = _check_count(concepts, len(offered), "trials")
        if len(epochs) < len(offered):
            kept = np.isin(offered, epochs.selection)
            labels = list(itertools.compress(labels, kept))
    take = _channel_reader(projector, find_channels(info["ch_names"], epochs.ch_names))

    def arrays() -> Iterator[np.ndarray]:
        step = max(
            1, int(_CHUNK_BYTES / (8 * len(epochs.times) * len(epochs.ch_names)))
        )
        for start in range(0, len(epochs), step):
            chunk = slice(start, start + step)
            yield from map(take, epochs.get_data(item=chunk, copy=False, verbose=False))

    are_averages = epochs.metadata is not None and "n_trials" in epochs.metadata
    return Trials(
        arrays,
        labels,
        np.ones(len(labels)),
        epochs.times,
        info["sfreq"],
        info["ch_names"],
        info=info,
        metadata=epochs.metadata,
        is_binned=isinstance(epochs, BinnedEpochs),
        onsets=None if are_averages else epochs.events[:, 0],
    )


def _check_times(
    item: mne.Evoked | Estimate, first: mne.Evoked | Estimate, index: int, noun: str
) -> None:
    times, expected = item.times, first.times
    if not same_times(times, expected):
        raise ValueError(
            f"The {noun} differ in their times: number {index} has {len(times)} "
            f"samples from {times[0]:g} to {times[-1]:g} s, and the first "
            f"{len(expected)} from {expected[0]:g} to {expected[-1]:g} s."
        )


def _from_evokeds(
    evokeds: list[mne.Evoked], concepts: Concepts, picks: Picks
) -> Trials:
    first = evokeds[0]
    for index, evoked in enumerate(evokeds):
        if not isinstance(evoked, mne.Evoked):
            raise TypeError(f"Item {index} of the list of Evoked is not an Evoked.")
        _check_times(evoked, first, index, "Evoked")
        if differing := set(evoked.ch_names) ^ set(first.ch_names):
            raise ValueError(
                f"Evoked number {index} and the first differ in the channels "
                f"{list_labels(sorted(differing))}. Use mne.equalize_channels."
            )
    labels: list[Hashable] = [_shared_tags(evoked.comment) for evoked in evokeds]
    if concepts is not None:
        labels = _check_count(concepts, len(evokeds), "Evoked")
    is_average = [evoked.kind != "standard_error" for evoked in evokeds]
    if not any(is_average):
        raise ValueError("These Evoked are all standard errors, and none an average.")
    if not all(is_average):
        mne.utils.logger.info("Leaving out the Evoked that are standard errors")
        evokeds = list(itertools.compress(evokeds, is_average))
    info = _apply_projectors(first.info)[0].copy()
    info["bads"] = sorted({bad for evoked in evokeds for bad in evoked.info["bads"]})
    info = pick_channels(info, picks)

    def arrays() -> Iterator[np.ndarray]:
        for evoked in evokeds:
            if not all(projector["active"] for projector in evoked.info["projs"]):
                evoked = evoked.copy().apply_proj(verbose="error")
            yield _real(evoked.data[find_channels(info["ch_names"], evoked.ch_names)])

    return Trials(
        arrays,
        list(itertools.compress(labels, is_average)),
        np.array([evoked.nave for evoked in evokeds], dtype=float),
        first.times,
        info["sfreq"],
        info["ch_names"],
        info=info,
    )


def _shared_tags(comment: str | None) -> str | None:
    """Reduce MNE's comment "0.50 × run1/dog + 0.50 × run2/dog" to "dog"."""
    terms = [
        re.fullmatch(r"[0-9.]+ × (.+)", term) for term in str(comment).split(" + ")
    ]
    names = [term[1].split("/") for term in terms if term]
    if len(names) < len(terms):
        return comment
    return "/".join(t for t in names[0] if all(t in name for name in names)) or comment


def label_masks(
    vertices: Sequence[np.ndarray], labels: Sequence[Region], subject: str | None
) -> list[np.ndarray]:
    """Mark, in each hemisphere, the ``vertices`` of ``subject`` inside the labels."""
    masks = [np.zeros(len(part), dtype=bool) for part in vertices]
    for label in labels:
        if None not in (label.subject, subject) and label.subject != subject:
            raise ValueError(
                f"The label is of the subject {label.subject!r}, and the sources are "
                f"of {subject!r}, whose vertex numbers mean other places. Bring it "
                "over with label.morph or mne.morph_labels."
            )
        for half in (label.lh, label.rh) if label.hemi == "both" else (label,):
            side = ("lh", "rh").index(half.hemi)
            masks[side] |= np.isin(vertices[side], half.vertices)
    return masks


def source_names(vertices: Sequence[np.ndarray], vector: bool) -> list[str]:
    """Name sources as channels: by part of the source space, vertex and axis."""
    return [
        f"{part}/{vertex}{axis}"
        for part, numbers in enumerate(vertices)
        for vertex in numbers
        for axis in (("/x", "/y", "/z") if vector else ("",))
    ]


def _pick_sources(estimate: Estimate, picks: Picks) -> list[np.ndarray]:
    if picks is None:
        return [np.ones(len(part), dtype=bool) for part in estimate.vertices]
    labels = picks if isinstance(picks, list | tuple) else [picks]
    on_surface = isinstance(estimate, mne.SourceEstimate | mne.VectorSourceEstimate)
    if not on_surface or not all(isinstance(label, Region) for label in labels):
        raise TypeError(
            "With source estimates, picks must be None or, on a surface, one or more "
            "mne.Label."
        )
    masks = label_masks(estimate.vertices, labels, estimate.subject)
    if not any(mask.any() for mask in masks):
        raise ValueError("The labels in picks hold no vertex of the source estimates.")
    return masks


def _from_estimates(
    first: Estimate, estimates: Iterable[Estimate], concepts: Concepts, picks: Picks
) -> Trials:
    if concepts is None or isinstance(concepts, str):
        raise ValueError("Source estimates have no labels: give one each as concepts.")
    masks = _pick_sources(first, picks)
    vertices = [part[mask] for part, mask in zip(first.vertices, masks, strict=True)]
    rows = slice(None) if picks is None else np.concatenate(masks)

    def arrays() -> Iterator[np.ndarray]:
        for index, estimate in enumerate(estimates):
            _check_times(estimate, first, index, "source estimates")
            if type(estimate) is not type(first) or not all(
                map(np.array_equal, estimate.vertices, first.vertices)
            ):
                raise ValueError(
                    f"Source estimate number {index} and the first differ in their "
                    "vertices. Morph them to one source space."
                )
            if index < len(concepts):
                yield _real(estimate.data[rows]).reshape(-1, len(first.times))
        _check_count(concepts, index + 1, "source estimates")

    return Trials(
        arrays,
        list(concepts),
        np.ones(len(concepts)),
        first.times,
        1 / first.tstep,
        source_names(vertices, first.data.ndim == 3),
        vertices=vertices,
        subject=first.subject,
        rereadable=not isinstance(estimates, Iterator),
    )
