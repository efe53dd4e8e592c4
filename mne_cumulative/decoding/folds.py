"""Which concepts are held out together."""

import copy
import itertools
import math
import numbers
import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np
from sklearn.model_selection import KFold

from ..inputs import list_labels
from .engine import Scoring, Split

MIN_TRAINING = 3
_MAX_LEAVE_ONE_OUT = 150
_MAX_LEAVE_TWO_OUT = 80
_MAX_INDICES = 5e7  # folds times concepts


@runtime_checkable
class Splitter(Protocol):
    """What is needed of a scikit-learn splitter."""

    def split(
        self, X: np.ndarray, y: np.ndarray | None, groups: np.ndarray | None
    ) -> Iterable[Split]:
        """Yield training and test indices."""


CV = int | str | Splitter | Iterable[Split] | None


@dataclass(frozen=True)
class Folds:
    """Training and test indices of concepts, and how they came about."""

    splits: list[Split]
    name: str
    random: bool = False  # disjoint folds that know nothing about the concepts
    by_category: bool = False  # a tested category is never trained on


def make_folds(
    cv: CV, concepts: np.ndarray, categories: np.ndarray | None, scoring: Scoring
) -> Folds:
    """Split ``concepts`` as ``decode``'s ``cv`` asks."""
    n = len(concepts)
    if n <= MIN_TRAINING:
        raise ValueError(
            f"Too few concepts: decoding needs at least {MIN_TRAINING + 1}, and the "
            f"data have {n}: {list_labels(concepts)}. Does concepts name the right "
            "labels?"
        )
    if cv is None:
        cv = _default_cv(n, scoring)
    if isinstance(cv, numbers.Integral):
        if not 2 <= int(cv) <= n:
            raise ValueError(f"cv must be from 2 to the {n} concepts, got {cv}.")
        # A fixed seed gives every participant and every run the same folds.
        splitter = KFold(int(cv), shuffle=True, random_state=0)
        return Folds(list(splitter.split(concepts)), f"{cv} random folds", True)
    if isinstance(cv, str):
        splits = _collect(_named_splits(cv, n, categories), concepts)
        return Folds(splits, cv, by_category=cv == "leave-one-category-out")
    if isinstance(cv, Splitter):
        splits = _collect(_split_concepts(cv, n, categories), concepts)
        by_category = categories is not None and not any(
            np.isin(categories[test], categories[train]).any() for train, test in splits
        )
        is_random = type(cv) is KFold and vars(cv)["shuffle"]
        return Folds(splits, name_splitter(cv), is_random, by_category)
    if not isinstance(cv, Iterable):
        raise TypeError(f"cv must be a number, a name or a splitter, got {cv!r}.")
    splits = _collect(cv, concepts)
    return Folds(splits, f"{len(splits)} given folds")


def name_splitter(cv: Splitter) -> str:
    """Return a splitter's description, which is the same in every run."""
    return re.sub(r" at 0x\w+", "", " ".join(repr(cv).split()))


def ask_splitter(
    cv: Splitter, n: int, y: np.ndarray | None, groups: np.ndarray | None
) -> list[Split]:
    """Return a splitter's folds of ``n`` rows, and leave its random state as it is."""
    rows, cv = np.zeros((n, 1)), copy.deepcopy(cv)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The groups parameter is ignored")
        if hasattr(cv, "get_n_splits"):
            _check_count(cv.get_n_splits(rows, y, groups), n)
        return list(cv.split(rows, y, groups=groups))


def _split_concepts(cv: Splitter, n: int, categories: np.ndarray | None) -> list[Split]:
    try:
        return ask_splitter(cv, n, categories, categories)
    except (TypeError, ValueError) as error:
        if (
            categories is None
            and "cv=10" not in str(error)
            and re.search(
                "group|stratified|none", f"{type(cv).__name__} {error}".lower()
            )
        ):
            raise needs_categories(f"cv={cv!r}") from error
        raise


def _default_cv(n: int, scoring: Scoring) -> int | str:
    if scoring.k is not None:
        return int(np.clip(n // max(10, 2 * scoring.k), 2, 10))
    if scoring.is_distance:
        return "leave-one-out" if n <= _MAX_LEAVE_ONE_OUT else 10
    return "leave-two-out" if n <= _MAX_LEAVE_TWO_OUT else 10


def needs_categories(what: str) -> ValueError:
    """Return the error for an option that cannot work without categories."""
    return ValueError(
        f"{what} needs each concept's category. Give categories, or use features "
        "that have them."
    )


def _named_splits(cv: str, n: int, categories: np.ndarray | None) -> Iterable[Split]:
    tests: Iterable[np.ndarray | tuple[int, ...]]
    if cv == "leave-one-category-out":
        if categories is None:
            raise needs_categories(f"cv={cv!r}")
        tests = (np.flatnonzero(categories == name) for name in np.unique(categories))
    elif cv in ("leave-one-out", "leave-two-out"):
        size = 1 if cv == "leave-one-out" else 2
        _check_count(math.comb(n, size), n)
        tests = itertools.combinations(range(n), size)
    else:
        raise ValueError(
            "cv must be 'leave-one-out', 'leave-two-out', 'leave-one-category-out', "
            f"a number of folds or a scikit-learn splitter, got {cv!r}."
        )
    return ((np.delete(np.arange(n), test), np.array(test)) for test in tests)


def _check_count(n_folds: int, n_rows: int) -> None:
    if n_folds * n_rows > _MAX_INDICES:
        raise ValueError(
            f"cv makes {n_folds:,} folds, which would not finish. Use cv=10."
        )


def _collect(splits: Iterable[Split], concepts: np.ndarray) -> list[Split]:
    everything = np.arange(len(concepts))
    collected: list[Split] = []
    for train, test in splits:
        try:
            train, test = np.unique(everything[train]), np.unique(everything[test])
        except IndexError:
            raise ValueError(
                f"The folds in cv must index the {len(concepts)} concepts, sorted by "
                "label, and not the trials."
            ) from None
        if (shared := np.intersect1d(train, test, assume_unique=True)).size:
            raise ValueError(
                f"A fold trains and tests on {list_labels(concepts[shared])}."
            )
        collected.append((train, test))
    return collected


def check_sizes(splits: list[Split], scoring: Scoring) -> None:
    """Refuse folds too small to train on or to score."""
    if not splits:
        raise ValueError("cv gives no folds.")
    if (fewest := min(len(train) for train, _ in splits)) < MIN_TRAINING:
        raise ValueError(
            f"Too few concepts: a fold trains on {fewest}, and needs at least "
            f"{MIN_TRAINING}."
        )
    if (fewest := min(len(test) for _, test in splits)) < scoring.min_candidates:
        raise ValueError(
            f"scoring={scoring.name!r} needs {scoring.min_candidates} or more concepts "
            f"held out together, and a fold has {fewest}. Use cv=None or fewer folds."
        )
