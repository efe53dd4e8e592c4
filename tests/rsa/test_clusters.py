from dataclasses import replace

import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import stats

from mne_cumulative.inputs import bin_epochs
from mne_cumulative.rsa import (
    concept_source_estimates,
    rsa_cluster_test,
    searchlight_rsa,
)
from mne_cumulative.simulation import simulate_study

LABELS = list("abcdefgh")


@pytest.fixture
def group(src, back, noise, features):
    """Make 7 participants' results, with an effect at the back of the left side."""
    template = searchlight_rsa(noise(back)[1], features, src, concepts=LABELS)
    scores = np.random.default_rng(0).standard_normal((7, sum(map(len, back)), 3))
    scores[:, : len(back[0]), 1:] += 2
    return [replace(template, scores=dict(sliding=-s, cumulative=s)) for s in scores]


@pytest.mark.parametrize("joint", [False, True])
@pytest.mark.parametrize("tail", [0, 1])
def test_equals_mne(src, back, group, joint, tail):
    result = rsa_cluster_test(
        group, windows="cumulative", joint=joint, tail=tail, correct_windows=False
    )
    rows = np.concatenate([back[0], back[1] + len(src[0]["vertno"])])
    adjacency = mne.spatial_src_adjacency(src).tocsr()[rows][:, rows]
    data = np.array([member["cumulative"].data.T for member in group])
    span = slice(None) if joint else slice(2, 3)
    t, clusters, pvalues, _ = mne.stats.spatio_temporal_cluster_1samp_test(
        data[:, span],
        threshold=stats.t.isf(0.01 if tail else 0.005, 6),
        adjacency=adjacency,
        tail=tail,
        n_permutations=5000,
    )
    table = result.clusters
    assert_allclose(result.t_values["cumulative"][:, span], t.T)
    want = np.zeros(t.shape)
    for cluster, p in zip(clusters, pvalues, strict=True):
        (index,) = set(result.cluster_ids["cumulative"][:, span].T[cluster])
        # With one tail, MNE counts the unflipped data twice.
        assert table.p[index] == pytest.approx(p, abs=1e-12 + tail / 128)
        assert table.mass[index] == pytest.approx(t[cluster].sum())
        assert table.n_vertices[index] == len(set(cluster[1]))
        want[cluster] = data[:, span].mean(axis=0)[cluster] * (p < 0.05)
    assert want.any()
    assert_allclose(result["cumulative"].data[:, span], want.T)
    assert_allclose(result.mean("cumulative").data, data.mean(axis=0).T)


def test_nan_and_excluded_vertices_are_left_out(back, group):
    label = mne.Label(back[0][:5], hemi="lh")
    want = rsa_cluster_test(group, exclude=label)
    for kind in ("sliding", "cumulative"):
        group[2].scores[kind][:4] = np.nan
        for member in group:
            member.scores[kind][4] = 0.5
    got = rsa_cluster_test(group)
    assert_frame_equal(got.clusters, want.clusters)
    assert got.clusters.significant.any()
    assert np.isnan(got.t_values["sliding"][:5]).all()
    assert not got["sliding"].data[:5].any()


def test_times_models_signs_and_jobs(group):
    options = dict(n_permutations=40, rng=3, correct_windows=False)
    whole = rsa_cluster_test(group, n_jobs=1, **options).clusters
    both = rsa_cluster_test(
        [dict(a=member, b=member) for member in group], times=0.06, n_jobs=2, **options
    )
    want = whole[whole.tmax == 0.06].reset_index(drop=True)
    assert_frame_equal(both["a"].clusters, want)
    assert_frame_equal(both["b"].clusters, want)
    assert_array_equal(both["a"].tested, [False, False, True])
    assert_array_equal(both["a"]["sliding"].data, -both["a"]["cumulative"].data)
    negative = rsa_cluster_test(group, tail=-1, **options).clusters
    assert set(negative[negative.significant].window) == {"sliding"}


def test_no_clusters_give_an_empty_table(group):
    result = rsa_cluster_test(group, threshold_p=1e-12)
    assert result.clusters.empty and "peak_vertex" in result.clusters
    assert not result["cumulative"].data.any()


