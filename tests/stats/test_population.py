from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from mne_cumulative.stats import population


def test_pvalues_equal_plain_loops():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(6, 4)) + [0, 1, 2, 3]
    null = rng.normal(size=(99, 4))
    found = population.population_pvalues(z, null, "fdr")
    flipped = np.array([np.dot(signs, z) / 6 for signs in product([1, -1], repeat=6)])
    people = (flipped >= z.mean(0) - 1e-12).mean(0)
    concepts = (1 + (null >= z.mean(0)).sum(0)) / 100
    assert_allclose(found["p_participants"], people)
    assert_allclose(found["p_concepts"], concepts)
    expected = stats.false_discovery_control(np.maximum(people, concepts))
    assert_allclose(found["p_corrected"], expected)
    by_max = population.population_pvalues(z, null, "max")["p_corrected"]
    assert (by_max >= found["p"]).all() and by_max[3] < 0.05 < by_max[0]
    by_cluster = population.population_pvalues(z, null, "cluster")["p_corrected"]
    assert by_cluster[3] < 0.05 < by_cluster[0]


@pytest.mark.parametrize(
    "k, n", [(0, 20), (1, 20), (7, 20), (20, 20), (3, 200), (0, 2)]
)
def test_prevalence_equals_the_posterior_on_a_grid(k, n):
    shares = np.linspace(0, 1, 20001)
    density = stats.binom.pmf(k, n, 0.05 + 0.95 * shares)
    order = np.argsort(-density)
    inside = shares[order[np.cumsum(density[order]) <= 0.95 * density.sum()]]
    expected = shares[order[0]], inside.min(), inside.max()
    assert_allclose(population.estimate_prevalence(k, n, 0.05), expected, atol=1e-3)


def test_the_bootstrap_of_a_mean_is_about_as_wide_as_the_t_interval():
    values = stats.norm.ppf(np.linspace(0.05, 0.95, 10))
    draws = population.resample_latency(values[:, None], lambda mean: mean[:, 0])
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert_allclose(population.bootstrap_interval(draws, 10), [0, *expected], atol=0.08)
    draws[1:200] = np.nan
    assert population.bootstrap_interval(draws, 10)[1:] == [-np.inf, np.inf]


def test_half_peak_time():
    curves = np.array([[0, 1, 3, 4, 1], [-1, -2, -1, -3, -1]])
    assert_allclose(population.half_peak_time(curves, np.arange(5.0)), [2, np.nan])


@pytest.mark.parametrize("axis", [0, 1])
def test_the_crossed_test_is_a_t_test_if_one_factor_alone_varies(axis):
    values = np.random.default_rng(0).normal(0.5, 1, 9)
    table = np.moveaxis(np.tile(values, (5, 1)), 0, axis)
    found, expected = population.crossed_t_test(table), stats.ttest_1samp(values, 0)
    assert_allclose(
        [found[key] for key in ("t", "df", "p", "low", "high")],
        [expected.statistic, 8, expected.pvalue, *expected.confidence_interval()],
    )
