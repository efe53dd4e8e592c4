"""What decoding returns."""

from .checks import BEFORE_STIMULUS, TRIAL_ORDER, describe_failures
from .curves import Contrast, InformationTest, WindowResult
from .result import DecodingResult, read_decoding

__all__ = [
    "BEFORE_STIMULUS",
    "TRIAL_ORDER",
    "Contrast",
    "DecodingResult",
    "InformationTest",
    "WindowResult",
    "describe_failures",
    "read_decoding",
]
