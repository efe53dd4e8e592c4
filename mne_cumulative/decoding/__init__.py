"""Zero-shot decoding over time: the estimators, `decode` and its result."""

from .analysis import check_decoding, decode_concepts, warn_about_alphas
from .estimators import CumulativeSlidingEstimator, ZeroShotRegressor
from .patterns import compute_patterns, concept_patterns
from .results import (
    Contrast,
    DecodingResult,
    InformationTest,
    WindowResult,
    read_decoding,
)
from .settings import Settings
from .zero_shot import decode

__all__ = [
    "Contrast",
    "CumulativeSlidingEstimator",
    "DecodingResult",
    "InformationTest",
    "Settings",
    "WindowResult",
    "ZeroShotRegressor",
    "check_decoding",
    "compute_patterns",
    "concept_patterns",
    "decode",
    "decode_concepts",
    "read_decoding",
    "warn_about_alphas",
]
