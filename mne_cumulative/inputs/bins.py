"""From seconds to samples, bins and windows."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Bins:
    """Consecutive time bins; bin ``k`` holds samples ``edges[k]:edges[k + 1]``."""

    edges: np.ndarray
    times: np.ndarray  # each bin's end, in seconds
    width: float

    def apply(self, data: np.ndarray) -> np.ndarray:
        """Average the last axis of ``data`` within each bin, in float64."""
        first, last = self.edges[[0, -1]]
        sums = np.add.reduceat(
            data[..., first:last], self.edges[:-1] - first, axis=-1, dtype=np.float64
        )
        sums /= np.diff(self.edges)
        return sums


def make_bins(
    times: np.ndarray,
    sfreq: float,
    tmin: float | None,
    tmax: float | None,
    bin_width: float,
) -> Bins:
    """Lay bins from ``tmin`` on, and keep those the data fill that end by ``tmax``."""
    first_time = float(times[0])
    tmin = first_time if tmin is None else tmin
    if not np.isfinite([tmin, bin_width]).all() or (tmax and np.isnan(tmax)):
        raise ValueError("tmin, tmax and bin_width must be finite numbers of seconds.")
    if bin_width * sfreq < 1 - 1e-6:
        raise ValueError(
            f"bin_width={bin_width:g} s is narrower than a sample "
            f"({1 / sfreq:g} s at {sfreq:g} Hz)."
        )
    before = max(0, int((first_time - tmin) / bin_width) - 2)
    after = int((times[-1] - tmin) / bin_width) + 3
    edge_times = tmin + np.arange(before, max(before, after)) * bin_width
    # FIF and STC files keep times and rates in float32, so allow for its rounding.
    slack = 1e-6 + 2e-7 * sfreq * (np.abs(edge_times) + abs(first_time))
    edges = np.ceil((edge_times - first_time) * sfreq - slack).astype(int)
    keep = (edges >= 0) & (edges <= len(times))
    if tmax is not None:
        keep &= edge_times <= tmax + slack / sfreq
    if keep.sum() < 2:
        raise ValueError(
            f"The time range is empty: no whole bin of {bin_width:g} s lies between "
            f"tmin={tmin:g} and tmax={tmax} in data that run from {first_time:g} to "
            f"{times[-1]:g} s. All times are in seconds."
        )
    return Bins(edges[keep], np.round(edge_times[keep][1:], 12) + 0.0, bin_width)


def count_bins(window_width: float | None, bin_width: float, n_bins: int) -> int:
    """Return how many bins a sliding window of ``window_width`` seconds spans."""
    ratio = 1 if window_width is None else window_width / bin_width
    if not (0.5 < ratio < n_bins + 0.5 and abs(ratio - round(ratio)) < 1e-6):
        raise ValueError(
            f"window_width={window_width} must be a multiple of bin_width={bin_width} "
            f"and at most {n_bins * bin_width:g} s, the length of the binned data."
        )
    return round(ratio)


def same_times(one: np.ndarray, other: np.ndarray) -> bool:
    """Tell whether two time axes agree, as far as files keep them."""
    return one.shape == other.shape and np.allclose(one, other, rtol=0, atol=1e-6)


def window_index(times: np.ndarray, time: float) -> int:
    """Return the index of the window that ends at ``time``."""
    index = int(np.argmin(np.abs(times - time)))
    if not abs(times[index] - time) < 1e-6:
        raise ValueError(
            f"No window ends at {time:g} s. Windows end from {times[0]:g} to "
            f"{times[-1]:g} s, and the nearest at {times[index]:g} s."
        )
    return index
