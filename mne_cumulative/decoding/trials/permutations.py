"""Permutations of a target that leave the design as it was.

What moves is a *unit*: a whole group if the target is constant in it, and otherwise a
trial, which stays in its group. For the refit test a unit also stays in its fold.
Stratified folds are chosen by looking at the target, so only then does each
permutation have the true one's folds, with the same classes to train and test on.
"""

import numpy as np

from ..._resources import check_memory
from ...inputs import ConceptData
from ..folds import Folds
from .folds import is_constant, random_keys


def find_units(data: ConceptData) -> np.ndarray:
    """Return the number of each row's unit."""
    rows = np.arange(len(data.concepts))
    if data.categories is None:
        return rows
    _, first, group = np.unique(data.categories, return_index=True, return_inverse=True)
    leaders = np.where(is_constant(data.concepts, group), first[group], rows)
    return np.unique(leaders, return_inverse=True)[1]


def permute_units(
    units: ConceptData, folds: Folds, within_folds: bool, count: int, seed: int
) -> tuple[np.ndarray, str]:
    """Return (count, n_units) orders, and what they shuffle.

    Units that are never tested stay, so that a single fold needs no refits.
    """
    n, groups = len(units.concepts), units.categories
    check_memory(24 * count * n, "The permutations", "Use fewer.")
    trains, tests = zip(*folds.splits, strict=True)
    tested = np.concatenate(tests)
    # Folds whose test trials overlap would leave next to nothing to exchange.
    within_folds &= len(tests) > 1 and np.bincount(tested).max() == 1
    strata = np.isin(np.arange(n), np.concatenate(trains)).astype(int)
    if within_folds:
        strata[tested] = np.repeat(np.arange(len(tests)), list(map(len, tests)))
    keys = np.random.default_rng([seed, 1]).random((count, n))
    scheme = "within folds" if within_folds else "over the tested trials"
    if groups is not None:
        whole = is_constant(units.concepts, groups)
        strata[~whole] = -1 - np.unique(groups[~whole], return_inverse=True)[1]
        keys[:, whole] = random_keys(groups[whole], seed, count)
        between = "between the groups of a fold" if within_folds else "between groups"
        ways = {"within groups": not whole.all(), between: whole.any()}
        scheme = " and ".join(way for way, is_used in ways.items() if is_used)
    orders, tested = np.tile(np.arange(n), (count, 1)), np.unique(tested)
    for stratum in np.unique(strata[tested]):
        members = tested[strata[tested] == stratum]
        # The smallest key takes the smallest target. So a stimulus gets much the same
        # target in all participants, even if they lack different ones.
        by_target = members[units.concepts[members].argsort(kind="stable")]
        orders[:, members] = by_target[keys[:, members].argsort(axis=1).argsort(axis=1)]
    return orders, scheme


def expand(orders: np.ndarray, unit: np.ndarray) -> np.ndarray:
    """Turn orders of units into orders of rows; a smaller group's rows repeat."""
    by_unit, sizes = unit.argsort(kind="stable"), np.bincount(unit)
    starts = np.cumsum(sizes) - sizes
    place = by_unit.argsort() - starts[unit]
    partner = orders[:, unit]
    return by_unit[starts[partner] + place % sizes[partner]]
