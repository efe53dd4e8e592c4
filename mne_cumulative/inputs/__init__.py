"""From Epochs, Evoked or source estimates to concepts, bins and windows."""

from .bins import Bins, count_bins, make_bins, same_times, window_index
from .concepts import ConceptData, gather_concepts
from .epochs import average_concepts, bin_epochs
from .labels import as_labels, label_key, list_labels, match_labels, unique_labels
from .windows import (
    CUMULATIVE,
    DEFAULT_WINDOWS,
    GENERALIZING,
    SLIDING,
    WINDOW_KINDS,
    WindowKind,
    check_windows,
    curve_kinds,
)

__all__ = [
    "CUMULATIVE",
    "DEFAULT_WINDOWS",
    "GENERALIZING",
    "SLIDING",
    "WINDOW_KINDS",
    "Bins",
    "ConceptData",
    "WindowKind",
    "as_labels",
    "average_concepts",
    "bin_epochs",
    "check_windows",
    "count_bins",
    "curve_kinds",
    "gather_concepts",
    "label_key",
    "list_labels",
    "make_bins",
    "match_labels",
    "same_times",
    "unique_labels",
    "window_index",
]
