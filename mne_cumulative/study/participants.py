"""Reading participants one at a time, and their grand average."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import mne
import numpy as np

from ..features.space import FeatureSpace
from ..inputs import (
    ConceptData,
    as_labels,
    average_concepts,
    gather_concepts,
    list_labels,
    match_labels,
    same_times,
)
from ..inputs.trials import find_channels


def name_participants(participants: Any) -> dict[str, Any]:
    """Key each participant's source by name: its own, its file's, or a number."""
    if isinstance(participants, Mapping):
        pairs = [(str(name), source) for name, source in participants.items()]
    elif isinstance(participants, list | tuple):
        pairs = [(f"sub-{n:02d}", source) for n, source in enumerate(participants, 1)]
        if pairs and all(isinstance(item, str | os.PathLike) for item in participants):
            pairs = list(zip(_file_names(participants), participants, strict=True))
    else:
        raise TypeError("participants must be a dict or a list, one entry for each.")
    names = [name for name, _ in pairs]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise ValueError(f"The participants {list_labels(repeated)} are given twice.")
    if not pairs:
        raise ValueError("There are no participants.")
    return dict(pairs)


def _file_names(files: Any) -> list[str]:
    """Name files by their stems or, where those repeat, by the folders that differ."""
    paths = [Path(file).resolve() for file in files]
    stems = [path.name.removesuffix(".gz").removesuffix(".fif") for path in paths]
    stems = [stem.removesuffix("-epo").removesuffix("_epo") for stem in stems]
    if len(set(stems)) == len(set(paths)):
        return stems
    common = os.path.commonpath(paths)
    names = [path.parent.relative_to(common) for path in paths]
    if len(set(names)) < len(set(paths)):
        names = [folder / stem for folder, stem in zip(names, stems, strict=True)]
    return [name.as_posix() for name in names]


def load(source: Any, read: Callable[..., Any]) -> Any:
    """Return the object that a file name or a function stands for."""
    if not isinstance(source, str | os.PathLike):
        with mne.use_log_level("WARNING"):
            return source() if callable(source) else source
    if not (path := Path(source).expanduser()).is_file():
        raise FileNotFoundError(f"There is no file {source}.")
    try:
        with mne.use_log_level("ERROR"):
            return read(path)
    except (MemoryError, ImportError, PermissionError):
        raise
    except Exception as error:  # MNE's readers raise all sorts, even Exception itself
        kind = read.__name__.removeprefix("read_").replace("_", " ")
        raise ValueError(
            f"{source} is not a whole MNE {kind} file ({error})."
        ) from error


def read_epochs(path: Path) -> mne.BaseEpochs:
    """Open an Epochs file without loading its trials."""
    epochs = mne.read_epochs(path, preload=False)
    epochs.get_data(item=-1)  # a cut file fails only when its end is read
    return epochs


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Say which participant an error is about."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"Participant {name!r}: {error}") from error


def gather_participant(
    inst: Any, resample: bool, *, concepts: Any, picks: Any, known: Any, **options: Any
) -> ConceptData:
    """Return one participant's binned concept averages."""
    binned = gather_concepts(
        inst, concepts=concepts, picks=picks, known=known, **options
    )
    if not resample:
        return binned
    # Resampling is linear, so the averages are resampled in place of the trials.
    averages = average_concepts(inst, concepts=concepts, picks=picks, verbose=False)
    counts = averages.metadata["n_trials"]
    averages.resample(1 / binned.bin_width, verbose=False)
    evokeds = [
        mne.EvokedArray(data, averages.info, nave=count, verbose=False).shift_time(
            averages.tmin, relative=False
        )
        for data, count in zip(averages.get_data(copy=False), counts, strict=True)
    ]
    options |= dict(categories=None, picks=binned.ch_names, known=known)
    options["tmax"] = binned.times[-1]  # resampling can round the length up
    resampled = gather_concepts(
        evokeds, concepts=averages.metadata["concept"], **options
    )
    return replace(resampled, categories=binned.categories)


def align_participants(
    data: dict[str, ConceptData], features: FeatureSpace
) -> dict[str, ConceptData]:
    """Spell and order the concepts alike for all, and check that the bins agree."""
    spelling: dict[int, Any] = {}
    first = next(iter(data.values()))
    aligned = {}
    for name, one in data.items():
        with blaming(name):
            ids = match_labels(one.concepts, features.labels)
            if not same_times(one.times, first.times):
                raise ValueError(
                    f"The windows end from {one.times[0]:g} to {one.times[-1]:g} s, "
                    f"and the first participant's from {first.times[0]:g} to "
                    f"{first.times[-1]:g} s. Set tmin and tmax to what all cover."
                )
        labels = [
            spelling.setdefault(*pair) for pair in zip(ids, one.concepts, strict=True)
        ]
        aligned[name] = replace(one, concepts=as_labels(labels)).take(np.argsort(ids))
    return aligned


def keep_common_concepts(data: Mapping[str, ConceptData]) -> list[ConceptData]:
    """Return each participant's data for the concepts that all have."""
    common = set.intersection(*(set(one.concepts.tolist()) for one in data.values()))
    return [
        one.take(np.flatnonzero([label in common for label in one.concepts.tolist()]))
        for one in data.values()
    ]


def grand_average(data: Mapping[str, ConceptData]) -> ConceptData:
    """Average the common concepts; each channel over those in whom it is good.

    A concept that some lack is left out, as its average would stand out by whose
    heads went into it.
    """
    parts = keep_common_concepts(data)
    names = list(dict.fromkeys(name for one in parts for name in one.ch_names))
    first = parts[0]
    sums = np.zeros((len(first.concepts), len(names), len(first.times)))
    counts = np.zeros(len(names))
    for one in parts:
        rows = find_channels(one.ch_names, names)
        sums[:, rows] += one.data
        counts[rows] += 1
    return replace(
        first,
        data=sums / counts[:, None],
        counts=np.sum([one.counts for one in parts], axis=0),
        ch_names=names,
        info=None,
    )
