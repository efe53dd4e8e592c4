"""Model RDMs, from feature spaces or from arrays with labels."""

from collections.abc import Hashable, Iterable, Mapping
from typing import TypeVar

import numpy as np
from scipy.spatial.distance import squareform

from ..features import FeatureSpace
from ..inputs import Labels, as_labels, match_labels, unique_labels

KERNEL_METRICS = ("spearman", "pearson")
JOINT_METRICS = ("partial", "partial-spearman")

Name = TypeVar("Name", bound=Hashable)
Value = TypeVar("Value")
Model = FeatureSpace | np.ndarray
Features = Model | Mapping[Name, Model]


class Models:
    """One model or a dict of them, checked before any work on the brain data."""

    def __init__(self, features: Features, labels_rdm_model: Labels | None) -> None:
        self._several = isinstance(features, Mapping)
        self._models: dict[Hashable, Model] = (
            dict(features) if isinstance(features, Mapping) else {None: features}
        )
        if not self._models or not all(
            isinstance(model, Model) for model in self._models.values()
        ):
            raise TypeError(
                "features must be a FeatureSpace, a model RDM as an array, or a dict "
                "of these."
            )
        self.known: list[Hashable] = []
        for name, model in self._models.items():
            if isinstance(model, FeatureSpace):
                self.known.extend(model.labels)
            else:
                self._labels = _check_labels(labels_rdm_model)
                self._models[name] = _as_square(model, len(self._labels), name)
                self.known.extend(self._labels)

    def rdms(self, concepts: np.ndarray, rsa_metric: str) -> np.ndarray:
        """Return the condensed RDMs over ``concepts``, shape (n_models, n_pairs)."""
        if len(concepts) < 3:
            raise ValueError(f"RSA needs at least 3 concepts, got {len(concepts)}.")
        if rsa_metric in JOINT_METRICS and len(self._models) < 2:
            raise ValueError(f"{rsa_metric=} needs a dict of at least two models.")
        rdms = []
        for name, model in self._models.items():
            if isinstance(model, FeatureSpace):
                square = model.rdm(concepts)
            else:
                rows = match_labels(concepts, self._labels, "model RDM rows")
                square = model[np.ix_(rows, rows)]
            rdm = squareform(square, checks=False)
            if not np.isfinite(rdm).all():
                raise ValueError(f"{_title(name)} holds NaN or infinite values.")
            if not np.ptp(rdm):
                raise ValueError(
                    f"{_title(name)} has the same distance between all concepts, so "
                    "nothing can correlate with it."
                )
            rdms.append(rdm)
        return np.array(rdms)

    def like_features(self, results: Iterable[Value]) -> Value | dict[Hashable, Value]:
        """Return a result for each model, as a dict if the models came as one."""
        named = dict(zip(self._models, results, strict=True))
        return named if self._several else named[None]


def known_labels(features: Features | None) -> list[Hashable]:
    """List the labels that have features, which tell concepts from other tags."""
    return [] if features is None else Models(features, None).known


def _title(name: object) -> str:
    return "The model RDM" if name is None else f"The model RDM {name!r}"


def _check_labels(labels: Labels | None) -> np.ndarray:
    if labels is None:
        raise ValueError(
            "A model RDM is joined to the data by label: give the concept of each of "
            "its rows as labels_rdm_model. For feature vectors, use FeatureSpace."
        )
    labels = as_labels(labels)
    if len(unique_labels(labels)[0]) < len(labels):
        raise ValueError("labels_rdm_model lists a concept more than once.")
    return labels


def _as_square(rdm: np.ndarray, n_labels: int, name: object) -> np.ndarray:
    rdm = np.asarray(rdm, dtype=np.float64)
    n_pairs = n_labels * (n_labels - 1) // 2
    if rdm.shape == (n_pairs,):
        return squareform(rdm)
    if rdm.shape != (n_labels, n_labels):
        raise ValueError(
            f"{_title(name)} has shape {rdm.shape}, and the {n_labels} labels of "
            f"labels_rdm_model need ({n_labels}, {n_labels}) or ({n_pairs},)."
        )
    tolerance = 1e-6 * np.abs(rdm[np.isfinite(rdm)]).max(initial=0)
    if not np.allclose(rdm, rdm.T, rtol=0, atol=tolerance, equal_nan=True):
        raise ValueError(f"{_title(name)} is not symmetric.")
    return rdm
