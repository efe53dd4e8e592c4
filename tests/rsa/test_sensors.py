from dataclasses import replace

import mne
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist, squareform
from scipy.stats import pearsonr, rankdata, spearmanr

from mne_cumulative.features import FeatureSpace
from mne_cumulative.inputs import Selection, remove_confounds
from mne_cumulative.rsa import average_rdms, compute_rdms, read_rsa, sensor_rdms

LABELS = list("abcdefgh")
MIXED = ["eeg"] * 3 + ["mag"] * 3


def make_epochs(data, types="eeg", labels=LABELS):
    info = mne.create_info(data.shape[1], 50.0, types)
    return mne.EpochsArray(data, info, metadata=pd.DataFrame(dict(word=labels)))


def rdms_of(data, types="eeg", labels=LABELS, **options):
    return sensor_rdms(make_epochs(data, types, labels), concepts="word", **options)


@pytest.fixture
def data():
    return np.random.default_rng(0).standard_normal((8, 6, 4))


def test_rdms_and_time_courses_match_scipy(data, features):
    result = rdms_of(data[::-1], labels=LABELS[::-1])
    assert list(result.concepts) == LABELS
    assert result["sliding"].shape == (4, 8, 8)
    model = pdist(features.vectors, "cosine")
    ranks = result.rsa(features)
    linear = result.rsa(dict(m=model), rsa_metric="pearson", labels_rdm_model=LABELS)
    for last in range(4):
        for kind, first in dict(sliding=last, cumulative=0).items():
            rdm = pdist(data[:, :, first : last + 1].reshape(8, -1), "correlation")
            assert_allclose(result[kind][last], squareform(rdm), atol=1e-12)
            assert_allclose(ranks[kind][last], spearmanr(rdm, model).statistic)
            assert_allclose(linear["m"][kind][last], pearsonr(rdm, model).statistic)


def test_tagged_names_find_their_features(data, features):
    tagged = rdms_of(data, labels=[f"picture/{label}" for label in LABELS])
    assert_allclose(
        tagged.rsa(features)["sliding"], rdms_of(data).rsa(features)["sliding"]
    )


def test_runs_of_a_concept_are_merged(features, tmp_path):
    trials = np.random.default_rng(0).standard_normal((2, 21, 6, 4))
    plain = (LABELS * 3)[:21]
    tagged = [f"run{int(row > 7)}/{label}" for row, label in enumerate(plain)]
    want = [rdms_of(one, MIXED, plain) for one in trials]
    got = [rdms_of(one, MIXED, tagged) for one in trials]
    early = rdms_of(trials[0], MIXED, tagged, features=features)
    assert_allclose(early["cumulative"], want[0]["cumulative"])
    for ours, right in (got[0], want[0]), (average_rdms(got), average_rdms(want)):
        assert_allclose(ours.rsa(features)["sliding"], right.rsa(features)["sliding"])
    got[0].save(tmp_path / "rdms.h5")
    with pytest.raises(ValueError, match="features= or concepts="):
        read_rsa(tmp_path / "rdms.h5").rsa(features)


def test_whitened_data_are_not_rescaled(data):
    data[:, 3:] *= 5
    white = replace(
        Selection(concepts="word").gather(make_epochs(data, MIXED)), whitened=True
    )
    assert_allclose(compute_rdms(white)["sliding"], rdms_of(data)["sliding"])


def test_mixed_types_do_not_depend_on_units_or_later_samples(data):
    want = rdms_of(data, MIXED)["cumulative"]
    assert not np.allclose(want, rdms_of(data[:, :3])["cumulative"], atol=0.1)
    data[:, 3:] *= 1e-13
    assert_allclose(rdms_of(data, MIXED)["cumulative"], want, atol=1e-12)
    data[:, 3:, 3] *= 100
    assert_allclose(rdms_of(data, MIXED)["cumulative"][:3], want[:3], atol=1e-12)
    data[:, 3:] = 0.1
    assert_allclose(rdms_of(data, MIXED)["sliding"], rdms_of(data[:, :3])["sliding"])


