"""Read feature spaces from tables and from NumPy and MATLAB files."""

import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Literal
from zipfile import BadZipFile

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from .._files import PathLike
from .frames import LABEL_NAMES, find_column, table_to_space
from .space import FORMAT_VERSION, FeatureSpace
from .tables import read_excel_table, read_text_table

_TEXT = (".csv", ".tsv", ".tab", ".txt")
_EXCEL = (".xlsx", ".xlsm", ".xls", ".ods")
_ARRAYS = (".npz", ".mat")


def read_features(
    fname: PathLike,
    *,
    labels: str | int | None = None,
    vectors: str | Iterable[str | int] | None = None,
    n_components: int | Literal["all"] | None = None,
    header: bool | None = None,
    skip_rows: int = 0,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
    sheet: str | int | None = None,
) -> FeatureSpace:
    """Read a feature space from a CSV, TSV, Excel, ``.npz`` or ``.mat`` file.

    A table has one row per concept or exemplar: a label, then numbers. A text
    column named "category", in any case, gives the categories. The layout is
    found from the file; where that is ambiguous, the error names the option
    that settles it.

    Parameters
    ----------
    fname : path-like
        The file. Files written by :meth:`FeatureSpace.save` are read whole.
    labels : str | int | None
        The column of concept labels, by name or by position from 0, or the
        variable that holds them in an ``.npz`` or ``.mat`` file.
    vectors : list of str | list of int | str | None
        The columns of features, by name or position, or the variable that holds
        them, of shape (n_rows, n_features). None takes all the other columns, or
        the only matrix.
    n_components : int | "all" | None
        The number of principal components to keep; see :class:`FeatureSpace`.
        None keeps the setting of a saved space.
    header : bool | None
        Whether a table's first row, after any titles, names the columns.
    skip_rows : int
        The number of rows to ignore at the top of a table.
    sep : str | None
        The character between a text table's cells.
    decimal : "." | "," | None
        A table's decimal mark.
    encoding : str
        A text table's encoding. The default reads UTF-8, with or without a byte
        order mark.
    sheet : str | int | None
        The sheet of a workbook that has data in several.

    Returns
    -------
    features : FeatureSpace
        The feature space.

    See Also
    --------
    features_from_data_frame
    """
    fname = Path(fname).expanduser()
    suffix = fname.suffix.lower()
    if not fname.is_file():
        raise FileNotFoundError(f"There is no features file {fname}.")
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.', ',' or None, got {decimal!r}.")
    if sep is not None and len(sep) != 1:
        raise ValueError(f"sep must be one character, got {sep!r}.")
    try:
        if suffix in _ARRAYS:
            arrays = _read_npz(fname) if suffix == ".npz" else _read_mat(fname)
            return _arrays_to_space(arrays, labels, vectors, n_components)
        if suffix in _TEXT:
            table, names = read_text_table(
                fname, header, skip_rows, sep, decimal, encoding
            )
        elif suffix in _EXCEL:
            table, names = read_excel_table(fname, header, skip_rows, decimal, sheet)
        else:
            raise ValueError(
                f"Its name must end in one of {', '.join(_TEXT + _EXCEL + _ARRAYS)}. "
                "For a file of word vectors, use word_features."
            )
        if isinstance(vectors, str):
            vectors = [vectors]
        return table_to_space(
            table,
            names,
            None if labels is None else _position(names, labels),
            None if vectors is None else [_position(names, c) for c in vectors],
            n_components,
        )
    except UnicodeDecodeError as error:
        raise ValueError(
            f"Cannot read {fname}: it is not {encoding} text. Save it as UTF-8, or "
            "give the option encoding, such as 'cp1252' or 'utf-16' for Excel's files."
        ) from error
    except (BadZipFile, EOFError, MatReadError, zlib.error) as error:
        raise ValueError(
            f"Cannot read {fname}: it is damaged, or not a {suffix} file ({error})."
        ) from error
    except ValueError as error:
        raise ValueError(f"Cannot read {fname}. {str(error).strip()}") from error


def _position(names: list[str], column: str | int) -> int:
    if isinstance(column, str):
        return find_column(names, column)
    if not -len(names) <= column < len(names):
        raise ValueError(f"It has {len(names)} columns, so none at position {column}.")
    return column % len(names)


