"""Make feature spaces from files and from data frames."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import pandas as pd
from python_calamine import CalamineError
from scipy.io.matlab import MatReadError

from .._files import PathLike
from .._options import takes_options
from ._docs import fill_features_doc
from .arrays import ARRAYS, read_arrays
from .columns import Table
from .options import OF_FEATURES_ONLY, Columns, OptionError, Reading, Roles
from .space import FeatureSpace
from .tables import TABLES, read_label_table, read_table


@takes_options(Reading)
@fill_features_doc
def read_features(fname: PathLike, **options: Any) -> FeatureSpace:
    """Read a feature space from a text table, spreadsheet, NumPy or MATLAB file.

    A table has one row per concept or exemplar: a label, then numbers. The layout
    is found from the file; where that is ambiguous, the error names the option
    that settles it. Columns are given by name, or by position from 0. In an array
    file, ``labels``, ``vectors`` and ``categories`` name variables instead.

    Parameters
    ----------
    fname : path-like
        The file. A saved `FeatureSpace` keeps each setting that is None here.
    %(options)s

    Returns
    -------
    %(space)s

    Examples
    --------
    >>> norms = read_features("norms.csv", ignore=["item_id"])  # doctest: +SKIP
    >>> words = read_features("vectors.tsv", labels_file="vocab.csv")  # doctest: +SKIP
    """
    reading, labelling = Reading(**options), None
    if reading.labels_file is not None:
        with _naming(reading.labels_file) as path:
            labelling = read_label_table(path, reading).labelling(reading, [])
    with _naming(fname) as path:
        if path.suffix.lower() in ARRAYS:
            return read_arrays(path, reading, labelling)
        if path.suffix.lower() in TABLES:
            return read_table(path, reading).to_space(reading, labelling)
        raise ValueError(
            f"Its name must end in one of {', '.join(TABLES + ARRAYS)}. For a file of "
            "word vectors, use word_features."
        )


@takes_options(Roles)
@fill_features_doc
def features_from_data_frame(frame: pd.DataFrame, **options: Any) -> FeatureSpace:
    """Make a feature space from a table with one row per concept or exemplar.

    Parameters
    ----------
    frame : pandas.DataFrame, shape (n_rows, n_columns)
        The table. Its index counts as a column, which ``labels="index"`` names.
    %(options)s

    Returns
    -------
    %(space)s

    Examples
    --------
    >>> frame = pd.DataFrame(dict(word=["dog", "saw"], size=[0.6, 0.5], alive=[1, 0]))
    >>> features_from_data_frame(frame)
    <FeatureSpace | 2 concepts, 2 features>
    """
    roles = Roles(**options)
    return Table.from_frame(frame, roles.labels == "index").to_space(roles)


@takes_options(Reading, exclude=OF_FEATURES_ONLY)
@fill_features_doc
def read_confounds(
    table: PathLike | pd.DataFrame,
    columns: Columns,
    *,
    categorical: Columns = None,
    **options: Any,
) -> FeatureSpace:
    """Read some columns of a stimulus table, for the option ``confounds``.

    Parameters
    ----------
    table : path-like | pandas.DataFrame
        A table as for :func:`read_features`, with a row per concept or exemplar.
    columns : list of str | list of int
        The confounds. A column of text becomes a column of 0 and 1 for each of its
        values, named as in ``"class=noun"``.
    categorical : list of str | list of int | None
        Columns whose numbers are codes, to be treated as text.
    %(options)s

    Returns
    -------
    confounds : FeatureSpace
        The confounds, with their ``names``.

    Examples
    --------
    >>> frame = pd.DataFrame(dict(word=["dog", "run"], size=3, kind=["noun", "verb"]))
    >>> read_confounds(frame, ["size", "kind"]).names
    ('size', 'kind=noun', 'kind=verb')
    """
    reading = Reading(**options)
    if isinstance(table, pd.DataFrame):
        cells = Table.from_frame(table, reading.labels == "index")
        return cells.to_confounds(reading, columns, categorical)
    with _naming(table) as path:
        if path.suffix.lower() not in TABLES:
            raise ValueError(f"A table's name must end in one of {', '.join(TABLES)}.")
        return read_table(path, reading).to_confounds(reading, columns, categorical)


@contextmanager
def _naming(fname: PathLike) -> Iterator[Path]:
    """Yield a file's path, and name the file in the errors of reading it."""
    path = Path(fname).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"There is no features file {path}.")
    try:
        yield path
    except UnicodeError as error:
        raise OptionError(
            f"Cannot read {path}: it has another encoding. Save it as UTF-8, or give "
            "the option encoding, such as 'cp1252' or 'utf-16' for Excel's files.",
            "encoding",
        ) from error
    except (BadZipFile, CalamineError, EOFError, MatReadError, zlib.error) as error:
        raise ValueError(
            f"Cannot read {path}: it is damaged, or not a {path.suffix} file ({error})."
        ) from error
    except ValueError as error:
        message = f"Cannot read {path}. {str(error).strip()}"
        raise OptionError(message, *getattr(error, "options", ())) from error
