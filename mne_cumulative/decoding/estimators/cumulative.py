"""An estimator for each of a series of growing time windows."""

import logging
from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from typing import Any, Self

import mne
import numpy as np
from joblib import effective_n_jobs
from mne.utils import logger
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.metrics import check_scoring
from sklearn.utils import Tags, TransformerTags, check_consistent_length, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted, validate_data
from tqdm.auto import tqdm

from .haufe import haufe_patterns

_DATA_TYPES = dict.fromkeys(("meg", "eeg", "csd", "seeg", "ecog", "dbs", "fnirs"), True)


def _if_base_has(method: str) -> Callable:
    return available_if(lambda self: hasattr(self.base_estimator, method))


class CumulativeSlidingEstimator(MetaEstimatorMixin, BaseEstimator):
    """Fit, predict and score a series of models on ever longer time windows.

    Where :class:`mne.decoding.SlidingEstimator` gives each model one time sample, this
    gives it all samples from the first up to the end of its window.

    Parameters
    ----------
    base_estimator : estimator
        A scikit-learn classifier, regressor, transformer or pipeline. A clone of it
        gets each window as an array of shape (n_epochs, n_channels * n_samples).
    scoring : str | callable | None
        A scikit-learn scorer, or its name. None uses the base estimator's ``score``.
    n_jobs : int | None
        The number of windows to work on in parallel, as in joblib.
    step : int
        Windows end after ``step``, ``2 * step``, ... samples. Samples after the last
        whole step are not used, so that the windows' ends are evenly spaced.
    position : int
        The line on which the progress bar is drawn.
    allow_2d : bool
        If True, a 2-D array is accepted as one window, and its outputs have no window
        axis, as those of an ordinary estimator.
    verbose : bool | str | int | None
        MNE's log level, for workers too. The progress bar shows at ``"INFO"``.

    Attributes
    ----------
    estimators_ : list of estimator
        The fitted model of each window.
    stops_ : ndarray of int, shape (n_windows,)
        The number of samples in each window.
    times_ : ndarray, shape (n_windows,) | None
        The end of each window in seconds, one sample period after its last sample.
        None if fitted on an array.
    ch_names_ : list of str | None
        The channels used, in order. None if fitted on an array.

    Notes
    -----
    ``X`` is an array of shape (n_epochs, n_channels, n_times), :class:`mne.Epochs`, or
    a list of Epochs. Of Epochs, the good data channels are used; later calls find them
    by name, and need the same times.

    A base estimator can share work between windows through three optional methods.
    ``fit_cumulative(X, y, stops)`` returns, for each stop, a model that acts as if
    fitted on ``X[:, :, :stop].reshape(len(X), -1)``. For those models,
    ``predict_cumulative(estimators, X)`` and ``score_cumulative(estimators, X, y)``
    return what :meth:`predict` and, with ``scoring=None``, :meth:`score` do. They are
    not used after a fit with ``fit_params``, and ``n_jobs`` does not apply to them.
    """

    def __init__(
        self,
        base_estimator: Any,
        scoring: str | Callable | None = None,
        n_jobs: int | None = None,
        *,
        step: int = 1,
        position: int = 0,
        allow_2d: bool = False,
        verbose: bool | str | int | None = None,
    ) -> None:
        self.base_estimator = base_estimator
        self.scoring = scoring
        self.n_jobs = n_jobs
        self.step = step
        self.position = position
        self.allow_2d = allow_2d
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = deepcopy(get_tags(self.base_estimator))
        tags.input_tags.three_d_array = True
        tags.input_tags.two_d_array = self.allow_2d
        tags.input_tags.sparse = tags.input_tags.pairwise = False
        tags.array_api_support = False
        if tags.transformer_tags is None and hasattr(self, "transform"):
            tags.transformer_tags = TransformerTags()
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "estimators_")

    @property
    def classes_(self) -> np.ndarray:
        """The class labels, if the base estimator is a classifier."""
        return self.estimators_[0].classes_

    def fit(self, X: Any, y: Any = None, **fit_params: Any) -> Self:
        """Fit a model to each window.

        Parameters
        ----------
        X : array, shape (n_epochs, n_channels, n_times) | Epochs | list of Epochs
            The data.
        y : array-like, shape (n_epochs,) | (n_epochs, n_targets)
            The targets, which the base estimator gets as they are.
        **fit_params : dict
            Passed to the base estimator's ``fit``.

        Returns
        -------
        self : CumulativeSlidingEstimator
            The fitted estimator.
        """
        # If this fit fails, old models must not be used with its channels and times.
        self.__dict__.pop("estimators_", None)
        if not isinstance(self.step, int | np.integer) or self.step < 1:
            raise ValueError(f"step must be a positive integer, got {self.step!r}.")
        if self.scoring is not None:
            check_scoring(self.base_estimator, self.scoring)
        parts = _as_epochs_list(X)
        self.ch_names_ = _good_data_channels(parts[0].info) if parts else None
        self._sampling = _sampling(parts[0]) if parts else None
        data = _as_3d(self._read(X, y, reset=True))
        if self.step > data.shape[2]:
            raise ValueError(
                f"step={self.step} is more than the {data.shape[2]} time samples of X."
            )
        self.stops_ = np.arange(self.step, data.shape[2] + 1, self.step)
        self.times_ = None
        if self._sampling:
            tmin, sfreq, _ = self._sampling
            self.times_ = tmin + self.stops_ / sfreq

        base = clone(self.base_estimator)
        self._shares_work = hasattr(base, "fit_cumulative") and not fit_params
        if self._shares_work:
            with self._log_level():
                self.estimators_ = base.fit_cumulative(data, y, self.stops_)
        else:
            fits = [clone(base).fit for _ in self.stops_]
            self.estimators_ = self._map("Fitting", fits, data, y, **fit_params)
        return self

    @_if_base_has("predict")
    def predict(self, X: Any) -> np.ndarray:
        """Predict with each window's model.

        Parameters
        ----------
        X : array, shape (n_epochs, n_channels, n_times) | Epochs | list of Epochs
            The data.

        Returns
        -------
        y_pred : ndarray, shape (n_epochs, n_windows) | (n_epochs, n_windows, n_targets)
            The predictions.
        """
        return self._apply("predict", X)

    @_if_base_has("predict_proba")
    def predict_proba(self, X: Any) -> np.ndarray:
        """Estimate class probabilities with each window's model.

        Parameters
        ----------
        X : array, shape (n_epochs, n_channels, n_times) | Epochs | list of Epochs
            The data.

        Returns
        -------
        probabilities : ndarray, shape (n_epochs, n_windows, n_classes)
            The probabilities, in the order of ``classes_``.
        """
        return self._apply("predict_proba", X)

    @_if_base_has("decision_function")
    def decision_function(self, X: Any) -> np.ndarray:
        """Compute the decision values of each window's model.

        Parameters
        ----------
        X : array, shape (n_epochs, n_channels, n_times) | Epochs | list of Epochs
            The data.

        Returns
        -------
        values : ndarray, shape (n_epochs, n_windows) | (n_epochs, n_windows, n_classes)
            The decision values; without a class axis for two classes.
        """
        return self._apply("decision_function", X)

    @_if_base_has("transform")
    def transform(self, X: Any) -> np.ndarray:
        """Transform each window with its model.

        Parameters
        ----------
        X : array, shape (n_epochs, n_channels, n_times) | Epochs | list of Epochs
            The data.

        Returns
        -------
        transformed : ndarray, shape (n_epochs, n_windows, n_components)
            The outputs, of which all windows must give the same number.
        """
        return self._apply("transform", X)

    @_if_base_has("transform")
    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> np.ndarray:
        """Call :meth:`fit`, then :meth:`transform`, on the same data."""
        return self.fit(X, y, **fit_params).transform(X)

    def score(self, X: Any, y: Any = None) -> np.ndarray:
        """Score each window's model.

        Parameters
        ----------
        X : array, shape (n_epochs, n_channels, n_times) | Epochs | list of Epochs
            The data.
        y : array-like, shape (n_epochs,) | (n_epochs, n_targets)
            The true targets.

        Returns
        -------
        scores : ndarray, shape (n_windows,)
            The scores.
        """
        data, base = self._read(X, y), self.base_estimator
        if self.scoring is None and self._has_shortcut("score"):
            with self._log_level():
                scores = base.score_cumulative(self.estimators_, _as_3d(data), y)
        else:
            scorer = check_scoring(base, self.scoring)
            scorers = [partial(scorer, estimator) for estimator in self.estimators_]
            scores = np.array(self._map("Scoring", scorers, _as_3d(data), y))
        return scores[0] if data.ndim == 2 else scores

    def get_patterns(
        self, X: Any, window: int = -1, *, joint: bool = False
    ) -> np.ndarray | list[mne.Evoked]:
        """Compute the activation patterns of one window (Haufe et al. 2014).

        The model's outputs are its decision values, or else its predictions. Predicted
        classes count as 0 or 1: one output for two classes, else one per class.

        Parameters
        ----------
        X : array, shape (n_epochs, n_channels, n_times) | Epochs | list of Epochs
            The data to relate to the outputs, usually the training data.
        window : int
            The index of the window; by default the longest.
        joint : bool
            If False, each output is taken on its own. If True, the others are held
            fixed, which is unstable where outputs are nearly collinear.

        Returns
        -------
        patterns : ndarray, shape (n_outputs, n_channels, n_samples) | list of Evoked
            In the units of ``X`` per unit of output. Epochs give one Evoked an output.
        """
        data = self._read(X)
        n_windows = len(self.stops_)
        if not (
            isinstance(window, int | np.integer) and -n_windows <= window < n_windows
        ):
            raise ValueError(
                f"window must be the index of one of the {n_windows} windows, "
                f"got {window!r}."
            )
        estimator, stop = self.estimators_[window], self.stops_[window]
        with self._log_level():
            outputs = _numeric_outputs(estimator, _window(_as_3d(data), stop))
        seen = data if data.ndim == 2 else data[..., :stop]
        patterns = haufe_patterns(seen, outputs.reshape(len(data), -1), joint)
        if not (parts := _as_epochs_list(X)):
            return patterns
        info, tmin = parts[0].info, parts[0].tmin
        names = self.ch_names_ or _good_data_channels(info)
        info = mne.pick_info(info, _find_channels(info, names), verbose=False)
        return [
            mne.EvokedArray(
                pattern, info, tmin, f"Output {k}", len(data), verbose=False
            )
            for k, pattern in enumerate(patterns)
        ]

    def _read(self, X: Any, y: Any = None, reset: bool = False) -> np.ndarray:
        """Turn X into an array, and check it against the training data."""
        if not reset:
            check_is_fitted(self)
        if parts := _as_epochs_list(X):
            X = _epochs_data(parts, self.ch_names_, self._sampling)
        # NaN is left to the base estimator, which may impute it.
        data = validate_data(
            self, X, reset=reset, allow_nd=True, ensure_all_finite=False
        )
        if data.ndim == 2 and not self.allow_2d:
            raise ValueError(
                "X must have at least 3 dimensions (n_epochs, n_channels, n_times), "
                f"got shape {data.shape}. To use it as one window, set allow_2d=True."
            )
        if not data.size:
            raise ValueError(f"X is empty: it has shape {data.shape}.")
        if reset:
            self._epoch_shape = data.shape[1:]
        elif data.shape[1:] != self._epoch_shape:
            raise ValueError(
                f"Each epoch of X has shape {data.shape[1:]}, but the estimator was "
                f"fitted on epochs of shape {self._epoch_shape}."
            )
        check_consistent_length(data, y)
        return data

    def _has_shortcut(self, name: str) -> bool:
        return self._shares_work and hasattr(self.base_estimator, f"{name}_cumulative")

    def _apply(self, method: str, X: Any) -> np.ndarray:
        data, base = self._read(X), self.base_estimator
        if method == "predict" and self._has_shortcut(method):
            with self._log_level():
                stacked = base.predict_cumulative(self.estimators_, _as_3d(data))
        else:
            methods = [getattr(estimator, method) for estimator in self.estimators_]
            outputs = self._map("Applying", methods, _as_3d(data))
            if len({np.shape(output) for output in outputs}) > 1:
                raise ValueError(
                    f"The base estimator's {method} gives outputs whose size depends "
                    "on the window. Use one with a fixed size, such as PCA(2)."
                )
            stacked = np.stack(outputs, axis=1)
        return stacked[:, 0] if data.ndim == 2 else stacked

    def _log_level(self) -> mne.use_log_level:
        return mne.use_log_level(logger.level if self.verbose is None else self.verbose)

    def _map(
        self,
        message: str,
        functions: Sequence[Callable],
        data: np.ndarray,
        /,
        *args: Any,
        **kwargs: Any,
    ) -> list:
        """Call each window's function on its data."""
        # Longest first: it meets any bad sample at once, and workers end together.
        tasks = list(zip(functions, self.stops_, strict=True))[::-1]
        n_jobs = min(effective_n_jobs(self.n_jobs), len(tasks))
        with self._log_level():
            results = Parallel(n_jobs, return_as="generator")(
                delayed(_call)(function, data, stop, logger.level, args, kwargs)
                for function, stop in tasks
            )
            if logger.isEnabledFor(logging.INFO):
                results = tqdm(results, message, len(tasks), position=self.position)
            return list(results)[::-1]


