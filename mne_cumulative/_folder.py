"""An output folder: one run at a time, and no loss of what others put there."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock
from mne.utils import logger

from ._files import PathLike, atomic_path, check_writable, make_folder

_LOCK = ".lock"
_RECORD = ".written.json"


@contextmanager
def locked_folder(name: PathLike) -> Iterator[Path]:
    """Make a folder, and keep other runs out of it. One thread may nest this."""
    folder = make_folder(name)
    path = check_writable(folder / _LOCK, overwrite=True).resolve()
    # The system ends the lock with its process, so a killed run blocks nobody.
    lock = filelock.FileLock(path, timeout=0, is_singleton=True)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise BlockingIOError(
            f"Another run is writing to {folder}, which is locked while in use. Wait "
            "for it to end, or choose another folder."
        ) from None
    try:
        yield folder
    finally:
        if lock.lock_counter == 1:
            with suppress(OSError):  # on Windows, releasing removes it
                path.unlink()
        lock.release()


@contextmanager
def open_folder(name: PathLike) -> Iterator["OutputFolder"]:
    """Lock a folder, to write in it."""
    with locked_folder(name) as folder:
        yield OutputFolder(folder)


def file_digest(path: Path) -> str:
    """Return the SHA-256 of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class OutputFolder:
    """Replaces and removes only the files that it wrote and that are unchanged.

    It knows them by their content, as copying a folder changes the times.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        # By file name and then digest, what each file was made from
        self._written: dict[str, dict[str, str]] = {}
        # Without a readable record no file counts as ours, which is the safe side.
        with suppress(FileNotFoundError, ValueError):
            self._written = json.loads((path / _RECORD).read_bytes())

    def source_of(self, name: str) -> str | None:
        """Return what a file was made from; None if it is absent or not as written."""
        path = self.path / name
        if name not in self._written or not path.is_file():
            return None
        return self._written[name].get(file_digest(path))

    def _is_foreign(self, name: str) -> bool:
        return (self.path / name).exists() and self.source_of(name) is None

    def check(self, names: Iterable[str], overwrite: bool) -> None:
        """Refuse, before any long work, names that could not be written."""
        for name in names:
            if self._is_foreign(name):
                raise FileExistsError(
                    f"{self.path / name} exists, and is not as mne-cumulative is known "
                    "to have written it, so even --overwrite does not replace it. Move "
                    "or delete it, or choose another folder."
                )
            if (self.path / name).exists():
                check_writable(self.path / name, overwrite)

    @contextmanager
    def writing(self, name: str, source: str = "") -> Iterator[Path]:
        """Yield a new path to write to, which then becomes the file ``name``."""
        path = self.path / name
        make_folder(path.parent)
        with suppress(_Foreign), atomic_path(path, overwrite=True) as partial:
            yield partial
            if self._is_foreign(name):
                logger.warning(f"Kept your own {path}; move it to get this run's.")
                raise _Foreign
            # Recorded first, beside the earlier one, so a crash orphans neither.
            self._written.setdefault(name, {})[file_digest(partial)] = source
            with atomic_path(self.path / _RECORD, overwrite=True) as record:
                record.write_text(json.dumps(self._written, indent=1))

    def remove_outdated(self, source: str) -> None:
        """Remove the unchanged files that were made from anything else."""
        for name in self._written:
            inside = self.path.resolve() in (self.path / name).resolve().parents
            if inside and self.source_of(name) not in (None, "", source):
                (self.path / name).unlink()


class _Foreign(Exception):
    """Abandons a write that would replace someone else's file."""
