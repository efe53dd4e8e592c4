"""The options of reading features; signatures, docs and flags follow from them."""

from argparse import BooleanOptionalAction
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

from .._files import PathLike
from .._options import number_or_text, option
from .targets import Components

Columns = Hashable | Iterable[Hashable]
_SETTINGS = ("n_components", "standardize", "metric")
OF_FEATURES_ONLY = ("vectors", "ignore", "categories", "labels_file", *_SETTINGS)
_COLUMN = dict(type=number_or_text, metavar="COLUMN")


class OptionError(ValueError):
    """Ambiguous input; ``options`` names the keyword arguments that settle it."""

    def __init__(self, message: str, *options: str) -> None:
        super().__init__(message)
        self.options = options


def yes_or_no(text: str) -> bool:
    """Read a command-line answer."""
    return bool(("no", "yes").index(text))


@dataclass(frozen=True, kw_only=True)
class Roles:
    """What a table's columns are, and the settings of the space made from them."""

    labels: Hashable = option(
        None,
        "str | int | None",
        "The column of concept labels. None takes the one that holds text.",
        **_COLUMN,
    )
    vectors: Columns = option(
        None,
        "list of str | list of int | None",
        "The columns of features. None takes all the others.",
        nargs="+",
        **_COLUMN,
    )
    ignore: Columns = option(
        None,
        "list of str | list of int | None",
        "Columns that are not features, such as item numbers.",
        nargs="+",
        **_COLUMN,
    )
    categories: Hashable = option(
        None,
        "str | int | None",
        'The column of categories. None takes a text column named "category".',
    )
    n_components: Components = option(
        None,
        'int | "all" | None',
        'How many principal components to keep in each fold, or "all".',
        type=number_or_text,
        metavar="N",
    )
    standardize: bool | None = option(
        None,
        "bool | None",
        """Whether to z-score the features for RSA too, or, as they are already scaled,
        not even for decoding. See :class:`FeatureSpace`.""",
        action=BooleanOptionalAction,
    )
    metric: str | None = option(
        None,
        "str | None",
        "The features' distance in RSA: cosine, correlation, euclidean or cityblock.",
        metavar="NAME",
    )

    def settings(self) -> dict[str, Any]:
        """Return the settings of a `FeatureSpace` that were given."""
        return {n: value for n in _SETTINGS if (value := getattr(self, n)) is not None}


@dataclass(frozen=True, kw_only=True)
class Reading(Roles):
    """Also, how a file is laid out."""

    labels_file: PathLike | None = option(
        None,
        "path-like | None",
        """For a bare matrix, a text file with each row's label on a line. ``labels``
        and ``categories`` are then its columns.""",
        metavar="FILE",
    )
    header: bool | None = option(
        None,
        "bool | None",
        "Whether a table's first row, after any titles, names the columns.",
        type=yes_or_no,
        metavar="{yes,no}",
    )
    skip_rows: int = option(
        0, "int", "The number of rows to ignore at the top.", type=int, metavar="N"
    )
    sep: str | None = option(
        None,
        "str | None",
        "The character between a text table's cells.",
        type=lambda text: text.replace(r"\t", "\t"),
    )
    decimal: str | None = option(
        None, '"." | "," | None', "A table's decimal mark.", metavar="MARK"
    )
    encoding: str = option(
        "utf-8-sig",
        "str",
        "The encoding of text. The default is UTF-8, with any byte order mark.",
        metavar="NAME",
    )
    sheet: str | int | None = option(
        None, "str | int | None", "The sheet of a workbook.", type=number_or_text
    )

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ',', got {self.decimal!r}.")
        if self.sep is not None and len(self.sep) != 1:
            raise ValueError(f"sep must be one character, got {self.sep!r}.")
        if self.skip_rows < 0:
            raise ValueError(f"skip_rows must not be negative, got {self.skip_rows}.")
        try:
            "a".encode(self.encoding)
        except LookupError:
            raise ValueError(f"There is no encoding {self.encoding!r}.") from None
