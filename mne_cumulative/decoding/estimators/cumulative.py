"""An estimator for each of a series of growing time windows."""

import inspect
import logging
from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from typing import Any, Self, TypeAlias, TypeVar

import mne
import numpy as np
from joblib import effective_n_jobs
from mne.utils import logger
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.metrics import check_scoring
from sklearn.utils import Tags, TransformerTags, check_consistent_length, get_tags
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    process_routing,
)
from sklearn.utils.metaestimators import available_if
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted, validate_data
from tqdm.auto import tqdm

from .haufe import haufe_patterns

Data: TypeAlias = ArrayLike | mne.BaseEpochs | Sequence[mne.BaseEpochs]
Method = TypeVar("Method", bound=Callable)

_DATA_TYPES = dict.fromkeys(("meg", "eeg", "csd", "seeg", "ecog", "dbs", "fnirs"), True)
_X_DOC = """Parameters
----------
X : array, shape (n_epochs, n_channels, n_times) | Epochs | list of Epochs
    The data."""


def _document_x(method: Method) -> Method:
    """Fill in the text on X. This file uses none of the package's own helpers."""
    method.__doc__ = inspect.cleandoc(method.__doc__ or "").replace("%(X)s", _X_DOC)
    return method


def _in_each_window(name: str, shape: str) -> Callable[..., np.ndarray]:
    """Make a method that stacks the outputs of the models' method ``name``."""

    def method(self: "CumulativeSlidingEstimator", X: Data) -> np.ndarray:
        """Call ``{name}`` of each window's model.

        %(X)s

        Returns
        -------
        outputs : ndarray, shape (n_epochs, n_windows{shape})
            The models' outputs, with the windows on axis 1.
        """
        return self._apply(name, X)

    method.__name__ = name
    method.__doc__ = (_document_x(method).__doc__ or "").format(name=name, shape=shape)
    return available_if(lambda self: hasattr(self.base_estimator, name))(method)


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
    Of Epochs, the good data channels are used, with all projectors applied. Later
    calls find the channels by name, and need the same times.

    A base estimator can share work between windows through three optional methods.
    ``fit_cumulative(X, y, stops)`` returns, for each stop, a model that acts as if
    fitted on ``X[:, :, :stop].reshape(len(X), -1)``. For those models,
    ``predict_cumulative(estimators, X)`` and ``score_cumulative(estimators, X, y)``
    return what :meth:`predict` and, with ``scoring=None``, :meth:`score` do. They are
    not used after a fit with ``fit_params``, and ``n_jobs`` does not apply to them.
    """

    def __init__(
        self,
        base_estimator: BaseEstimator,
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

    def get_metadata_routing(self) -> MetadataRouter:
        """Route metadata to the base estimator's ``fit``, and to the scorer."""
        router = MetadataRouter(owner=type(self).__name__)
        scorer = check_scoring(self.base_estimator, self.scoring, allow_none=True)
        for method, consumer in dict(fit=self.base_estimator, score=scorer).items():
            mapping = MethodMapping().add(caller=method, callee=method)
            router.add(method_mapping=mapping, **{method: consumer})
        return router

    def _route(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        if not (params and get_config()["enable_metadata_routing"]):
            return params
        return dict(process_routing(self, method, **params)[method][method])

    @_document_x
    def fit(self, X: Data, y: ArrayLike | None = None, **fit_params: Any) -> Self:
        """Fit a model to each window.

        %(X)s
        y : array-like, shape (n_epochs,) | (n_epochs, n_targets)
            The targets, which the base estimator gets as they are.
        **fit_params : dict
            Passed, or with metadata routing routed, to the base estimator's ``fit``.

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

        base, fit_params = clone(self.base_estimator), self._route("fit", fit_params)
        self._shares_work = hasattr(base, "fit_cumulative") and not fit_params
        if self._shares_work:
            with self._log_level():
                self.estimators_ = base.fit_cumulative(data, y, self.stops_)
        else:
            fits = [clone(base).fit for _ in self.stops_]
            self.estimators_ = self._map("Fitting", fits, data, y, **fit_params)
        return self

    predict = _in_each_window("predict", "[, n_targets]")
    predict_proba = _in_each_window("predict_proba", ", n_classes")
    predict_log_proba = _in_each_window("predict_log_proba", ", n_classes")
    decision_function = _in_each_window("decision_function", "[, n_classes]")
    transform = _in_each_window("transform", ", n_components")

    @available_if(lambda self: hasattr(self, "transform"))
    def fit_transform(
        self, X: Data, y: ArrayLike | None = None, **fit_params: Any
    ) -> np.ndarray:
        """Call :meth:`fit`, then :meth:`transform`, on the same data."""
        return self.fit(X, y, **fit_params).transform(X)

    @_document_x
    def score(self, X: Data, y: ArrayLike | None = None, **params: Any) -> np.ndarray:
        """Score each window's model.

        %(X)s
        y : array-like, shape (n_epochs,) | (n_epochs, n_targets)
            The true targets.
        **params : dict
            Passed, or routed, to the scorer.

        Returns
        -------
        scores : ndarray, shape (n_windows,)
            The scores.
        """
        data, base = self._read(X, y), self.base_estimator
        params = self._route("score", params)
        if self.scoring is None and not params and self._has_shortcut("score"):
            with self._log_level():
                scores = base.score_cumulative(self.estimators_, _as_3d(data), y)
        else:
            scorer = check_scoring(base, self.scoring)
            scorers = [partial(scorer, model, **params) for model in self.estimators_]
            scores = np.array(self._map("Scoring", scorers, _as_3d(data), y))
        return scores[0] if data.ndim == 2 else scores

    @_document_x
    def get_patterns(
        self, X: Data, window: int = -1, *, joint: bool = False
    ) -> np.ndarray | list[mne.Evoked]:
        """Compute the activation patterns of one window (Haufe et al. 2014).

        They relate ``X``, usually the training data, to the model's decision values,
        or else its predictions. Predicted classes count as 0 or 1: one output for two
        classes, else one per class.

        %(X)s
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
        info = _projector(parts[0].info).info
        names = self.ch_names_ or _good_data_channels(info)
        info = mne.pick_info(info, _find_channels(info, names), verbose=False)
        # The constructor would round the first time to a whole number of samples.
        return [
            mne.EvokedArray(
                pattern, info, comment=f"Output {k}", nave=len(data), verbose=False
            ).shift_time(parts[0].tmin, relative=False)
            for k, pattern in enumerate(patterns)
        ]

    def _read(
        self, X: Data, y: ArrayLike | None = None, reset: bool = False
    ) -> np.ndarray:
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

    def _apply(self, method: str, X: Data) -> np.ndarray:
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


def _numeric_outputs(estimator: BaseEstimator, X: np.ndarray) -> np.ndarray:
    if hasattr(estimator, "decision_function"):
        return estimator.decision_function(X)
    predictions = np.asarray(estimator.predict(X))
    if not is_classifier(estimator) or predictions.ndim > 1:
        return predictions
    classes = estimator.classes_
    return predictions[:, None] == (classes[1:] if len(classes) == 2 else classes)


def _as_epochs_list(X: Data) -> Sequence[mne.BaseEpochs]:
    """Give Epochs as a list, and an empty one for anything else."""
    parts: Sequence = X if isinstance(X, list | tuple) else [X]
    return parts if all(isinstance(part, mne.BaseEpochs) for part in parts) else []


def _good_data_channels(info: mne.Info) -> list[str]:
    picks = mne.pick_types(info, ref_meg=False, exclude="bads", **_DATA_TYPES)
    if not len(picks):
        raise ValueError("The Epochs have no good data channels, such as MEG or EEG.")
    return [info.ch_names[pick] for pick in picks]


def _find_channels(info: mne.Info, names: list[str]) -> np.ndarray:
    good = {name: k for k, name in enumerate(info.ch_names) if name not in info["bads"]}
    if missing := [name for name in names if name not in good]:
        raise ValueError(
            f"The estimator uses channels that are missing or bad in X: {missing}. "
            "Interpolate them, or leave them out of all the data."
        )
    return np.array([good[name] for name in names])


def _sampling(epochs: mne.BaseEpochs) -> tuple[float, float, int]:
    return float(epochs.times[0]), epochs.info["sfreq"], len(epochs.times)


def _projector(info: mne.Info) -> mne.Evoked:
    """Return the identity matrix, with the projectors of ``info`` applied."""
    identity = mne.EvokedArray(np.eye(info["nchan"]), info, verbose=False)
    return identity.apply_proj(verbose=False) if info["projs"] else identity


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
            pending = [p["data"] for p in part.info["projs"] if not p["active"]]
            projections = [(p["col_names"], p["data"].tobytes()) for p in pending]
            # Cross-validation passes one Epochs a trial: look channels up only once.
            if (current := (part.ch_names, part.info["bads"], projections)) != layout:
                layout, picks = current, _find_channels(part.info, names)
                if pending:
                    rows = _projector(part.info).data[picks]
                    picks = np.flatnonzero(rows.any(axis=0))  # not bad ones, with NaN
                    rows = rows[:, picks]
            data = part.get_data(picks, copy=False)
            arrays.append(rows @ data if pending else data)
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
