"""Tell a table's labels, categories and features apart."""

from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from .options import Columns, OptionError, Roles
from .space import FeatureSpace

# Usual names of a column of labels, most telling first.
LABEL_NAMES = (
    *("concept", "concepts", "label", "labels", "item", "word", "stimulus", "name"),
    *("condition", "event", "event_id", "trigger", "code", "id", "index"),
)


class Labelling(NamedTuple):
    """Each row's concept and any category, and their columns, labels first."""

    concepts: Sequence[object]
    categories: Sequence[object] | None
    columns: Sequence[int] = ()


class Table:
    """Columns by position, indexed by the row numbers to report, less empty rows."""

    def __init__(self, cells: pd.DataFrame, names: Sequence[Hashable]) -> None:
        filled = cells.notna().to_numpy()
        if not filled.any():
            raise ValueError("The table has no rows of data.")
        self.cells = cells if (rows := filled.any(axis=1)).all() else cells[rows]
        self.given = list(names)
        texts = ["" if name is None else str(name).strip() for name in names]
        # pandas names a blank header cell "Unnamed: 0", and R "...1".
        self.names = ["" if n.startswith(("Unnamed: ", "...")) else n for n in texts]
        self.keys = [name.casefold() for name in self.names]
        self.used = [c for c, some in enumerate(filled.any(0)) if some or self.names[c]]
        self.numeric = [pd.api.types.is_numeric_dtype(kind) for kind in cells.dtypes]
        self.text = [
            c
            for c in self.used
            if not self.numeric[c] and self._numbers(c).isna().mean() > 0.5
        ]

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, wants_index: bool) -> "Table":
        """Take a frame's columns, after its index if that is more than row numbers."""
        if not isinstance(frame, pd.DataFrame):
            raise TypeError(f"frame must be a DataFrame, got {type(frame).__name__}.")
        names, parts = list(frame.columns), [frame.reset_index(drop=True)]
        wants_index &= "index" not in names
        numbered = frame.index.equals(parts[0].index) and not any(frame.index.names)
        if wants_index or not numbered:
            names = [*frame.index.names, *names]
            names[0] = "index" if wants_index else names[0]
            parts.insert(0, frame.index.to_frame(index=False))
        return cls(pd.concat(parts, axis=1, ignore_index=True).infer_objects(), names)

    def to_space(self, roles: Roles, given: Labelling | None = None) -> FeatureSpace:
        """Make the feature space, with the table's own labels unless ``given``."""
        ignored, columns = self.find(roles.ignore), self.find(roles.vectors)
        concepts, categories, own = given or self.labelling(roles, ignored + columns)
        if roles.vectors is None:
            columns = self._find_vectors([] if given else own, ignored)
        columns = [column for column in columns if column not in ignored]
        names = [self.names[column] for column in columns]
        settings = roles.settings()
        settings["names"] = names if all(names) else None
        numbers = self.read_numbers(columns)
        space = FeatureSpace(numbers, concepts, categories=categories, **settings)
        if roles.vectors is None and (place := _find_counter(space)) is not None:
            raise self._doubt(columns[place], "looks like a counter or a code")
        return space

    def to_confounds(
        self, roles: Roles, columns: Columns, categorical: Columns
    ) -> FeatureSpace:
        """Make a space of columns, with one "name=value" for each value of text."""
        coded, parts = self.find(categorical), []
        chosen = list(dict.fromkeys(self.find(columns) + coded))
        if not chosen:
            raise ValueError("Name at least one column of confounds.")
        concepts = self.labelling(roles, chosen).concepts
        for column in chosen:
            name = self.names[column] or str(column)
            is_coded = column in coded or self.cells[column].dtype == "category"
            if is_coded or self._numbers(column).isna().all():
                values = self.read_labels(column, "value")
                parts.append(pd.get_dummies(pd.Series(values), name, "="))
            else:
                parts.append(pd.DataFrame(self.read_numbers([column]), columns=[name]))
        frame = pd.concat(parts, axis=1)
        return FeatureSpace(frame, concepts, names=frame.columns)

    def labelling(self, roles: Roles, taken: list[int]) -> Labelling:
        """Read the labels and categories, choosing among the columns not ``taken``."""
        groups = self.find(roles.categories)
        own = (self.find(roles.labels) or [self._find_labels(taken + groups)])[0]
        groups += [c for c in self.text if self.keys[c] == "category" and c != own]
        categories = self.read_labels(groups[0], "category") if groups else None
        return Labelling(self.read_labels(own, "label"), categories, [own, *groups])

    def find(self, columns: Columns) -> list[int]:
        """Return the positions of any columns, given by name or else by position."""
        if isinstance(columns, str) or not isinstance(columns, Iterable):
            return [] if columns is None else [self._position(columns)]
        return [self._position(name) for name in columns]

    def _position(self, name: Hashable) -> int:
        count, width = self.given.count(name), len(self.given)
        if count == 1:
            return self.given.index(name)
        if isinstance(name, int | np.integer) and -width <= name < width:
            return int(name) % width
        raise ValueError(
            f"The table has {count or 'no'} columns named {name!r}. Its first columns "
            f"are {self.given[:10]}."
        )

    def _numbers(self, column: int) -> pd.Series:
        """Return a column as floats, with NaN for whatever is not a number."""
        values = self.cells[column]
        if not self.numeric[column]:
            if values.dtype.kind == "O":
                with suppress(TypeError, ValueError):  # plain numbers need no tidying
                    return pd.to_numeric(values).astype(float)
            text = values.astype(str).str.strip().str.lower().str.replace("−", "-")
            text = text.replace({"true": "1", "false": "0"})
            values = pd.to_numeric(text, errors="coerce")
        return values.astype(float)

    def _is_whole(self, column: int) -> bool:
        return bool((self._numbers(column) % 1 == 0).all())

    def _describe(self, column: int) -> str:
        """Name a column in a message."""
        name = self.names[column]
        return f"column {name!r}" if name else f"the column at position {column}"

    def _find_labels(self, taken: list[int]) -> int:
        free = sorted(set(self.used).difference(taken))
        text = [c for c in free if c in self.text and self.keys[c] != "category"]
        numeric = [c for c in free if c not in self.text]
        candidates = text or numeric[:2] + numeric[-1:] or self.text[:1]
        usual = [c for key in LABEL_NAMES for c in candidates if self.keys[c] == key]
        if usual:
            return usual[0]
        if candidates and candidates[0] in self.text:
            return candidates[0]
        if numeric and self._is_whole(first := numeric[0]):
            # Unnamed row numbers may stand before the real labels.
            rivals = [] if self.names[first] else numeric[1:2]
            if self.cells[first].is_unique and not any(
                self._is_whole(c) and self.cells[c].nunique() > 2 for c in rivals
            ):
                return first
        raise OptionError(
            "Cannot tell which column holds the concept labels: none holds text or is "
            "named 'concept'. Give it with the option labels, or their file with "
            "labels_file.",
            "labels",
            "labels_file",
        )

    def _find_vectors(self, own: Sequence[int], ignored: list[int]) -> list[int]:
        """Choose the features: all the rest, but for a leading index."""
        rest = sorted(set(self.used).difference(own, ignored))
        label_column = own[0] if own else -1
        if len(rest) > 1 and ((first := rest[0]) < label_column or not own):
            name, numbers = self.keys[first], self._numbers(first).to_numpy()
            unnamed = not name and any(self.names)
            if unnamed or (name in ("", "x", "index") and _counts_up(numbers)):
                rest = rest[1:]
        for column in rest:
            at_an_end = column in (*rest[:2], rest[-1])
            named = at_an_end and self.keys[column] in (*LABEL_NAMES, "category")
            if column not in self.text and (named or column < label_column < rest[-1]):
                raise self._doubt(column, "is named or placed like an identifier")
        return rest

    def _doubt(self, column: int, reason: str) -> OptionError:
        return OptionError(
            f"Cannot tell whether {self._describe(column)} is a feature: it holds "
            f"numbers, but {reason}. Drop it with the option ignore="
            f"[{self.names[column] or column!r}], or keep it by listing the features "
            "with the option vectors.",
            "ignore",
            "vectors",
        )

    def read_labels(self, column: int, what: str) -> list[object]:
        """Return a column of labels, none of which may be blank."""
        values = self.cells[column]
        if (blank := values.isna() | (values.astype(str).str.strip() == "")).any():
            raise ValueError(
                f"There is no {what} in row {blank.idxmax()}, {self._describe(column)}."
            )
        if values.dtype.kind == "f" and self._is_whole(column):
            values = values.astype(int)
        elif values.astype(str).str.fullmatch(r"-?\d+\.0+").all():  # saved as floats
            values = values.astype(str).str.partition(".")[0]
        return [v.strip() if isinstance(v, str) else v for v in values.tolist()]

    def read_numbers(self, columns: list[int]) -> np.ndarray:
        """Return columns as one array, or name the first cell that is no number."""
        if not columns:
            raise ValueError("The table has labels but no columns of features.")
        cells = self.cells[columns].copy(deep=False)
        for column in (c for c in columns if not self.numeric[c]):
            cells[column] = self._numbers(column)
        numbers = cells.to_numpy(float, na_value=np.nan)
        if (finite := np.isfinite(numbers)).all():
            return numbers
        row, place = np.unravel_index(finite.argmin(), finite.shape)
        value = self.cells[column := columns[place]].iloc[row]
        where = f"row {self.cells.index[row]}, {self._describe(column)}"
        if pd.isna(value):
            raise ValueError(f"A value is missing in {where}.")
        problem = f"{str(value)!r} in {where} is not a finite number."
        if column in self.text:
            raise OptionError(
                f"{problem} Drop that column with the option ignore or, if it is a "
                "feature, write plain numbers, with one decimal mark and no units or "
                "thousands separators.",
                "ignore",
            )
        raise ValueError(f"{problem} Check it, the decimal mark and the rows above.")


