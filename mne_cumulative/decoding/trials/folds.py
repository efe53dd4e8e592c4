"""Which trials are held out together, and which are averaged."""

import numbers
import zlib
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from scipy import sparse
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

from ...inputs import ConceptData, counted, label_key, list_labels, unique_labels
from ..engine import Split
from ..folds import MIN_TRAINING, Folds, Splitter, ask_splitter, name_splitter
from .settings import TrialSettings

_FEWEST_TO_CORRELATE = 3
_IF_ONLY_ONE = dict(
    trial='Drop it or, if the target holds numbers, give scoring="correlation".',
    group="That cannot be both trained and tested on.",
)


def make_folds(data: ConceptData, settings: TrialSettings) -> Folds:
    """Split the trials as ``cv`` asks, and refuse folds that cannot be scored."""
    cv, groups = settings.cv, data.categories
    codes = unique_labels(data.concepts)[1]
    if isinstance(cv, numbers.Integral):
        _check_counts(data, int(cv), settings)
        splits = _stratified(codes, groups, int(cv), settings.has_classes)
        name = f"{cv} stratified folds" if groups is None else f"{cv} folds of groups"
    elif isinstance(cv, Splitter) and not isinstance(cv, str):
        y = codes if settings.has_classes else data.concepts
        splits, name = ask_splitter(cv, len(y), y, groups), name_splitter(cv)
    elif isinstance(cv, Iterable) and not isinstance(cv, str):
        splits = _without_excluded(cv, data)
        name = counted(len(splits), "given fold")
    else:
        raise TypeError(f"cv must be a number of folds or a splitter, got {cv!r}.")
    if not splits:
        raise ValueError("cv gives no folds.")
    splits = [(np.unique(train), np.unique(test)) for train, test in splits]
    for split in splits:
        _check_fold(data, split, settings)
    return Folds(splits, name, by_category=groups is not None)


