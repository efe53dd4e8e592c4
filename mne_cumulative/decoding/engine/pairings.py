"""The targets of one fold under many pairings of brain data with features."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from ...inputs import confound_basis
from .confounds import residuals
from .scores import AnyScoring

SPACE_BYTES = 32e6  # what a thread holds for the target spaces of its pairings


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
        n_rows: int,
        confounds: np.ndarray | None,
        as_given: bool,
    ) -> None:
        """With ``as_given``, targets are only centred, and may be repeated."""
        self.targets, self.n_rows = targets, n_rows
        self.confounds, self.as_given = confounds, as_given
        self._latest: tuple[bytes, Spaces] | None = None

    def chunks(self, train: np.ndarray, n_test: int, axes: bool) -> list[np.ndarray]:
        """Group the rows of ``train`` by training set, in runs that fit in memory."""
        _, space = training_sets(train, self.n_rows)
        order, q = np.argsort(space, kind="stable"), self.targets.n_dimensions(axes)
        # A space and any Gram matrix of it, and each pairing's test targets.
        n_values = self.n_rows * (q if self.as_given else q + self.n_rows)
        n_bytes = 8 * (n_values * space[order] + q * n_test * np.arange(len(order)))
        return np.split(order, np.flatnonzero(np.diff(n_bytes // SPACE_BYTES)) + 1)

    def pair(
        self, train: np.ndarray, test: np.ndarray, axes: bool, fixed: np.ndarray
    ) -> Pairings:
        """Return the pairings of a fold whose own regressors are ``fixed``."""
        if self.as_given:
            values = self.targets.fit(np.ones(self.n_rows, bool))
            spaces = Spaces(values - values[train].mean(axis=1, keepdims=True))
            return Pairings(spaces, np.arange(len(train)), train, test)
        masks, space = training_sets(train, self.n_rows)
        # Under leave-one-out, every fold's permutations meet the same training sets.
        key, latest = masks.tobytes(), self._latest
        if latest is None or latest[0] != key:
            latest = key, self._fit(masks, axes)
            if len(masks) > 1:
                self._latest = latest
        pairings = Pairings(latest[1], space, train, test)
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


def training_sets(train: np.ndarray, n_concepts: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct sets among the rows of ``train``, and each row's set."""
    masks = np.zeros((len(train), n_concepts), dtype=bool)
    masks.ravel()[train + n_concepts * np.arange(len(train))[:, None]] = True
    bits = np.packbits(masks, axis=1)
    keys = bits.view(f"V{bits.shape[1]}")[:, 0]
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return masks[first], inverse
