"""Whole studies: many participants and feature spaces, resumable and in parallel."""

from .arrivals import find_arrivals
from .combine import combine_results
from .group import GroupResult
from .run import read_study, run_study
from .sample import NoSuchResult
from .sources import SourceRSA

__all__ = [
    "GroupResult",
    "NoSuchResult",
    "SourceRSA",
    "combine_results",
    "find_arrivals",
    "read_study",
    "run_study",
]
