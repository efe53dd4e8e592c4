"""P-values, latencies and mixed models, with arrays and tables in and out."""

from .latency import (
    Latency,
    bootstrap_mean,
    curve_plateau,
    find_plateau,
    format_ranges,
    generalization_onset,
    has_levelled_off,
    mean_plateau,
    ranges_table,
    significant_ranges,
)
from .mixed import PlateauModel, fit_plateau_model
from .pvalues import (
    CORRECTIONS,
    correct_pvalues,
    fdr_correct,
    permutation_pvalues,
    permutations_needed,
)

__all__ = [
    "CORRECTIONS",
    "Latency",
    "PlateauModel",
    "ranges_table",
    "bootstrap_mean",
    "correct_pvalues",
    "fdr_correct",
    "curve_plateau",
    "find_plateau",
    "has_levelled_off",
    "mean_plateau",
    "fit_plateau_model",
    "format_ranges",
    "generalization_onset",
    "permutation_pvalues",
    "permutations_needed",
    "significant_ranges",
]
