"""The targets of one fold under many pairings of brain data with features."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from ...inputs import confound_basis
from .confounds import residuals
from .scores import AnyScoring

Split = tuple[np.ndarray, np.ndarray]

SPACE_BYTES = 32e6  # what a thread holds for the target spaces of its pairings
SHARED_BYTES = 128e6  # and what all share for one feature space, if that is all of it


class Targets(Protocol):
    """What the rows are paired with, as `ConceptTargets`."""

    def n_dimensions(self, axes: bool) -> int:
        """Return the most columns that `fit` can give."""

    def fit(self, train: np.ndarray, axes: bool = True) -> np.ndarray:
        """Return all rows' coordinates in the space of those marked in ``train``."""


@dataclass(frozen=True)
class Spaces:
    """Every concept's targets in some spaces, each centred on its training concepts."""

    coordinates: np.ndarray  # (n_spaces, n_concepts, q)

    @cached_property
    def grams(self) -> np.ndarray:
        """The (n_spaces, n_concepts, n_concepts) inner products."""
        return self.coordinates @ self.coordinates.mT


@dataclass(frozen=True)
class Pairings:
    """The targets of P pairings. Those with the same training set share a space."""

    spaces: Spaces
    space: np.ndarray  # (P,)
    train: np.ndarray  # (P, n): the concepts that the training rows stand for
    test: np.ndarray  # (P, n_test)
    stretch: np.ndarray | None = None  # (P, 1, 1): a factor for the training targets

    @property
    def n_targets(self) -> int:
        """The number of dimensions, q."""
        return self.spaces.coordinates.shape[2]

    def __len__(self) -> int:
        return len(self.space)

    def split(self, size: int) -> Iterator["Pairings"]:
        """Yield runs of ``size`` pairings, or at least one."""
        size = max(1, size)
        for start in range(0, len(self), size):
            some = slice(start, start + size)
            stretch = None if self.stretch is None else self.stretch[some]
            rows = self.space[some], self.train[some], self.test[some]
            yield Pairings(self.spaces, *rows, stretch)

    def train_targets(self) -> np.ndarray:
        """Return the (P, n, q) targets of the training rows."""
        targets = self.spaces.coordinates[self.space[:, None], self.train]
        return targets if self.stretch is None else targets * self.stretch

    def test_targets(self) -> np.ndarray:
        """Return the (P, n_test, q) targets of the test rows."""
        return self.spaces.coordinates[self.space[:, None], self.test]

    def score(self, predictions: np.ndarray, scoring: AnyScoring) -> np.ndarray:
        """Score (P, ..., q) predictions, in which the test rows repeat."""
        truth = self.test_targets()[:, None]
        return scoring(predictions.reshape(len(self), -1, *truth.shape[2:]), truth)