def test_noise_cov_whitens_once(data):
    sd = np.array([1, 2, 3, 4, 5, 6]) * 1e-13
    cov = mne.Covariance(np.diag(sd**2), list("012345"), [], [], 1000)
    got = rdms_of(data * sd[:, None], "mag", noise_cov=cov)
    assert_allclose(got["cumulative"], rdms_of(data)["cumulative"], atol=1e-9)


def test_a_flat_concept_is_nan_alone(data, features):
    data[2, :, 1] = 0.1
    result = rdms_of(data)
    assert np.isnan(result["sliding"]).sum() == 14
    assert_array_equal(np.isnan(result.rsa(features)["sliding"]), [0, 1, 0, 0])


def test_average_joins_by_label_and_weighs_participants(data):
    first, second = rdms_of(data), rdms_of(data**2)
    flipped = replace(rdms_of(data[::-1] ** 2), concepts=first.concepts[::-1])
    average = average_rdms([average_rdms([first, flipped]), second])
    assert average.n_participants == 3
    assert_allclose(average["sliding"], (first["sliding"] + 2 * second["sliding"]) / 3)
    with pytest.raises(ValueError, match="differ in the concepts 'h'"):
        average_rdms([first, rdms_of(data[:7], labels=LABELS[:7])])
    with pytest.raises(ValueError, match="differ in their windows"):
        average_rdms([first, rdms_of(data, tmax=0.04)])


@pytest.fixture
def trials():
    """Four shuffled runs of the eight concepts, with correlated channels."""
    rng = np.random.default_rng(0)
    order = rng.permutation(32)
    data = rng.standard_normal((32, 6, 4)) + rng.standard_normal((8, 6, 4))[order % 8]
    return rng.standard_normal((6, 6)) @ data, np.array(LABELS)[order % 8], order // 8


@pytest.mark.parametrize("metric", ["euclidean", "crossnobis"])
@pytest.mark.parametrize("with_runs", [False, True])
def test_distances_equal_rsatoolbox(trials, metric, with_runs):
    toolbox = pytest.importorskip("rsatoolbox")
    data, labels, runs = trials
    options, theirs = dict(metric=metric), dict(method=metric, descriptor="word")
    cov = np.cov(np.hstack(data))
    if metric == "crossnobis":
        options["noise_cov"] = mne.Covariance(cov, list("012345"), [], [], 1000)
        if with_runs:
            options["runs"], theirs["cv_descriptor"] = runs, "run"
    got = rdms_of(data, "mag", labels, **options)
    for window, kind in [(data[..., 2:3], "sliding"), (data[..., :3], "cumulative")]:
        if metric == "crossnobis":
            theirs["noise"] = np.kron(np.linalg.inv(cov), np.eye(window.shape[2]))
        dataset = toolbox.data.Dataset(
            window.reshape(32, -1), obs_descriptors=dict(word=labels, run=runs)
        )
        want = toolbox.rdm.calc_rdm(dataset, **theirs).get_vectors()[0]
        assert_allclose(got.condensed[kind][2], want, rtol=1e-7)


def test_crossnobis_is_unbiased_for_unequal_counts_and_in_any_unit():
    rng = np.random.default_rng(0)
    labels = np.repeat(LABELS, [2, 2, 3, 3, 5, 9, 20, 20])
    data = rng.standard_normal((len(labels), 4, 2000)) + 50
    data[labels == "h", 0] += 2
    data = rng.standard_normal((4, 4)) @ data
    got = rdms_of(data, labels=labels, metric="crossnobis")["cumulative"][-1]
    want = np.zeros((8, 8))
    want[7, :7] = want[:7, 7] = 2**2 / 4
    assert_allclose(got, want, atol=0.08)
    rescaled = np.hstack([data * [[1], [1e-13], [1], [1e5]], 0 * data[:, :1]])
    again = rdms_of(rescaled, labels=labels, metric="crossnobis")
    assert_allclose(again["cumulative"][-1], got, atol=1e-9)


