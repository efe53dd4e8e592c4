"""From energies over time to onsets, and the evidence that these differ.

Times are in bins from the start of the first, so that bin t has its middle at t + 0.5.
"""

from typing import NamedTuple

import numpy as np
from scipy.stats import norm

_RELIABLE = 2.5  # standard errors
_ALARM = 4.0  # the log likelihood ratio at which a rise is taken for real
_N_DRAWS = 1000
_ABSENT = 0.2  # of its peak: below this, a dimension has not arrived
_FAINT = 0.1  # of its peak: above this, it may have
_LEAD = 0.25  # of the peaks: by this much, an early dimension must reliably be ahead


class Timing(NamedTuple):
    """The dimensions that can be timed, in order of arrival."""

    kept: np.ndarray  # their indices
    peaks: np.ndarray
    onsets: np.ndarray
    intervals: np.ndarray  # (n_kept, 2)
    accumulates: bool


def time_dimensions(
    energies: np.ndarray, influence: np.ndarray, rng: np.random.Generator
) -> Timing:
    """Time (n_dimensions, n_bins) energies, given each concept's influence on them.

    A dimension's peak is its mean over the stretch of bins with the highest lower
    confidence bound: one bin for a clear burst, many for a noisy, lasting response.
    The largest single bin would grow with the noise, and make onsets late.
    """
    n_bins = energies.shape[1]
    stretches = _stretches(n_bins)
    errors = np.linalg.norm(influence @ stretches.T, axis=0)
    bounds = energies @ stretches.T - _RELIABLE * errors
    kept = np.flatnonzero(bounds.max(axis=1) > 0)
    at_peak = stretches[bounds[kept].argmax(axis=1)]
    energies, influence = energies[kept], influence[:, kept]

    # A multiplier bootstrap over concepts; the first draw is the data themselves.
    weights = rng.standard_normal((1 + _N_DRAWS, len(influence)))
    weights[0] = 0
    draws = energies + np.tensordot(weights, influence, 1)
    peaks = np.sum(draws * at_peak, axis=-1, keepdims=True)
    variances = np.sum(influence**2, axis=0).mean(axis=1, keepdims=True)
    onsets = _first_rise(draws - peaks / 2, _ALARM * variances / peaks[0])
    low, high = np.quantile(onsets, [0.025, 0.975], axis=0)
    onsets, peaks = onsets[0], peaks[0]
    shares, means = energies / peaks, energies @ stretches.T / peaks
    of_peak = np.sum(influence * at_peak, axis=-1, keepdims=True)
    influence = (influence - shares * of_peak) / peaks
    accumulates = _accumulates(shares, influence, onsets, peaks[:, 0])

    # A dimension may have come at any time since it was first faintly seen.
    seen = means > np.maximum(_FAINT, _RELIABLE * errors[kept] / peaks)
    since = np.where(seen, _ends(stretches), n_bins).min(axis=1) - 0.5
    low, high = np.min([low, onsets, since], axis=0), np.maximum(high, onsets)
    # Bins hide what happens within them, however small the noise.
    intervals = np.c_[low - 0.5, high + 0.5]
    order = np.argsort(onsets)
    intervals = intervals[order].clip(0, n_bins)
    return Timing(kept[order], peaks[order, 0], onsets[order], intervals, accumulates)


def _stretches(n_bins: int) -> np.ndarray:
    """Return rows that average 1, 2, 4, ... successive bins, at many positions."""
    bins = np.arange(n_bins)
    return np.array(
        [
            ((start <= bins) & (bins < start + width)) / width
            for width in (2**power for power in range(n_bins.bit_length()))
            for start in range(0, n_bins - width + 1, max(1, width // 4))
        ]
    )


def _ends(stretches: np.ndarray) -> np.ndarray:
    return stretches.shape[1] - np.argmax(stretches[:, ::-1] > 0, axis=1)


def _first_rise(excess: np.ndarray, enough: np.ndarray) -> np.ndarray:
    """Find where curves (..., n_bins) first rise above zero for good.

    ``excess`` is the energy less half its peak p. With noise of variance v, the log
    likelihood ratio of "at p" against "at 0" over some bins is p / v times their summed
    excess. The rise is the start of the first run whose sum reaches ``enough``, or else
    of the best run (the CUSUM rule of Page, 1954). Without noise, that is simply the
    first crossing. It is interpolated between the middles of two bins.
    """
    sums = np.cumulative_sum(excess, axis=-1, include_initial=True)
    runs = sums - np.minimum.accumulate(sums, axis=-1)
    enough = np.minimum(enough, runs.max(axis=-1, keepdims=True))
    alarm = np.argmax((runs >= enough) & (runs > 0), axis=-1, keepdims=True)
    edges = np.arange(runs.shape[-1])
    start = np.max(edges * ((runs == 0) & (edges < alarm)), axis=-1, keepdims=True)
    before = np.take_along_axis(excess, np.maximum(start - 1, 0), axis=-1)
    step = np.take_along_axis(excess, start, axis=-1) - before
    crossing = start - 0.5 - before / np.where(start > 0, step, np.inf)
    return np.maximum(crossing[..., 0], 0)


def _accumulates(
    shares: np.ndarray, influence: np.ndarray, onsets: np.ndarray, peaks: np.ndarray
) -> bool:
    """Tell whether one dimension is reliably present while another has yet to come.

    ``shares`` are the energies over their peaks. Some stretch must find the earlier
    dimension above half its peak and reliably ahead, and the later one absent. The
    later one must also be new: not seen before, still a bin away, and absent on average
    between the two onsets. Onsets alone would not do: they also differ if dimensions
    start together, and then rise or waver differently.
    """
    n_dimensions, n_bins = shares.shape
    stretches, bins = _stretches(n_bins), np.arange(n_bins)
    ends = _ends(stretches)
    means, influence = shares @ stretches.T, influence @ stretches.T
    seen = means > np.maximum(_ABSENT, _RELIABLE * np.linalg.norm(influence, axis=0))
    # From five dimensions on, the bar rises with the number of pairs.
    z = max(_RELIABLE, norm.isf(0.1 / max(1, n_dimensions * (n_dimensions - 1))))
    for early, late in np.argwhere(onsets[:, None] + 1 < onsets):
        between = np.minimum(bins + 1, onsets[late]) - np.maximum(bins, onsets[early])
        # A strong dimension's faint start can be as large as a weak one's peak.
        absent = _ABSENT * min(1, peaks[early] / peaks[late])
        if np.average(shares[late], weights=between.clip(0)) >= absent:
            continue
        first_seen = ends[seen[late]].min(initial=n_bins)
        in_time = (ends < first_seen) & (ends + 1 <= onsets[late])
        apart = (means[early] > 0.5) & (means[late] < absent)
        errors = np.linalg.norm(influence[:, early] - influence[:, late], axis=0)
        ahead = means[early] - means[late] - z * errors > _LEAD
        if np.any(in_time & apart & ahead):
            return True
    return False
