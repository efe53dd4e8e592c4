import subprocess
import sys

import joblib
import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import block_diag
from scipy.spatial.distance import cdist, pdist, squareform
from scipy.stats import spearmanr

from mne_cumulative.features import FeatureSpace
from mne_cumulative.rsa import patches, searchlight_rsa

LABELS = list("abcdefgh")
TIED = pdist(np.array([[0], [0], [0], [1], [1], [1], [2], [2]]), "hamming")


def geodesic_patches(src, vertices, radius=0.02):
    blocks = [s["dist"][v][:, v].toarray() for s, v in zip(src, vertices, strict=True)]
    dist = block_diag(*blocks)
    near = (dist > 0) & (dist < radius) | np.eye(len(dist), dtype=bool)
    return [np.flatnonzero(row) for row in near]


def peer_maps(data, models, members, cumulative, **options):
    mne_rsa = pytest.importorskip("mne_rsa")
    columns = []
    for last in range(data.shape[2]):
        window = data[:, :, 0 if cumulative else last : last + 1]
        light = mne_rsa.searchlight(window.shape, spatial_radius=members)
        columns.append(mne_rsa.rsa_array(window, models, light, **options))
    return np.stack(columns, axis=-1)


def twins(data):
    data[1] = data[0]
    return data


@pytest.mark.parametrize(
    "case, metric, tolerance",
    [
        ("plain", "spearman", 1e-6),
        ("plain", "pearson", 1e-6),
        ("offset", "spearman", 1e-6),
        ("right only", "spearman", 1e-6),
        ("twins", "pearson", 1e-6),
    ],
)
def test_maps_equal_mne_rsa(src, back, noise, features, case, metric, tolerance):
    vertices = [back[0][:0], back[1]] if case == "right only" else back
    change = {"offset": lambda data: data + 1e6, "twins": twins}.get(case, np.asarray)
    data, stcs = noise(vertices, change=change)
    maps = searchlight_rsa(
        stcs,
        dict(space=features, tied=TIED),
        src,
        concepts=LABELS,
        labels_rdm_model=LABELS,
        spatial_radius=0.03,
        rsa_metric=metric,
    )
    models = [pdist(features.vectors, "cosine"), TIED]
    members = geodesic_patches(src, vertices, 0.03)
    for kind in ("sliding", "cumulative"):
        want = peer_maps(data, models, members, kind == "cumulative", rsa_metric=metric)
        assert_allclose([m[kind].data for m in maps.values()], want, atol=tolerance)
    stc = maps["tied"]["cumulative"]
    assert isinstance(stc, mne.SourceEstimate) and stc.subject == "fsaverage"
    assert_allclose(stc.times, [0.02, 0.04, 0.06])
    assert_array_equal(stc.vertices[1], vertices[1])


def test_exact_ties_in_the_brain_rdm(src, back):
    rng = np.random.default_rng(0)
    vertices = [back[0], back[1][:0]]
    data = twins(rng.standard_normal((60, len(back[0]), 2)))
    model, labels = rng.random(1770), np.arange(60)
    stcs = [mne.SourceEstimate(values, vertices, 0, 0.02) for values in data]
    maps = searchlight_rsa(
        stcs, model, src, concepts=labels, labels_rdm_model=labels, spatial_radius=0.03
    )
    want = peer_maps(data, model, geodesic_patches(src, vertices, 0.03), True)
    assert_allclose(maps["cumulative"].data, want, atol=1e-3)


@pytest.mark.parametrize(
    "distance, metric",
    [
        ("correlation", "kendall-tau-a"),
        ("correlation", "partial"),
        ("correlation", "partial-spearman"),
        ("cityblock", "partial"),
        ("cosine", "regression"),
        ("sqeuclidean", "spearman"),
    ],
)
def test_other_metrics_equal_mne_rsa(src, back, noise, features, distance, metric):
    pytest.importorskip("mne_rsa")
    data, stcs = noise(back, n_times=2)
    for stc in stcs:
        stc.data[: len(back[0])] = 0
    maps = searchlight_rsa(
        stcs,
        dict(space=features, tied=TIED),
        src,
        concepts=LABELS,
        labels_rdm_model=LABELS,
        spatial_radius=0.03,
        stc_rdm_metric=distance,
        rsa_metric=metric,
        sel_vertices=[back[0][:2], back[1][:4]],
        n_jobs=1,
    )
    members = geodesic_patches(src, back, 0.03)[len(back[0]) :][:4]
    models = [pdist(features.vectors, "cosine"), TIED]
    options = dict(data_rdm_metric=distance, rsa_metric=metric)
    for kind in ("sliding", "cumulative"):
        got = np.array([result[kind].data for result in maps.values()])
        want = peer_maps(data, models, members, kind == "cumulative", **options)
        assert np.isnan(got[:, :2]).all()
        assert_allclose(got[:, 2:], want, atol=1e-9)


