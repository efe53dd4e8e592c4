import tracemalloc

import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import make_epochs

from mne_cumulative import average_concepts
from mne_cumulative.inputs import Selection, match_labels, trials, unique_labels

X = np.arange(4.0)[:, None, None] ** 2 * np.ones((4, 2, 3))


def test_trials_are_averaged_by_label():
    averages = average_concepts(make_epochs(X, list("BAAB")), concepts="item")
    assert_allclose(averages.get_data()[:, 0, 0], [2.5, 4.5])
    assert averages.metadata.to_dict("list") == {
        "concept": ["A", "B"],
        "n_trials": [2, 2],
    }
    assert_allclose(averages["B"].get_data(), 4.5)


def test_trials_without_a_label_are_left_out():
    with pytest.warns(RuntimeWarning, match="1 of 4 trials have no concept"):
        data = Selection(concepts="item").gather(make_epochs(X, [7, np.nan, 10, 7]))
    assert_array_equal(data.concepts, [7, 10])
    assert_allclose(data.data[:, 0, 0], [4.5, 4])


def test_only_good_data_channels():
    info = mne.create_info(list("abcde"), 50, ["eeg", "stim", "eog", "eeg", "ref_meg"])
    info["bads"] = ["d"]
    epochs = mne.EpochsArray(np.ones((2, 5, 3)), info)
    assert Selection().gather(epochs).ch_names == ["a"]
    assert Selection(picks=["d", "c"]).gather(epochs).ch_names == ["d", "c"]


def test_tags_of_one_concept_are_merged():
    event_id = {"picture/dog": 1, "word/dog": 2, "picture/cat": 3}
    events = np.array([[0, 0, 1], [9, 0, 3], [19, 0, 2], [29, 0, 3]])
    epochs = mne.EpochsArray(
        X, mne.create_info(2, 50, "eeg"), events, event_id=event_id
    )
    data = Selection().gather(epochs, known=["Dog", "cat"])
    assert data.concepts.tolist() == ["cat", "dog"]
    assert_allclose(data.data[:, 0, 0], [5, 2])
    with pytest.raises(ValueError, match="ambiguous"):
        Selection().gather(epochs, known=["dog", "cat", "picture"])


@pytest.mark.parametrize("preload", [False, True])
def test_rejection_keeps_labels_on_their_trials(preload):
    signal = np.repeat([1.0, 2, 3, 4], 10)[None]
    signal[0, 12] = 100
    raw = mne.io.RawArray(signal, mne.create_info(1, 50, "eeg"))
    events = np.array([[10 * k, 0, 1] for k in range(4)])
    options = dict(baseline=None, reject=dict(eeg=10), preload=preload)
    epochs = mne.Epochs(raw, events, tmin=0, tmax=0.1, **options)
    data = Selection(concepts=list("abcc")).gather(epochs)
    assert data.concepts.tolist() == ["a", "c"]
    assert_allclose(data.data[:, 0, 0], [1, 3.5])
    assert len(epochs.events) == (3 if preload else 4)


def test_epochs_on_disk_are_not_all_loaded(tmp_path, monkeypatch):
    data = np.random.default_rng(0).standard_normal((400, 20, 500))
    make_epochs(data, np.arange(400) % 4, 500).save(
        tmp_path / "a-epo.fif", fmt="double"
    )
    epochs = mne.read_epochs(tmp_path / "a-epo.fif", preload=False)
    monkeypatch.setattr(trials, "_CHUNK_BYTES", 1e6)
    tracemalloc.start()
    averages = Selection(concepts="item").gather(epochs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data.nbytes / 4 and not epochs.preload
    assert_allclose(averages.data[1], data[1::4].reshape(100, 20, 50, 10).mean((0, 3)))


def test_labels_match_as_people_write_them():
    available = ["7", "caf\u00e9", "Dog", "NA", "Turkey", "turkey"]
    wanted = [7.0, " cafe\u0301 ", "DOG", "NA", "turkey"]
    assert match_labels(wanted, available).tolist() == [0, 1, 2, 3, 5]
    with pytest.raises(ValueError, match="2 concept.*'TURKEY', 'cat'"):
        match_labels(["TURKEY", "cat"], available)
    labels, inverse = unique_labels([10, "9", " dog", "dog", "10"])
    assert labels.tolist() == ["9", "10", "dog"] and inverse.tolist() == [1, 0, 2, 2, 1]
