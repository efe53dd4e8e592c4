"""Drawing the pairings of brain data with features that make the null."""

import zlib

import numpy as np

from .._resources import check_memory
from ..inputs import match_labels, unique_labels
from .design import Design
from .folds import needs_categories
from .settings import Settings

_MIN_FOLD_TO_PERMUTE_WITHIN = 10


def draw_permutations(design: Design, settings: Settings) -> tuple[np.ndarray, str]:
    """Return (n_permutations, n_tested) orders, and what was shuffled."""
    n_permutations, pool = settings.n_permutations, settings.concept_pool
    n_tested = len(design.n_trials)
    tests = [test for _, test in design.folds.splits]
    large_folds = min(map(len, tests)) >= _MIN_FOLD_TO_PERMUTE_WITHIN
    groups: dict[str | int, np.ndarray]
    if settings.within_categories:
        if design.categories is None:
            raise needs_categories(f"permute={settings.permute!r}")
        tested = design.categories[:n_tested]
        groups = {name: np.flatnonzero(tested == name) for name in np.unique(tested)}
        scheme = "within categories"
    elif design.refits and design.folds.random and large_folds and pool is None:
        # Each fold then keeps its target space, so that is fitted only once.
        groups, scheme = dict(enumerate(tests)), "within folds"
    else:
        groups = {"all": np.arange(n_tested)}
        scheme = "over the test concepts" if len(tests) == 1 else "over all concepts"
    check_memory(24 * n_permutations * n_tested, "The permutations", "Use fewer.")
    permutations = np.empty((n_permutations, n_tested), dtype=np.intp)
    for name, group in groups.items():
        rng = np.random.default_rng([settings.seed, zlib.crc32(str(name).encode())])
        labels = design.concepts[group]
        candidates = labels if pool is None else unique_labels(pool)[0]
        orders = np.tile(np.arange(len(candidates)), (n_permutations, 1))
        members = match_labels(labels, candidates, "entries of concept_pool")
        permutations[:, group] = group[restrict(rng.permuted(orders, axis=1), members)]
    return permutations, scheme


def restrict(orders: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Follow each permutation's cycles past non-members; this keeps it uniform."""
    position = np.full(orders.shape[1], -1)
    position[members] = np.arange(len(members))
    partners = orders[:, members]
    while (outside := position[partners] < 0).any():
        partners[outside] = orders[outside.nonzero()[0], partners[outside]]
    return position[partners]
