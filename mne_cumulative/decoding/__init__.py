"""Zero-shot decoding over time: the estimators, `decode` and its result."""

from .estimators import CumulativeSlidingEstimator, ZeroShotRegressor
from .patterns import compute_patterns
from .results import Contrast, DecodingResult, WindowResult, read_decoding
from .zero_shot import decode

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
