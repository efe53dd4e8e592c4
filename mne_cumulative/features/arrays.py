"""Find the matrix and the labels in NumPy and MATLAB files."""

import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from pymatreader import read_mat
from scipy.sparse import issparse

from ..inputs import label_key
from .columns import LABEL_NAMES, Labelling
from .options import OptionError, Reading
from .space import FORMAT_VERSION, FeatureSpace

ARRAYS = (".npz", ".npy", ".mat")
_Arrays = dict[str, np.ndarray]


def read_arrays(fname: Path, reading: Reading, given: Labelling | None) -> FeatureSpace:
    """Make the feature space, with the file's own labels unless ``given``."""
    if reading.ignore not in (None, [], ()):
        raise ValueError("Only the columns of a table can be ignored.")
    arrays = _read_mat(fname) if fname.suffix.lower() == ".mat" else _read_numpy(fname)
    settings = _saved_settings(arrays) | reading.settings()
    lists = [
        n for n, a in arrays.items() if a.dtype.kind in "USiuf" and a.size in a.shape
    ]
    concepts, categories, _ = given or _find_labels(arrays, lists, reading)
    numeric = [name for name, array in arrays.items() if array.dtype.kind in "biuf"]
    found = [name for name in numeric if name == "vectors"] or [
        name for name in numeric if arrays[name].ndim == 2 and name not in lists
    ]
    parts = []
    for name in np.ravel([reading.vectors]).tolist():
        part = np.atleast_1d(_choose(arrays, name, "vectors", found))
        parts.append(part.T if len(part) != len(concepts) == part.shape[-1] else part)
    matrix = np.column_stack(parts) if parts[1:] else parts[0]
    return FeatureSpace(matrix, concepts, categories=categories, **settings)


def _read_numpy(fname: Path) -> _Arrays:
    with open(fname, "rb") as file:
        try:
            content = np.load(file)
            return dict(vectors=content) if hasattr(content, "ndim") else dict(content)
        except ValueError as error:
            raise ValueError(
                "It is damaged or holds Python objects, which are not safe to load. "
                "Save labels as np.array(labels, dtype=str)."
            ) from error


def _read_mat(fname: Path) -> _Arrays:
    try:
        # pymatreader warns of each variable that it cannot read, and gives None.
        with warnings.catch_warnings(action="ignore"):
            content = read_mat(fname)
    except (IndexError, OSError, TypeError) as error:  # a file that is cut
        raise EOFError(error) from error
    arrays = {}
    for name, value in content.items():
        if isinstance(value, list) and any(np.ndim(cell) for cell in value):
            value = None
        if not name.startswith(("__", "#")):
            arrays[name] = np.atleast_1d(value.toarray() if issparse(value) else value)
    return arrays


def _saved_settings(arrays: _Arrays) -> dict[str, Any]:
    """Return the settings that `FeatureSpace.save` wrote, if it wrote the file."""
    if "format_version" not in arrays:
        return {}
    if (version := int(arrays["format_version"].item())) > FORMAT_VERSION:
        raise ValueError(
            f"It has format version {version}, and this mne-cumulative reads up to "
            f"{FORMAT_VERSION}. Upgrade mne-cumulative."
        )
    settings = json.loads(str(arrays.get("settings", "{}")))
    if saved := str(arrays.get("n_components", "")):
        settings["n_components"] = "all" if saved == "all" else int(saved)
    return settings


def _find_labels(arrays: _Arrays, lists: list[str], reading: Reading) -> Labelling:
    groups = [name for name in lists if name.lower() in ("category", "categories")]
    others = [name for name in lists if name not in (*groups, reading.categories)]
    usual = [name for name in others if name.lower() in LABEL_NAMES]
    text = [name for name in others if arrays[name].dtype.kind in "US"]
    concepts = _as_labels(_choose(arrays, reading.labels, "labels", usual or text))
    if reading.categories is None and not groups:
        return Labelling(concepts, None)
    categories = _choose(arrays, reading.categories, "categories", groups[:1])
    return Labelling(concepts, _as_labels(categories))


def _choose(arrays: _Arrays, name: object, option: str, found: list[str]) -> np.ndarray:
    chosen = found[0] if name is None and len(found) == 1 else str(name)
    readable = {n: array for n, array in arrays.items() if array.dtype != object}
    if chosen in readable:
        return readable[chosen]
    problem = "Cannot tell which variable" if name is None else f"No variable {name!r}"
    shapes = ", ".join(f"{n} {array.shape}" for n, array in readable.items())
    message = (
        f"{problem} holds the {option}. Name one with the option {option}. The file "
        f"has: {shapes}."
    )
    if len(readable) < len(arrays):
        message += (
            " It also has what only MATLAB can read, such as a string array or a "
            "table: save text as cellstr(words), and numbers as a plain matrix."
        )
    if option == "labels":
        message += " If the labels are in another file, give the option labels_file."
        raise OptionError(message, option, "labels_file")
    raise OptionError(message, option)


def _as_labels(array: np.ndarray) -> list[object]:
    """Undo MATLAB's padding of text, and its storing of whole numbers as floats."""
    if array.dtype.kind in "SU":
        return [label_key(label) for label in array.ravel().tolist()]
    whole = (
        array.dtype.kind == "f" and np.isfinite(array).all() and not (array % 1).any()
    )
    return array.astype(int if whole else array.dtype).ravel().tolist()
