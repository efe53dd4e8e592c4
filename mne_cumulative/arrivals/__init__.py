"""When each dimension of the features arrives in the brain's response."""

from .analysis import filter_noise, time_arrivals
from .result import Arrivals, read_arrivals

__all__ = ["Arrivals", "filter_noise", "read_arrivals", "time_arrivals"]
