"""Writing files without losing earlier ones, and the versioned HDF5 container."""

import hashlib
import io
import json
import os
import re
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd

PathLike = str | os.PathLike[str]


def check_writable(fname: PathLike, overwrite: bool) -> Path:
    """Return ``fname`` as a path, or raise now what writing it would raise later."""
    path = Path(fname).expanduser()
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder; give a file name.")
    if path.exists() and not overwrite:
        raise FileExistsError(
            f"{path} exists. Choose another name, or replace it with "
            "overwrite=True (--overwrite on the command line)."
        )
    try:
        # Permission bits miss read-only mounts and access lists, so try it. Not with
        # tempfile, which on Windows takes a denial for a name clash and tries again.
        trial = _partial_name(path)
        trial.touch(exist_ok=False)
        trial.unlink()
    except OSError as error:
        raise type(error)(
            f"Cannot write in the folder {path.parent}: {error.strerror}."
        ) from None
    return path


def _partial_name(path: Path) -> Path:
    return path.with_name(f".partial-{uuid.uuid4().hex[:12]}{path.suffix}")


def make_folder(name: PathLike) -> Path:
    """Return ``name`` as the path of a folder that exists."""
    folder = Path(name).expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise type(error)(
            f"Cannot make the folder {folder}: {error.strerror}."
        ) from None
    return folder


@contextmanager
def atomic_path(fname: PathLike, *, overwrite: bool) -> Iterator[Path]:
    """Yield a temporary path that becomes ``fname`` only if the block finishes."""
    path = check_writable(fname, overwrite)
    partial = _partial_name(path)
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        os.replace(partial, path)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise OSError(
            f"Could not write {path}: {cause}. Any earlier file of that name is intact."
        ) from error
    finally:
        partial.unlink(missing_ok=True)


def write_hdf5(
    fname: PathLike,
    kind: str,
    version: int,
    content: Mapping[str, Any],
    *,
    overwrite: bool,
) -> None:
    """Save nested dicts of arrays and JSON values, marked with a kind and version."""
    with atomic_path(fname, overwrite=overwrite) as partial:
        # HDF5 crashes the process if the disk fills under it, so it writes to memory.
        image = io.BytesIO()
        with h5py.File(image, "w") as file:
            file.attrs["mne_cumulative"] = kind
            file.attrs["format_version"] = version
            _write_group(file.create_group("content", track_order=True), content)
        partial.write_bytes(image.getbuffer())


def _write_group(group: h5py.Group, content: Mapping[str, Any]) -> None:
    for key, value in content.items():
        # Keys can be users' text, and HDF5 gives "/" and "." a meaning.
        name = safe_name(key)
        if isinstance(value, Mapping):
            item = group.create_group(name, track_order=True)
            _write_group(item, value)
        elif not isinstance(value, np.ndarray):
            item = group.create_dataset(name, data=json.dumps(value))
            item.attrs["json"] = True
        elif value.dtype.kind in "UO":
            text = value.astype(str).astype(object)
            item = group.create_dataset(name, data=text, dtype=h5py.string_dtype())
        else:
            checksum = value.ndim > 0 and value.size > 0
            item = group.create_dataset(name, data=value, fletcher32=checksum)
        item.attrs["key"] = key


def read_hdf5(fname: PathLike, kind: str, version: int) -> dict[str, Any]:
    """Read what `write_hdf5` saved as ``kind``, at ``version`` or an earlier one."""
    path = Path(fname).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    try:
        with h5py.File(path, "r") as file:
            found = file.attrs.get("mne_cumulative")
            if found != kind:
                holds = f"; it holds a {found} result" if found else ""
                raise ValueError(
                    f"{path} is not a {kind} result of mne-cumulative{holds}."
                )
            if (saved := file.attrs["format_version"]) > version:
                raise ValueError(
                    f"{path} has format version {saved}, and this mne-cumulative "
                    f"reads up to {version}. Upgrade mne-cumulative."
                )
            return _read_group(file["content"])
    except PermissionError:
        raise
    except (OSError, KeyError, RuntimeError) as error:
        raise ValueError(
            f"{path} is truncated, damaged or not an HDF5 file ({error})."
        ) from error


def _read_group(group: h5py.Group) -> dict[str, Any]:
    content = {}
    for name in group:
        item = group[name]
        value: Any
        if isinstance(item, h5py.Group):
            value = _read_group(item)
        elif "json" in item.attrs:
            value = json.loads(item[()])
        elif h5py.check_string_dtype(item.dtype):
            value = np.asarray(item.asstr()[()], dtype=str)
        else:
            value = item[()]
        content[item.attrs["key"]] = value
    return content


def write_csv(frame: pd.DataFrame, fname: PathLike, *, overwrite: bool) -> None:
    """Save a table, without its index, so that no spreadsheet runs its text."""

    def as_text(value: object) -> object:
        formula = isinstance(value, str) and value.startswith(tuple("=+-@\t\r"))
        return f"'{value}" if formula else value

    frame = frame.rename(columns=as_text)
    for column in frame.select_dtypes(exclude=["number", "bool"]):
        frame[column] = frame[column].astype("category").map(as_text, na_action=None)
    with atomic_path(fname, overwrite=overwrite) as partial:
        frame.to_csv(partial, index=False, float_format="%.9g")


def safe_name(text: object) -> str:
    """Turn any text into one harmless file name, a different one for each text."""
    text = str(text)
    name = re.sub(r"[^\w-]+", "_", text).strip("_-")[:80]
    if name and name == text:
        return name
    return f"{name or 'item'}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"