def _counts_up(values: np.ndarray) -> bool:
    return bool(values[0] in (0, 1) and (np.diff(values) == 1).all())


def _find_counter(space: FeatureSpace) -> int | None:
    """Return a column that numbers the rows or the concepts, whatever its name."""
    concept, _ = pd.factorize(space.concepts)
    _, first = np.unique(concept, return_index=True)
    for column in np.flatnonzero(space.vectors[0] % 1 == 0):
        values = space.vectors[:, column]
        of_concepts = (values == values[first][concept]).all()
        if _is_counter(values[first] if of_concepts else values):
            return int(column)
    return None


def _is_counter(values: np.ndarray) -> bool:
    """Tell item numbers and trigger codes from measurements in whole numbers.

    Measurements that are packed as closely as codes (1, 2, 3; 101, 102, 201;
    10, 20, 30) often repeat, in any but the shortest table.
    """
    steps = np.diff(np.unique(values))
    if len(values) < 8 or (values % 1).any() or len(steps) + 1 < 0.9 * len(values):
        return len(values) >= 5 and _counts_up(values)
    packed = (steps == steps.min()).mean() >= 0.5
    # A sample of a long list's numbers rises evenly; sorted frequencies are skewed.
    middle = (np.median(values) - values.min()) / np.ptp(values)
    return bool(packed or ((np.diff(values) > 0).all() and 0.25 < middle < 0.75))
