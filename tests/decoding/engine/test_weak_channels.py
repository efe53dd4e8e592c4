"""A channel that is all but flat in training counts as flat, and nothing else does."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import make_epochs, names, refit, simulate

from mne_cumulative import decode
from mne_cumulative._scaling import too_weak

KINDS = ("sliding", "cumulative", "average", "generalizing")
OPTIONS = dict(concepts="item", windows=KINDS, n_permutations=5, rng=0)


@pytest.mark.parametrize("design", ["transfer", "test set", "one concept"])
@pytest.mark.parametrize("factor", [1 / 30, 1e-2, 1e-9])
def test_a_weak_channel_counts_as_flat(design, factor):
    X, features = simulate(24, 8, 6)
    X[0, 2] = 2 * np.sign(X[0, 2])  # plainly too large from the first bin on
    X *= np.repeat([1e-11, 1e-13], 4)[:, None]  # two channel types

    def run(factor):
        train = X.copy()
        train[int(design == "one concept") :, 2] *= factor
        options = {
            "transfer": dict(transfer_to=make_epochs(X)),
            "test set": dict(test_set=make_epochs(X[:6])),
        }.get(design, {})
        first = 6 if design == "test set" else 0
        epochs = make_epochs(train[first:], names(24)[first:])
        return decode(epochs, features, **OPTIONS, **options)

    weak, flat = run(factor), run(0)
    rows = slice(1 if design == "one concept" else None)
    for kind in KINDS:
        assert_allclose(weak[kind].scores[rows], flat[kind].scores[rows], 1e-9)


@pytest.mark.parametrize("case", ["response", "gain", "artefact"])
def test_other_large_values_are_left_alone(case):
    X, features = simulate(9, 5, 5)
    other = X.copy()
    if case == "response":
        X[:, 1, 3:] *= 100
        other = X.copy()
    elif case == "gain":
        other *= 100
    else:
        other[:, 1, 3] *= 100
    result = decode(make_epochs(X), features, transfer_to=make_epochs(other), **OPTIONS)
    for kind in KINDS:
        assert_allclose(
            result[kind].scores, refit(X, features, kind, X_test=other), 1e-6
        )


@pytest.mark.parametrize("n_train", [3, 5, 60])
@pytest.mark.parametrize("n_bins", [1, 2, 9])
def test_chance_marks_no_channel(n_train, n_bins):
    rows = np.random.default_rng(0).standard_normal((n_train + 1, n_bins, 5000))
    z = (rows[-1:] - rows[:-1].mean(axis=0)) / rows[:-1].std(axis=0)
    assert not too_weak(z, n_train).any()


@pytest.mark.parametrize("seed", range(5))
def test_later_samples_mark_no_earlier_bin(seed):
    rng = np.random.default_rng(seed)
    z = rng.standard_normal((2, 10, 12))
    z[..., :5] *= rng.choice([1, 100], (10, 5))
    weak = too_weak(z, 50)
    assert weak.any()
    for stop in range(1, 10):
        assert (too_weak(z[:, :stop], 50) == weak[:stop]).all()
