"""Model RDMs, from feature spaces or from arrays with labels."""

from collections.abc import Hashable, Iterable, Mapping
from typing import TypeVar

import numpy as np
from scipy.spatial.distance import squareform

from ..features import FeatureSpace
from ..inputs import (
    Labels,
    as_labels,
    counted,
    match_labels,
    remove_confounds,
    unique_labels,
)
from ..inputs.confounds import check_confounds
from .distances import project

JOINT_METRICS = ("partial", "partial-spearman")
KERNEL_METRICS = ("spearman", "pearson", *JOINT_METRICS)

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

    def rdms(
        self, concepts: np.ndarray, rsa_metric: str, mapping: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the condensed RDMs over ``concepts``, shape (n_models, n_pairs).

        ``mapping``, from `confound_mapping`, takes them to its fewer rows.
        """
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
            if mapping is not None:
                # Cosine and correlation distances already are squared distances.
                plain = isinstance(model, FeatureSpace) and model.metric == "euclidean"
                rdm = project(rdm**2 if plain else rdm, mapping)
            rdms.append(rdm)
        return np.array(rdms)

    def rivals(
        self, index: int, concepts: np.ndarray, n_columns: int
    ) -> tuple[np.ndarray, list[str], list[int]]:
        """Take up to ``n_columns`` principal components from the other feature spaces.

        Returns the components, words for them, and the indices of the other models
        that they do not exhaust.
        """
        names, everything = list(self._models), np.ones(len(concepts), dtype=bool)
        components, left = {}, []
        for other, model in enumerate(self._models.values()):
            if other != index and isinstance(model, FeatureSpace):
                vectors = model.targets(concepts).fit(everything, axes=False)
                axes, sizes, _ = np.linalg.svd(vectors, full_matrices=False)
                components[other] = axes[:, sizes > 1e-6 * sizes[0]]
            elif other != index:
                left.append(other)
        columns, words = [np.empty((len(concepts), 0))], []
        # The narrowest go first, and leave what they do not need to the others.
        narrowest = sorted(components, key=lambda other: components[other].shape[1])
        for place, other in enumerate(narrowest):
            taken = components[other][:, : n_columns // (len(narrowest) - place)]
            columns.append(taken)
            n_columns -= taken.shape[1]
            if taken.shape == components[other].shape:
                words.append(str(names[other]))
            else:
                count = counted(taken.shape[1], "leading component")
                words.append(f"{count} of {names[other]}")
                left.append(other)
        return np.hstack(columns), words, left

    def like_features(self, results: Iterable[Value]) -> Value | dict[Hashable, Value]:
        """Return a result for each model, as a dict if the models came as one."""
        named = dict(zip(self._models, results, strict=True))
        return named if self._several else named[None]


class Comparison:
    """How brain RDMs are scored against model RDMs of shape (n_models, n_pairs)."""

    def __init__(self, rdms: np.ndarray, rsa_metric: str) -> None:
        from .kernel import unit_rdms

        if rsa_metric not in KERNEL_METRICS:
            raise ValueError(
                f"rsa_metric must be in {KERNEL_METRICS}, got {rsa_metric!r}."
            )
        self.ranked = rsa_metric.endswith("spearman")
        self.partial = rsa_metric in JOINT_METRICS
        self.units = unit_rdms(rdms, self.ranked)
        if self.partial:
            among = np.nan_to_num(self.units @ self.units.T)
            if np.linalg.eigvalsh(among)[0] < 1e-9:
                raise ValueError(
                    "One model's RDM follows from the others or from the confounds, so "
                    "there is no partial correlation. Leave that model out."
                )
            self._precision = np.linalg.inv(among)

    def finish(self, correlations: np.ndarray) -> np.ndarray:
        """Turn plain correlations r (..., n_models) into the scores.

        With P the inverse of the models' correlation matrix, a regression on all has
        weights b = P r, and leaves 1 - b.r unexplained. Model j alone adds
        b_j**2 / P_jj, and its partial correlation squared is that as a share of what
        the others leave.
        """
        if not self.partial:
            return correlations
        weights = correlations @ self._precision
        left = np.maximum(1 - np.vecdot(weights, correlations), 1e-14)
        unique = weights / np.sqrt(self._precision.diagonal())
        return unique / np.sqrt(left[..., np.newaxis] + unique**2)

    def sides(self, brain: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return centred brain RDMs and the models to permute.

        If partial, that is the first model, and both lose what the others explain
        (Freedman and Lane, 1983).
        """
        if not self.partial:
            return brain, self.units
        others, model = np.linalg.qr(self.units[1:].T)[0], self.units[:1]
        return brain - brain @ others @ others.T, model - model @ others @ others.T


def confound_mapping(confounds: np.ndarray | None) -> np.ndarray | None:
    """Return the map from concepts to fewer rows free of the confounds, if any."""
    if confounds is None or not confounds.size:
        return None
    check_confounds(confounds)
    return remove_confounds(confounds)[0]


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
