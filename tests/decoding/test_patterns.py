import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import ALPHAS, make_epochs, simulate, window
from sklearn.linear_model import RidgeCV
from sklearn.preprocessing import scale

from mne_cumulative import compute_patterns


@pytest.mark.parametrize("estimator", [None, RidgeCV(ALPHAS)])
@pytest.mark.parametrize("kind", ["sliding", "cumulative", "average"])
def test_equal_the_covariance_with_the_decoded_feature(kind, estimator):
    X, features = simulate(14, 6, 4)
    X *= 1e-6
    options = dict(concepts="item", window=kind, estimator=estimator, dimensions=[4, 1])
    patterns = compute_patterns(make_epochs(X), features, 0.06, **options)
    Z = scale(window(X, kind, 2))
    outputs = scale(RidgeCV(ALPHAS).fit(Z, scale(features.vectors)).predict(Z))
    bins = slice(2 if kind == "sliding" else 0, 3)
    expected = np.tensordot(outputs.T, X[:, :, bins], 1) / 14
    assert_allclose([evoked.data for evoked in patterns], expected[[4, 1]], 1e-6)
    assert_allclose(patterns[0].times, [0.02, 0.04, 0.06][bins], 1e-6)


def test_recover_a_planted_field_and_plot():
    rng = np.random.default_rng(0)
    _, features = simulate(300, n_features=1)
    field = rng.standard_normal((16, 5)) * 1e-6
    X = scale(features.vectors)[:, :, None] * field + 1e-7 * rng.normal(
        size=(300, 16, 5)
    )
    montage = mne.channels.make_standard_montage("biosemi16")
    epochs = make_epochs(X, ch_names=montage.ch_names).set_montage(montage)
    (pattern,) = compute_patterns(epochs, features, concepts="item")
    assert_allclose(pattern.data, field, atol=3e-8)
    assert pattern.plot_joint(times=[0.04], show=False).axes
    assert pattern.plot_topomap(0.1, show=False).axes
    with pytest.raises(ValueError, match="No window ends at 0.05 s"):
        compute_patterns(epochs, features, 0.05, concepts="item")
