"""From Epochs, Evoked or source estimates to concepts, bins and windows."""

from .bins import Bins, count_bins, make_bins, same_times, window_index
from .confounds import Confounds, confound_basis, remove_confounds
from .data import ConceptData
from .epochs import average_concepts, bin_epochs
from .labels import (
    Labels,
    as_labels,
    counted,
    is_missing,
    label_key,
    list_labels,
    look_up_categories,
    match_labels,
    resolve_labels,
    unique_labels,
)
from .selection import Selection
from .trials import (
    Concepts,
    Estimate,
    Picks,
    Recording,
    Region,
    label_masks,
    source_names,
)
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
    "Concepts",
    "Confounds",
    "Estimate",
    "Labels",
    "Picks",
    "Recording",
    "Region",
    "Selection",
    "WindowKind",
    "as_labels",
    "average_concepts",
    "bin_epochs",
    "label_masks",
    "source_names",
    "check_windows",
    "confound_basis",
    "remove_confounds",
    "count_bins",
    "counted",
    "curve_kinds",
    "is_missing",
    "label_key",
    "list_labels",
    "look_up_categories",
    "make_bins",
    "match_labels",
    "resolve_labels",
    "same_times",
    "unique_labels",
    "window_index",
]
