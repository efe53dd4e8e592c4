"""The zero-shot ridge decoder, as a scikit-learn estimator."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np
from mne.utils import warn
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, check_array, check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from ..._docs import fill_doc
from ..._progress import advance, bar
from ..._resources import limit_blas
from ..._scaling import average_runs, too_weak
from ...features.space import FeatureSpace
from ...features.transform import ProjectedTargets, ScaledTargets, fit_targets
from ...inputs import CUMULATIVE, list_labels, match_labels, unique_labels
from ..engine.predictors import FoldWindows
from ..engine.ridge import is_narrow
from ..engine.scores import Scoring
from .repeats import find_repeats, held_out_errors

DEFAULT_ALPHAS = (
    *(1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.1, 0.5, 1.0, 5.0, 10.0, 50.0, 100.0),
    *(500.0, 1e3, 1e4, 2e4, 5e4, 1e5, 5e5, 1e6, 5e6, 1e7),
)

# An estimator and all its clones give each warning once between them.
_WARNED: WeakKeyDictionary[BaseEstimator, set[str]] = WeakKeyDictionary()

_fill_doc = fill_doc(
    X="""X : array-like, shape (n_trials, n_predictors)
    The brain data.""",
    y="""y : array-like, shape (n_trials,) | (n_trials, n_targets)
    Concept labels if there are ``features``, else vectors.""",
)


@dataclass(frozen=True)
class _Training:
    """What the models of all windows share; predictors are ordered by sample."""

    mean: np.ndarray
    scale: np.ndarray
    rows: np.ndarray | None  # scaled; kept only if a window is too wide for coef_
    n_rows: int
    n_channels: int
    targets: ScaledTargets | ProjectedTargets
    target_mean: np.ndarray
    concepts: np.ndarray  # their places in the features; none without features
    repeated: set[bytes]  # the vectors of y, if some stand for several trials
    y_is_1d: bool


class ZeroShotRegressor(RegressorMixin, BaseEstimator):
    """Ridge regression from brain data to the features of unseen concepts.

    Predictors and targets are z-scored on the training concepts, and alpha is
    chosen by exact leave-one-out error, as by ``StandardScaler`` and ``RidgeCV``.

    Parameters
    ----------
    features : FeatureSpace | None
        If given, ``y`` holds concept labels, and each concept's trials are
        averaged. The estimator then works in :class:`mne.decoding.SlidingEstimator`
        and :class:`mne.decoding.GeneralizingEstimator`. If None, ``y`` holds
        vectors. Rows with equal vectors are trials of one concept, and are left out
        together when alpha is chosen. Two vectors in all, or one column of at most 20
        different whole numbers, are taken for classes or ratings instead.
    alphas : array-like, shape (n_alphas,) | None
        The penalties to choose from. None is 23 values from 1e-7 to 1e7.
    alpha_per_target : bool
        Whether each target dimension gets its own alpha.

    Attributes
    ----------
    alpha_ : float | ndarray, shape (n_targets,)
        The chosen penalty.
    n_features_in_ : int
        The number of predictors.
    """

    alpha_: float | np.ndarray
    _training: _Training
    _coefficients: np.ndarray

    def __init__(
        self,
        features: FeatureSpace | None = None,
        *,
        alphas: ArrayLike | None = None,
        alpha_per_target: bool = False,
    ) -> None:
        self.features = features
        self.alphas = alphas
        self.alpha_per_target = alpha_per_target

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.regressor_tags.poor_score = True  # the score is not R²
        return tags

    def __sklearn_clone__(self) -> Self:
        copy = super().__sklearn_clone__()
        _WARNED[copy] = _WARNED.setdefault(self, set())
        return copy

    def _warn_once(self, message: str) -> None:
        warned = _WARNED.get(self, set())
        if message not in warned:
            warned.add(message)
            warn(message)

    def alpha_grid(self) -> np.ndarray:
        """Return the penalties to choose from, in increasing order."""
        grid = np.unique(
            np.array(DEFAULT_ALPHAS if self.alphas is None else self.alphas, float)
        )
        if not grid.size or not (np.isfinite(grid) & (grid > 0)).all():
            raise ValueError(f"alphas must be positive numbers, got {self.alphas!r}.")
        return grid

    def check_chosen(self, chosen: np.ndarray) -> None:
        """Warn if the ``chosen`` penalties show that ``alphas`` is too narrow."""
        grid = self.alpha_grid()
        for end, side, is_short in [
            (grid[0], "lowest", grid[0] > DEFAULT_ALPHAS[0]),
            (grid[-1], "highest", grid[-1] < DEFAULT_ALPHAS[-1]),
        ]:
            if len(grid) > 1 and is_short and (chosen == end).any():
                self._warn_once(
                    f"The best alpha was at times the {side} of alphas ({end:g}), so "
                    "one beyond it may fit better. Extend alphas, or leave it None."
                )

    @_fill_doc
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the model.

        Parameters
        ----------
        %(X)s
        %(y)s

        Returns
        -------
        self : ZeroShotRegressor
            The fitted estimator.
        """
        rows = validate_data(self, X, dtype=np.float64)
        self._fit_models(rows[:, :, None], y, [1], [self])
        return self

    def fit_cumulative(
        self, X: np.ndarray, y: ArrayLike, stops: Sequence[int]
    ) -> list[Self]:
        """Fit a model to each ``X[:, :, :stop]``, for increasing stops, in one pass.

        :class:`CumulativeSlidingEstimator` calls this, and the other two methods that
        end in ``_cumulative``, with ``X`` of shape (n_trials, n_channels, n_samples).
        """
        parameters = self.get_params(deep=False)
        models = [type(self)(**parameters) for _ in stops]
        _WARNED[models[0]] = _WARNED.setdefault(self, set())
        self._fit_models(_check_windows(X), y, stops, models)
        return models

    def _fit_models(
        self, X: np.ndarray, y: ArrayLike, stops: Sequence[int], models: list[Self]
    ) -> None:
        alphas = self.alpha_grid()
        targets: ScaledTargets | ProjectedTargets
        repeats = None
        if self.features is None:
            vectors = _check_vectors(X, y)
            places, y_is_1d = np.arange(0), vectors.ndim == 1
            vectors = vectors.reshape(len(X), -1)
            repeats = find_repeats(vectors)
            targets = ScaledTargets(vectors)
            coordinates = targets.transform(vectors)
        else:
            if not isinstance(self.features, FeatureSpace):
                raise TypeError("features must be a FeatureSpace or None.")
            X, concepts = _average_trials(X, y)
            targets, y_is_1d = fit_targets(self.features, concepts), False
            coordinates = targets.locate(concepts)
            places = match_labels(concepts, self.features.labels)
        if len(X) < 2:
            raise ValueError("Too few concepts: fit needs 2, and got 1 sample.")
        n_rows, n_channels, _ = X.shape
        windows = FoldWindows(X[:, :, : stops[-1]].mT.copy(), n_rows)
        training = _Training(
            windows.mean,
            windows.scale,
            None if is_narrow(*windows.columns.shape) else windows.columns,
            n_rows,
            n_channels,
            targets,
            coordinates.mean(axis=0),
            places,
            set() if repeats is None else _keys(vectors),
            y_is_1d,
        )
        coordinates -= training.target_mean
        chosen: list[np.ndarray] = []
        coefficients: list[np.ndarray] = []
        with limit_blas(small=n_rows < 300), bar("Fitting"):
            for ridge in windows.ridges(CUMULATIVE, np.subtract(stops, 1), alphas):
                if repeats is None:
                    choice, weights = ridge.fit(coordinates, self.alpha_per_target)
                else:
                    errors = held_out_errors(ridge, coordinates, repeats)
                    if not self.alpha_per_target:
                        errors = errors.sum(axis=2, keepdims=True)
                    choice = errors.argmin(axis=1)
                    weights = ridge.shrink(ridge.basis.mT @ coordinates, choice)
                chosen.extend(alphas[choice])
                coefficients.extend(ridge.coefficients(weights))
                advance(len(weights) / len(stops))
        self.check_chosen(np.array(chosen))
        for index, model in enumerate(models):
            model.n_features_in_ = size = int(stops[index] * n_channels)
            if is_narrow(n_rows, size):  # its batch may have padded it
                coefficients[index] = coefficients[index][:size]
            model._training, model._coefficients = training, coefficients[index]
            model.alpha_ = (
                chosen[index] if self.alpha_per_target else chosen[index].item()
            )

    @property
    def coef_(self) -> np.ndarray:
        """The (targets, predictors) weights between the two standardised spaces."""
        training, weights = self._training, self._coefficients
        if training.rows is not None and not is_narrow(
            training.n_rows, self.n_features_in_
        ):
            weights = training.rows[:, : self.n_features_in_].T @ weights
        by_sample = weights.reshape(-1, training.n_channels, weights.shape[1])
        return by_sample.T.reshape(weights.shape[1], -1)

    def _as_window(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=np.float64, reset=False)
        return rows.reshape(len(rows), self._training.n_channels, -1)

    @_fill_doc
    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict feature vectors.

        Parameters
        ----------
        %(X)s

        Returns
        -------
        vectors : ndarray, shape (n_trials, n_features) | (n_trials,)
            In the features' own units; 1-D if the model was fitted on 1-D vectors.
        """
        return self.predict_cumulative([self], self._as_window(X))[:, 0]

    @staticmethod
    def predict_cumulative(
        estimators: Sequence["ZeroShotRegressor"], X: np.ndarray
    ) -> np.ndarray:
        """Predict with all the models of :meth:`fit_cumulative`, along axis 1."""
        training = estimators[0]._training
        coordinates = _predict(estimators, _check_windows(X)) + training.target_mean
        vectors = training.targets.inverse_transform(coordinates).swapaxes(0, 1)
        return vectors[..., 0] if training.y_is_1d else vectors

    @_fill_doc
    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """Return minus the mean distance in the standardised target space.

        One trial is enough. Concepts that were trained on are refused.

        Parameters
        ----------
        %(X)s
        %(y)s

        Returns
        -------
        score : float
            Higher is better.
        """
        return float(self.score_cumulative([self], self._as_window(X), y)[0])

    @staticmethod
    def score_cumulative(
        estimators: Sequence["ZeroShotRegressor"], X: np.ndarray, y: ArrayLike
    ) -> np.ndarray:
        """Score all the models of :meth:`fit_cumulative` in one pass."""
        X, training = _check_windows(X), estimators[0]._training
        if (features := training.targets.features) is None:
            assert isinstance(training.targets, ScaledTargets)
            vectors = _check_vectors(X, y).reshape(len(X), -1)
            if vectors.shape[1] != len(training.target_mean):
                raise ValueError(
                    f"y has {vectors.shape[1]} columns, and the model was fitted on "
                    f"{len(training.target_mean)}."
                )
            if training.repeated and training.repeated & _keys(vectors):
                estimators[0]._warn_once(
                    "Some rows of y were trained on, so this score is not zero-shot. "
                    "Group the folds by concept, as with cv=GroupKFold(n_splits)."
                )
            truth = training.targets.transform(vectors)
        else:
            X, concepts = _average_trials(X, y)
            seen = np.isin(match_labels(concepts, features.labels), training.concepts)
            if seen.any():
                raise ValueError(
                    f"The model was trained on {list_labels(concepts[seen])}, so this "
                    "score would not be zero-shot. Group the folds by concept: pass "
                    "groups=y with cv=GroupKFold(n_splits) or cv=LeaveOneGroupOut()."
                )
            truth = training.targets.locate(concepts)
        truth = truth - training.target_mean
        return -Scoring("euclidean")(_predict(estimators, X), truth).mean(axis=1)

    @_fill_doc
    def predict_concepts(
        self, X: ArrayLike, candidates: Collection | None = None, k: int = 1
    ) -> np.ndarray:
        """Name the candidates nearest to each prediction, by cosine distance.

        Parameters
        ----------
        %(X)s
        candidates : array-like, shape (n_candidates,) | None
            Concepts of ``features``. None is all that were not trained on.
        k : int
            How many to name.

        Returns
        -------
        concepts : ndarray, shape (n_trials, k)
            The nearest first.
        """
        X, training = self._as_window(X), self._training
        if (features := training.targets.features) is None:
            raise ValueError("Naming concepts needs ZeroShotRegressor(features=...).")
        if candidates is None:
            candidates = np.delete(features.labels, training.concepts)
        if not 1 <= k <= len(candidates):
            raise ValueError(
                f"k must be from 1 to the {len(candidates)} candidates, got {k}."
            )
        candidates, _ = unique_labels(candidates)
        options = training.targets.locate(candidates) - training.target_mean
        table = Scoring("cosine").table(_predict([self], X)[0], options)
        return candidates[np.argsort(table, axis=1, kind="stable")[:, :k]]


def _keys(vectors: np.ndarray) -> set[bytes]:
    return {row.tobytes() for row in vectors + 0.0}  # adding 0 turns -0.0 into 0.0


def _check_windows(X: np.ndarray) -> np.ndarray:
    X = np.asarray(X, dtype=np.float64)
    if not np.isfinite(X).all():
        raise ValueError("X contains NaN or infinity.")
    return X


def _check_vectors(X: np.ndarray, y: ArrayLike) -> np.ndarray:
    if y is None:
        raise ValueError("The model requires y to be passed, but the target y is None.")
    if np.asarray(y).dtype.kind in "US" or isinstance(np.asarray(y).flat[0], str):
        raise ValueError("y holds labels, which needs ZeroShotRegressor(features=...).")
    vectors = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
    check_consistent_length(X, vectors)
    return vectors


def _average_trials(X: np.ndarray, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    if np.ndim(y) != 1:
        raise ValueError("With features, y must hold one concept label for each row.")
    check_consistent_length(X, y)
    concepts, rows = unique_labels(np.asarray(y, dtype=object))
    return average_runs(X[np.argsort(rows, kind="stable")], np.bincount(rows)), concepts


def _predict(models: Sequence[ZeroShotRegressor], X: np.ndarray) -> np.ndarray:
    """Return centred (windows, trials, targets) predictions in the target space."""
    training, width = models[0]._training, models[-1].n_features_in_
    scaled = X.mT.reshape(len(X), -1)[:, :width] - training.mean[:, :width]
    scaled *= training.scale[:, :width]
    by_sample = scaled.reshape(len(X), -1, training.n_channels)
    weak = too_weak(by_sample, training.n_rows)
    scaled[:, weak.ravel()] = 0
    predictions, kernel, done = [], 0.0, 0
    for model in models:
        stop = model.n_features_in_
        if training.rows is None or is_narrow(training.n_rows, stop):
            predictions.append(scaled[:, :stop] @ model._coefficients)
        else:
            kernel = kernel + scaled[:, done:stop] @ training.rows[:, done:stop].T
            predictions.append(kernel @ model._coefficients)
            done = stop
    return np.array(predictions)
