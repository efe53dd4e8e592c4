"""The table of feature vectors that decoding and RSA explain."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np

from .._files import PathLike, atomic_path
from ..inputs import as_labels, label_key, list_labels, match_labels, unique_labels
from ..inputs.concepts import look_up_categories
from ..inputs.labels import is_missing
from .targets import ConceptTargets

FORMAT_VERSION = 1


class FeatureSpace:
    """Feature vectors of concepts, with any number of exemplars each.

    A feature space cannot be changed, so copies of it, and clones of an
    estimator that holds it, share its memory.

    Parameters
    ----------
    vectors : array-like, shape (n_rows, n_features)
        One row a concept, or an exemplar of a concept. They are copied, unless
        they are a read-only float array that owns its memory.
    concepts : array-like, shape (n_rows,)
        Each row's concept. Rows with the same label are exemplars, which are
        averaged after scaling and PCA.
    n_components : int | "all" | None
        How many principal components to keep; ``"all"`` keeps those with
        non-zero variance, and None skips PCA. Scaling and PCA are fitted on each
        fold's training concepts only.
    categories : dict | array-like, shape (n_rows,) | None
        Each concept's category, for figures and category folds.

    Attributes
    ----------
    vectors : ndarray, shape (n_rows, n_features)
        The vectors, in float32 if they came so and else in float64.
    concepts : ndarray, shape (n_rows,)
        Each row's concept.
    labels : ndarray, shape (n_concepts,)
        The distinct concepts, sorted.
    n_components : int | "all" | None
        As given.
    """

    vectors: np.ndarray
    concepts: np.ndarray
    labels: np.ndarray
    n_components: int | Literal["all"] | None
    _label_of_row: np.ndarray
    _categories: np.ndarray | None
    _recent: dict[bytes, ConceptTargets]

    def __init__(
        self,
        vectors: Any,
        concepts: Any,
        *,
        n_components: int | Literal["all"] | None = None,
        categories: Any = None,
    ) -> None:
        concepts = as_labels(concepts)
        vectors = _check_vectors(vectors, concepts)
        labels, label_of_row = unique_labels(concepts)
        if isinstance(n_components, np.integer):
            n_components = int(n_components)
        if n_components not in (None, "all") and not (
            type(n_components) is int and 1 <= n_components <= vectors.shape[1]
        ):
            raise ValueError(
                'n_components must be None, "all" or an integer from 1 to the '
                f"{vectors.shape[1]} features, got {n_components!r}."
            )
        self.__setstate__(
            dict(
                vectors=vectors,
                concepts=concepts,
                labels=labels,
                n_components=n_components,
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
        raise AttributeError("A FeatureSpace cannot be changed; make a new one.")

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

    def _rows(self, concepts: Any) -> tuple[np.ndarray, np.ndarray]:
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

    def select(self, concepts: Any) -> "FeatureSpace":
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
        return FeatureSpace(
            vectors,
            self.concepts[rows],
            n_components=self.n_components,
            categories=self.categories,
        )

    def targets(self, concepts: Any) -> ConceptTargets:
        """Return the target spaces over ``concepts``, shared between participants."""
        rows, counts = self._rows(concepts)
        key = rows.tobytes()
        targets = self._recent.pop(key, None) or ConceptTargets(
            self.vectors, rows, counts, self.n_components
        )
        self._recent[key] = targets
        for stale in list(self._recent)[:-3]:
            self._recent.pop(stale, None)
        return targets

    def rdm(self, concepts: Any = None) -> np.ndarray:
        """Compute the cosine distances between concepts.

        A space with exemplars or ``n_components`` is first z-scored, projected
        and averaged, as for decoding but on all the concepts.

        Parameters
        ----------
        concepts : array-like, shape (n_concepts,) | None
            The concepts, in order. None means ``labels``.

        Returns
        -------
        rdm : ndarray, shape (n_concepts, n_concepts)
            One minus the cosine similarity.
        """
        concepts = self.labels if concepts is None else as_labels(concepts)
        rows, counts = self._rows(concepts)
        if self.n_components is None and counts.max() == 1:
            vectors = self.vectors[rows].astype(np.float64)
        else:
            everything = np.ones(len(counts), dtype=bool)
            vectors = self.targets(concepts).fit(everything, axes=False)
        norms = np.linalg.norm(vectors, axis=1, keepdims=True)
        if (norms == 0).any():
            raise ValueError(
                f"The vectors of {list_labels(concepts[norms[:, 0] == 0])} are zero, "
                "so they have no cosine distance."
            )
        unit = vectors / norms
        # Distances that are equal on paper must stay tied when they are ranked.
        rdm = np.clip(1 - unit @ unit.T, 0, 2).round(13)
        np.fill_diagonal(rdm, 0)
        return rdm

    def save(self, fname: PathLike, *, overwrite: bool = False) -> None:
        """Save the space for `read_features`.

        Parameters
        ----------
        fname : path-like
            The file, which must end in ``.npz``.
        overwrite : bool
            Whether to replace an existing file.
        """
        if Path(fname).suffix.lower() != ".npz":
            raise ValueError(f"A feature space's file must end in .npz, got {fname}.")
        content: dict[str, Any] = dict(
            format_version=FORMAT_VERSION, vectors=self.vectors, concepts=self.concepts
        )
        if self.n_components is not None:
            content["n_components"] = str(self.n_components)
        if self._categories is not None:
            content["categories"] = self._categories[self._label_of_row]
        with atomic_path(fname, overwrite=overwrite) as path, path.open("wb") as file:
            np.savez(file, **content)


def check_spaces(features: Any) -> dict[Any, FeatureSpace]:
    """Return one feature space, under the key None, or several, as a dict."""
    spaces = dict(features) if isinstance(features, Mapping) else {None: features}
    if not spaces or not all(isinstance(s, FeatureSpace) for s in spaces.values()):
        raise TypeError(
            "features must be a FeatureSpace or a dict of them. Make one with "
            "FeatureSpace(vectors, concepts), read_features or "
            "features_from_data_frame."
        )
    return spaces


def _check_vectors(given: Any, concepts: np.ndarray) -> np.ndarray:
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
    categories: Any, labels: np.ndarray, label_of_row: np.ndarray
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
