import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mne_cumulative.stats import (
    bootstrap_mean,
    find_plateau,
    format_ranges,
    generalization_onset,
    significant_ranges,
)

TIMES = np.arange(1, 51) * 0.02
LEVELS = ["V1", "V2", "V4", "IT", "word2vec"]


def published(real_data, figure):
    table = pd.read_csv(real_data / "ghazaryan2023" / f"figure{figure}_data.csv")
    return [table[table["level"] == level] for level in LEVELS]


def test_published_onsets(real_data):
    significant = [
        rows.pivot(index="time1", columns="time2", values="pval_correct") < 0.05
        for rows in published(real_data, "2b")
    ]
    onsets = generalization_onset(significant, TIMES)
    assert_allclose(onsets, [0.22, 0.26, 0.26, 0.26, 0.30])


def test_published_plateaus(real_data):
    curves = [
        -rows.groupby("time")["cum_true"].first() for rows in published(real_data, "2c")
    ]
    assert_allclose(find_plateau(curves, TIMES), [0.26, 0.36, 0.36, 0.40, 0.50])


@pytest.mark.parametrize("threshold", [0, 0.05, 0.5])
@pytest.mark.parametrize("unit", [1, 1e-15])
def test_plateau_matches_a_loop(threshold, unit):
    curves = np.random.default_rng(0).normal(size=(4, 30, 50)).cumsum(axis=-1)
    expected = np.full((4, 30), np.nan)
    for index in np.ndindex(4, 30):
        gain = curves[index][0] - curves[index]
        if gain.max() > 0:
            expected[index] = TIMES[gain >= (1 - threshold) * gain.max()][0]
    assert np.isnan(expected).any()
    found = find_plateau(curves * unit, TIMES, threshold=threshold)
    assert_array_equal(found, expected)


def test_curves_without_a_plateau():
    curves = [[1, 2, 3], [1, 1, 1 - 1e-15], [3, np.nan, 1], [np.inf, 2, 1], [3, 1, 1]]
    assert_array_equal(find_plateau(curves, [1, 2, 3]), [np.nan] * 4 + [2])
    first = find_plateau(curves, [1, 2, 3], no_gain="first")
    assert_array_equal(first, [1, 1, np.nan, np.nan, 2])
    assert np.isnan(find_plateau([1], [0.02]))
    assert find_plateau([[2, 1]], [1, 2]).shape == (1,)


def test_gain_exactly_at_the_threshold_counts():
    plateau = find_plateau([1.0, 0.905, 0.9], [1, 2, 3])
    assert isinstance(plateau, float)
    assert plateau == 2


@pytest.mark.parametrize("min_run", [1, 3, 7, 8])
def test_onset_matches_a_loop(min_run):
    matrices = np.random.default_rng(0).random((100, 8, 8)) < 0.8
    for matrix, onset in zip(
        matrices,
        generalization_onset(matrices, TIMES[:8], min_run=min_run),
        strict=True,
    ):
        both = [matrix[t, t + 1] and matrix[t + 1, t] for t in range(7)]
        starts = [t for t in range(8 - min_run) if all(both[t : t + min_run])]
        assert_array_equal(onset, TIMES[starts[0]] if starts else np.nan)


def test_ranges():
    significant = np.zeros(50, bool)
    assert format_ranges(significant_ranges(significant, TIMES)) == "none"
    significant[6:38] = significant[39] = True
    ranges = significant_ranges(significant, TIMES)
    assert_allclose(ranges, [(0.14, 0.76), (0.8, 0.8)])
    assert format_ranges(ranges) == "140-760 ms, 800 ms"
    assert significant_ranges([1, 0, 1, 1], [1, 2, 3, 4]) == [(1, 1), (3, 4)]
    text = format_ranges([(-0.1, -1e-17), (0.0125, 1.5)])
    assert text == "-100 to 0 ms, 12.5-1500 ms"


def test_bootstrap_mean():
    values = np.random.default_rng(0).normal(size=400)
    mean, low, high = bootstrap_mean(values)
    error = 1.96 * values.std() / 20
    assert_allclose(
        [mean, low, high], values.mean() + np.r_[0, -error, error], atol=0.005
    )
    assert bootstrap_mean(np.r_[np.nan, values[::-1]]) == (mean, low, high)
    assert_array_equal(bootstrap_mean(np.r_[np.nan]), [np.nan] * 3)
    assert_array_equal(bootstrap_mean(np.r_[np.nan, 2]), [2, np.nan, np.nan])


@pytest.mark.parametrize(
    "call, match",
    [
        (lambda: find_plateau(np.ones((50, 3)), TIMES), r"must end in \(50,\)"),
        (lambda: find_plateau([1, 2], [2, 1]), "increasing"),
        (lambda: find_plateau([1, 2], [1, 2], threshold=5), "threshold"),
        (lambda: find_plateau([1, 2], [1, 2], no_gain="last"), "no_gain"),
        (lambda: generalization_onset(np.full((2, 2), 0.3), [1, 2]), "p-values"),
        (lambda: generalization_onset([True, True], [1, 2]), r"end in \(2, 2\)"),
        (lambda: generalization_onset(np.eye(2), [1, 2], min_run=0), "min_run"),
        (lambda: significant_ranges(np.eye(2), [1, 2]), "1-D"),
    ],
)
def test_bad_input(call, match):
    with pytest.raises(ValueError, match=match):
        call()
