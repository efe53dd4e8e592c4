"""Find the header and the data in a text or spreadsheet file; pandas reads them.

``csv.Sniffer`` cannot do this: titles and decimal commas mislead it.
"""

import csv
import re
import warnings
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from statistics import mode

import numpy as np
import pandas as pd

from .columns import LABEL_NAMES, Table
from .options import OptionError, Reading

_SHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
TABLES = (".csv", ".tsv", ".tab", ".txt", *_SHEETS)
_NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|true|false", re.I)
_MAYBE_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_MISSING = {"", "na", "nan", "n/a", "#n/a", "null", "none", "inf", "-inf", "-", "?"}

# The rows that are not empty, by their number from 1, as editors count.
_Rows = dict[int, list[str]]


def read_table(fname: Path, reading: Reading) -> Table:
    """Read a table whose layout is decided on its first 30 rows."""
    if is_sheet := fname.suffix.lower() in _SHEETS:
        grid = _read_sheet(fname, reading.sheet)
        rows, sep = _filled_rows(grid, reading.skip_rows, 30), ","
    else:
        # Commas and spaces also occur inside cells, so they are tried last.
        seps = reading.sep or "\t;|, "
        rows, sep = _split_lines(fname, reading.encoding, seps, reading.skip_rows, 30)
    if _usual(map(_width, rows.values())) < 2:
        raise OptionError(
            "Found no rows with a label and numbers. If the cells are not separated "
            "by commas, semicolons, tabs or spaces, give the option sep.",
            "sep",
        )
    names, data = _split_header(rows, reading.header)
    decimal = reading.decimal or _find_decimal(data, may_be_european=sep in "\t;")
    start = min(data)
    names += [""] * (max(map(len, data.values())) - len(names))
    if is_sheet:
        cells = pd.DataFrame(np.where(grid == "", np.nan, grid)[start - 1 :])
    else:
        # Labels are read as text, so that "007" and "1e3" stay as they were written.
        as_text = [i for i, name in enumerate(names) if name.casefold() in LABEL_NAMES]
        cells = pd.read_csv(
            fname,
            sep=sep,
            decimal=decimal,
            encoding=reading.encoding,
            names=range(len(names)),
            skiprows=start - 1,
            skipinitialspace=True,
            skip_blank_lines=False,
            keep_default_na=False,
            na_values=[""],
            converters=dict.fromkeys([_margin(data[start]), *as_text], str),
            low_memory=False,
        )
    cells.index += start
    return Table(_tidy_text(cells.infer_objects(), decimal), names)


def read_label_table(fname: Path, reading: Reading) -> Table:
    """Read labels, one a line, that have a header only if it names their column."""
    rows, _ = _split_lines(fname, reading.encoding, "\t;,", 0, None)
    cells = pd.DataFrame(rows.values(), list(rows))
    cells = (
        cells.T.reset_index(drop=True).set_axis([0], axis=1)
        if len(cells) == 1
        else cells
    )
    first = cells.head(1).fillna("").to_numpy().ravel().tolist()
    usual = any(cell.casefold().removesuffix("s") in LABEL_NAMES for cell in first)
    if usual or first[:1] == [""] or reading.labels in first:
        return Table(_tidy_text(cells[1:].copy(), "."), first)
    return Table(_tidy_text(cells, "."), [""] * len(first) if first[1:] else ["label"])


def _read_sheet(fname: Path, sheet: str | int | None) -> np.ndarray:
    chosen = None if sheet is None else [sheet]
    # pandas leaves calamine a deprecated default, for merged cells.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        sheets = pd.read_excel(
            fname, chosen, engine="calamine", header=None, dtype=object, na_filter=False
        )
    filled = [name for name, cells in sheets.items() if cells.size]
    if len(filled) != 1:
        raise OptionError(
            f"Expected one sheet with data, found {filled}. Choose one with the option "
            "sheet.",
            "sheet",
        )
    return sheets[filled[0]].to_numpy()


def _split_lines(
    fname: Path, encoding: str, separators: str, skip_rows: int, n_rows: int | None
) -> tuple[_Rows, str]:
    """Return the rows under the first separator that splits most of them."""
    tried = []
    for sep in separators:
        with open(fname, encoding=encoding, newline="") as file:
            lines = csv.reader(file, delimiter=sep, skipinitialspace=True)
            try:
                tried.append(rows := _filled_rows(lines, skip_rows, n_rows))
            except csv.Error:  # with the wrong separator, a long row is one huge cell
                continue
        if _usual(map(_width, rows.values())) > 1:
            return rows, sep
    return tried[0] if tried else {}, separators[0]


def _filled_rows(
    rows: Iterable[Iterable[object]], skip_rows: int, n_rows: int | None
) -> _Rows:
    texts = enumerate(([str(cell).strip() for cell in row] for row in rows), 1)
    return dict(islice(((n, c) for n, c in texts if n > skip_rows and any(c)), n_rows))


def _margin(cells: list[str]) -> int:
    return next(index for index, cell in enumerate(cells) if cell)


def _width(cells: list[str]) -> int:
    return len(cells) - _margin(cells[::-1])