def is_constant(target: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Mark the trials in whose group the target has just one value."""
    _, first, group = np.unique(groups, return_index=True, return_inverse=True)
    return np.bincount(group, target != target[first][group])[group] == 0


def random_keys(labels: np.ndarray, seed: int, count: int) -> np.ndarray:
    """Draw (count, labels) numbers. A label gets the same in every participant."""
    seeds = ([seed, zlib.crc32(label_key(label).encode())] for label in labels)
    return np.array([np.random.default_rng(each).random(count) for each in seeds]).T


def _stratified(
    codes: np.ndarray, groups: np.ndarray | None, n_folds: int, has_classes: bool
) -> list[Split]:
    """Sort the trials or groups by target, at random in a tie, and deal them out."""
    # Fixed seeds give every run the same folds.
    if groups is None:
        first = unit = np.arange(len(codes))
        keys = np.random.default_rng(0).random(len(codes))
    elif is_constant(codes, groups).all():
        labels, first, unit = np.unique(groups, return_index=True, return_inverse=True)
        keys = random_keys(labels, 0, 1)[0]
    else:
        splitter = StratifiedGroupKFold if has_classes else GroupKFold
        return ask_splitter(splitter(n_folds), len(codes), codes, groups)
    fold = (np.lexsort((keys, codes[first])).argsort() % n_folds)[unit]
    return [
        (np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(n_folds)
    ]


def _without_excluded(splits: Iterable[Split], data: ConceptData) -> list[Split]:
    """Turn indices of the recording's trials into rows of the data."""
    rows = trial_rows(data)
    try:
        pairs = [(rows[train], rows[test]) for train, test in splits]
    except (IndexError, TypeError, ValueError):
        raise ValueError(
            f"cv must hold pairs of training and test indices of {len(rows)} trials."
        ) from None
    return [(train[train >= 0], test[test >= 0]) for train, test in pairs]


def trial_rows(data: ConceptData) -> np.ndarray:
    """Return each trial's row in the data, or -1 if it was left out."""
    n_rows = len(data.concepts)
    rows = np.full(n_rows + len(data.excluded_trials), -1)
    rows[np.setdiff1d(np.arange(len(rows)), data.excluded_trials)] = np.arange(n_rows)
    return rows


def _check_counts(data: ConceptData, n_folds: int, settings: TrialSettings) -> None:
    """Refuse a number of folds that the trials or groups cannot fill."""
    if n_folds < 2:
        raise ValueError(f"cv must be at least 2, got {n_folds}.")
    units = {"trial": np.arange(len(data.concepts))}
    if data.categories is not None:
        units["group"] = data.categories
    for noun, unit in units.items():
        subject, count = "the recording", len(np.unique(unit))
        if settings.has_classes and count >= n_folds:
            classes = np.unique(data.concepts)
            counts = [len(np.unique(unit[data.concepts == name])) for name in classes]
            subject = f"the class {list_labels(classes[[np.argmin(counts)]])}"
            count = min(counts)
        if count < n_folds:
            remedy = f"Use cv={count}." if count > 1 else _IF_ONLY_ONE[noun]
            raise ValueError(
                f"Too few {noun}s for {n_folds} folds: {subject} has only "
                f"{counted(count, noun)}. {remedy}"
            )


def _check_fold(data: ConceptData, split: Split, settings: TrialSettings) -> None:
    (train, test), target, groups = split, data.concepts, data.categories
    if (shared := np.intersect1d(train, test)).size:
        raise ValueError(
            f"A fold trains and tests on the trials {list_labels(shared)}."
        )
    if groups is not None and len(
        shared := np.intersect1d(groups[train], groups[test])
    ):
        raise ValueError(
            f"A fold trains and tests on the groups {list_labels(shared)}. Give cv as "
            "a number, or a splitter that keeps groups apart."
        )
    unit = "trials" if groups is None else "groups"
    for rows, verb, fewest in [
        (test, "tests", 2 if settings.has_classes else _FEWEST_TO_CORRELATE),
        (train, "trains", MIN_TRAINING),
    ]:
        lacking = np.setdiff1d(target, target[rows])
        if settings.has_classes and lacking.size:
            problem = f"no trial of the classes {list_labels(lacking)}"
        elif len(rows) < fewest:
            problem = f"only {counted(len(rows), 'trial')}"
        elif len(np.unique(target[rows])) < 2:
            problem = "only one value of the target"
        else:
            continue
        raise ValueError(
            f"Too few {unit} in a fold: it {verb} on {problem}, so it cannot be "
            "scored. Give cv as a smaller number of folds."
        )


def pseudo_trials(data: ConceptData, splits: list[Split], size: int) -> np.ndarray:
    """Return each trial's pseudo-trial, whose members no fold or group separates."""
    roles = np.zeros((len(data.concepts), len(splits)), int)
    for column, (train, test) in zip(roles.T, splits, strict=True):
        column[train], column[test] = 1, 2
    labels = [data.concepts, *([] if data.categories is None else [data.categories])]
    codes = [np.unique(each, return_inverse=True)[1] for each in labels]
    cells = np.unique(np.column_stack([*codes, roles]), axis=0, return_inverse=True)[1]
    rng, rows, n_rows = np.random.default_rng(0), np.empty(len(cells), int), 0
    for cell in range(cells.max() + 1):
        members = rng.permutation(np.flatnonzero(cells == cell))
        if not (count := round(len(members) / size)):
            raise ValueError(
                f"Too few trials for pseudo_trials={size}: the class "
                f"{list_labels(data.concepts[members[:1]])} has only {len(members)} "
                "that share a group and all their folds. Use fewer, or fewer folds."
            )
        rows[members] = n_rows + np.arange(len(members)) % count
        n_rows += count
    return rows


def average_rows(
    data: ConceptData, folds: Folds, into: np.ndarray
) -> tuple[ConceptData, Folds]:
    """Average the rows with the same number in ``into``, and renumber the folds."""
    if np.array_equal(into, np.arange(len(into))):
        return data, folds
    counts = np.bincount(into, data.counts)
    weights = data.counts / counts[into]
    matrix = sparse.csr_array((weights, (into, np.arange(len(into)))))
    means = {
        name: (matrix @ values.reshape(len(into), -1)).reshape(-1, *values.shape[1:])
        for name in ("data", "before", "confounds")
        if (values := getattr(data, name)) is not None
    }
    sequence = None if data.sequence is None else np.append(into, -1)[data.sequence]
    firsts = data.take(np.unique(into, return_index=True)[1])
    splits = [(np.unique(into[a]), np.unique(into[b])) for a, b in folds.splits]
    return (
        replace(firsts, counts=counts, sequence=sequence, **means),
        replace(folds, splits=splits),
    )
