"""Find the header and the data in a text or Excel table."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .frames import LABEL_NAMES

# The layout is decided on this many rows; pandas then parses the whole table.
_N_SAMPLE_ROWS = 30
# Commas and spaces also occur inside cells, so they are tried last.
_SEPARATORS = ("\t", ";", "|", ",", " ")
_NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|true|false", re.I)
_MAYBE_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_MISSING = {"", "na", "nan", "n/a", "#n/a", "null", "none", "inf", "-inf", "-", "?"}


@dataclass(frozen=True)
class _Row:
    """A row that is not empty, without its trailing blank cells."""

    number: int  # counted from 1, as editors and spreadsheets do
    cells: list[str]
    padded: bool

    @property
    def n_filled(self) -> int:
        return len(self.cells) - self.cells.count("")


def read_text_table(
    fname: Path,
    header: bool | None,
    skip_rows: int,
    sep: str | None,
    decimal: str | None,
    encoding: str,
) -> tuple[pd.DataFrame, list[str]]:
    """Get a text table's data, indexed by row number, and its columns' names."""

    def sample(delimiter: str) -> list[_Row]:
        with open(fname, encoding=encoding, newline="") as file:
            rows = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
            return _sample_rows(rows, skip_rows)

    try:
        codecs.lookup(encoding)
    except LookupError:
        raise ValueError(f"There is no encoding {encoding!r}.") from None
    for delimiter in _SEPARATORS if sep is None else (sep,):
        try:
            rows = sample(delimiter)
        except csv.Error:  # with the wrong separator, a long row is one huge cell
            continue
        if _usual(len(row.cells) for row in rows) > 1:
            break
    else:
        raise ValueError(
            "Found no rows with a label and numbers. If the cells are not separated "
            "by commas, semicolons, tabs or spaces, give the option sep."
        )
    names, data = _split_header(rows, header)
    decimal = decimal or _find_decimal(data, may_be_european=delimiter in "\t;")
    # Labels are read as text, so that "007" and "1e3" stay as they were written.
    first = next(i for i, cell in enumerate(data[0].cells) if cell)
    as_text = {first} | {
        i for i, name in enumerate(names) if name.casefold() in LABEL_NAMES
    }
    n_skipped = data[0].number - 1
    with open(fname, encoding=encoding, newline="") as file:
        rows_left = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
        width = max(map(len, islice(rows_left, n_skipped, data[-1].number)))
    names += [""] * (width - len(names))
    table = pd.read_csv(
        fname,
        sep=delimiter,
        decimal=decimal,
        encoding=encoding,
        header=None,
        names=range(len(names)),
        skiprows=n_skipped,
        skipinitialspace=True,
        skip_blank_lines=False,
        keep_default_na=False,
        na_values=[""],
        converters=dict.fromkeys(as_text, str),
        low_memory=False,
    )
    table.index += data[0].number
    return _tidy_text(table, decimal), names


def read_excel_table(
    fname: Path,
    header: bool | None,
    skip_rows: int,
    decimal: str | None,
    sheet: str | int | None,
) -> tuple[pd.DataFrame, list[str]]:
    """Get a sheet's data, indexed by row number, and its columns' names."""
    sheets = pd.read_excel(
        fname,
        sheet_name=None if sheet is None else [sheet],
        header=None,
        dtype=object,
        na_filter=False,
    )
    sheets = {name: cells for name, cells in sheets.items() if cells.size}
    if len(sheets) != 1:
        raise ValueError(
            f"Expected one sheet with data, found {list(sheets)}. Choose one with the "
            "option sheet."
        )
    (cells,) = sheets.values()
    grid = cells.to_numpy()
    rows = _sample_rows(grid, skip_rows)
    if _usual(len(row.cells) for row in rows) < 2:
        raise ValueError("Found no rows with a label and numbers in separate cells.")
    names, data = _split_header(rows, header)
    names += [""] * (grid.shape[1] - len(names))
    grid = grid[data[0].number - 1 :]
    table = pd.DataFrame(np.where(grid == "", np.nan, grid)).infer_objects()
    table.index += data[0].number
    return _tidy_text(table, decimal or _find_decimal(data, False)), names


def _sample_rows(rows: Iterable[Iterable[Any]], skip_rows: int) -> list[_Row]:
    if skip_rows < 0:
        raise ValueError(f"skip_rows must not be negative, got {skip_rows}.")
    sample = []
    for number, row in islice(enumerate(rows, 1), skip_rows, None):
        cells = [str(cell).strip() for cell in row]
        n_cells = len(cells)
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            sample.append(_Row(number, cells, padded=len(cells) < n_cells))
        if len(sample) == _N_SAMPLE_ROWS:
            break
    return sample


def _usual(counts: Iterable[int]) -> int:
    """Get the most frequent count; in a tie, that of the later rows."""
    tally = Counter(reversed(list(counts)))
    return tally.most_common(1)[0][0] if tally else 0


def _split_header(
    rows: list[_Row], header: bool | None
) -> tuple[list[str], list[_Row]]:
    """Get the columns' names and the rows of data, leaving out title rows."""
    n_filled = _usual(row.n_filled for row in rows)
    width = _usual(len(row.cells) for row in rows)
    start = next(
        i
        for i, row in enumerate(rows)
        if row.n_filled >= max(2, n_filled - 1) or len(row.cells) >= width
    )
    titles, first, rest = rows[:start], rows[start], rows[start + 1 :]
    if header is None:
        header = _is_header(first, rest)
    if not header:
        # Without a header, a "title" may be a first concept that lacks values.
        for title in titles:
            if title.padded or title.n_filled > 1:
                raise ValueError(
                    f"Row {title.number} has {title.n_filled} filled cells where the "
                    f"data have {n_filled}. If it is a title, give the option "
                    f"skip_rows={first.number - 1}. If not, look for missing values, "
                    "or for commas used both in numbers and between them."
                )
        return [""] * width, [first, *rest]
    if not rest:
        raise ValueError("The table has a header but no rows of data.")
    names = list(first.cells)
    if len(names) == width - 1 and names[0]:  # R gives its row names no header cell
        names.insert(0, "")
    for row in rest:
        if len(row.cells) > len(names):
            raise ValueError(
                f"Row {row.number} has {len(row.cells)} cells, but the header in row "
                f"{first.number} has {len(first.cells)}. Look for a separator inside "
                "a cell, or skip title rows with the option skip_rows."
            )
    return names, rest