class Pairer:
    """Makes the `Pairings` of one feature space, for all folds."""

    def __init__(
        self,
        targets: Targets,
        sets: np.ndarray,
        axes: bool,
        confounds: np.ndarray | None,
        as_given: bool,
    ) -> None:
        """Prepare for ``sets``, the `training_sets` of all folds' permutations.

        With ``as_given``, targets are only centred, and may be repeated.
        """
        self.targets, self.n_rows, self.axes = targets, sets.shape[1], axes
        self.confounds, self.as_given = confounds, as_given
        q = targets.n_dimensions(axes)
        # A space, and any Gram matrix of it.
        self._space_bytes = 8 * self.n_rows * (q if as_given else q + self.n_rows)
        # Under leave-one-out, every fold's permutations meet the same few sets.
        self._shared: tuple[np.ndarray, Spaces] | None = None
        if 0 < len(sets) * self._space_bytes <= SHARED_BYTES:
            self._shared = _keys(sets), self._fit(sets, axes)

    def runs(
        self, orders: np.ndarray, split: Split, fixed: np.ndarray
    ) -> Iterator[tuple[np.ndarray, Pairings]]:
        """Yield indices of ``orders`` and their pairings, by training set.

        Each run fits in memory. ``fixed`` are the fold's own regressors.
        """
        _, space = training_sets(orders, split[0])
        by_set = np.argsort(space, kind="stable")
        q = self.targets.n_dimensions(self.axes)
        n_bytes = 8 * q * len(split[1]) * np.arange(len(by_set))  # of the test targets
        if self._shared is None:
            n_bytes += self._space_bytes * space[by_set]
        cuts = np.flatnonzero(np.diff(n_bytes // SPACE_BYTES)) + 1
        for run in np.split(by_set, cuts):
            yield run, self.pair(orders[run], split, self.axes, fixed, self._shared)

    def pair(
        self,
        orders: np.ndarray,
        split: Split,
        axes: bool,
        fixed: np.ndarray,
        shared: tuple[np.ndarray, Spaces] | None = None,
    ) -> Pairings:
        """Return the pairings that (P, n_rows) ``orders`` make of a fold.

        Their spaces are fitted, or else found by their keys among the ``shared``.
        """
        train, test = (orders.take(rows, axis=1) for rows in split)
        if self.as_given:
            values = self.targets.fit(np.ones(self.n_rows, bool))
            spaces = Spaces(values - values[train].mean(axis=1, keepdims=True))
            return Pairings(spaces, np.arange(len(train)), train, test)
        masks, space = training_sets(orders, split[0])
        if shared is None:
            spaces = self._fit(masks, axes)
        else:
            keys, spaces = shared
            space = np.searchsorted(keys, _keys(masks))[space]
        pairings = Pairings(spaces, space, train, test)
        if self.confounds is None:
            return pairings
        return replace(pairings, stretch=_stretch(pairings, fixed))

    def _fit(self, masks: np.ndarray, axes: bool) -> Spaces:
        """Fit each space, and take from it what its concepts' confounds explain."""
        fitted = [self.targets.fit(mask, axes) for mask in masks]
        spaces = np.zeros((*masks.shape, max(each.shape[1] for each in fitted)))
        for padded, each, mask in zip(spaces, fitted, masks, strict=True):
            each = each - (mask / mask.sum()) @ each
            if self.confounds is not None:
                order, n = np.argsort(~mask, kind="stable"), mask.sum()
                columns = confound_basis(self.confounds[order], n)
                each[order] = residuals(each[order], columns, n)
            padded[:, : each.shape[1]] = each
        return Spaces(spaces)


def _stretch(pairings: Pairings, fixed: np.ndarray) -> np.ndarray:
    """Return the factors that make up for what the training rows' confounds take.

    A ridge model ignores the part of its targets along ``fixed``. Permuted residuals
    have such a part and the true ones do not, so the null would else be too narrow.
    """
    whole, ignored = np.empty((2, len(pairings)))
    for index, one in enumerate(pairings.split(1)):
        (targets,) = one.train_targets()
        along = fixed.T @ targets
        whole[index], ignored[index] = np.vdot(targets, targets), np.vdot(along, along)
    kept = whole - ignored
    return (
        np.divide(whole, kept, out=1 + 0 * kept, where=kept > 0)[:, None, None] ** 0.5
    )


def training_sets(orders: np.ndarray, train: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return masks of the distinct sets that orders put in ``train``, and which."""
    masks = np.ones(orders.shape, dtype=bool)
    np.put_along_axis(masks, np.delete(orders, train, axis=1), False, axis=1)
    _, first, inverse = np.unique(_keys(masks), return_index=True, return_inverse=True)
    return masks[first], inverse


def all_training_sets(orders: np.ndarray, splits: list[Split]) -> np.ndarray:
    """Return the distinct masks of all folds, in order of their `_keys`."""
    each = [_keys(training_sets(orders, train)[0]) for train, _ in splits]
    bits = np.unique(np.concatenate(each))[:, None].view(np.uint8)
    return np.unpackbits(bits, axis=1, count=orders.shape[1]).view(bool)


def _keys(masks: np.ndarray) -> np.ndarray:
    bits = np.packbits(masks, axis=1)
    return bits.view(f"V{bits.shape[1]}")[:, 0]
