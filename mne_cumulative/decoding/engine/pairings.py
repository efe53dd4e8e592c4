"""The targets of one fold under many pairings of brain data with features."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...features.targets import ConceptTargets
from .scores import Scoring


@dataclass(frozen=True)
class Pairings:
    """Targets, centred on the training concepts, for P pairings.

    Pairings that train on the same set of concepts share one target space.
    """

    spaces: np.ndarray  # (n_spaces, n_concepts, q)
    space: np.ndarray  # (P,)
    train: np.ndarray  # (P, n): the concepts that the training rows stand for
    test: np.ndarray  # (P, n_test)

    @classmethod
    def fit(
        cls, targets: ConceptTargets, train: np.ndarray, test: np.ndarray, axes: bool
    ) -> "Pairings":
        """Fit, or look up, the space of each row of ``train``."""
        masks, space = training_sets(train, len(targets.counts))
        fitted = [targets.fit(mask, axes) for mask in masks]
        n_columns = max(coordinates.shape[1] for coordinates in fitted)
        spaces = np.zeros((*masks.shape, n_columns))
        for padded, coordinates in zip(spaces, fitted, strict=True):
            padded[:, : coordinates.shape[1]] = coordinates
        spaces -= (masks[:, None] / train.shape[1]) @ spaces
        return cls(spaces, space, train, test)

    def __len__(self) -> int:
        return len(self.space)

    def split(self, size: int) -> Iterator["Pairings"]:
        """Yield runs of ``size`` pairings, or at least one."""
        size = max(1, size)
        for start in range(0, len(self), size):
            some = slice(start, start + size)
            yield Pairings(
                self.spaces, self.space[some], self.train[some], self.test[some]
            )

    def train_targets(self) -> np.ndarray:
        """Return the (P, n, q) targets of the training rows."""
        return self.spaces[self.space[:, None], self.train]

    def test_targets(self) -> np.ndarray:
        """Return the (P, n_test, q) targets of the test rows."""
        return self.spaces[self.space[:, None], self.test]

    def score(self, predictions: np.ndarray, scoring: Scoring) -> np.ndarray:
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
