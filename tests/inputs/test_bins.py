from fractions import Fraction

import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import make_epochs

from mne_cumulative import bin_epochs
from mne_cumulative.inputs import Selection, make_bins


@pytest.mark.parametrize("sfreq", ["50", "128", "240", "256", "600.615", "1000"])
@pytest.mark.parametrize("start", [-0.2, 0, 0.11])
@pytest.mark.parametrize("stored_as", [np.float64, np.float32])
def test_bins_equal_exact_arithmetic(sfreq, start, stored_as):
    rate = Fraction(sfreq)
    samples = np.arange(round(start * rate), round(1.3 * rate))
    members = {}
    for sample in range(samples[0] - 30, samples[-1] + 30):
        members.setdefault(int(sample) / rate // Fraction(1, 50), []).append(sample)
    full = {k: m for k, m in members.items() if k >= 0 and set(m) <= set(samples)}
    times = (samples / float(rate)).astype(stored_as)
    bins = make_bins(times, float(stored_as(float(rate))), 0.0, None, 0.02)
    assert_allclose(bins.times, [(k + 1) / 50 for k in full])
    assert_allclose(
        bins.apply(samples.astype(np.int16)), [np.mean(m) for m in full.values()]
    )


@pytest.mark.parametrize("tmax, n_bins", [(None, 50), (0.58, 29), (0.59, 29), (5, 50)])
def test_number_of_bins(tmax, n_bins):
    assert len(make_bins(np.arange(50) / 50, 50, 0.0, tmax, 0.02).times) == n_bins


@pytest.mark.parametrize("tmin", [0.0, 0.013, None])
def test_binned_epochs_bin_to_themselves(tmin):
    X = np.random.default_rng(0).standard_normal((3, 2, 100))
    epochs = make_epochs(X, sfreq=256, tmin=-0.1)
    binned = bin_epochs(epochs, tmin=tmin)
    assert binned.info["sfreq"] == 50 and binned.metadata.equals(epochs.metadata)
    one, other = (
        Selection(concepts="item", tmin=tmin).gather(e) for e in (epochs, binned)
    )
    assert_allclose(one.data, other.data)
    assert_allclose(one.times, other.times, atol=1e-7)


def test_real_vectorview_file(real_data):
    evokeds = mne.read_evokeds(real_data / "neuromag/test-ave.fif.gz")
    data = Selection(picks="grad").gather(evokeds)
    evoked = next(e for e in evokeds if e.comment == data.concepts[0])
    inside = (evoked.times >= 0.1) & (evoked.times < 0.12)
    assert_allclose(
        data.data[0, :, 5], evoked.get_data(data.ch_names)[:, inside].mean(1)
    )
    assert not set(data.ch_names) & set(evoked.info["bads"])
