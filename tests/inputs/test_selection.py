"""Ordinary input that must not give a wrong number."""

import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import make_epochs, names, simulate

from mne_cumulative import average_concepts, bin_epochs, compute_patterns, decode
from mne_cumulative.inputs import Selection

BY_ITEM = Selection(concepts="item")


def trials(n_repeats=4, n_channels=6, n_times=5, seed=0):
    shape = (8 * n_repeats, n_channels, n_times)
    return np.random.default_rng(seed).normal(size=shape), np.tile(names(8), n_repeats)


def tagged(X, labels):
    events = [f"run{k // 8}/{label}" for k, label in enumerate(labels)]
    codes = np.arange(len(X)) + 1
    return mne.EpochsArray(
        X,
        mne.create_info(X.shape[1], 50, "eeg"),
        np.c_[codes, 0 * codes, codes],
        event_id=dict(zip(events, codes, strict=True)),
    )


@pytest.mark.parametrize("picks", [None, ["1", "4"]])
def test_projectors_are_applied_on_a_copy(picks, tmp_path):
    X, labels = trials()
    X[:, 5] = np.nan
    epochs = make_epochs(X.copy(), labels)
    epochs.info["bads"] = ["5"]
    epochs.set_eeg_reference(projection=True)
    referenced = make_epochs(X[:, :5] - X[:, :5].mean(axis=1, keepdims=True), labels)
    selection = Selection(concepts="item", picks=picks)
    expected = selection.gather(referenced).data
    assert_allclose(selection.gather(epochs).data, expected, atol=1e-12)
    assert not epochs.proj
    assert_array_equal(epochs.get_data(), X)
    epochs = make_epochs(X[:, :5], labels).set_eeg_reference(projection=True)
    evokeds = [epochs[labels == label].average() for label in names(8)]
    found = Selection(concepts=names(8), picks=picks).gather(evokeds)
    assert_allclose(found.data, expected, atol=1e-12)


@pytest.mark.parametrize("factor", [100, 1e12])
def test_huge_trials_are_left_out_and_recorded(factor):
    X, labels = trials()
    X[[3, 20]] *= factor
    X += 500  # an offset must not hide them
    data = BY_ITEM.gather(make_epochs(X, labels))
    clean = make_epochs(np.delete(X, [3, 20], 0), np.delete(labels, [3, 20]))
    assert data.excluded_trials == (3, 20) and data.counts.sum() == 30
    assert_allclose(data.data, BY_ITEM.gather(clean).data)
    kept = Selection(concepts="item", reject=None).gather(make_epochs(X, labels))
    assert_allclose(kept.data[3], X[3::8].mean(axis=0))
    averages = average_concepts(make_epochs(X, labels), concepts="item")
    assert_allclose(averages.get_data(), data.data)
    stcs = (mne.SourceEstimate(x, [[0, 1, 2], [0, 1, 2]], 0, 0.02) for x in X)
    assert_allclose(Selection(concepts=labels).gather(stcs).data, data.data)


def test_each_channel_type_is_judged_alone():
    X, labels = trials()
    X[:, :2] *= 1e-13
    X[7, :2] *= 100
    info = mne.create_info(6, 50, ["mag"] * 2 + ["eeg"] * 4)
    data = Selection(concepts=labels).gather(mne.EpochsArray(X, info))
    assert data.excluded_trials == (7,)


def test_a_concept_whose_only_trial_is_huge_is_left_out():
    X, features = simulate()
    X[1] *= 100
    options = dict(concepts="item", n_permutations=0, test_set=names(3))
    result = decode(make_epochs(X), features, **options)
    assert result.concepts.tolist() == ["c0000", "c0002"]
    assert result.settings["excluded_trials"] == [1]
    assert result.settings["excluded_concepts"] == ["c0001"]


def test_the_noun_eeg_has_three_artefacts(nouns):
    found = [BY_ITEM.gather(epochs).excluded_trials for epochs in nouns.participants]
    assert sorted(sum(found, ())) == [2125, 2359, 2416]


def test_noise_is_the_covariance_of_each_average():
    X, labels = trials(3)
    data = BY_ITEM.gather(make_epochs(X[:17], labels[:17]), noise=True)
    for row, own in enumerate((X[:17:8], X[1:17:8])):
        expected = sum(np.cov(own[:, :, k].T) for k in range(5)) / len(own)
        assert_allclose(data.noise[row], expected)
    assert BY_ITEM.gather(make_epochs(X[:8]), noise=True).noise is None


def test_evoked_of_tagged_events_and_their_standard_errors():
    X, labels = trials()
    epochs = tagged(X, labels)
    evokeds = [epochs[label].average() for label in names(8)]
    assert "×" in evokeds[0].comment
    evokeds += [epochs[label].standard_error() for label in names(8)]
    data = Selection().gather(evokeds)
    assert_array_equal(data.concepts, names(8))
    assert_allclose(data.data, X.reshape(4, 8, 6, 5).mean(axis=0))