def _call(
    function: Callable,
    data: np.ndarray,
    stop: int,
    level: int,
    args: tuple,
    kwargs: dict,
) -> Any:
    with mne.use_log_level(level):  # a worker process does not inherit it
        return function(_window(data, stop), *args, **kwargs)


def _as_3d(data: np.ndarray) -> np.ndarray:
    """Merge the axes between epochs and time; 2-D data are one time sample."""
    n_times = 1 if data.ndim == 2 else data.shape[-1]
    return data.reshape(len(data), -1, n_times)


def _window(data: np.ndarray, stop: int) -> np.ndarray:
    # Always a copy, as an estimator may work in place.
    return data[:, :, :stop].copy().reshape(len(data), -1)


def _numeric_outputs(estimator: Any, X: np.ndarray) -> np.ndarray:
    if hasattr(estimator, "decision_function"):
        return estimator.decision_function(X)
    predictions = np.asarray(estimator.predict(X))
    if not is_classifier(estimator) or predictions.ndim > 1:
        return predictions
    classes = estimator.classes_
    return predictions[:, None] == (classes[1:] if len(classes) == 2 else classes)


def _as_epochs_list(X: Any) -> Sequence[mne.BaseEpochs]:
    """Give Epochs as a list, and an empty one for anything else."""
    parts = X if isinstance(X, list | tuple) else [X]
    return parts if all(isinstance(part, mne.BaseEpochs) for part in parts) else []