def _usual(counts: Iterable[int]) -> int:
    """Return the most frequent count; in a tie, that of the later rows."""
    return mode(list(counts)[::-1] or [0])


def _split_header(rows: _Rows, header: bool | None) -> tuple[list[str], _Rows]:
    """Return the columns' names and the rows of data, leaving out title rows."""
    filled = {number: sum(map(bool, cells)) for number, cells in rows.items()}
    n_filled, width = _usual(filled.values()), _usual(map(_width, rows.values()))
    top = next(
        n for n in rows if filled[n] >= max(2, n_filled - 1) or _width(rows[n]) >= width
    )
    first = rows[top][: _width(rows[top])]
    rest = {number: cells for number, cells in rows.items() if number > top}
    if not (_is_header(top, first, rest) if header is None else header):
        # Without a header, a "title" may be a first concept that lacks values.
        for number, cells in rows.items():
            if number < top and (filled[number] > 1 or not cells[-1]):
                raise OptionError(
                    f"Row {number} has {filled[number]} filled cells where the data "
                    f"have {n_filled}. If it is a title, give the option skip_rows="
                    f"{top - 1}. If not, look for missing values, or for commas used "
                    "both in numbers and between them.",
                    "skip_rows",
                )
        return [], {top: rows[top], **rest}
    if not rest:
        raise ValueError("The table has a header but no rows of data.")
    # R gives its row names no header cell.
    names = ["", *first] if len(first) == width - 1 and first[0] else first
    for number, cells in rest.items():
        if _width(cells) > len(names):
            raise OptionError(
                f"Row {number} has {_width(cells)} cells, but the header in row {top} "
                f"has {len(first)}. Look for a separator inside a cell, or skip title "
                "rows with the option skip_rows.",
                "skip_rows",
            )
    return names, rest


def _is_header(number: int, cells: list[str], rest: _Rows) -> bool:
    """Tell whether a row names the columns, or raise an error if in doubt."""
    if not rest:
        return not any(map(_NUMBER.fullmatch, cells))
    width = _usual(map(_width, rest.values()))
    below = next(row for row in reversed(rest.values()) if _width(row) == width)
    start = _margin(below) + 1
    if len(cells) < start or not cells[start - 1]:  # an unnamed index
        return True
    pairs = zip(cells[start:], below[start:], strict=False)
    above = [cell for cell, value in pairs if _NUMBER.fullmatch(value)]
    numbers = list(filter(_NUMBER.fullmatch, above))
    words = {cell.lower() for cell in set(above).difference(numbers)} - _MISSING
    if not numbers and (words or not above):
        return True
    values = pd.to_numeric([n.replace(",", ".") for n in numbers], errors="coerce")
    steps = np.diff(values)
    counts_up = len(steps) > 0 and numbers[0] in ("0", "1") and (steps == 1).all()
    usual_name = cells[start - 1].casefold() in LABEL_NAMES
    if usual_name and (counts_up or words) or (counts_up and len(numbers) > 7):
        return True
    # Columns may be named by times or frequencies, which rise as data seldom do.
    regular = len(steps) > 1 and ((values % 1 == 0).all() or np.ptp(steps) < 1e-9)
    rises = (regular or len(steps) > 5) and (steps > 0).all()
    # Whole numbers over rows that have none are more likely names than data.
    whole = all(map(str.isdecimal, numbers)) and not any(
        cell.lstrip("-").isdecimal() for row in rest.values() for cell in row[start:]
    )
    if usual_name or words or counts_up or rises or whole:
        raise OptionError(
            f"Cannot tell whether row {number}, which starts with {cells[:4]}, is a "
            "header or data. Give the option header=True or header=False.",
            "header",
        )
    return False


def _find_decimal(data: _Rows, may_be_european: bool) -> str:
    """Find the decimal mark, unless it may as well separate thousands."""
    doubt = ""
    for number, cell in ((n, cell) for n, row in data.items() for cell in row[1:]):
        mark = "," if "," in cell else "."
        if mark in cell and _NUMBER.fullmatch(cell):
            if not _MAYBE_THOUSANDS.fullmatch(cell):
                return mark
            if mark == "," or may_be_european:
                doubt = doubt or (
                    f"In {cell!r} (row {number}), {mark!r} may mark decimals or "
                    f"thousands. Give the option decimal={mark!r}, or save without "
                    "thousands separators."
                )
    if doubt:
        raise OptionError(doubt, "decimal")
    return "."


def _tidy_text(cells: pd.DataFrame, decimal: str) -> pd.DataFrame:
    """Trim the cells that are still text, and give numbers among them a point."""
    for column in cells.select_dtypes(exclude=["number", "bool"]):
        text = cells[column].astype(str).str.strip()
        if decimal == ",":
            is_number = text.str.fullmatch(_NUMBER.pattern, case=False, na=False)
            # Swapped, so that a number written with a point is still refused.
            text = text.mask(is_number, text.str.translate(str.maketrans(",.", ".,")))
        cells[column] = text.where(cells[column].notna() & (text != ""))
    return cells