@pytest.mark.parametrize("vector", [False, True])
def test_volume_patches_match_brute_force(volume, noise, features, vector):
    vertices = [volume[0]["vertno"][5:]]
    data, stcs = noise(vertices, n_times=6 if vector else 2)
    if vector:
        data = data.reshape(8, -1, 3, 2)
        stcs = [mne.VolVectorSourceEstimate(x, vertices, 0, 0.02) for x in data]
    stc = searchlight_rsa(stcs, features, volume, concepts=LABELS)["cumulative"]
    assert isinstance(stc, mne.VolSourceEstimate)
    positions = volume[0]["rr"][vertices[0]]
    near = cdist(positions, positions) < 0.0199  # Two steps of the grid are outside.
    assert near.sum(axis=1).max() == 27
    model = pdist(features.vectors, "cosine")
    for row in range(0, len(near), 7):
        rdm = pdist(data[:, near[row]].reshape(8, -1), "correlation")
        assert stc.data[row, 1] == pytest.approx(spearmanr(rdm, model).statistic)


def test_distances_are_measured_once_on_a_copy(
    study, src, back, noise, features, monkeypatch
):
    measure, calls = mne.add_source_space_distances, []
    monkeypatch.setattr(patches, "_geodesic_cache", {})
    monkeypatch.setattr(
        mne,
        "add_source_space_distances",
        lambda *args, **kwargs: calls.append(measure(*args, **kwargs)),
    )
    short = src.copy()
    for part in short:
        part["dist"].data[part["dist"].data > 0.01] = 0
        part["dist_limit"] = np.array([0.01])
    _, stcs = noise(back)
    want = searchlight_rsa(stcs, features, src, concepts=LABELS)["sliding"].data
    assert not calls
    for lacking in (study.src, study.src.copy(), short):
        got = searchlight_rsa(stcs, features, lacking, concepts=LABELS)
        assert_array_equal(got["sliding"].data, want)
    assert len(calls) == 2  # One for each hemisphere.
    assert study.src[0]["dist"] is None and short[0]["dist_limit"] == 0.01


def test_order_units_repeats_and_jobs_change_nothing(src, back, noise, features):
    data, stcs = noise(back)
    before = data.copy()
    options = dict(src=src, spatial_radius=0.03)
    want = searchlight_rsa(stcs, features, concepts=LABELS, n_jobs=1, **options)
    rng = np.random.default_rng(0)
    trials, rows = rng.permutation(16) % 8, rng.permutation(8)
    labels = np.array(LABELS)
    got = searchlight_rsa(
        (stcs[trial] * 1e-12 for trial in trials),
        features.rdm(labels[rows]),
        concepts=[f"picture/{label}" for label in labels[trials]],
        labels_rdm_model=labels[rows],
        n_jobs=2,
        **options,
    )
    assert_allclose(got["cumulative"].data, want["cumulative"].data, atol=1e-12)
    assert_array_equal([stc.data for stc in stcs], before)
    want["cumulative"].data[:] = 7
    assert want["cumulative"].data.max() <= 1


def test_one_window_and_selected_vertices(src, back, noise, features):
    _, stcs = noise(back)
    whole = searchlight_rsa(stcs, features, src, concepts=LABELS)
    label = mne.Label(back[1][3:6], hemi="rh", subject="fsaverage")
    part = searchlight_rsa(
        stcs,
        features,
        src,
        concepts=LABELS,
        sel_vertices=label,
        windows="sliding",
        tmin=0.02,
        tmax=0.04,
    )
    assert_allclose(part["sliding"].times, [0.04])
    assert_allclose(part["sliding"].data, whole["sliding"].in_label(label).data[:, 1:2])
    with pytest.raises(KeyError, match="has the windows"):
        part["cumulative"]


def test_a_restricted_source_space_keeps_its_mesh(study, noise, features):
    forward = study.forward
    part = forward["src"][0]
    rear = part["vertno"][part["rr"][part["vertno"], 1] < 0]
    label = mne.Label(rear, hemi="lh")
    small = mne.forward.restrict_forward_to_label(forward, label)["src"]
    _, stcs = noise([rear, rear[:0]])
    got, want = (
        searchlight_rsa(stcs, features, space, concepts=LABELS)
        for space in (small, forward["src"])
    )
    assert_array_equal(got["cumulative"].data, want["cumulative"].data)
    ours, whole = (maps.layout.adjacency().toarray() > 0 for maps in (got, want))
    assert (ours != whole).sum() < 0.02 * whole.sum()
    assert got.plot(0.02).axes[0].collections


