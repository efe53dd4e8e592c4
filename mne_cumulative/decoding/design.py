"""Lining up training data, test data and folds on one list of concepts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from mne.utils import logger

from ..features.space import FeatureSpace
from ..features.targets import ConceptTargets
from ..inputs import (
    ConceptData,
    as_labels,
    confound_basis,
    list_labels,
    look_up_categories,
    match_labels,
    same_times,
)
from ..inputs.labels import find_labels
from .engine import Scoring
from .engine.denoise import Denoiser, fit_denoiser
from .engine.fold_scores import TrialTargets
from .folds import Folds, check_sizes, make_folds
from .settings import Settings

_MOST_TO_REFIT = 150  # concepts, or folds; beyond it refits take from minutes to hours


@dataclass(frozen=True)
class Design:
    """Concepts, the tested ones first, with their data and folds."""

    concepts: np.ndarray
    categories: np.ndarray | None
    n_trials: np.ndarray  # of the tested concepts, in the test data
    train_data: np.ndarray  # (n_concepts, n_bins, n_channels); zero where absent
    test_data: np.ndarray
    folds: Folds
    refits: bool  # whether the decoder is refitted under each permutation
    confounds: np.ndarray | None  # (n_concepts, n_confounds)
    noise: np.ndarray | None  # of the training data, as in `ConceptData`
    counts: np.ndarray  # likewise
    before: tuple[np.ndarray, np.ndarray] | None  # as the data, before the stimulus
    sequence: np.ndarray | None  # each test trial's row (or -1), in order

    def fit_denoiser(self, train: np.ndarray) -> Denoiser:
        """Fit the spatial filter on the training data of the rows ``train``."""
        return fit_denoiser(self.train_data, self.noise, self.counts, train)


@dataclass(frozen=True)
class Plan:
    """A design, what is decoded in it, and the permutations that make the null."""

    design: Design
    targets: Sequence[ConceptTargets | TrialTargets]
    permutations: np.ndarray  # (n_permutations, n_tested)
    within_categories: bool = False
    keep_predictions: bool = False

    @cached_property
    def orders(self) -> np.ndarray:
        """Whose target each row gets: in truth, and then under each permutation."""
        count, n_tested = self.permutations.shape
        orders = np.tile(np.arange(len(self.design.concepts)), (1 + count, 1))
        orders[1:, :n_tested] = self.permutations
        return orders


def match_recordings(
    train: ConceptData, test: ConceptData
) -> tuple[ConceptData, ConceptData]:
    """Keep the channels that two recordings share, matched by name."""
    if not same_times(train.times, test.times):
        raise ValueError(
            f"The training windows end from {train.times[0]:g} to {train.times[-1]:g} "
            f"s, and the test windows from {test.times[0]:g} to {test.times[-1]:g} s. "
            "Set tmin and tmax to a range that both recordings cover."
        )
    in_test = set(test.ch_names)
    shared = [name for name in train.ch_names if name in in_test]
    if not shared:
        raise ValueError(
            "The training and test data share no good channel: they have "
            f"{list_labels(train.ch_names, 3)}, and {list_labels(test.ch_names, 3)}."
        )
    if lost := sorted(in_test.symmetric_difference(train.ch_names)):
        logger.info(f"Leaving out channels not in both recordings: {list_labels(lost)}")
    return train.pick(shared), test.pick(shared)


def make_design(
    train: ConceptData,
    test: ConceptData | None,
    transfer: bool,
    spaces: list[FeatureSpace],
    settings: Settings,
) -> Design:
    """Plan the folds; see `decode_concepts` for ``test`` and ``transfer``."""
    is_test_set = test is not None and not transfer
    test, scoring = test or train, Scoring(settings.scoring)
    fixed = test.concepts if is_test_set else settings.test_set
    for space in spaces:
        scoring.check(space.targets(test.concepts).n_dimensions(True))
    # Two spellings are one concept if they find the same features.
    train_ids = match_labels(train.concepts, spaces[0].labels)
    test_ids = match_labels(test.concepts, spaces[0].labels)
    extra = ~np.isin(train_ids, test_ids)
    if is_test_set and not extra.all():
        raise ValueError(
            f"The test set shares the concepts {list_labels(train.concepts[~extra])} "
            "with the training data, so they would not be unseen. Drop them from "
            "one side, or pass the data as transfer_to."
        )
    ids = np.concatenate([test_ids, train_ids[extra]])
    concepts = as_labels([*test.concepts, *train.concepts[extra]])
    categories = _categories(train, test, extra, concepts, spaces)
    n_candidates = len(test_ids)
    if fixed is None:
        of_candidates = None if categories is None else categories[:n_candidates]
        folds = make_folds(settings.cv, test.concepts, of_candidates, scoring)
    elif settings.cv is not None:
        raise ValueError("Give either cv or test_set, not both.")
    else:
        wanted = as_labels(fixed)
        # A concept may have lost its trials, or only others in a study may have it.
        pool = () if settings.concept_pool is None else settings.concept_pool
        excused = find_labels(wanted, [*test.excluded_concepts, *pool]) >= 0
        wanted = wanted[~excused | (find_labels(wanted, test.concepts) >= 0)]
        held_out = np.unique(match_labels(wanted, test.concepts, "trials"))
        rest = np.delete(np.arange(n_candidates), held_out)
        folds = Folds([(rest, held_out)], "fixed test set")
    trainable = np.isin(ids, train_ids)
    splits = []
    for rows, held_out in folds.splits:
        untested = np.arange(n_candidates, len(ids))
        if folds.by_category and categories is not None:
            untested = untested[~np.isin(categories[untested], categories[held_out])]
        splits.append((np.concatenate([rows[trainable[rows]], untested]), held_out))
    check_sizes(splits, scoring)

    tested = np.unique(np.concatenate([held_out for _, held_out in splits]))
    order = np.concatenate([tested, np.delete(np.arange(len(ids)), tested)])
    position = np.argsort(order)
    splits = [(np.sort(position[a]), np.sort(position[b])) for a, b in splits]
    ids = ids[order]

    def spread(name: str) -> tuple[np.ndarray, np.ndarray]:
        """Return both recordings' (concepts, bins, channels)."""
        ours = _spread(getattr(train, name).mT, train_ids, ids)
        if test is train:
            return ours, ours
        return ours, _spread(getattr(test, name).mT, test_ids, ids)

    refits = settings.refit
    if refits is None:
        is_free = len(splits) == 1
        refits = (
            settings.paper or is_free or max(len(ids), len(splits)) <= _MOST_TO_REFIT
        )
    confounds = None
    if train.confounds is not None:
        tables = [
            pd.DataFrame(d.confounds, columns=d.confound_names) for d in (test, train)
        ]
        confounds = pd.concat([tables[0], tables[1][extra]]).fillna(0).to_numpy()[order]
        _check_something_is_left(confounds, spaces, concepts[order])
    bins_before = {
        None if d.before is None else d.before.shape[2] for d in (train, test)
    }
    return Design(
        concepts[order],
        None if categories is None else categories[order],
        test.counts[tested],
        *spread("data"),
        replace(folds, splits=splits),
        refits,
        confounds,
        None if train.noise is None else _spread(train.noise, train_ids, ids),
        _spread(train.counts, train_ids, ids),
        spread("before") if None not in bins_before and len(bins_before) == 1 else None,
        # Drift in one recording says nothing about another.
        np.append(position, -1)[test.sequence]
        if test is train and test.sequence is not None
        else None,
    )


