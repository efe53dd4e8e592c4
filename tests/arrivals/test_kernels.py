"""The array kernels against plain loops and definitions."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose

from mne_cumulative.arrivals import dimensions
from mne_cumulative.arrivals.onsets import time_dimensions
from mne_cumulative.arrivals.products import Covariates
from mne_cumulative.inputs import confound_basis


def covariates_of(columns):
    return Covariates(confound_basis(columns))


def test_cleaning_is_u_centring():
    rows = np.random.default_rng(0).standard_normal((9, 4)) + 3
    products = rows @ rows.T
    hollow = products * (1 - np.eye(9))
    sums = hollow.sum(axis=0)
    expected = hollow - (sums + sums[:, None]) / 7 + sums.sum() / (8 * 7)
    cleaned = covariates_of(np.empty((9, 0))).clean(products)
    assert_allclose(cleaned, expected * (1 - np.eye(9)), atol=1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_cleaning_removes_confounds_and_unequal_noise(seed):
    rng = np.random.default_rng(seed)
    rows, confounds = rng.standard_normal((20, 6)), rng.standard_normal((20, 3))
    covariates = covariates_of(confounds)
    mixed = rows + confounds @ rng.standard_normal((3, 6)) + 5
    noisy = mixed @ mixed.T + np.diag(rng.lognormal(size=20))
    assert_allclose(covariates.clean(noisy), covariates.clean(rows @ rows.T), atol=1e-9)


def test_held_out_energies_equal_a_loop_over_pairs():
    rng, n = np.random.default_rng(0), 14
    covariates = covariates_of(np.empty((n, 0)))
    y = dimensions.principal_components(rng.standard_normal((n, 3)), covariates)
    x = rng.standard_normal((4, n, 5)) + 9 * y[:, :1]
    products = np.array([covariates.clean(one @ one.T) for one in x])
    energy, _, _ = dimensions.held_out_energies(products, y, slice(None), 1, rng)

    regressors, values = [], []
    for pair in combinations(range(n), 2):
        train = np.setdiff1d(range(n), pair)
        frame, upper = np.linalg.qr(y[train] - y[train].mean(axis=0))
        summed = products.sum(axis=0)[np.ix_(train, train)]
        leading = np.linalg.eigh(frame.T @ summed @ frame)[1][:, -1]
        direction = np.linalg.solve(upper, leading)
        scores = np.sqrt(n) * y[list(pair)] @ direction / np.linalg.norm(direction)
        regressors.append([scores.prod()])
        values.append(products[:, *pair])
    assert_allclose(energy, np.linalg.lstsq(regressors, values)[0], rtol=1e-8)


def time(curves, noise=1e-9):
    rng = np.random.default_rng(0)
    curves = np.array(curves, dtype=float)
    influence = noise * rng.standard_normal((50, *curves.shape)) / np.sqrt(50)
    return time_dimensions(curves, influence, rng)


def test_a_clean_onset_is_the_first_crossing_of_half_the_peak():
    timing = time([[0, 0, 0, 0, 0, 1, 4, 4], [0, 6, 0, 0, 8, 0, 0, 0], [0] * 8])
    assert timing.kept.tolist() == [1, 0]
    assert_allclose(timing.peaks, [8, 4])
    assert_allclose(timing.onsets, [0.5 + 4 / 6, 5.5 + 1 / 3])
    assert_allclose(timing.intervals, [[2 / 3, 5 / 3], [5, 6 + 1 / 3]])
    assert timing.accumulates


def test_a_strong_dimensions_faint_start_is_no_absence():
    early = [0, 1, 1, 1, 1, 1, 1, 1]
    assert time([early, [0, 0, 0, 0, 0, 0, 5, 5]]).accumulates
    assert not time([early, [0, 0.8, 0.8, 0.8, 0.8, 0.8, 5, 5]]).accumulates


def test_an_interval_reaches_back_to_a_faint_start():
    timing = time([[0, 0, 0.3, 0.3, 0.3, 0.3, 1, 1]])
    assert timing.onsets > 5.5
    assert timing.intervals[0, 0] < 2.5


def test_a_blip_within_the_noise_is_no_onset():
    curve = [0, 0, 0.7, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1]
    assert_allclose(time([curve], noise=0.3).onsets, [8])
    assert time([curve]).onsets < 3


@pytest.mark.parametrize(
    "late",
    [
        [0, 0, 1, 1, 1, 1, 1, 1],  # only one bin later
        [0, 0.3, 0.3, 0.3, 0.3, 0.3, 1, 1],  # there from the start, but weaker
        [0, 0.4, 0, 0, 0, 0, 1, 1],  # there from the start, then gone for a while
    ],
)
def test_onsets_can_differ_without_accumulation(late):
    timing = time([[0, 1, 1, 1, 1, 1, 1, 1], late])
    assert np.ptp(timing.onsets) > 0.99
    assert not timing.accumulates