def test_confounds_leave_no_trace(src, back, noise, features):
    length = FeatureSpace(np.arange(8.0) ** 2, LABELS)
    options = dict(concepts=LABELS, confounds=length, spatial_radius=0.03)
    data, stcs = noise(back)
    want = searchlight_rsa(stcs, features, src, **options)
    effect = length.vectors[:, :, None] * data[0]
    _, mixed = noise(back, change=lambda data: data + effect)
    got = searchlight_rsa(mixed, features, src, **options)
    assert_allclose(got["cumulative"].data, want["cumulative"].data, atol=1e-9)
    assert want["cumulative"].data.std() > 0.05 and len(got.confound_names) == 1


def test_flat_patches_are_nan_there_alone(src, back, noise, features):
    _, stcs = noise(back)
    flat = geodesic_patches(src, back, 0.03)[0]
    for stc in stcs:
        stc.data[flat] = 0.3
    maps = searchlight_rsa(stcs, features, src, concepts=LABELS, spatial_radius=0.03)
    want = [np.isin(p, flat).all() for p in geodesic_patches(src, back, 0.03)]
    assert_array_equal(np.isnan(maps["cumulative"].data).any(axis=1), want)
    with pytest.warns(RuntimeWarning, match="Every score is NaN"):
        searchlight_rsa([stc * 0 for stc in stcs], features, src, concepts=LABELS)


@pytest.mark.parametrize(
    "options, match",
    [
        (dict(spatial_radius=2), "in metres"),
        (dict(spatial_radius=np.nan), "in metres"),
        (dict(spatial_radius=0.0002), "one source"),
        (dict(windows="generalizing"), "windows must be"),
        (dict(rsa_metric="kendall"), "rsa_metric must be"),
        (dict(rsa_metric="partial"), "at least two models"),
        (dict(stc_rdm_metric="nearness"), "stc_rdm_metric"),
        (dict(concepts=list("abcdefgz")), "'z'"),
        (dict(concepts=list("aaaabbbb")), "at least 3 concepts"),
        (dict(concepts=LABELS[:7]), "7 labels for 8"),
        (dict(sel_vertices=mne.Label([1], hemi="lh", subject="sub-01")), "sub-01"),
        (dict(sel_vertices=[[], []]), "holds no vertex"),
        (dict(features=TIED), "labels_rdm_model"),
        (dict(features=TIED[1:], labels_rdm_model=LABELS), "has shape"),
        (dict(features=TIED * 0, labels_rdm_model=LABELS), "same distance"),
        (dict(features=TIED * np.nan, labels_rdm_model=LABELS), "NaN"),
        (dict(features=np.triu(squareform(TIED)), labels_rdm_model=LABELS), "symmet"),
    ],
)
def test_bad_arguments(src, back, noise, features, options, match):
    arguments = dict(features=features, src=src, concepts=LABELS) | options
    with pytest.raises(ValueError, match=match):
        searchlight_rsa(noise(back)[1], **arguments)


def test_estimates_that_do_not_fit(src, volume, back, noise, features):
    _, stcs = noise(back)
    other_subject = stcs[0].copy()
    other_subject.subject = "sample"
    for bad, space, match in [
        (noise([back[0], np.array([3, 5000])])[1], src, r"missing from src\[1\]"),
        ([*stcs[:7], noise(back, n_times=4)[1][0]], src, "differ in their times"),
        ([*stcs[:7], noise(back[::-1])[1][0]], src, "differ in their vertices"),
        ([other_subject] * 8, src, "subject 'sample'"),
        (stcs, volume, "does not fit"),
    ]:
        with pytest.raises(ValueError, match=match):
            searchlight_rsa(bad, features, space, concepts=LABELS)
    with pytest.raises(TypeError, match="list of source estimates"):
        searchlight_rsa((stcs, LABELS), features, src, concepts=LABELS)


def test_other_metrics_run_under_any_joblib_backend(src, back, noise, features):
    pytest.importorskip("mne_rsa")
    stcs = noise(back, n_times=1)[1]
    options = dict(concepts=LABELS, stc_rdm_metric="euclidean", windows="sliding")
    want = searchlight_rsa(stcs, features, src, n_jobs=1, **options)
    with joblib.parallel_config("multiprocessing"):
        got = searchlight_rsa(stcs, features, src, n_jobs=1, **options)
    assert_array_equal(got["sliding"].data, want["sliding"].data)


def test_missing_mne_rsa_is_named(src, back, noise, features, monkeypatch):
    monkeypatch.setitem(sys.modules, "mne_rsa", None)
    with pytest.raises(ImportError, match="pip install mne-rsa"):
        searchlight_rsa(
            noise(back)[1], features, src, concepts=LABELS, rsa_metric="regression"
        )


def test_import_is_light():
    # Some releases of MNE load numba themselves.
    code = (
        "import sys, mne; mne.SourceEstimate; before = set(sys.modules); "
        "import mne_cumulative.rsa; print(*set(sys.modules) - before)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "mne_rsa", "matplotlib.pyplot", "nilearn"} & set(loaded)
