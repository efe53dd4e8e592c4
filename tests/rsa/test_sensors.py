from dataclasses import replace

import mne
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist, squareform
from scipy.stats import pearsonr, spearmanr

from mne_cumulative.inputs import Selection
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


def test_real_eeg_resembles_its_stimuli(real_data):
    epochs = mne.read_epochs(real_data / "flicker_eeg" / "sub-01-epo.fif")
    frames = pd.read_csv(real_data / "flicker_eeg" / "frames.csv", index_col=0)
    result = sensor_rdms(epochs, concepts="item")
    scores = result.rsa(pdist(frames, "hamming"), labels_rdm_model=frames.index)
    assert scores["cumulative"].max() > max(0.1, 2 * abs(scores["cumulative"][0]))
