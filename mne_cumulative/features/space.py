"""The table of feature vectors that decoding and RSA explain."""

import hashlib
import json
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._files import PathLike, atomic_path
from .._scaling import average_runs
from ..inputs import (
    Labels,
    as_labels,
    is_missing,
    label_key,
    list_labels,
    look_up_categories,
    match_labels,
    unique_labels,
)
from ._docs import fill_features_doc
from .distances import ANGLES, METRICS, find_swamping, pair_distances
from .options import OptionError
from .targets import Components, ConceptTargets

FORMAT_VERSION = 2
Categories = Mapping[Any, str]
_SETTINGS = ("standardize", "metric", "names", "origin")


class FeatureSpace:
    """Feature vectors of concepts, with any number of exemplars each.

    A feature space cannot be changed, so copies of it, and clones of an
    estimator that holds it, share its memory. Each parameter is also an attribute.

    Parameters
    ----------
    vectors : array-like, shape (n_rows, n_features)
        One row a concept, or an exemplar of a concept. They are copied, unless
        they are a read-only float array that owns its memory. float32 stays so.
    concepts : array-like, shape (n_rows,)
        Each row's concept. Rows with the same label are exemplars, which are
        averaged after scaling and PCA.
    n_components : int | "all" | None
        How many principal components to keep; ``"all"`` keeps those with
        non-zero variance, and None skips PCA. Scaling and PCA are fitted on each
        fold's training concepts only.
    categories : dict | array-like, shape (n_rows,) | None
        Each concept's category, for figures and category folds.
    standardize : bool | None
        Whether to z-score each feature. None does so for decoding, and for RSA only
        with exemplars or ``n_components``. True always does, which suits columns in
        different units. False never does, for values that are already scaled, such
        as principal component scores.
    metric : "cosine" | "correlation" | "euclidean" | "cityblock"
        The distance between concepts in RSA.
    names : list of str | None
        Each column's name.
    origin : dict of str | None
        Where the vectors came from, such as a network's model and layer.

    Attributes
    ----------
    labels : ndarray, shape (n_concepts,)
        The distinct concepts, sorted.

    Examples
    --------
    >>> norms = FeatureSpace([[3, 900], [6, 20], [5, 70]], ["dog", "walrus", "horse"])
    >>> norms.replace(standardize=True, metric="euclidean").rdm().shape
    (3, 3)
    """

    vectors: np.ndarray
    concepts: np.ndarray
    labels: np.ndarray
    n_components: Components
    standardize: bool | None
    metric: str
    names: tuple[str, ...] | None
    _origin: dict[str, str]
    _label_of_row: np.ndarray
    _categories: np.ndarray | None
    _recent: dict[bytes, ConceptTargets]

    def __init__(
        self,
        vectors: ArrayLike,
        concepts: Labels,
        *,
        n_components: Components = None,
        categories: Categories | Labels | None = None,
        standardize: bool | None = None,
        metric: str = "cosine",
        names: Labels | None = None,
        origin: Mapping[str, str] | None = None,
    ) -> None:
        concepts = as_labels(concepts)
        vectors = _check_vectors(vectors, concepts)
        n_features = vectors.shape[1]
        labels, label_of_row = unique_labels(concepts)
        if isinstance(n_components, np.integer):
            n_components = int(n_components)
        if n_components not in (None, "all") and not (
            type(n_components) is int and 1 <= n_components <= n_features
        ):
            raise ValueError(
                'n_components must be None, "all" or an integer from 1 to the '
                f"{n_features} features, got {n_components!r}."
            )
        if standardize not in (None, True, False):
            raise ValueError(
                f"standardize must be a bool or None, got {standardize!r}."
            )
        if metric not in METRICS:
            raise ValueError(f"metric must be one of {list(METRICS)}, got {metric!r}.")
        names = None if names is None else tuple(map(str, names))
        if names is not None and len(names) != n_features:
            raise ValueError(f"There are {len(names)} names for {n_features} features.")
        self.__setstate__(
            dict(
                vectors=vectors,
                concepts=concepts,
                labels=labels,
                n_components=n_components,
                standardize=None if standardize is None else bool(standardize),
                metric=metric,
                names=names,
                _origin={key: str(value) for key, value in (origin or {}).items()},
                _label_of_row=label_of_row,
                _categories=_check_categories(categories, labels, label_of_row),
                _recent={},
            )
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name in ("vectors", "concepts", "labels"):
            state[name].flags.writeable = False
        self.__dict__.update(state)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("A FeatureSpace cannot be changed; use its replace().")

    def __copy__(self) -> "FeatureSpace":
        return self

    def __deepcopy__(self, memo: object) -> "FeatureSpace":
        return self

    def __repr__(self) -> str:
        n_rows, n_features = self.vectors.shape
        rows = f", {n_rows} exemplars" if n_rows > len(self.labels) else ""
        pca = f", n_components={self.n_components!r}" if self.n_components else ""
        return (
            f"<FeatureSpace | {len(self.labels)} concepts{rows}, "
            f"{n_features} features{pca}>"
        )

    @property
    def categories(self) -> dict[Any, str] | None:
        """Each concept's category, or None."""
        if self._categories is None:
            return None
        return dict(zip(self.labels.tolist(), self._categories.tolist(), strict=True))

    @property
    def origin(self) -> dict[str, str]:
        """Where the vectors came from; empty if that is not known."""
        return dict(self._origin)

    @cached_property
    def digest(self) -> str:
        """A hash of all that the space holds, the same after saving and reading."""
        digest = hashlib.sha256()
        for name, array in self._arrays().items():
            content = array.data if name == "vectors" else repr(array.tolist()).encode()
            digest.update(f"{name}{array.shape}".encode())
            digest.update(content)
        return digest.hexdigest()

    def _rows(self, concepts: Labels) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows of the concepts in their order, and each one's count."""
        wanted = match_labels(as_labels(concepts), self.labels)
        if len(set(wanted)) < len(wanted):
            repeated = self.labels[np.bincount(wanted, minlength=len(self.labels)) > 1]
            raise ValueError(f"The concepts {list_labels(repeated)} are listed twice.")
        position = np.full(len(self.labels), len(wanted))
        position[wanted] = np.arange(len(wanted))
        of_row = position[self._label_of_row]
        counts = np.bincount(of_row)[: len(wanted)]
        return np.argsort(of_row, kind="stable")[: counts.sum()], counts

    def replace(self, **changes: Any) -> "FeatureSpace":
        """Make a space with other settings, which shares these vectors' memory.

        Parameters
        ----------
        **changes
            Any of the parameters of :class:`FeatureSpace`.

        Returns
        -------
        features : FeatureSpace
            The new space.
        """
        given = ("vectors", "concepts", "n_components", "categories", *_SETTINGS)
        return FeatureSpace(**{name: getattr(self, name) for name in given} | changes)

    def select(self, concepts: Labels) -> "FeatureSpace":
        """Keep some concepts, with all their exemplars.

        Parameters
        ----------
        concepts : array-like, shape (n_concepts,)
            The concepts, in the order their rows are to have.

        Returns
        -------
        features : FeatureSpace
            The smaller space.
        """
        rows, _ = self._rows(concepts)
        vectors = self.vectors[rows]
        vectors.flags.writeable = False
        return self.replace(vectors=vectors, concepts=self.concepts[rows])

    def means(self, concepts: Labels) -> np.ndarray:
        """Return each concept's mean vector, in float64 and in the features' units."""
        rows, counts = self._rows(concepts)
        return average_runs(self.vectors[rows], counts).astype(np.float64, copy=False)

    def targets(self, concepts: Labels) -> ConceptTargets:
        """Return the target spaces over ``concepts``, shared between participants."""
        rows, counts = self._rows(concepts)
        key = rows.tobytes()
        targets = self._recent.pop(key, None) or ConceptTargets(
            self.vectors, rows, counts, self.n_components, self.standardize is not False
        )
        self._recent[key] = targets
        for stale in list(self._recent)[:-3]:
            self._recent.pop(stale, None)
        return targets

    @property
    def _rdm_is_z_scored(self) -> bool:
        if self.standardize is not None:
            return self.standardize
        return self.n_components is not None or len(self.vectors) > len(self.labels)

    def describe_rdm(self) -> str:
        """Name the distances of `rdm`, for a caption or a methods paragraph."""
        z_scored = " after z-scoring" if self._rdm_is_z_scored else ""
        return f"{METRICS[self.metric]} distances{z_scored}"

    def rdm(self, concepts: Labels | None = None) -> np.ndarray:
        """Compute the distances between concepts, by the space's ``metric``.

        Any z-scoring and PCA are fitted on all these concepts. Cosine and
        correlation are refused where one raw column swamps the others, unless the
        space's ``origin`` names a model.

        Parameters
        ----------
        concepts : array-like, shape (n_concepts,) | None
            The concepts, in order. None means ``labels``.

        Returns
        -------
        rdm : ndarray, shape (n_concepts, n_concepts)
            The distances.
        """
        labels = self.labels if concepts is None else as_labels(concepts)
        if self.vectors.shape[1] == 1 and self.metric in ANGLES:
            raise OptionError(
                f"Of a single feature, {self.metric} distances keep only the sign. "
                'Give the space metric="euclidean".',
                "metric",
            )
        if self._rdm_is_z_scored or self.n_components is not None:
            everything = np.ones(len(labels), dtype=bool)
            vectors = self.targets(labels).fit(everything, axes=self.metric != "cosine")
            return pair_distances(vectors, labels, self.metric)
        vectors = self.means(labels)
        # A model's units are all of one kind, so their sizes are the model's own.
        is_table = self.standardize is None and "model" not in self._origin
        in_doubt = is_table and self.metric in ANGLES
        if in_doubt and (column := find_swamping(vectors)) is not None:
            name = self.names[column] if self.names else column
            raise OptionError(
                f"The feature {name!r} swamps the others, so {self.metric} distances "
                "would say little. For features in different units, give the space "
                'standardize=True and metric="euclidean"; standardize=False keeps the '
                "values as they are.",
                "standardize",
                "metric",
            )
        return pair_distances(vectors, labels, self.metric)

    def _arrays(self) -> dict[str, np.ndarray]:
        """Return what a saved file holds."""
        settings = json.dumps({name: getattr(self, name) for name in _SETTINGS})
        arrays = dict(vectors=self.vectors, concepts=self.concepts)
        if self.n_components is not None:
            arrays["n_components"] = np.array(str(self.n_components))
        if self._categories is not None:
            arrays["categories"] = self._categories[self._label_of_row]
        return arrays | dict(settings=np.array(settings))

    @fill_features_doc
    def save(self, fname: PathLike, *, overwrite: bool = False) -> None:
        """Save the space for `read_features`.

        Parameters
        ----------
        fname : path-like
            The file, which must end in ``.npz``.
        %(overwrite)s
        """
        if Path(fname).suffix.lower() != ".npz":
            raise ValueError(f"A feature space's file must end in .npz, got {fname}.")
        content: dict[str, Any] = dict(format_version=FORMAT_VERSION, **self._arrays())
        with atomic_path(fname, overwrite=overwrite) as path, path.open("wb") as file:
            np.savez(file, **content)


def check_spaces(
    features: FeatureSpace | Mapping[Any, FeatureSpace],
) -> dict[Any, FeatureSpace]:
    """Return one feature space, under the key None, or several, as a dict."""
    spaces = dict(features) if isinstance(features, Mapping) else {None: features}
    if not spaces or not all(isinstance(s, FeatureSpace) for s in spaces.values()):
        raise TypeError(
            "features must be a FeatureSpace or a dict of them. Make one with "
            "FeatureSpace(vectors, concepts), read_features or "
            "features_from_data_frame."
        )
    return spaces


def _check_vectors(given: ArrayLike, concepts: np.ndarray) -> np.ndarray:
    vectors = np.asarray(given)
    if vectors.dtype.kind == "c":
        raise ValueError("Feature vectors must be real numbers, not complex.")
    dtype = np.float32 if vectors.dtype == np.float32 else np.float64
    frozen = vectors.flags.owndata and not vectors.flags.writeable
    if vectors.ndim == 1:
        vectors = vectors[:, np.newaxis]
    try:
        vectors = np.array(vectors, dtype, order="C", copy=None if frozen else True)
    except (TypeError, ValueError) as error:
        raise ValueError(f"Feature vectors must be numbers: {error}") from None
    if vectors.ndim != 2 or len(vectors) != len(concepts) or not vectors.size:
        raise ValueError(
            f"vectors must have one row for each of the {len(concepts)} labels and at "
            f"least one column, got shape {vectors.shape}."
        )
    finite = np.isfinite(vectors).all(axis=1)
    if not finite.all():
        raise ValueError(
            f"The vectors of {list_labels(dict.fromkeys(concepts[~finite]))} hold NaN "
            "or infinite values."
        )
    return vectors


def _check_categories(
    categories: Categories | Labels | None, labels: np.ndarray, label_of_row: np.ndarray
) -> np.ndarray | None:
    if categories is None:
        return None
    if isinstance(categories, Mapping):
        return look_up_categories(labels, categories)
    of_row = np.array(
        ["" if is_missing(name) else label_key(name) for name in categories]
    )
    if len(of_row) != len(label_of_row):
        raise ValueError(
            f"categories has {len(of_row)} entries for {len(label_of_row)} rows."
        )
    if (lacking := np.unique(label_of_row[of_row == ""])).size:
        raise ValueError(
            f"The concepts {list_labels(labels[lacking])} lack a category."
        )
    of_label = np.empty_like(of_row, shape=len(labels))
    of_label[label_of_row] = of_row
    if (mixed := np.unique(label_of_row[of_label[label_of_row] != of_row])).size:
        raise ValueError(
            f"The concepts {list_labels(labels[mixed])} are in several categories."
        )
    return of_label