def test_tags_merge_later_as_they_do_at_once():
    X, labels = trials()
    epochs = tagged(X, labels)[3:]
    at_once, later = Selection().gather(epochs, names(8)), Selection().gather(epochs)
    assert_allclose(later.merge_tags(names(8)).data, at_once.data)
    assert_array_equal(later.merge_tags(names(8)).counts, at_once.counts)


def test_forgetting_concepts_names_the_column_that_fits():
    with pytest.raises(ValueError, match="no features for .*'1'.*concepts='item'"):
        Selection().gather(make_epochs(*trials()), names(8))


def test_a_label_of_another_subject_is_refused():
    stcs = [mne.SourceEstimate(np.ones((2, 2)), [[0], [0]], 0, 0.02, "fsaverage")]
    label = mne.Label([0], hemi="lh", subject="sub-01")
    with pytest.raises(ValueError, match="'sub-01'.*'fsaverage'"):
        Selection(concepts=["a"], picks=label).gather(stcs)


def test_maxwell_filtered_data_are_whitened_at_the_rank_in_info():
    info = mne.channels.read_meg_canonical_info("neuromag")
    scales = np.where(np.array(info.get_channel_types()) == "mag", 1e-13, 4e-12)
    noise = np.random.default_rng(0).normal(size=(306, 1200)) * scales[:, None]
    raw = mne.preprocessing.maxwell_filter(
        mne.io.RawArray(noise, info), origin=(0, 0, 0.04), coord_frame="meg"
    )
    rank = mne.compute_rank(raw, "info")["meg"]
    step = scales[:, None] / 200
    rounded = (raw.get_data() / step).round() * step
    cov = mne.Covariance(np.cov(rounded), raw.ch_names, [], [], 1200)
    epochs = mne.EpochsArray(rounded.T[:, :, None], raw.info)
    for picks, n_channels in (("meg", 306), ("grad", 204)):
        selection = Selection(concepts=range(1200), picks=picks, noise_cov=cov)
        power = np.linalg.eigvalsh(np.cov(selection.gather(epochs).data[:, :, 0].T))
        assert_allclose(power, np.arange(n_channels)[::-1] < rank, atol=1e-6)


@pytest.mark.parametrize("kind", ["csd", "misc", "hbo", "ecog"])
def test_other_channel_types_are_whitened(kind):
    X = np.random.default_rng(0).normal(size=(50, 4, 1)).cumsum(axis=1)
    cov = mne.Covariance(np.cov(X[:, :, 0].T), list("0123"), [], [], 50)
    epochs = mne.EpochsArray(X, mne.create_info(4, 50, kind))
    data = Selection(concepts=range(50), picks=kind, noise_cov=cov).gather(epochs)
    assert_allclose(np.cov(data.data[:, :, 0].T), np.eye(4), atol=1e-9)


@pytest.mark.parametrize("tmin", [0.05, -0.05])
def test_bins_between_a_files_samples_keep_their_times(tmin, tmp_path):
    X, features = simulate(n_times=30)
    epochs = make_epochs(X, sfreq=100, tmin=-0.1)
    binned = bin_epochs(epochs, tmin=tmin)
    for unsaveable in (binned, binned[:5], average_concepts(binned, concepts="item")):
        with pytest.raises(ValueError, match="multiple of bin_width"):
            unsaveable.save(tmp_path / "a-epo.fif")
    assert BY_ITEM.gather(binned).times[0] == pytest.approx(max(tmin, 0.01) + 0.02)
    (pattern,) = compute_patterns(
        epochs, features, concepts="item", tmin=tmin, dimensions=[0]
    )
    pattern.save(tmp_path / "a-ave.fif")
    (saved,) = mne.read_evokeds(tmp_path / "a-ave.fif")
    assert_allclose(saved.times[0], tmin + 0.02, atol=1e-6)


@pytest.mark.parametrize("sfreq", [5, 50, 1000])
def test_one_averaged_window_keeps_its_time(sfreq):
    epochs = make_epochs(np.ones((3, 2, 1)), sfreq=sfreq).shift_time(0.3)
    assert_allclose(BY_ITEM.gather(epochs).times, [0.3 + 1 / sfreq])


@pytest.mark.parametrize(
    "change",
    [
        lambda epochs: epochs.resample(128),
        lambda epochs: epochs[::-1],
        lambda epochs: epochs[[0, 0, *range(5, 30)]],
        lambda epochs: epochs.crop(0.033, 0.2).pick([3, 1]),
    ],
)
def test_epochs_that_mne_changed_bin_as_they_gather(change):
    epochs = change(make_epochs(*trials(n_times=200), sfreq=600.615, tmin=-0.1))
    assert_allclose(
        BY_ITEM.gather(bin_epochs(epochs)).data, BY_ITEM.gather(epochs).data
    )


def test_resampling_equals_mnes():
    epochs = make_epochs(*trials(n_times=61), sfreq=200, tmin=-0.1)
    found = Selection(concepts="item", resample=True).gather(epochs)
    assert_allclose(found.data, BY_ITEM.gather(epochs.resample(50)).data)