def _is_header(first: _Row, rest: list[_Row]) -> bool:
    """Tell whether a row names the columns, or raise an error if in doubt."""
    if not rest:
        return not any(map(_NUMBER.fullmatch, first.cells))
    width = _usual(len(row.cells) for row in rest)
    below = next(row.cells for row in reversed(rest) if len(row.cells) == width)
    margin = next(i for i, cell in enumerate(below) if cell)
    cells = first.cells
    if len(cells) <= margin or not cells[margin]:  # an unnamed index
        return True
    above_numbers = [
        cell
        for cell, value in zip(cells[margin + 1 :], below[margin + 1 :], strict=False)
        if _NUMBER.fullmatch(value)
    ]
    numbers = [cell for cell in above_numbers if _NUMBER.fullmatch(cell)]
    words = [
        cell
        for cell in above_numbers
        if not _NUMBER.fullmatch(cell) and cell.lower() not in _MISSING
    ]
    if not numbers and (words or not above_numbers):
        return True
    values = pd.to_numeric([n.replace(",", ".") for n in numbers], errors="coerce")
    steps = np.diff(values)
    counts_up = len(steps) > 0 and numbers[0] in ("0", "1") and (steps == 1).all()
    # Columns may be named by times or frequencies, which rise as data seldom do.
    regular = len(steps) > 1 and ((values % 1 == 0).all() or np.ptp(steps) < 1e-9)
    rises = (regular or len(steps) > 5) and (steps > 0).all()
    usual_name = cells[margin].casefold() in LABEL_NAMES
    if usual_name and (counts_up or words) or (counts_up and len(numbers) > 7):
        return True
    # Whole numbers over rows that have none are more likely names than data.
    whole = all(map(str.isdecimal, numbers)) and not any(
        cell.lstrip("-").isdecimal() for row in rest for cell in row.cells[margin + 1 :]
    )
    if usual_name or words or counts_up or rises or whole:
        raise ValueError(
            f"Cannot tell whether row {first.number}, which starts with {cells[:4]}, "
            "is a header or data. Give the option header=True or header=False."
        )
    return False


def _find_decimal(data: list[_Row], may_be_european: bool) -> str:
    """Find the decimal mark, unless it may as well separate thousands."""
    marked = (
        (row.number, cell)
        for row in data
        for cell in row.cells[1:]
        if ("," in cell or "." in cell) and _NUMBER.fullmatch(cell)
    )
    doubtful = None
    for number, cell in marked:
        mark = "," if "," in cell else "."
        if not _MAYBE_THOUSANDS.fullmatch(cell):
            return mark
        if doubtful is None and (mark == "," or may_be_european):
            doubtful = number, cell, mark
    if doubtful:
        number, cell, mark = doubtful
        raise ValueError(
            f"In {cell!r} (row {number}), {mark!r} may mark decimals or thousands. "
            f"Give the option decimal={mark!r}, or save without thousands separators."
        )
    return "."


def _tidy_text(table: pd.DataFrame, decimal: str) -> pd.DataFrame:
    """Trim the cells that are still text, and give numbers among them a point."""
    for column, kind in table.dtypes.items():
        if pd.api.types.is_numeric_dtype(kind):
            continue
        values = table[column]
        text = values.astype(str).str.strip()
        if decimal == ",":
            is_number = text.str.fullmatch(_NUMBER.pattern, case=False, na=False)
            # Swapped, so that a number written with a point is still refused.
            swapped = text.str.translate(str.maketrans(",.", ".,"))
            text = text.mask(is_number, swapped)
        table[column] = text.where(values.notna() & (text != ""))
    return table
