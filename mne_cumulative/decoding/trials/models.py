"""Which estimators the ridge engine can stand in for, and how it runs the others."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.linear_model import Ridge, RidgeClassifier, RidgeClassifierCV, RidgeCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Tags

from ..estimators import ZeroShotRegressor

_RIDGES = (Ridge, RidgeCV, RidgeClassifier, RidgeClassifierCV)


def as_ridge(estimator: BaseEstimator | None) -> ZeroShotRegressor | None:
    """Return the engine's ridge, if it gives just what ``estimator`` would."""
    if estimator is None:
        return ZeroShotRegressor()
    if type(estimator) is Pipeline and len(estimator) == 2:
        scaler, estimator = estimator
        if type(scaler) is not StandardScaler or _changed(scaler):
            return None
    if type(estimator) not in _RIDGES or _changed(estimator) - {"alpha", "alphas"}:
        return None
    parameters = estimator.get_params()
    alphas = np.ravel(parameters.get("alphas", parameters.get("alpha")))
    return ZeroShotRegressor(alphas=alphas) if (alphas > 0).all() else None


def _changed(estimator: BaseEstimator) -> set[str]:
    """Return the names of the parameters that are not at their defaults."""
    defaults = type(estimator)().get_params()
    return {
        name
        for name, value in estimator.get_params(deep=False).items()
        if not np.array_equal(value, defaults[name])
    }


class IndicatorRegressor(RegressorMixin, BaseEstimator):
    """A classifier in the engine's terms: centred class indicators in, and out.

    With ``graded``, the outputs are its decision values or probabilities, and
    otherwise the indicators of the classes that it predicts.
    """

    def __init__(
        self, classifier: BaseEstimator, classes: np.ndarray, graded: bool
    ) -> None:
        self.classifier, self.classes, self.graded = classifier, classes, graded

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output, tags.target_tags.single_output = True, False
        return tags

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        """Fit on (n, q) centred indicators."""
        members = y > 0
        codes = members[:, 0].astype(int) if y.shape[1] == 1 else members.argmax(axis=1)
        self.shares_ = members.mean(axis=0)
        self.fitted_ = clone(self.classifier).fit(X, self.classes[codes])
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return (t, q) outputs."""
        model, columns = self.fitted_, self.classes[-len(self.shares_) :]
        if not self.graded:
            return (model.predict(X)[:, None] == columns) - self.shares_
        method = getattr(model, "decision_function", None) or model.predict_proba
        values = method(X).reshape(len(X), -1)
        if values.shape[1] == 1:  # in favour of the later of two classes
            values = np.hstack([-values, values])
        return values @ (model.classes_[:, None] == columns)