def _read_npz(fname: Path) -> dict[str, np.ndarray]:
    with open(fname, "rb") as file, np.lib.npyio.NpzFile(file) as archive:
        arrays = {}
        for name in archive:
            try:
                arrays[name] = np.asarray(archive[name])
            except ValueError as error:
                raise ValueError(
                    f"Its array {name!r} is damaged or holds Python objects, which are "
                    "not safe to load. Save labels as np.array(labels, dtype=str)."
                ) from error
    return arrays


def _read_mat(fname: Path) -> dict[str, np.ndarray]:
    with open(fname, "rb") as file:
        try:
            content = loadmat(file)
        except NotImplementedError as error:
            raise ValueError(
                "It is a MATLAB 7.3 file. Save it again with save(..., '-v7')."
            ) from error
        except (IndexError, OSError) as error:  # how scipy meets a file that is cut
            raise MatReadError(error) from error
    arrays = {}
    for name, array in content.items():
        if not isinstance(array, np.ndarray):
            continue
        if array.dtype == object and all(np.size(cell) == 1 for cell in array.flat):
            array = np.array([np.ravel(cell)[0] for cell in array.flat])
        arrays[name] = array
    return arrays


def _arrays_to_space(
    arrays: dict[str, np.ndarray],
    labels: object,
    vectors: object,
    n_components: int | Literal["all"] | None,
) -> FeatureSpace:
    if "format_version" in arrays:
        version = int(arrays.pop("format_version").item())
        if version > FORMAT_VERSION:
            raise ValueError(
                f"It has format version {version}, and this mne-cumulative reads up "
                f"to {FORMAT_VERSION}. Upgrade mne-cumulative."
            )
        saved = arrays.pop("n_components", None)
        if n_components is None and saved is not None:
            n_components = "all" if saved == "all" else int(saved.item())
    lists = {
        name: array.ravel()
        for name, array in arrays.items()
        if array.dtype.kind in "USiuf" and array.size in array.shape
    }
    found = [
        lists.pop(n) for n in list(lists) if n.lower() in ("category", "categories")
    ]
    matrices = [n for n, a in arrays.items() if a.ndim == 2 and a.dtype.kind in "biuf"]
    label_name = _choose_variable(
        arrays,
        labels,
        "labels",
        [name for name in lists if name.lower() in LABEL_NAMES]
        or [name for name, array in lists.items() if array.dtype.kind in "US"],
    )
    matrix_name = _choose_variable(
        arrays,
        vectors,
        "vectors",
        [name for name in matrices if name == "vectors"]
        or [name for name in matrices if name not in lists],
    )
    concepts, matrix = _as_labels(arrays[label_name]), arrays[matrix_name]
    if matrix.ndim == 2 and len(matrix) != len(concepts) == matrix.shape[1]:
        matrix = matrix.T
    if matrix.ndim == 0 or len(matrix) != len(concepts):
        raise ValueError(
            f"{label_name!r} has {len(concepts)} labels, but {matrix_name!r} has "
            f"shape {matrix.shape}."
        )
    return FeatureSpace(
        matrix,
        concepts,
        n_components=n_components,
        categories=_as_labels(found[0]) if found else None,
    )


def _choose_variable(
    arrays: dict[str, np.ndarray], given: object, option: str, candidates: list[str]
) -> str:
    if isinstance(given, str) and given in arrays:
        return given
    if given is None and len(candidates) == 1:
        return candidates[0]
    if given is None:
        problem = f"Cannot tell which variable holds the {option}"
    else:
        problem = f"It has no variable {given!r}"
    shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
    raise ValueError(
        f"{problem}. Name one with the option {option}. The file has: {shapes}."
    )


def _as_labels(array: np.ndarray) -> np.ndarray:
    """Undo MATLAB's padding of text, and its storing of whole numbers as floats."""
    array = array.ravel()
    if array.dtype.kind == "S":
        return np.char.strip(np.char.decode(array, "utf-8"))
    if array.dtype.kind == "U":
        return np.char.strip(array)
    if array.dtype.kind == "f" and np.isfinite(array).all() and not (array % 1).any():
        return array.astype(int)
    return array
