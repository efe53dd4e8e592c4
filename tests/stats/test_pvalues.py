import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, stats

from mne_cumulative.stats import (
    CORRECTIONS,
    correct_pvalues,
    fdr_correct,
    permutation_pvalues,
)

TAILS = (-1, 0, 1)


def noise(kind, rng, n_rows, shape):
    """Simulate exchangeable rows that are smooth over the cells."""

    def smooth():
        white = rng.normal(size=(n_rows, *shape))
        values = ndimage.gaussian_filter(white, (0, *[1] * len(shape)), mode="wrap")
        return values / values.std()

    if kind == "normal":
        return smooth()
    if kind == "skewed":
        return -np.exp(smooth() * rng.uniform(0.1, 2, shape))
    # Degenerate: nearly all rows sit at the baseline, and a few are far from it.
    return 17.8 + smooth() * np.where(smooth() > 2, 0.1, 1e-7)


def test_counts():
    null = np.arange(9.0)
    assert permutation_pvalues(2, null, -1) == 4 / 10
    assert permutation_pvalues(2, null, 1) == 8 / 10
    assert permutation_pvalues(-1, null, -1) == 1 / 10
    # The pooled mean is 3.7, and 0, 1, 7 and 8 are at least as far from it as 1.
    assert permutation_pvalues(1, null, 0) == 5 / 10


@pytest.mark.parametrize("tail", TAILS)
def test_rounding_is_a_tie_but_a_tiny_difference_is_not(tail):
    null = 17.8 + 1e-14 * np.random.default_rng(0).normal(size=(99, 4))
    for shift, expected in [(1e-13, 1), (1e-9, 0.01)]:
        observed = np.full(4, 17.8 + shift * (tail or 1))
        assert_array_equal(permutation_pvalues(observed, null, tail), expected)
        for method in CORRECTIONS:
            assert_allclose(correct_pvalues(observed, null, tail, method), expected)


def test_published_fdr(real_data):
    table = pd.read_csv(real_data / "ghazaryan2023" / "figure2b_data.csv")
    for _, rows in table.groupby("level"):
        corrected = fdr_correct(rows["pval"].to_numpy().reshape(50, 50))
        assert_allclose(corrected.ravel(), rows["pval_correct"])


@pytest.mark.parametrize("method", CORRECTIONS)
@pytest.mark.parametrize("tail", TAILS)
def test_untested_cells_do_not_affect_the_others(method, tail):
    values = noise("normal", np.random.default_rng(0), 100, (10,))
    values[0, 2:5] += 4 * (tail or 1)
    expected = correct_pvalues(values[0, :8], values[1:, :8], tail, method)
    values[0, 8], values[5, 9] = np.nan, np.inf
    corrected = correct_pvalues(values[0], values[1:], tail, method)
    assert_array_equal(corrected, [*expected, np.nan, np.nan])
    assert np.isnan(correct_pvalues(values[0, 8:], values[1:, 8:], tail, method)).all()


@pytest.mark.parametrize("method", CORRECTIONS)
def test_units_and_permutation_order_do_not_matter(method):
    rng = np.random.default_rng(0)
    values = noise("skewed", rng, 100, (6, 6))
    values[0, :2] -= 5
    expected = correct_pvalues(values[0], values[1:], -1, method)
    values *= -(10.0 ** rng.uniform(-15, 3, (6, 6)))
    assert_array_equal(correct_pvalues(values[0], values[:0:-1], 1, method), expected)


@pytest.mark.parametrize("method", CORRECTIONS)
@pytest.mark.parametrize("shape", [(), (1,), (1, 1)])
def test_one_cell(method, shape):
    corrected = correct_pvalues(np.ones(shape), np.zeros((99, *shape)), 1, method)
    assert_allclose(corrected, np.full(shape, 0.01), strict=True)