def test_crossnobis_merges_tags_and_needs_repeats(trials, data, features):
    values, labels, runs = trials
    tagged = [f"half{run % 2}/{word}" for run, word in zip(runs, labels, strict=True)]
    got, want = (
        rdms_of(values, labels=names, metric="crossnobis").rsa(features)["sliding"]
        for names in (tagged, labels)
    )
    assert_allclose(got, want)
    with pytest.raises(ValueError, match="two trials or more"):
        rdms_of(data, metric="crossnobis")
    with pytest.raises(ValueError, match="two runs or more"):
        rdms_of(values, labels=labels, metric="crossnobis", runs="word")
    with pytest.raises(ValueError, match="metric must be"):
        rdms_of(data, metric="mahalanobis")


def test_one_channel_has_distances(data, features):
    result = rdms_of(1e-6 * data[:, :1])
    want = spearmanr(pdist(data[:, 0, :1]), pdist(features.vectors, "cosine"))
    assert result.rsa(features)["sliding"][0] == pytest.approx(want.statistic)


@pytest.mark.parametrize("ranked", [False, True])
def test_partial_scores_correlate_residuals(data, ranked):
    models = np.random.default_rng(1).random((3, 28)).cumsum(axis=0)
    result = rdms_of(data)
    got = result.rsa(
        dict(enumerate(models)),
        rsa_metric="partial-spearman" if ranked else "partial",
        labels_rdm_model=LABELS,
    )
    rows = np.vstack([result.condensed["sliding"][2], models])
    rows = rankdata(rows, axis=1) if ranked else rows
    others = np.column_stack([np.ones(28), *rows[2:]])
    left = rows[:2].T - others @ np.linalg.lstsq(others, rows[:2].T)[0]
    assert got[0]["sliding"][2] == pytest.approx(pearsonr(*left.T).statistic)
    with pytest.raises(ValueError, match="follows from the others"):
        twice = dict(a=models[0], b=2 * models[0])
        result.rsa(twice, rsa_metric="partial", labels_rdm_model=LABELS)


@pytest.mark.parametrize("metric", ["correlation", "euclidean"])
def test_confounds_are_removed_from_the_patterns(data, features, metric):
    length = FeatureSpace(np.arange(8.0) ** 2, LABELS)
    mapping, _ = remove_confounds(length.vectors)
    unit = features.vectors / np.linalg.norm(features.vectors, axis=1, keepdims=True)
    clean = mapping @ data.reshape(8, -1)
    want = spearmanr(pdist(clean, metric), pdist(mapping @ unit)).statistic
    epochs = make_epochs(data + 100 + length.vectors[:, :, None] * data[0])
    epochs.metadata["length"] = length.vectors[:, 0]
    options = dict(concepts="word", metric=metric)
    late = sensor_rdms(epochs, **options).rsa(features, confounds=length)
    early = sensor_rdms(epochs, confounds="length", **options).rsa(features)
    assert [late["cumulative"][-1], early["cumulative"][-1]] == pytest.approx(
        [want] * 2
    )


def test_confounds_that_cannot_be_removed(data, features):
    length = FeatureSpace(np.arange(8.0), LABELS)
    with pytest.raises(ValueError, match="Too many confounds"):
        rdms_of(data).rsa(features, confounds=features)
    with pytest.raises(ValueError, match="were averaged"):
        average_rdms([rdms_of(data)] * 2).rsa(features, confounds=length)
    with pytest.raises(ValueError, match="differ in confounds"):
        average_rdms([rdms_of(data), rdms_of(data, confounds=length)])


def test_real_eeg_resembles_its_stimuli(real_data):
    epochs = mne.read_epochs(real_data / "flicker_eeg" / "sub-01-epo.fif")
    frames = pd.read_csv(real_data / "flicker_eeg" / "frames.csv", index_col=0)
    result = sensor_rdms(epochs, concepts="item")
    scores = result.rsa(pdist(frames, "hamming"), labels_rdm_model=frames.index)
    assert scores["cumulative"].max() > max(0.1, 2 * abs(scores["cumulative"][0]))
