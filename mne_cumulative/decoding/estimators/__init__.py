"""The scikit-learn estimators."""

from .cumulative import CumulativeSlidingEstimator
from .regressor import ZeroShotRegressor

__all__ = ["CumulativeSlidingEstimator", "ZeroShotRegressor"]
