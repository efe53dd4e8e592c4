"""Tell a table's labels, categories and features apart."""

from collections.abc import Hashable, Iterable
from typing import Any, Literal

import numpy as np
import pandas as pd

from .space import FeatureSpace

# Usual names of a column of labels, most telling first.
LABEL_NAMES = (
    *("concept", "concepts", "label", "labels", "item", "word", "stimulus", "name"),
    *("condition", "event", "event_id", "trigger", "code", "id", "index"),
)


def features_from_data_frame(
    frame: pd.DataFrame,
    *,
    labels: Hashable | None = None,
    vectors: Iterable[Hashable] | None = None,
    n_components: int | Literal["all"] | None = None,
) -> FeatureSpace:
    """Make a feature space from a table with one row per concept or exemplar.

    Parameters
    ----------
    frame : pandas.DataFrame, shape (n_rows, n_columns)
        The table. A text column named "category", in any case, gives the
        categories.
    labels : str | None
        The column of concept labels, or ``"index"`` for the index. None takes
        the text column or the index, and raises an error if in doubt.
    vectors : list of str | None
        The columns of features. None takes all the other columns.
    n_components : int | "all" | None
        The number of principal components to keep; see :class:`FeatureSpace`.

    Returns
    -------
    features : FeatureSpace
        The feature space.

    See Also
    --------
    read_features
    """
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(f"frame must be a DataFrame, got {type(frame).__name__}.")
    names: list[Any] = list(frame.columns)
    table = frame.reset_index(drop=True).set_axis(range(len(names)), axis=1)
    wants_index = labels == "index" and "index" not in names
    if wants_index or not frame.index.equals(table.index) or any(frame.index.names):
        names = [*frame.index.names, *names]
        table = pd.concat(
            [frame.index.to_frame(index=False), table], axis=1, ignore_index=True
        )
    label_column = None
    if labels is not None:
        label_column = 0 if wants_index else find_column(names, labels)
    return table_to_space(
        table,
        ["" if name is None else str(name) for name in names],
        label_column,
        None if vectors is None else [find_column(names, name) for name in vectors],
        n_components,
    )


def find_column(names: list[Any], name: Hashable) -> int:
    """Get the position of the one column with this name."""
    if names.count(name) != 1:
        raise ValueError(
            f"The table has {names.count(name)} columns named {name!r}. Its first "
            f"columns are {names[:10]}."
        )
    return names.index(name)


def table_to_space(
    table: pd.DataFrame,
    names: list[str],
    label_column: int | None,
    vector_columns: list[int] | None,
    n_components: int | Literal["all"] | None,
) -> FeatureSpace:
    """Convert a table with numbered columns, indexed by the row numbers to report."""
    columns = _Columns(table, names)
    if label_column is None:
        label_column = columns.find_labels(ignore=vector_columns or [])
    category_column = columns.find_categories(label_column)
    if vector_columns is None:
        vector_columns = columns.find_vectors(label_column, category_column)
    if not vector_columns:
        raise ValueError("The table has labels but no columns of features.")
    return FeatureSpace(
        columns.read_numbers(vector_columns),
        columns.read_labels(label_column, "label"),
        n_components=n_components,
        categories=None
        if category_column is None
        else columns.read_labels(category_column, "category"),
    )