def _good_data_channels(info: mne.Info) -> list[str]:
    picks = mne.pick_types(info, ref_meg=False, exclude="bads", **_DATA_TYPES)
    if not len(picks):
        raise ValueError("The Epochs have no good data channels, such as MEG or EEG.")
    return [info.ch_names[pick] for pick in picks]


def _find_channels(info: mne.Info, names: list[str]) -> np.ndarray:
    good = {name: index for index, name in enumerate(info.ch_names)}
    for name in info["bads"]:
        del good[name]
    if missing := [name for name in names if name not in good]:
        raise ValueError(
            f"The estimator uses channels that are missing or bad in X: {missing}. "
            "Interpolate them, or leave them out of all the data."
        )
    return np.array([good[name] for name in names])


def _sampling(epochs: mne.BaseEpochs) -> tuple[float, float, int]:
    return float(epochs.times[0]), epochs.info["sfreq"], len(epochs.times)


def _epochs_data(
    parts: Sequence[mne.BaseEpochs],
    names: list[str] | None,
    sampling: tuple[float, float, int] | None,
) -> np.ndarray:
    """Stack the named channels of Epochs, all of which must have the given times."""
    names = names or _good_data_channels(parts[0].info)
    sampling = sampling or _sampling(parts[0])
    arrays, layout = [], None
    with mne.use_log_level("WARNING"):
        for part in parts:
            # FIF files round times and rates to single precision.
            if (found := _sampling(part)) != sampling and not np.allclose(
                found, sampling, rtol=1e-6, atol=1e-7
            ):
                raise ValueError(
                    "The times of X (first time, sampling rate, samples) must be "
                    f"{sampling}, as in training, got {found}."
                )
            # Cross-validation passes one Epochs a trial: look channels up only once.
            if (part.ch_names, part.info["bads"]) != layout:
                layout = part.ch_names, part.info["bads"]
                picks = _find_channels(part.info, names)
            arrays.append(part.get_data(picks, copy=False))
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