@pytest.mark.parametrize("tail", TAILS)
@pytest.mark.parametrize("shape", [(20,), (6, 7)])
def test_max_and_cluster_match_loops(tail, shape):
    values = noise("normal", np.random.default_rng(1), 60, shape)
    values[0, 2:4] += 2 * (tail or 1)
    values[0, 4] -= 3
    centred = values - values.mean(axis=0)
    extremity = tail * centred if tail else abs(centred)
    p = stats.rankdata(-extremity, "max", axis=0) / 60
    z = stats.zscore(extremity)

    keys = [list(zip(-p[i].ravel(), z[i].ravel(), strict=True)) for i in range(60)]
    expected = [np.mean([max(row) >= key for row in keys]) for key in keys[0]]
    assert_allclose(correct_pvalues(values[0], values[1:], tail, "max").flat, expected)

    masses = np.zeros_like(values)
    for i, side in np.ndindex(60, 2):
        inside = (p[i] <= 0.1) & ((centred[i] > 0) == side)
        labels, n_clusters = ndimage.label(inside, np.ones((3,) * len(shape)))
        for label in range(1, n_clusters + 1):
            masses[i][labels == label] = (z[i] - np.log(p[i]))[labels == label].sum()
    maxima = masses.reshape(60, -1).max(axis=1)
    corrected = correct_pvalues(values[0], values[1:], tail, "cluster", cluster_p=0.1)
    assert_allclose(corrected, (maxima >= masses[0][..., None]).mean(axis=-1))


@pytest.mark.parametrize("kind", ["normal", "skewed", "degenerate"])
@pytest.mark.parametrize("tail, shape", [(-1, (12,)), (0, (4, 4))])
def test_false_positive_rates_are_exact(kind, tail, shape):
    """Of 100 exchangeable rows, each taken as observed, 5 may be significant."""
    values = noise(kind, np.random.default_rng(2), 100, shape)
    splits = [(values[i], np.delete(values, i, axis=0), tail) for i in range(100)]
    uncorrected = np.array([permutation_pvalues(*split) for split in splits])
    assert_array_equal((uncorrected <= 0.05).sum(axis=0), 5)
    for method in CORRECTIONS:
        n_false = sum(correct_pvalues(*split, method).min() <= 0.05 for split in splits)
        assert n_false <= 5 if method == "fdr" else n_false == 5


@pytest.mark.parametrize("method", CORRECTIONS)
@pytest.mark.parametrize("kind, effect", [("normal", 6), ("degenerate", 0.5)])
def test_power(method, kind, effect):
    values = noise(kind, np.random.default_rng(3), 1001, (50,))
    values[0, 20:25] -= effect
    significant = correct_pvalues(values[0], values[1:], -1, method) < 0.05
    assert significant[20:25].all()
    assert significant.sum() <= 7


@pytest.mark.parametrize("method", ["max", "cluster"])
def test_wide_nulls_do_not_hide_an_effect_in_narrow_ones(method):
    rng = np.random.default_rng(4)
    values = noise("degenerate", rng, 1001, (30,))
    values[:, :10] = 17.8 + 1e-7 * rng.normal(size=(1001, 10))
    values[1:20, :10] += 0.1  # outliers on the other side make z-scores useless
    values[0, :10] -= 1e-6
    assert (correct_pvalues(values[0], values[1:], -1, method)[:10] < 0.05).all()


@pytest.mark.parametrize(
    "change, match",
    [
        (dict(tail=2), "tail"),
        (dict(method="holm"), "method"),
        (dict(cluster_p=2.1), "cluster_p"),
        (dict(null=np.zeros((3, 9))), "one row per permutation"),
        (dict(null=np.zeros((0, 3))), "no permutations"),
    ],
)
def test_bad_input(change, match):
    arguments = dict(observed=np.zeros(3), null=np.zeros((9, 3)), tail=1)
    with pytest.raises(ValueError, match=match):
        correct_pvalues(**arguments | change)
