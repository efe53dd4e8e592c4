"""Decoding a class or a number from single trials."""

from .analysis import check_target, decode_target, decode_trials
from .settings import NOT_FOR_TRIALS, PerTrial, TrialSettings

__all__ = [
    "NOT_FOR_TRIALS",
    "PerTrial",
    "TrialSettings",
    "check_target",
    "decode_target",
    "decode_trials",
]
