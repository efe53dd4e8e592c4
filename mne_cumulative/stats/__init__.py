"""P-values, latencies and mixed models, with arrays and tables in and out."""

from .latency import (
    bootstrap_mean,
    find_plateau,
    format_ranges,
    generalization_onset,
    significant_ranges,
)
from .pvalues import CORRECTIONS, correct_pvalues, fdr_correct, permutation_pvalues

__all__ = [
    "CORRECTIONS",
    "bootstrap_mean",
    "correct_pvalues",
    "fdr_correct",
    "find_plateau",
    "format_ranges",
    "generalization_onset",
    "permutation_pvalues",
    "significant_ranges",
]
