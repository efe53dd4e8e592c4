"""What decoding returns."""

from .curves import Contrast, WindowResult
from .result import DecodingResult, read_decoding

__all__ = ["Contrast", "DecodingResult", "WindowResult", "read_decoding"]
