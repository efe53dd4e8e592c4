"""The way into, and back out of, one fitted target space."""

import numpy as np

from .._scaling import average_runs
from ..inputs import Labels, match_labels
from .space import FeatureSpace
from .targets import standardize


class ScaledTargets:
    """Feature vectors, z-scored on the training ``rows``."""

    def __init__(self, rows: np.ndarray, features: FeatureSpace | None = None) -> None:
        self.features = features
        rescale = features is None or features.standardize is not False
        self.mean, self.scale = standardize(np.array(rows, float), len(rows), rescale)

    def transform(self, vectors: np.ndarray) -> np.ndarray:
        """Return the coordinates of (n, n_features) vectors."""
        return (vectors - self.mean) * self.scale

    def locate(self, concepts: Labels) -> np.ndarray:
        """Return the coordinates of concepts."""
        assert self.features is not None
        return self.transform(self.features.means(concepts))

    def inverse_transform(self, coordinates: np.ndarray) -> np.ndarray:
        """Return (..., n_features) vectors in the features' units."""
        return coordinates / np.where(self.scale, self.scale, np.inf) + self.mean


class ProjectedTargets:
    """Principal components of the exemplars of the training ``concepts``."""

    def __init__(self, features: FeatureSpace, concepts: Labels) -> None:
        self.features = features
        # Over all the concepts, every fold and participant finds the same cache.
        targets = features.targets(features.labels)
        train = np.zeros(len(features.labels), dtype=bool)
        train[match_labels(concepts, features.labels)] = True
        self.rows, self.counts = targets.rows, targets.counts
        self.is_training = np.repeat(train, self.counts)
        self.components = targets.components(train)

    def locate(self, concepts: Labels) -> np.ndarray:
        """Return the coordinates of concepts."""
        coordinates = average_runs(self.components, self.counts)
        return coordinates[match_labels(concepts, self.features.labels)]

    def inverse_transform(self, coordinates: np.ndarray) -> np.ndarray:
        """Return (..., n_features) vectors in the features' units.

        They are mixtures of the training rows, so the axes, which can be as large
        as the features themselves, are never stored.
        """
        scores = self.components[self.is_training]
        mixture = (coordinates / (scores**2).sum(axis=0)) @ scores.T
        mixture += (1 - mixture.sum(axis=-1, keepdims=True)) / len(scores)
        flat = mixture.reshape(-1, len(scores))
        rows, vectors = self.rows[self.is_training], self.features.vectors
        blocks = [
            flat @ vectors[rows, start : start + 4096]
            for start in range(0, vectors.shape[1], 4096)
        ]
        return np.hstack(blocks).reshape(*mixture.shape[:-1], -1)


def fit_targets(
    features: FeatureSpace, concepts: Labels
) -> ScaledTargets | ProjectedTargets:
    """Fit the target space of ``features`` on the training ``concepts``."""
    if features.n_components is not None:
        return ProjectedTargets(features, concepts)
    return ScaledTargets(features.vectors[features._rows(concepts)[0]], features)
