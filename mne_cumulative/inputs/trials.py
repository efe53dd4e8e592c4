"""One way to walk through Epochs, Evoked responses and source estimates."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import mne
import numpy as np

from .bins import same_times
from .labels import list_labels

_CHUNK_BYTES = 32e6


@dataclass(frozen=True)
class Trials:
    """Labelled (n_channels, n_samples) arrays that are read one at a time."""

    arrays: Iterable[np.ndarray]
    labels: list[Any]
    weights: np.ndarray
    times: np.ndarray
    sfreq: float
    ch_names: list[str]
    info: mne.Info | None = None
    vertices: list[np.ndarray] | None = None
    metadata: Any = None


def read_trials(inst: Any, concepts: Any, picks: Any) -> Trials:
    """Open Epochs, or an iterable of Evoked or of source estimates."""
    if isinstance(inst, mne.BaseEpochs):
        return _from_epochs(inst, concepts, picks)
    items = iter(inst if isinstance(inst, Iterable) else ())
    first = next(items, None)
    if isinstance(first, mne.Evoked):
        return _from_evokeds([first, *items], concepts, picks)
    if hasattr(first, "vertices") and hasattr(first, "tstep"):
        return _from_estimates(first, items, concepts, picks)
    raise TypeError(
        "The data must be Epochs, or a list of Evoked or of source estimates, got "
        f"{type(inst).__name__}. Wrap an array in mne.EpochsArray."
    )


def pick_channels(info: mne.Info, picks: Any) -> mne.Info:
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


def metadata_column(metadata: Any, name: str) -> list[Any]:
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


def _check_count(concepts: Any, n_items: int, noun: str) -> list[Any]:
    if isinstance(concepts, str):
        raise ValueError(
            f"concepts={concepts!r} names a metadata column, which only Epochs have. "
            f"Give one label for each of the {noun}."
        )
    if len(concepts) != n_items:
        raise ValueError(f"concepts has {len(concepts)} labels for {n_items} {noun}.")
    if getattr(concepts, "ndim", 1) != 1:
        raise ValueError(f"concepts must be 1-D, got shape {concepts.shape}.")
    return list(concepts)


def _from_epochs(epochs: mne.BaseEpochs, concepts: Any, picks: Any) -> Trials:
    info = pick_channels(epochs.info, picks)
    offered = epochs.selection
    if not epochs.preload:
        # Rejection is still pending, and would change the caller's Epochs.
        epochs = epochs.copy().drop_bad(verbose=False)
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
    rows = find_channels(info["ch_names"], epochs.ch_names)

    def arrays() -> Iterator[np.ndarray]:
        step = max(
            1, int(_CHUNK_BYTES / (8 * len(epochs.times) * len(epochs.ch_names)))
        )
        for start in range(0, len(epochs), step):
            chunk = slice(start, start + step)
            for trial in epochs.get_data(item=chunk, copy=False, verbose=False):
                yield trial[rows]

    return Trials(
        arrays(),
        labels,
        np.ones(len(labels)),
        epochs.times,
        info["sfreq"],
        info["ch_names"],
        info=info,
        metadata=epochs.metadata,
    )


def _check_times(item: Any, first: Any, index: int, noun: str) -> None:
    times, expected = item.times, first.times
    if not same_times(times, expected):
        raise ValueError(
            f"The {noun} differ in their times: number {index} has {len(times)} "
            f"samples from {times[0]:g} to {times[-1]:g} s, and the first "
            f"{len(expected)} from {expected[0]:g} to {expected[-1]:g} s."
        )


def _from_evokeds(evokeds: list[mne.Evoked], concepts: Any, picks: Any) -> Trials:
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
    info = first.info.copy()
    info["bads"] = sorted({bad for evoked in evokeds for bad in evoked.info["bads"]})
    info = pick_channels(info, picks)
    if concepts is None:
        concepts = [evoked.comment for evoked in evokeds]
    return Trials(
        (
            evoked.data[find_channels(info["ch_names"], evoked.ch_names)]
            for evoked in evokeds
        ),
        _check_count(concepts, len(evokeds), "Evoked"),
        np.array([evoked.nave for evoked in evokeds], dtype=float),
        first.times,
        info["sfreq"],
        info["ch_names"],
        info=info,
    )


def _label_masks(estimate: Any, picks: Any) -> list[np.ndarray]:
    """Mark, for each part of the source space, the vertices inside the labels."""
    if picks is None:
        return [np.ones(len(part), dtype=bool) for part in estimate.vertices]
    labels = picks if isinstance(picks, list | tuple) else [picks]
    if not isinstance(estimate, mne.SourceEstimate | mne.VectorSourceEstimate) or any(
        not isinstance(label, mne.Label | mne.BiHemiLabel) for label in labels
    ):
        raise TypeError(
            "With source estimates, picks must be None or, on a surface, one or more "
            "mne.Label."
        )
    masks = [np.zeros(len(part), dtype=bool) for part in estimate.vertices]
    for label in labels:
        for half in (label.lh, label.rh) if label.hemi == "both" else (label,):
            side = ("lh", "rh").index(half.hemi)
            masks[side] |= np.isin(estimate.vertices[side], half.vertices)
    if not any(mask.any() for mask in masks):
        raise ValueError("The labels in picks hold no vertex of the source estimates.")
    return masks


def _from_estimates(
    first: Any, rest: Iterator[Any], concepts: Any, picks: Any
) -> Trials:
    if concepts is None or isinstance(concepts, str):
        raise ValueError("Source estimates have no labels: give one each as concepts.")
    masks = _label_masks(first, picks)
    vertices = [part[mask] for part, mask in zip(first.vertices, masks, strict=True)]
    rows = slice(None) if picks is None else np.concatenate(masks)
    axes = ("/x", "/y", "/z") if first.data.ndim == 3 else ("",)

    def arrays() -> Iterator[np.ndarray]:
        for index, estimate in enumerate(itertools.chain([first], rest)):
            _check_times(estimate, first, index, "source estimates")
            if type(estimate) is not type(first) or not all(
                map(np.array_equal, estimate.vertices, first.vertices)
            ):
                raise ValueError(
                    f"Source estimate number {index} and the first differ in their "
                    "vertices. Morph them to one source space."
                )
            if index < len(concepts):
                yield estimate.data[rows].reshape(-1, len(first.times))
        _check_count(concepts, index + 1, "source estimates")

    names = [
        f"{part}/{vertex}{axis}"
        for part, numbers in enumerate(vertices)
        for vertex in numbers
        for axis in axes
    ]
    weights = np.ones(len(concepts))
    return Trials(
        arrays(),
        list(concepts),
        weights,
        first.times,
        1 / first.tstep,
        names,
        vertices=vertices,
    )
