"""Participants' names, and the objects that files or functions stand for."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias, TypeVar

import mne
import numpy as np

from .._files import PathLike
from ..inputs import list_labels

Loaded = TypeVar("Loaded")
Source: TypeAlias = Loaded | PathLike | Callable[[], Loaded]
ByParticipant: TypeAlias = Mapping[str, Loaded] | Sequence[Loaded]

_LOAD_BYTES = 2e8
# How MNE names the parts of a large file: what marks a later part, and the first.
_BIDS_PART = re.compile(r"_split-\d+(?=_epo\.fif(\.gz)?$)")
_PARTS = {_BIDS_PART: "_split-01", re.compile(r"-\d+(?=\.fif(\.gz)?$)"): ""}


def name_participants(participants: ByParticipant[Loaded]) -> dict[str, Loaded]:
    """Key each participant's source by name: its own, its file's, or a number."""
    if isinstance(participants, Mapping):
        names, sources = list(map(str, participants)), list(participants.values())
    elif isinstance(participants, list | tuple):
        names, sources = None, list(participants)
    else:
        raise TypeError("participants must be a dict or a list, one entry for each.")
    if not sources:
        raise ValueError("There are no participants.")
    kept = without_later_parts(sources)
    if names is not None and len(kept) < len(sources):
        extra = [name for n, name in enumerate(names) if n not in kept]
        raise ValueError(
            f"The files of {list_labels(extra)} are later parts of another "
            "participant's split file. Give only the first part, which loads them all."
        )
    sources = [sources[n] for n in kept]
    files = [Path(file) for file in sources if isinstance(file, str | os.PathLike)]
    if names is None and len(files) == len(sources):
        names = _file_names(files)
    names = names or [f"sub-{n + 1:02d}" for n in range(len(sources))]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise ValueError(f"The participants {list_labels(repeated)} are given twice.")
    return dict(zip(names, sources, strict=True))


def without_later_parts(sources: Sequence[object]) -> list[int]:
    """Return the positions of all sources but the parts that another one loads."""
    files = {
        n: Path(source).expanduser().absolute()
        for n, source in enumerate(sources)
        if isinstance(source, str | os.PathLike)
    }
    later = {n for n, path in files.items() if _first_part(path) in files.values()}
    return [n for n in range(len(sources)) if n not in later]


def _first_part(path: Path) -> Path | None:
    """Return the first part of a split file, if ``path`` is a later one."""
    for pattern, mark in _PARTS.items():
        first = path.with_name(pattern.sub(mark, path.name))
        if first == path or not path.is_file():
            continue
        # A name proves nothing. Each part loads all later ones, so parts end alike.
        if first.is_file():
            with mne.use_log_level("ERROR"):
                ends = [load(f, _read_epochs).get_data(item=-1) for f in (first, path)]
            if np.array_equal(ends[0], ends[1], equal_nan=True):
                return first
        if pattern is _BIDS_PART:
            raise ValueError(
                f"{path} is named as part of a split file, but {first.name} is missing "
                "or does not lead to it. Save the whole Epochs again."
            )
    return None


def _file_names(files: Sequence[Path]) -> list[str]:
    """Name files by their stems or, where those repeat, by the folders that differ."""
    paths = [file.expanduser().absolute() for file in files]
    paths = [path.parent.resolve() / path.name for path in paths]
    ending = r"(_split-\d+)?([-_]epo)?(\.fif)?(\.gz)?$"
    stems = [re.sub(ending, "", path.name) for path in paths]
    if len(set(stems)) == len(set(paths)):
        return stems
    common = os.path.commonpath(paths)
    names = [path.parent.relative_to(common) for path in paths]
    if len(set(names)) < len(set(paths)):
        names = [folder / stem for folder, stem in zip(names, stems, strict=True)]
    return [name.as_posix() for name in names]


def for_each(
    given: ByParticipant[Loaded], names: Sequence[str], what: str
) -> dict[str, Loaded]:
    """Key what was given for each participant, by name or in order, by their names."""
    if isinstance(given, Mapping):
        given = {str(name): value for name, value in given.items()}
        if missing := [name for name in names if name not in given]:
            raise ValueError(f"There is no entry for {list_labels(missing)} in {what}.")
        return given
    if len(given) != len(names):
        raise ValueError(
            f"There are {len(given)} {what} for {len(names)} participants."
        )
    return dict(zip(names, given, strict=True))


def load(source: Source[Loaded], read: Callable[[Path], Loaded]) -> Loaded:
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
        kind = read.__name__.partition("read_")[2].replace("_", " ")
        raise ValueError(
            f"{source} is not a whole MNE {kind} file ({error})."
        ) from error


def _read_epochs(path: Path) -> mne.BaseEpochs:
    epochs = mne.read_epochs(path, proj=False, preload=False)
    last = epochs.get_data(item=-1)  # a cut file fails only when its end is read
    # Reading trial by trial is slow, and only large recordings need it.
    return epochs.load_data() if last.nbytes * len(epochs) < _LOAD_BYTES else epochs


def load_epochs(source: Source[Loaded]) -> Loaded:
    """Like `load`; a split file must be given by its first part."""
    if isinstance(source, str | os.PathLike) and (
        first := _first_part(Path(source).expanduser())
    ):
        raise ValueError(
            f"{source} holds only the later trials of a split file. Give its first "
            f"part, {first.name}, which loads them all."
        )
    return load(source, _read_epochs)


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Say which participant an error is about."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"Participant {name!r}: {error}") from error
