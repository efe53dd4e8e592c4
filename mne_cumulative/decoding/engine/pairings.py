"""The targets of one fold under many pairings of brain data with features."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .confounds import regressors, residuals
from .scores import AnyScoring


class Targets(Protocol):
    """What the rows are paired with, as `ConceptTargets`."""

    def n_dimensions(self, axes: bool) -> int:
        """Return the most columns that `fit` can give."""

    def fit(self, train: np.ndarray, axes: bool = True) -> np.ndarray:
        """Return all rows' coordinates in the space of those marked in ``train``."""


@dataclass(frozen=True)
class Pairings:
    """Targets, centred on the training concepts, for P pairings.

    Pairings that train on the same set of concepts share one target space.
    """

    spaces: np.ndarray  # (n_spaces, n_concepts, q)
    space: np.ndarray  # (P,)
    train: np.ndarray  # (P, n): the concepts that the training rows stand for
    test: np.ndarray  # (P, n_test)
    stretch: np.ndarray | None = None  # (P, 1, 1): a factor for the training targets

    @classmethod
    def fit(
        cls,
        targets: Targets,
        train: np.ndarray,
        test: np.ndarray,
        n_concepts: int,
        axes: bool,
    ) -> "Pairings":
        """Fit, or look up, the space of each row of ``train``."""
        masks, space = training_sets(train, n_concepts)
        fitted = [targets.fit(mask, axes) for mask in masks]
        n_columns = max(coordinates.shape[1] for coordinates in fitted)
        spaces = np.zeros((*masks.shape, n_columns))
        for padded, coordinates in zip(spaces, fitted, strict=True):
            padded[:, : coordinates.shape[1]] = coordinates
        spaces -= (masks[:, None] / train.shape[1]) @ spaces
        return cls(spaces, space, train, test)

    @classmethod
    def as_given(
        cls, values: np.ndarray, train: np.ndarray, test: np.ndarray
    ) -> "Pairings":
        """Only centre (rows, q) ``values``, of which a pairing may repeat some."""
        spaces = values - values[train].mean(axis=1, keepdims=True)
        return cls(spaces, np.arange(len(train)), train, test)

    def without(self, confounds: np.ndarray, fixed: np.ndarray) -> "Pairings":
        """Pair the brain data with what the concepts' confounds leave of the targets.

        The regression is fitted on each space's training concepts. A ridge model
        ignores the part of its targets along ``fixed``, the training rows' own
        confounds. Permuted residuals have such a part and the true ones do not, so
        they are stretched to make up for it; the null would else be too narrow.
        """
        spaces, n = np.empty_like(self.spaces), self.train.shape[1]
        for index, first in enumerate(np.unique(self.space, return_index=True)[1]):
            others = np.delete(np.arange(len(confounds)), self.train[first])
            order = np.concatenate([np.sort(self.train[first]), others])
            columns = regressors(confounds[order], n)
            spaces[index, order] = residuals(self.spaces[index, order], columns, n)
        squares = np.einsum("scq,scq->sc", spaces, spaces)
        whole = squares[self.space[:, None], self.train].sum(axis=1)
        ignored = [
            np.linalg.norm(fixed.T @ spaces[space, rows]) ** 2
            for space, rows in zip(self.space, self.train, strict=True)
        ]
        kept = whole - ignored
        stretch = np.divide(whole, kept, out=np.ones(len(self)), where=kept > 0) ** 0.5
        return Pairings(
            spaces, self.space, self.train, self.test, stretch[:, None, None]
        )

    def __len__(self) -> int:
        return len(self.space)

    def split(self, size: int) -> Iterator["Pairings"]:
        """Yield runs of ``size`` pairings, or at least one."""
        size = max(1, size)
        for start in range(0, len(self), size):
            some = slice(start, start + size)
            stretch = None if self.stretch is None else self.stretch[some]
            yield Pairings(
                self.spaces,
                self.space[some],
                self.train[some],
                self.test[some],
                stretch,
            )

    def train_targets(self) -> np.ndarray:
        """Return the (P, n, q) targets of the training rows."""
        targets = self.spaces[self.space[:, None], self.train]
        return targets if self.stretch is None else targets * self.stretch

    def test_targets(self) -> np.ndarray:
        """Return the (P, n_test, q) targets of the test rows."""
        return self.spaces[self.space[:, None], self.test]

    def score(self, predictions: np.ndarray, scoring: AnyScoring) -> np.ndarray:
        """Score (P, ..., q) predictions, in which the test rows repeat."""
        truth = self.test_targets()[:, None]
        return scoring(predictions.reshape(len(self), -1, *truth.shape[2:]), truth)


def training_sets(train: np.ndarray, n_concepts: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct sets among the rows of ``train``, and each row's set."""
    masks = np.zeros((len(train), n_concepts), dtype=bool)
    np.put_along_axis(masks, train, True, axis=1)
    bits = np.packbits(masks, axis=1)
    keys = bits.view(f"V{bits.shape[1]}")[:, 0]
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return masks[first], inverse
