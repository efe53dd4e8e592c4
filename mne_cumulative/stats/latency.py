"""Latencies: plateaus, generalization onsets and significant time ranges."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
from scipy.stats import bootstrap

from ..inputs import counted
from .pvalues import ROUNDING


@dataclass(frozen=True)
class Latency:
    """When a curve levels off: a plateau, or a trough.

    Attributes
    ----------
    time : float
        In seconds, or NaN.
    low, high : float
        Its 95 percent bootstrap interval over concepts; NaN for single trials.
    n_missing : int
        For the mean of the concepts' own plateaus, how many never improve and so are
        not in it.
    reason : str | None
        Why ``time`` is NaN.
    """

    time: float
    low: float
    high: float
    n_missing: int = 0
    reason: str | None = None

    def __str__(self) -> str:
        if self.reason is not None:
            return f"none ({self.reason})"
        if np.isnan(self.low):
            return f"{1000 * self.time:.0f} ms"
        missing = (
            f"; {counted(self.n_missing, 'concept')} without one"
            if self.n_missing
            else ""
        )
        return (
            f"{1000 * self.time:.0f} ms (95% CI {1000 * self.low:.0f} to "
            f"{1000 * self.high:.0f} ms{missing})"
        )


def find_plateau(
    distances: ArrayLike,
    times: ArrayLike,
    *,
    threshold: float = 0.05,
    no_gain: str = "nan",
) -> np.ndarray:
    """Find when each curve has made nearly all of its improvement.

    A window's gain is the first window's distance minus its own. The plateau is the
    first window whose gain reaches ``1 - threshold`` of the curve's largest gain.

    Parameters
    ----------
    distances : array-like, shape (..., n_times)
        The curves; lower is better. Negate scores for which higher is better.
    times : array-like, shape (n_times,)
        The time of each window.
    threshold : float
        The share of the largest gain that may still be missing.
    no_gain : "nan" | "first"
        What a curve that never improves gives: NaN, or the first window's time.

    Returns
    -------
    plateaus : ndarray, shape (...)
        In the units of ``times``; a float for one curve. A curve that holds NaN or
        inf gives NaN.

    Notes
    -----
    Pure noise also has a plateau. Interpret it only where decoding beats chance.
    """
    distances = np.asarray(distances, dtype=float)
    times = _check_times(times, distances.shape, 1, "distances")
    if not 0 <= threshold < 1:
        raise ValueError(f"threshold must be at least 0 and below 1, got {threshold}.")
    if no_gain not in ("nan", "first"):
        raise ValueError(f"no_gain must be 'nan' or 'first', got {no_gain!r}.")

    finite = np.isfinite(distances).all(axis=-1)
    distances = np.where(finite[..., None], distances, 0)
    gain = distances[..., :1] - distances
    largest = gain.max(axis=-1)
    tolerance = ROUNDING * abs(distances).max(axis=-1)
    reached = gain >= ((1 - threshold) * largest - tolerance)[..., None]
    defined = finite if no_gain == "first" else largest > tolerance
    return np.where(defined, times[reached.argmax(axis=-1)], np.nan)[()]


def curve_plateau(
    gains: np.ndarray, times: np.ndarray, onset: int = 0, threshold: float = 0.05
) -> np.ndarray:
    """Find the plateaus of (..., n_times) curves in which higher is better.

    As `find_plateau`, but among the windows from index ``onset`` on, where
    information begins. It is NaN if they never improve on the first window.
    """
    losses = -np.array(gains, dtype=float)
    losses[..., :onset] = losses[..., :1]
    return find_plateau(losses, times, threshold=threshold)


def mean_plateau(
    gains: np.ndarray, times: np.ndarray, onset: int, threshold: float = 0.05
) -> Latency:
    """Find the plateau of the mean of (n_concepts, n_times) gains, and its interval."""
    mean = gains.mean(axis=0)
    time = float(curve_plateau(mean, times, onset, threshold))
    reason = None
    if np.isnan(time) or mean[onset:].max() <= 0:
        reason = "the score is never better than both the baseline and the first window"
    elif not has_levelled_off(time, times, onset):
        reason = f"the curve may still be improving at {1000 * times[-1]:g} ms"
    if reason:
        return Latency(np.nan, np.nan, np.nan, reason=reason)
    n = len(gains)
    weights = np.random.default_rng(0).multinomial(n, np.full(n, 1 / n), 2000) / n
    # Each concept is also in the others' training data. At worst, with a weak signal,
    # that doubles the variance which resampling the scores sees.
    resampled = mean + np.sqrt(2) * (weights @ gains - mean)
    plateaus = np.nan_to_num(
        curve_plateau(resampled, times, onset, threshold), nan=times[onset]
    )
    low, high = np.quantile(plateaus, [0.025, 0.975], method="nearest")
    return Latency(time, min(time, float(low)), max(time, float(high)))


def has_levelled_off(plateau: float, times: np.ndarray, onset: int) -> bool:
    """Tell whether a curve was followed long enough after its plateau to call it one.

    Even a straight line makes 95 percent of its gain just before it ends. So two more
    windows are needed, and a quarter of the time that the curve took to get there.
    """
    return bool(
        np.count_nonzero(times > plateau) >= 2
        and times[-1] - plateau >= (plateau - times[onset]) / 4
    )


def generalization_onset(
    significant: ArrayLike, times: ArrayLike, *, min_run: int = 3
) -> np.ndarray:
    """Find when decoders start to generalize to the neighbouring window.

    The onset is the first window ``t`` from which (train ``t``, test ``t + 1``) and
    (train ``t + 1``, test ``t``) are both significant for ``min_run`` successive
    ``t``.

    Parameters
    ----------
    significant : array-like of bool, shape (..., n_times, n_times)
        The significant cells of one or more generalization matrices.
    times : array-like, shape (n_times,)
        The time of each window.
    min_run : int
        How many successive windows must generalize.

    Returns
    -------
    onset : ndarray, shape (...)
        In the units of ``times``; a float for one matrix. NaN where there is none.
    """
    significant = _check_significant(significant)
    times = _check_times(times, significant.shape, 2, "significant")
    if not isinstance(min_run, int | np.integer) or min_run < 1:
        raise ValueError(f"min_run must be a positive integer, got {min_run!r}.")
    if min_run >= len(times):
        return np.full(significant.shape[:-2], np.nan)[()]
    both = significant.diagonal(1, -2, -1) & significant.diagonal(-1, -2, -1)
    starts = sliding_window_view(both, min_run, axis=-1).all(axis=-1)
    return np.where(starts.any(axis=-1), times[starts.argmax(axis=-1)], np.nan)[()]


def significant_ranges(
    significant: ArrayLike, times: ArrayLike
) -> list[tuple[float, float]]:
    """List the runs of significant windows.

    Parameters
    ----------
    significant : array-like of bool, shape (n_times,)
        Whether each window is significant.
    times : array-like, shape (n_times,)
        The time of each window.

    Returns
    -------
    ranges : list of tuple
        The times of the first and the last window of each run.
    """
    significant = _check_significant(significant)
    if significant.ndim != 1:
        raise ValueError(f"significant must be 1-D, got shape {significant.shape}.")
    times = _check_times(times, significant.shape, 1, "significant")
    edges = np.flatnonzero(np.diff(significant, prepend=False, append=False))
    firsts, lasts = times[edges[::2]], times[edges[1::2] - 1]
    return list(zip(firsts.tolist(), lasts.tolist(), strict=True))


def format_ranges(ranges: Iterable[tuple[float, float]]) -> str:
    """Write time ranges as in ``"140-760 ms, 800 ms"``.

    Parameters
    ----------
    ranges : list of tuple
        The first and last time of each range, in seconds.

    Returns
    -------
    text : str
        The ranges in milliseconds, or ``"none"``.
    """
    texts = []
    for first, last in ranges:
        # Adding zero turns -0 into 0.
        start, end = (f"{round(1000 * time, 1) + 0:g}" for time in (first, last))
        dash = " to " if start.startswith("-") else "-"
        texts.append(f"{start} ms" if start == end else f"{start}{dash}{end} ms")
    return ", ".join(texts) or "none"


def ranges_table(
    marks: Mapping[str, np.ndarray], needed: Mapping[str, int], times: np.ndarray
) -> pd.DataFrame:
    """Tabulate the runs of marked windows, or the permutations ``needed`` for any."""
    rows = []
    for test, marked in marks.items():
        ranges, count = significant_ranges(marked, times), needed.get(test, 0)
        undecided = f"undecided (needs at least {count} permutations)"
        rows.append((ranges, undecided if count else format_ranges(ranges), count))
    columns = ["ranges", "text", "permutations_needed"]
    return pd.DataFrame(rows, pd.Index(list(marks), name="test"), columns)


def bootstrap_mean(values: np.ndarray) -> tuple[float, float, float]:
    """Return the mean of the values that are not NaN, and its 95% interval."""
    values = np.sort(values[~np.isnan(values)])
    if len(values) < 2:
        return float(values[0]) if len(values) else np.nan, np.nan, np.nan
    low, high = bootstrap(
        [values], np.mean, n_resamples=10000, batch=500, method="percentile", rng=0
    ).confidence_interval
    return float(values.mean()), float(low), float(high)


def _check_significant(significant: ArrayLike) -> np.ndarray:
    significant = np.asarray(significant)
    if significant.dtype != bool and not np.isin(significant, (0, 1)).all():
        raise ValueError(
            "significant must be True or False in each cell. For p-values, pass "
            "a comparison such as pvalues < 0.05."
        )
    return significant.astype(bool, copy=False)


def _check_times(
    times: ArrayLike, shape: tuple[int, ...], n_axes: int, name: str
) -> np.ndarray:
    """Check that times describe the last ``n_axes`` axes of an array."""
    times = np.asarray(times, dtype=float)
    if times.ndim != 1 or not times.size or not (np.diff(times) > 0).all():
        raise ValueError("times must be a 1-D array of one or more increasing values.")
    if shape[-n_axes:] != times.shape * n_axes:
        raise ValueError(
            f"With {len(times)} times, the shape of {name} must end in "
            f"{times.shape * n_axes}, got {shape}."
        )
    return times
