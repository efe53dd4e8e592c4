"""Averaging each concept's trials, without those that are far too large."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import mne
import numpy as np

from .._progress import advance, bar
from .._resources import check_memory
from .labels import (
    Labels,
    find_labels,
    is_missing,
    label_key,
    list_labels,
    resolve_labels,
    unique_labels,
)
from .trials import Trials

_FEWEST_TO_JUDGE = 5  # trials; the median of fewer says little
_MOST_FOR_NOISE = 1500  # channels; more are sources, whose noise is of low rank


@dataclass(frozen=True)
class Averages:
    """Each concept's mean, and which trials went into it."""

    data: np.ndarray  # (n_concepts, n_channels, n_times)
    concepts: np.ndarray
    rows: np.ndarray  # each trial's concept, or -1 if it was left out
    counts: np.ndarray
    excluded: tuple[int, ...]  # the trials left out for their size
    lost: tuple[str, ...]  # the concepts that had no other trials
    noise: np.ndarray | None


def label_trials(trials: Trials, known: Labels) -> tuple[np.ndarray, np.ndarray]:
    """Return the concepts, and each trial's index among them (-1 with no label)."""
    labelled = np.flatnonzero([not is_missing(label) for label in trials.labels])
    if not len(labelled):
        raise ValueError("No trial has a concept label; check concepts.")
    rows = np.full(len(trials.labels), -1)
    if len(labelled) < len(rows):
        mne.utils.warn(
            f"{len(rows) - len(labelled)} of {len(rows)} trials have no concept label "
            "(NaN or empty) and are left out."
        )
    labels = [trials.labels[trial] for trial in labelled]
    concepts, rows[labelled] = unique_labels(resolve_labels(labels, known))
    if len(known) and (find_labels(concepts, known) < 0).all():
        for name, column in () if trials.metadata is None else trials.metadata.items():
            if (find_labels(column, known) >= 0).mean() > 0.5:
                raise ValueError(
                    f"There are no features for the labels {list_labels(concepts, 3)}, "
                    f"but there are for the metadata column {name!r}. Give "
                    f"concepts={name!r} (--concepts {name})."
                )
    return concepts, rows


@bar("Reading")
def average_trials(
    trials: Trials,
    concepts: np.ndarray,
    rows: np.ndarray,
    reject: float | None,
    reduce: Callable[[np.ndarray], np.ndarray] = np.asarray,
    noise: bool = False,
    skip: int = 0,
) -> Averages:
    """Average ``reduce(trial)`` by concept; a concept with no trial left is dropped.

    The first ``skip`` of its times count for neither its size nor the noise.
    """
    stored = None
    if not trials.rereadable and (reject or noise):
        size = 8 * len(rows) * len(trials.ch_names) * reduce(trials.times).size
        check_memory(size, "Keeping the trials", "Use reject=None, or average first.")
        stored = [reduce(array) for array in trials.read()]
    share = 1 / (len(rows) * (1 + noise))  # of each trial, each time that it is read

    def read() -> Iterator[tuple[np.ndarray, int, float]]:
        arrays = stored or map(reduce, trials.read())
        for array, row, weight in zip(arrays, rows, trials.weights, strict=True):
            advance(share)
            if row >= 0:
                yield array, row, weight

    data, counts, moments = _average(read(), len(concepts), skip)
    excluded = np.empty(0, int)
    lost: tuple[str, ...] = ()
    if reject:
        large = _find_large(moments, trials.ch_types, reject)
        excluded = np.flatnonzero(rows >= 0)[large]
    if len(excluded):
        rows = np.where(np.isin(np.arange(len(rows)), excluded), -1, rows)
        kept, rows[rows >= 0] = np.unique(rows[rows >= 0], return_inverse=True)
        lost = tuple(map(label_key, np.setdiff1d(concepts, concepts[kept])))
        mne.utils.logger.warning(
            f"Leaving out {len(excluded)} of {len(rows)} trials, over {reject:g} times "
            f"the median RMS: number {list_labels(excluded)}, counting from 0. "
            + (f"No trial is left of {list_labels(lost)}. " if lost else "")
            + "reject=None (--keep-all-trials) keeps them."
        )
        concepts = concepts[kept]
        data, counts, _ = _average(read(), len(concepts), skip)
    covariances = _noise(read(), data, counts, skip) if noise else None
    return Averages(
        data, concepts, rows, counts, tuple(excluded.tolist()), lost, covariances
    )


def _average(
    trials: Iterable[tuple[np.ndarray, int, float]], n_concepts: int, skip: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return means, counts, and each trial's mean and variance in each channel."""
    sums, counts, moments = np.empty(0), np.zeros(n_concepts), []
    with np.errstate(invalid="ignore", over="ignore"):
        for array, row, weight in trials:
            if not sums.size:
                sums = np.zeros((n_concepts, *array.shape))
            sums[row] += array if weight == 1 else weight * array
            counts[row] += weight
            array = array[:, skip:]
            mean = array.sum(axis=1) / array.shape[1]
            power = np.vecdot(array, array) / array.shape[1]
            moments.append((mean, np.maximum(power - mean**2, 0)))
        sums /= counts[:, None, None]
    return sums, counts, np.swapaxes(moments, 0, 1)


def _find_large(moments: np.ndarray, types: np.ndarray, limit: float) -> np.ndarray:
    """Mark trials whose RMS in some channel type is over ``limit`` times the median."""
    means, variances = moments
    large = np.zeros(len(means), dtype=bool)
    if len(means) < _FEWEST_TO_JUDGE or not np.isfinite(variances).all():
        return large
    # A channel's offset is no activity, and would hide an artefact.
    power = variances + (means - np.median(means, axis=0)) ** 2
    for name in np.unique(types):
        rms = np.sqrt(power[:, types == name].mean(axis=1))
        if (typical := np.median(rms)) > 0:
            large |= rms > limit * typical
    return large


def _noise(
    trials: Iterable[tuple[np.ndarray, int, float]],
    means: np.ndarray,
    counts: np.ndarray,
    skip: int,
) -> np.ndarray | None:
    """Estimate `ConceptData.noise` from the residuals; None without any repeats."""
    n_concepts, n_channels, _ = means.shape
    if n_channels > _MOST_FOR_NOISE:
        return None
    size = 8 * n_concepts * n_channels**2
    check_memory(size, "The channels' noise covariances", "Use fewer channels.")
    products = np.zeros((n_concepts, n_channels, n_channels))
    repeats = np.full(n_concepts, -1)
    for array, row, weight in trials:
        residual = (array - means[row])[:, skip:] * weight**0.5
        products[row] += residual @ residual.T
        repeats[row] += 1
    if not repeats.any():
        return None
    products *= ((repeats > 0) / (np.maximum(repeats, 1) * counts))[:, None, None]
    return products