def _check_something_is_left(
    confounds: np.ndarray, spaces: list[FeatureSpace], concepts: np.ndarray
) -> None:
    basis = confound_basis(confounds)
    for space in spaces:
        vectors = space.targets(concepts).fit(np.ones(len(concepts), bool), axes=False)
        left = vectors - basis @ (basis.T @ vectors)
        if np.linalg.norm(left) < 1e-6 * np.linalg.norm(vectors):
            raise ValueError(
                "The confounds determine the features, so nothing is left to decode. "
                "Leave the features' own columns out of the confounds."
            )


def _categories(
    train: ConceptData,
    test: ConceptData,
    extra: np.ndarray,
    concepts: np.ndarray,
    spaces: list[FeatureSpace],
) -> np.ndarray | None:
    if train.categories is not None and test.categories is not None:
        return np.concatenate([test.categories, train.categories[extra]])
    for space in spaces:
        if (categories := space.categories) is not None:
            return look_up_categories(concepts, categories)
    return None


def _spread(values: np.ndarray, ids: np.ndarray, all_ids: np.ndarray) -> np.ndarray:
    """Return ``values`` with a row for each of ``all_ids``, zero where it has none."""
    spread = np.zeros((len(all_ids), *values.shape[1:]))
    sorter = np.argsort(all_ids)
    spread[sorter[np.searchsorted(all_ids, ids, sorter=sorter)]] = values
    return spread
