"""The kinds of window: which bins each takes, and how it combines them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class WindowKind:
    """One way to make a window of bins. Other code asks it, and never its name."""

    name: str
    description: str
    # The first bin of the window that ends before bin ``stop``, when a sliding
    # window is ``width`` bins wide.
    start: Callable[[int, int], int]
    color: str
    averages: bool = False  # the bins' mean, instead of the bins side by side
    generalizes: bool = False  # each window's decoder is tested on every window
    is_control: bool = False  # cumulative windows are compared with it
    latency: str | None = None  # the name of the time at which its curve levels off
    marker: str = "s"  # marks the windows in which another kind beats it

    def bins(self, window: int, width: int = 1) -> slice:
        """Return the bins of a window. The first window has ``width`` of them."""
        stop = window + width
        return slice(max(0, self.start(stop, width)), stop)

    def take(self, data: np.ndarray, window: int, width: int = 1) -> np.ndarray:
        """Cut one window out of (..., bins, channels); an average leaves one bin."""
        bins = data[..., self.bins(window, width), :]
        return bins.mean(axis=-2, keepdims=True) if self.averages else bins


def _latest(stop: int, width: int) -> int:
    return stop - width


def _all_so_far(stop: int, width: int) -> int:
    return 0


# The colours are Okabe and Ito's, which colour-blind readers can tell apart.
_KINDS = (
    SLIDING := WindowKind(
        "sliding",
        "the latest bin",
        _latest,
        "#E69F00",
        is_control=True,
        latency="trough",
        marker="v",
    ),
    CUMULATIVE := WindowKind(
        "cumulative",
        "all bins so far, side by side",
        _all_so_far,
        "#0072B2",
        latency="plateau",
    ),
    WindowKind(
        "average",
        "the mean of all bins so far, a control for averaging noise away",
        _all_so_far,
        "#009E73",
        averages=True,
        is_control=True,
        marker="x",
    ),
    GENERALIZING := WindowKind(
        "generalizing",
        "trained on one sliding window and tested on each",
        _latest,
        "#CC79A7",
        generalizes=True,
    ),
)
WINDOW_KINDS = {kind.name: kind for kind in _KINDS}
DEFAULT_WINDOWS = (SLIDING.name, CUMULATIVE.name)


def curve_kinds(names: Iterable[str] = WINDOW_KINDS) -> list[str]:
    """Return those of the kinds that give one score a window, and not a matrix."""
    return [name for name in names if not WINDOW_KINDS[name].generalizes]


def check_windows(
    windows: str | Iterable[str], allowed: Iterable[str] = WINDOW_KINDS
) -> tuple[str, ...]:
    """Return the requested window kinds, each once."""
    kinds = tuple(dict.fromkeys([windows] if isinstance(windows, str) else windows))
    if not kinds or not set(kinds) <= set(allowed):
        raise ValueError(
            f"windows must be one or more of {tuple(allowed)}, got {windows!r}."
        )
    return kinds
