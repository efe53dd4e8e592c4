"""Zero-shot decoding over time: the estimators, `decode` and its result."""

from .api import decode
from .cumulative import CumulativeSlidingEstimator
from .patterns import compute_patterns
from .regressor import ZeroShotRegressor
from .result import DecodingResult, read_decoding
from .tested import Contrast, WindowResult

__all__ = [
    "Contrast",
    "CumulativeSlidingEstimator",
    "DecodingResult",
    "WindowResult",
    "ZeroShotRegressor",
    "compute_patterns",
    "decode",
    "read_decoding",
]
