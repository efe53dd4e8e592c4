import itertools

import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

from mne_cumulative.stats import clusters
from mne_cumulative.stats.clusters import sign_flip_test, sign_flips


def graph_of(shape, rng):
    if shape == "time":
        return None
    if shape == "volume":
        return mne.stats.combine_adjacency(3, 5, 5)
    return sparse.random_array((75, 75), density=0.03, rng=rng) + sparse.eye_array(75)


@pytest.mark.parametrize("tail", [0, 1, -1])
@pytest.mark.parametrize("shape", ["time", "volume", "any graph"])
def test_equals_mne_with_the_same_flips(shape, tail):
    rng = np.random.default_rng(0)
    values = 1e-13 * (rng.standard_normal((12, 75)) + np.linspace(-1, 1, 75))
    graph, seen = graph_of(shape, rng), []

    def spy(flipped):
        seen.append(np.sign(flipped[:, 0] / values[:, 0]))
        return mne.stats.ttest_1samp_no_p(flipped)

    t, found, pvalues, null = mne.stats.permutation_cluster_1samp_test(
        values.copy(),  # MNE flips it in place.
        threshold=(tail or 1) * stats.t.isf(0.1 if tail else 0.05, 11),
        n_permutations=100,
        tail=tail,
        stat_fun=spy,
        adjacency=None if graph is None else sparse.coo_array(graph + graph.T),
        out_type="indices",
        buffer_size=None,
        seed=0,
    )
    got = sign_flip_test(
        values[:, None], np.array(seen), graph, threshold_p=0.1, tail=tail
    )
    assert_allclose(got.t[0], t)
    assert_allclose(got.null[0], abs(null))
    assert len(got.pvalues) == len(found) > 1
    for cluster, p in zip(found, pvalues, strict=True):
        members = np.arange(75)[cluster]
        index = got.cluster_ids[0, members[0]]
        assert_array_equal(np.flatnonzero(got.cluster_ids == index), np.sort(members))
        assert got.pvalues[index] == pytest.approx(p)


@pytest.mark.parametrize("tail, smallest", [(1, 1 / 32), (0, 1 / 16)])
def test_small_groups_are_exact(tail, smallest):
    values = 5 + np.random.default_rng(0).random((5, 1, 9))
    for seed in range(4):
        flips = sign_flips(5, 5000, tail, seed)
        got = sign_flip_test(values, flips, threshold_p=0.01, tail=tail)
        assert got.pvalues.tolist() == [smallest]
    rows = {tuple(row) for row in (flips if tail else [*flips, *-flips])}
    assert rows == set(itertools.product([1, -1], repeat=5))


@pytest.mark.parametrize("n", [8, 62, 63, 100])
def test_drawn_flips_are_distinct_and_fair(n):
    flips = sign_flips(n, 200, 1, rng=0)
    assert (flips[0] == 1).all() and len(np.unique(flips, axis=0)) == 200
    assert abs(flips.mean(axis=0)).max() < 0.3


def test_maps_are_corrected_together_in_any_tasks(monkeypatch):
    values = np.random.default_rng(0).standard_normal((9, 4, 30)) + 0.4
    options = dict(flips=sign_flips(9, 150, 0, rng=0), threshold_p=0.05, tail=0)
    alone = sign_flip_test(values, per_map=True, n_jobs=1, **options)
    monkeypatch.setattr(clusters, "_TASK_SIZE", 1)
    together = sign_flip_test(values, n_jobs=2, **options)
    assert_array_equal(together.null, alone.null)
    for index in range(len(alone.pvalues)):
        inside = alone.cluster_ids == index
        as_heavy = alone.null >= abs(alone.t[inside].sum()) - 1e-9
        assert alone.pvalues[index] == as_heavy[inside.any(axis=1)].mean()
        assert together.pvalues[index] == as_heavy.any(axis=0).mean()


def test_untested_points_split_clusters():
    values = 5 + np.random.default_rng(0).random((6, 1, 7))
    values[0, 0, 2], values[:, 0, 4], values[:, 0, 6] = np.nan, 0, 1
    got = sign_flip_test(values, sign_flips(6, 64, 1), threshold_p=0.01, tail=1)
    assert got.cluster_ids.tolist() == [[1, 1, -1, 2, -1, 0, 0]]
    assert_array_equal(np.isnan(got.point_pvalues[0]), [0, 0, 1, 0, 1, 0, 0])


def test_the_threshold_is_finer_than_float32():
    noise = stats.zscore(np.random.default_rng(0).standard_normal(10), ddof=1)
    t = stats.t.isf(0.01, 9) * (1 + np.array([-1e-10, 1e-10]))
    values = (noise[:, None] + t / np.sqrt(10))[:, :, None]
    got = sign_flip_test(values, np.ones((1, 10)), threshold_p=0.01, tail=1)
    assert_allclose(got.null[:, 0], [0, t[1]])
