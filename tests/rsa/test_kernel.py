import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist
from scipy.stats import pearsonr, spearmanr

from mne_cumulative.rsa import kernel


def plain_rdm(data, stop, cumulative):
    window = data[:, :, 0 if cumulative else stop - 1 : stop]
    return pdist(window.reshape(len(data), -1), "correlation")


def scores(data, patches, models, ranked=True, kinds=(False, True)):
    units = kernel.unit_rdms(models, ranked)
    layout = kernel.to_kernel_layout(data)
    return kernel.score_patches(layout, patches, kinds, units, ranked)


@pytest.mark.parametrize("ranked", [True, False])
@pytest.mark.parametrize("kinds", [(False, True), (True, False), (True,), (False,)])
@pytest.mark.parametrize("n_concepts, n_bins", [(3, 1), (9, 9), (60, 21), (130, 3)])
def test_scores_match_scipy(n_concepts, n_bins, kinds, ranked):
    rng = np.random.default_rng(n_concepts)
    data = rng.standard_normal((n_concepts, 9, n_bins))
    models = rng.random((2, n_concepts * (n_concepts - 1) // 2))
    models[1] = np.arange(models.shape[1]) % 2
    patches = [np.arange(9), np.array([7, 1, 4, 2])]
    got = scores(data, patches, models, ranked, kinds)
    assert got.shape == (2, n_bins, len(kinds), 2)
    oracle = spearmanr if ranked else pearsonr
    for patch, kind, model in np.ndindex(2, len(kinds), 2):
        for stop in {1, n_bins // 2 + 1, n_bins}:
            rdm = plain_rdm(data[:, patches[patch]], stop, kinds[kind])
            want = oracle(rdm, models[model]).statistic
            assert got[patch, stop - 1, kind, model] == pytest.approx(want, abs=1e-9)


@pytest.mark.parametrize("unit, offset", [(1, 1e7), (1e-15, 0), (1e15, -1e20)])
def test_rdms_survive_offsets_and_units(unit, offset):
    data = np.random.default_rng(0).standard_normal((8, 6, 5)) * unit + offset
    got = kernel.window_rdms(kernel.to_kernel_layout(data), [False, True])
    want = [[plain_rdm(data, k + 1, kind) for k in range(5)] for kind in (False, True)]
    assert_allclose(got, want, atol=1e-8)


@pytest.mark.parametrize("n_pairs", [2, 3, 1770, 2048, 2049, 8192, 8193])
def test_ranks_are_exact_for_ties_and_crowded_values(n_pairs):
    rng = np.random.default_rng(n_pairs)
    rows = rng.random((5, n_pairs))
    rows[1] = rng.integers(0, 4, n_pairs) / 2
    rows[2] = 1 + 1e-12 * rows[2]  # All but the first share a key's level.
    rows[3] = rows[3] ** 40
    rows[4] = np.round(rows[4], 3) + 1e-15 * rng.integers(0, 2, n_pairs)
    rows[:, 0] = 2.0
    model = rng.random((1, n_pairs))
    before = rows.copy()
    got = kernel.unit_rdms(rows, True) @ kernel.unit_rdms(1e-26 * model, True).T
    want = [spearmanr(row, model[0]).statistic for row in rows]
    assert_allclose(got[:, 0], want, atol=1e-13)
    assert_array_equal(rows, before)


@pytest.mark.parametrize("ranked", [True, False])
def test_undefined_rdms_give_nan_there_alone(ranked):
    rng = np.random.default_rng(0)
    data = rng.standard_normal((7, 12, 4))
    data[:, :3] = 0.1  # Flat throughout, at a value whose mean rounds.
    data[2, 3:6, 1] = 0.7  # One concept flat in one bin.
    data[:, 6:9] = data[0, 6:9]  # The same pattern for every concept.
    got = scores(data, np.arange(12).reshape(4, 3), rng.random((1, 21)), ranked)
    want = np.zeros(got.shape, bool)
    want[0] = want[1, 1, 0] = want[2] = True
    assert_array_equal(np.isnan(got), want)


def test_later_bins_never_change_earlier_windows():
    rng = np.random.default_rng(0)
    data, models = rng.standard_normal((10, 5, 6)), rng.random((2, 45))
    before = scores(data, [np.arange(5)], models)
    data[:, :, 4:] = 1e6 * rng.standard_normal((10, 5, 2))
    assert_array_equal(scores(data, [np.arange(5)], models)[:, :4], before[:, :4])