class _Columns:
    """A table's columns, by position, without its empty rows and margins."""

    def __init__(self, table: pd.DataFrame, names: list[str]) -> None:
        filled = table.notna().to_numpy()
        rows = filled.any(axis=1)
        if not rows.any():
            raise ValueError("The table has no rows of data.")
        self.table = table if rows.all() else table[rows]
        # pandas names a blank header cell "Unnamed: 0", and R "...1".
        self.names = [
            "" if name.startswith(("Unnamed: ", "...")) else name.strip()
            for name in names
        ]
        self.keys = [name.casefold() for name in self.names]
        self.used = [
            column
            for column, any_filled in enumerate(filled.any(axis=0))
            if any_filled or self.names[column]
        ]
        self.numeric = [pd.api.types.is_numeric_dtype(kind) for kind in table.dtypes]
        self.text = [
            column
            for column in self.used
            if not self.numeric[column]
            and self._numbers(column).isna().sum() > len(self.table) / 2
        ]

    def _numbers(self, column: int) -> pd.Series:
        """Get a column as floats, with NaN for whatever is not a number."""
        values = self.table[column]
        if not self.numeric[column]:
            text = values.astype(str).str.strip().str.lower()
            text = text.str.replace("\N{MINUS SIGN}", "-")
            text = text.replace({"true": "1", "false": "0"})
            values = pd.to_numeric(text, errors="coerce")
        return values.astype(float)

    def _is_whole(self, column: int) -> bool:
        return bool((self._numbers(column) % 1 == 0).all())

    def _counts_rows(self, column: int) -> bool:
        offsets = self._numbers(column).to_numpy() - np.arange(len(self.table))
        return bool((offsets == 0).all() or (offsets == 1).all())

    def _describe(self, column: int) -> str:
        name = self.names[column]
        return f"column {name!r}" if name else f"the column at position {column}"

    def find_labels(self, ignore: list[int]) -> int:
        """Choose the column of labels."""
        unused = set(self.used).difference(ignore)
        text = [c for c in self.text if c in unused and self.keys[c] != "category"]
        if text:
            return self._usual_name(text, default=text[0])
        candidates = sorted(unused.difference(self.text))
        if not candidates and self.text:
            return self.text[0]
        named = self._usual_name(candidates[:2] + candidates[-1:], default=-1)
        if named >= 0:
            return named
        if candidates and self._is_whole(first := candidates[0]):
            distinct = self.table[first].is_unique
            if self.names[first] or len(candidates) < 2:
                has_rival = False
            else:  # row numbers may stand before the real labels
                second = candidates[1]
                has_rival = self._is_whole(second) and self.table[second].nunique() > 2
            if distinct and not has_rival:
                return first
        raise ValueError(
            "Cannot tell which column holds the concept labels: none holds text or "
            "is named 'concept'. Give it with the option labels."
        )

    def _usual_name(self, columns: list[int], default: int) -> int:
        by_key = {self.keys[column]: column for column in reversed(columns)}
        return next((by_key[key] for key in LABEL_NAMES if key in by_key), default)

    def find_categories(self, label_column: int) -> int | None:
        """Choose the column of categories, if there is one."""
        found = [c for c in self.text if self.keys[c] == "category"]
        return next((column for column in found if column != label_column), None)

    def find_vectors(self, label_column: int, category_column: int | None) -> list[int]:
        """Choose the features: all the rest, but for a leading index."""
        rest = [c for c in self.used if c not in (label_column, category_column)]
        if len(rest) > 1 and (first := rest[0]) < label_column:
            name = self.keys[first]
            unnamed = not name and any(self.names)
            if unnamed or (name in ("", "x", "index") and self._counts_rows(first)):
                rest = rest[1:]
        for place, column in enumerate(rest):
            if column in self.text:
                continue
            key = self.keys[column]
            near_an_end = place < 2 or place == len(rest) - 1
            if (near_an_end and key in (*LABEL_NAMES, "category")) or (
                column < label_column < rest[-1]
            ):
                raise ValueError(
                    f"Cannot tell whether {self._describe(column)} is a feature: it "
                    "holds numbers, but is named or placed like an identifier. "
                    "Remove it, or give the option labels or vectors."
                )
        return rest

    def read_labels(self, column: int, what: str) -> list[Any]:
        """Get a column of labels, none of which may be blank."""
        values = self.table[column]
        blank = values.isna() | (values.astype(str).str.strip() == "")
        if blank.any():
            raise ValueError(
                f"There is no {what} in row {blank.idxmax()}, {self._describe(column)}."
            )
        if values.dtype.kind == "f" and self._is_whole(column):
            values = values.astype(int)
        elif values.astype(str).str.fullmatch(r"-?\d+\.0+").all():  # saved as floats
            values = values.astype(str).str.partition(".")[0]
        return [v.strip() if isinstance(v, str) else v for v in values.tolist()]

    def read_numbers(self, columns: list[int]) -> np.ndarray:
        """Get columns as one array, or name the first cell that is no number."""
        table = self.table[columns].copy(deep=False)
        for column in columns:
            if not self.numeric[column]:
                table[column] = self._numbers(column)
        numbers = table.to_numpy(float, na_value=np.nan)
        finite = np.isfinite(numbers)
        if finite.all():
            return numbers
        row, place = np.unravel_index(finite.argmin(), finite.shape)
        column = columns[place]
        value = self.table[column].iloc[row]
        where = f"row {self.table.index[row]}, {self._describe(column)}"
        if pd.isna(value):
            raise ValueError(f"A value is missing in {where}.")
        if column in self.text:
            advice = (
                "If that column is not a feature, list the features with the option "
                "vectors. If it is, write plain numbers, with one decimal mark and "
                "no units or thousands separators."
            )
        else:
            advice = "Check that cell, the decimal mark and the rows above the data."
        raise ValueError(f"{str(value)!r} in {where} is not a finite number. {advice}")
