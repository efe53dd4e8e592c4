"""From participants' values to statements about the population.

Participants see the same concepts, so a chance match between the features and
activity that they share repeats in all of them. A test over participants alone takes
that for an effect. The tests here therefore count both as samples.
"""

from collections.abc import Callable

import numpy as np
from scipy import stats

from .clusters import sign_flip_test, sign_flips
from .pvalues import correct_pvalues, fdr_correct, permutation_pvalues

CONFIDENCE = 0.95
MAX_FLIPS = 4096  # all that there are for 12 participants
N_RESAMPLES = 2000


def population_pvalues(
    z: np.ndarray, null: np.ndarray, correction: str
) -> dict[str, np.ndarray]:
    """Test (n_participants, n_times) z-scores over participants and over concepts.

    ``null`` is their mean under each permutation of the concepts. An effect must pass
    both tests, so its p-value is the larger of the two.
    """
    flips = sign_flips(len(z), MAX_FLIPS, 1, rng=0)
    mean, flipped = z.mean(axis=0), flips[1:] @ z / len(z)
    by_people, by_concepts = (permutation_pvalues(mean, n, 1) for n in (flipped, null))
    p = np.maximum(by_people, by_concepts)
    if correction == "fdr":
        corrected = fdr_correct(p)
    else:
        if correction == "max":
            over_people = correct_pvalues(mean, flipped, 1, correction)
        else:
            clusters = sign_flip_test(z[:, np.newaxis], flips, threshold_p=0.05, tail=1)
            over_people = np.nan_to_num(clusters.point_pvalues[0], nan=1)
        corrected = np.maximum(over_people, correct_pvalues(mean, null, 1, correction))
    return dict(
        z=mean,
        p_participants=by_people,
        p_concepts=by_concepts,
        p=p,
        p_corrected=corrected,
    )


def estimate_prevalence(
    n_significant: int, n_participants: int, alpha: float
) -> tuple[float, float, float]:
    """Return the likeliest share of people with an effect, and its shortest interval.

    After Ince et al. (2021). If that share is g, a person's test at level ``alpha`` is
    significant with probability ``alpha + (1 - alpha) g``. With a flat prior on g, that
    probability has a beta posterior, cut off below ``alpha``.
    """
    posterior = stats.beta(n_significant + 1, n_participants - n_significant + 1)
    mass = posterior.sf(alpha)
    # Of the intervals that hold the right mass, the shortest has the highest density.
    above = np.linspace(0, 1 - CONFIDENCE, 501)
    lows, highs = posterior.isf(mass * np.array([above + CONFIDENCE, above]))
    best = np.argmin(highs - lows)
    rates = np.array([n_significant / n_participants, lows[best], highs[best]])
    estimate, low, high = np.clip((rates - alpha) / (1 - alpha), 0, 1).round(12)
    return float(estimate), float(low), float(high)


def half_peak_time(curves: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return the first time at which each curve reaches half its positive peak."""
    peaks = curves.max(axis=-1, keepdims=True)
    first = (curves >= peaks / 2).argmax(axis=-1)
    return np.where(peaks[..., 0] > 0, times[first], np.nan)


def resample_latency(
    curves: np.ndarray, find: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Return the latency of the participants' mean curve, then of each resample's.

    Every call resamples alike, so the results for two spaces can be subtracted.
    """
    n = len(curves)
    counts = np.random.default_rng(0).multinomial(n, np.full(n, 1 / n), N_RESAMPLES)
    return find(np.vstack([np.ones(n), counts]) @ curves / n)


def bootstrap_interval(values: np.ndarray, n_participants: int) -> list[float]:
    """Return the first value, and the expanded percentile interval of the others.

    The plain one is too narrow in a small group (Hesterberg, 2015): it knows neither
    that the spread was estimated, nor that resamples vary by sqrt((n - 1) / n) too
    little. A resample without a value counts against both ends.
    """
    n, (value, *draws) = n_participants, values
    reach = stats.t.ppf((1 + CONFIDENCE) / 2, n - 1) * np.sqrt(n / (n - 1))
    tail = stats.norm.sf(reach)
    low = np.quantile(np.where(np.isnan(draws), -np.inf, draws), tail, method="lower")
    high = np.quantile(
        np.where(np.isnan(draws), np.inf, draws), 1 - tail, method="higher"
    )
    return [value, min(value, low), max(value, high)]


def crossed_t_test(values: np.ndarray, crossed: bool = True) -> dict[str, float]:
    """Test the mean of (n_participants, n_concepts) values, with NaN for missing ones.

    The mean's variance is that over participants plus that over concepts, with
    Satterthwaite's degrees of freedom. This counts the residual twice, which errs on
    the safe side: the concepts of one participant share their training data. Unless
    ``crossed``, the columns are no sample, and it is the plain t test.
    """
    margins = [np.nanmean(values, axis) for axis in ((1, 0) if crossed else (1,))]
    counts = np.array([len(margin) for margin in margins])
    variances = np.array([margin.var(ddof=1) for margin in margins]) / counts
    mean, se = margins[0].mean(), np.sqrt(variances.sum())
    if se == 0:
        return dict(difference=mean, low=mean, high=mean, t=0, df=np.nan, p=1.0)
    df = se**4 / (variances**2 / (counts - 1)).sum()
    low, high = stats.t.interval(CONFIDENCE, df, mean, se)
    t = mean / se
    return dict(
        difference=mean, low=low, high=high, t=t, df=df, p=2 * stats.t.sf(abs(t), df)
    )