def test_voxels_that_share_a_face_are_neighbours(volume, noise, features):
    stcs = noise([volume[0]["vertno"]])[1]
    layout = searchlight_rsa(stcs, features, volume, concepts=LABELS).layout
    steps = np.abs(layout.positions[:, None] - layout.positions).sum(axis=2)
    assert_array_equal(layout.adjacency().toarray() > 0, np.isclose(steps, 0.01))
    scattered = np.random.default_rng(0).random(layout.positions.shape)
    with pytest.raises(ValueError, match="Give adjacency"):
        replace(layout, positions=scattered).adjacency()


def test_noise_keeps_the_level(src, back, noise, features):
    options = dict(concepts=LABELS, windows="sliding", spatial_radius=0.03)
    results = [
        searchlight_rsa(noise(back, 100, seed)[1], features, src, **options)
        for seed in range(7)
    ]
    table = rsa_cluster_test(results, threshold_p=0.05, correct_windows=False).clusters
    assert table.tmax.nunique() > 50
    assert table[table.significant].tmax.nunique() <= stats.binom.ppf(0.99, 100, 0.05)


def test_noise_studies_rarely_have_a_cluster_in_any_window(group):
    rng = np.random.default_rng(0)
    times, found = 0.02 * np.arange(1, 11), []
    for _ in range(60):
        scores = rng.standard_normal((8, 2, len(group[0].layout.rows), 10))
        members = [
            replace(group[0], times=times, scores=dict(sliding=a, cumulative=b))
            for a, b in scores
        ]
        tests = (
            rsa_cluster_test(members),
            rsa_cluster_test(members, correct_windows=False),
        )
        found.append([(test.pvalues < 0.05).any() for test in tests])
    corrected, alone = np.sum(found, axis=0)
    assert corrected <= stats.binom.ppf(0.99, 60, 0.05) < 20 < alone


def test_peak_lies_in_the_planted_patch():
    study = simulate_study(
        12, n_concepts=30, n_repeats=3, tmax=0.2, snr=3, spacing="ico3", rng=0
    )
    inverse, results = study.inverse_operator(0), []
    for name in study.participants:
        epochs = bin_epochs(study.epochs(name), bin_width=0.1)
        stcs, concepts = concept_source_estimates(epochs, inverse)
        results.append(
            searchlight_rsa(
                stcs, study.features["V1"], study.src, concepts=concepts, bin_width=0.1
            )
        )
    group = rsa_cluster_test(
        results, times=0.2, exclude=study.medial_wall, n_permutations=200, rng=0
    )
    table = group.clusters.query("significant and window == 'cumulative'")
    peak = table.loc[table.peak_score.idxmax()]
    assert peak.peak_vertex in getattr(study.patches["V1"], peak.hemi).vertices


def test_bad_groups(group):
    moved = replace(group[0].layout, rows=group[0].layout.rows + 1)
    for change, match in [
        (dict(layout=moved), "differ in their vertices"),
        (dict(times=group[0].times + 0.02), "differ in their windows"),
        (dict(rsa_metric="pearson"), "differ in rsa_metric"),
    ]:
        with pytest.raises(ValueError, match=match):
            rsa_cluster_test([*group, replace(group[0], **change)])
    for options, match in [
        (dict(threshold_p=2.9), "must be a p-value"),
        (dict(times=[0.05]), "No window ends"),
        (dict(exclude=group[0].layout.vertices), "no vertex to test"),
        (dict(exclude=mne.Label([1], hemi="lh", subject="sub-01")), "sub-01"),
        (dict(adjacency=np.eye(3)), "adjacency has shape"),
        (dict(n_permutations=0), "n_permutations"),
    ]:
        with pytest.raises(ValueError, match=match):
            rsa_cluster_test(group, **options)
    with pytest.raises(ValueError, match="at least two"):
        rsa_cluster_test(group[:1])
    with pytest.raises(TypeError, match="list of SearchlightResult"):
        rsa_cluster_test([member["sliding"] for member in group])
    with pytest.warns(RuntimeWarning, match="No cluster can be significant"):
        rsa_cluster_test(group[:5], times=0.02)


def test_verbose_false_is_silent(group, capfd):
    with mne.use_log_level("INFO"):
        rsa_cluster_test(group, n_jobs=2, verbose=False)
    assert capfd.readouterr() == ("", "")
