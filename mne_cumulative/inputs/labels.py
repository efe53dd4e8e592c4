"""When two concept labels are the same."""

import numbers
import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

Labels: TypeAlias = Sequence[Hashable] | np.ndarray | pd.Series | pd.Index


def label_key(label: object) -> str:
    """Return the text that identifies a label: 7, 7.0 and " 7" all give "7"."""
    if isinstance(label, bytes):
        label = label.decode()
    elif isinstance(label, float | np.floating) and float(label).is_integer():
        label = int(label)
    return unicodedata.normalize("NFC", str(label)).strip()


def is_missing(label: object) -> bool:
    """Tell NaN, None and empty text from labels. "NA" and "null" are words."""
    return bool(pd.isna(label)) or label_key(label) == ""


def as_labels(labels: Iterable[Hashable]) -> np.ndarray:
    """Return labels as a 1-D array of numbers or, if any is not a number, of text."""
    if isinstance(labels, str) or not isinstance(labels, Iterable):
        raise TypeError(f"Concept labels must be a sequence, got {labels!r}.")
    values = labels.tolist() if isinstance(labels, np.ndarray) else list(labels)
    if any(isinstance(value, list | tuple | np.ndarray) for value in values):
        raise ValueError("Concept labels must be one-dimensional: one label a row.")
    if missing := [row for row, value in enumerate(values) if is_missing(value)]:
        raise ValueError(f"Concept labels are missing in rows {list_labels(missing)}.")
    if all(isinstance(value, numbers.Real) for value in values):
        return np.array(values)
    text = [value if isinstance(value, str) else label_key(value) for value in values]
    return np.array(text, dtype=str)


def unique_labels(labels: Iterable[Hashable]) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct labels, sorted, and each label's index among them."""
    spellings, inverse = np.unique(as_labels(labels), return_inverse=True)
    if spellings.dtype.kind != "U":
        return spellings, inverse
    keys = [label_key(spelling) for spelling in spellings]
    # Whole numbers sort by value, so that 7 and "7" give the same order.
    ordered = sorted(
        set(keys),
        key=lambda key: (0, int(key), key) if _INTEGER.match(key) else (1, 0, key),
    )
    position = {key: index for index, key in enumerate(ordered)}
    merged = np.array([position[key] for key in keys])
    # Where spellings differ only in padding, the shortest is the clean one.
    shortest = np.lexsort((np.char.str_len(spellings), merged))
    first = np.searchsorted(merged[shortest], np.arange(len(ordered)))
    return spellings[shortest[first]], merged[inverse]


_INTEGER = re.compile(r"-?[0-9]{1,18}\Z")


def find_labels(wanted: Iterable[object], available: Iterable[object]) -> np.ndarray:
    """Return each wanted label's index in ``available``, or -1 if it has none.

    Case is ignored where exactly one available label then fits.
    """
    exact = {label_key(label): index for index, label in enumerate(available)}
    folded = defaultdict(list)
    for key, index in exact.items():
        folded[key.casefold()].append(index)

    def find(key: str) -> int:
        candidates = folded.get(key.casefold(), [])
        return exact.get(key, candidates[0] if len(candidates) == 1 else -1)

    return np.array([find(label_key(label)) for label in wanted], dtype=int)


def match_labels(
    wanted: Iterable[object], available: Iterable[object], what: str = "features"
) -> np.ndarray:
    """Return each wanted label's index in ``available``, or name those without."""
    wanted, available = list(wanted), list(available)
    indices = find_labels(wanted, available)
    if (indices < 0).any():
        missing = dict.fromkeys(wanted[row] for row in np.flatnonzero(indices < 0))
        raise ValueError(
            f"There are no {what} for {counted(len(missing), 'concept')}: "
            f"{list_labels(missing, 30)}. The {what} are for "
            f"{list_labels(dict.fromkeys(available), 5)}."
        )
    # "Dog" and "dog" as two concepts would put one in training and one in test.
    seen: dict[int, object] = {}
    for label, index in zip(wanted, indices, strict=True):
        if label_key(seen.setdefault(index, label)) != label_key(label):
            raise ValueError(
                f"The concepts {list_labels([seen[index], label])} differ only in "
                f"case and match the same {what}. Spell them alike if they are one "
                f"concept, or give each its own {what}."
            )
    return indices


def look_up_categories(
    labels: np.ndarray, categories: Mapping[Hashable, Hashable]
) -> np.ndarray:
    """Return each concept's category, as text."""
    known = {label: name for label, name in categories.items() if not is_missing(name)}
    names = np.array([label_key(name) for name in known.values()])
    return names[match_labels(labels, known, "categories")]


def resolve_labels(
    labels: Iterable[Hashable], known: Iterable[Hashable]
) -> list[Hashable]:
    """Reduce each name such as "run1/dog" to its one tag that is a ``known`` concept.

    This is the labelling rule of every function.
    """
    keys = dict.fromkeys(label_key(label).casefold() for label in known)
    return [_resolve_tags(label, keys) for label in labels]


def _resolve_tags(label: Hashable, known: dict[str, None]) -> Hashable:
    """Return the one tag of a name whose case-folded key is ``known``, or the name."""
    if not isinstance(label, str) or label_key(label).casefold() in known:
        return label
    tags = [tag for tag in label.split("/") if label_key(tag).casefold() in known]
    if len(set(tags)) > 1:
        raise ValueError(
            f"The tags {list_labels(tags)} of {str(label)!r} all have features, so its "
            "concept is ambiguous. Give one label a trial as concepts."
        )
    return tags[0] if tags else label


def counted(count: int, noun: str) -> str:
    """Write "1 channel" or "2 channels"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def list_labels(labels: Iterable[object], limit: int = 10) -> str:
    """Format labels for a message, with a count in place of a long tail."""
    shown = [
        repr(label.item() if isinstance(label, np.generic) else label)
        for label in labels
    ]
    more = f" and {len(shown) - limit} more" if len(shown) > limit else ""
    return ", ".join(shown[:limit]) + more
