"""Decoding over time: the estimators, `decode`, `decode_trials` and their result."""

from .analysis import (
    check_decoding,
    decode_concepts,
    prepare_decoding,
    warn_about_alphas,
)
from .estimators import CumulativeSlidingEstimator, ZeroShotRegressor
from .patterns import compute_patterns, concept_patterns, target_patterns
from .results import (
    Contrast,
    DecodingResult,
    InformationTest,
    WindowResult,
    read_decoding,
)
from .settings import Settings, SharedSettings
from .trials import (
    NOT_FOR_TRIALS,
    TrialSettings,
    check_target,
    decode_target,
    decode_trials,
)
from .zero_shot import decode

__all__ = [
    "NOT_FOR_TRIALS",
    "Contrast",
    "CumulativeSlidingEstimator",
    "DecodingResult",
    "InformationTest",
    "Settings",
    "SharedSettings",
    "TrialSettings",
    "WindowResult",
    "ZeroShotRegressor",
    "check_decoding",
    "prepare_decoding",
    "check_target",
    "compute_patterns",
    "concept_patterns",
    "decode",
    "decode_concepts",
    "decode_target",
    "decode_trials",
    "read_decoding",
    "target_patterns",
    "warn_about_alphas",
]
