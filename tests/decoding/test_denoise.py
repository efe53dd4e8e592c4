"""The denoising decoder, against a scikit-learn pipeline refitted in each fold."""

import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import ALPHAS, make_epochs, names, simulate, target_space
from scipy.linalg import eigh, toeplitz
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import mne_cumulative as mc

KINDS = ("sliding", "cumulative", "average", "generalizing")
SPLITS = list(KFold(3).split(range(15)))


def make_trials(repeats=(3,), n_channels=4, n_bins=4, seed=0):
    """Return trials with correlated noise, their concepts' indices, and features."""
    rng = np.random.default_rng(seed)
    X, features = simulate(15, n_channels, n_bins, 3, signal=2, seed=seed)
    X[..., 1:] += 0.7 * X[..., :-1]
    rows = rng.permutation(np.repeat(np.arange(15), np.resize(repeats, 15)))
    noise = rng.standard_normal(X[rows].shape).cumsum(axis=2)
    return X[rows] + rng.normal(size=(n_channels,) * 2) @ noise, rows, features


def run(data, rows, features, **options):
    epochs = (
        make_epochs(data, names(15)[rows]) if isinstance(data, np.ndarray) else data
    )
    defaults = dict(concepts="item", cv=SPLITS, n_permutations=0, windows=KINDS, rng=0)
    return mc.decode(epochs, features, denoise=True, **defaults | options)


def assert_same(one, other, rtol=1e-6):
    for kind in one:
        assert_allclose(one[kind].scores, other[kind].scores, rtol)


def plain_filters(concepts):
    """Return (components, channels), from a list of each concept's trials."""
    means = np.array([trials.mean(axis=0) for trials in concepts])
    samples = np.hstack(means - means.mean(axis=0))
    n_channels, n_bins = means.shape[1:]
    total = samples @ samples.T / samples.shape[1]
    n_residuals = n_bins * sum(len(trials) - 1 for trials in concepts)
    if not n_residuals:
        return np.diag(np.diag(total) ** -0.5)
    residuals = np.hstack([r for each in concepts for r in each - each.mean(axis=0)])
    noise = residuals @ residuals.T / n_residuals
    noise *= np.mean([1 / len(trials) for trials in concepts])
    shrinkage = max(0.02, n_channels / (n_channels + n_residuals))
    shrunk = (1 - shrinkage) * noise + shrinkage * np.diag(np.diag(noise))
    w, vectors = eigh(total - noise, shrunk)
    chance = max(0, -w.min())
    w = (w - chance).clip(0)
    w += chance / 2 + 0.05 * w.mean()
    filters = (vectors * np.sqrt(w / (1 + w))).T
    return filters / (filters @ samples).std()


def plain_fit(window, Y, per_target=False):
    """Return the predictor of the best rho and alpha, for (rows, channels, bins)."""
    models = []
    for rho in 0, 0.85, -0.6:
        root = np.linalg.cholesky(toeplitz(float(rho) ** np.arange(window.shape[2])))
        share = FunctionTransformer(lambda X, root=root: (X @ root).reshape(len(X), -1))
        ridge = RidgeCV(ALPHAS, alpha_per_target=per_target)
        models.append(make_pipeline(share, ridge).fit(window, Y))
    best = np.argmax([model[-1].best_score_ for model in models], axis=0)
    return lambda X: np.choose(best, [model.predict(X) for model in models])


def cut(X, kind, k, width):
    bins = X[..., 0 if kind in ("cumulative", "average") else k : k + width]
    return bins.mean(axis=2, keepdims=True) if kind == "average" else bins


def refit(trials, rows, features, kind, pairing, width=1, per_target=False):
    concepts = [trials[rows == index] for index in range(15)]
    means = np.array([each.mean(axis=0) for each in concepts])
    n_windows = trials.shape[2] - width + 1
    distances = np.zeros((15, n_windows, n_windows))
    for train, test in SPLITS:
        X = plain_filters([concepts[index] for index in train]) @ means
        Y = target_space(features, pairing[train])[pairing]
        for k in range(n_windows):
            predict = plain_fit(cut(X[train], kind, k, width), Y[train], per_target)
            for j in range(n_windows) if kind == "generalizing" else [k]:
                errors = predict(cut(X[test], kind, j, width)) - Y[test]
                distances[test, k, j] = np.linalg.norm(errors, axis=1)
    return distances if kind == "generalizing" else np.einsum("ckk->ck", distances)


@pytest.mark.parametrize(
    "repeats, n_channels, width, per_target",
    [
        ((3,), 4, 1, False),
        ((1, 2, 5), 14, 2, False),
        ((1,), 3, 1, False),
        ((2,), 1, 1, False),
        ((4, 2), 5, 2, True),
    ],
)
def test_equals_a_refitted_pipeline(repeats, n_channels, width, per_target):
    inputs = make_trials(repeats, n_channels)
    result = run(
        *inputs,
        window_width=0.02 * width,
        estimator=mc.ZeroShotRegressor(alpha_per_target=per_target),
    )
    for kind in KINDS:
        expected = refit(*inputs, kind, np.arange(15), width, per_target)
        assert_allclose(result[kind].scores, expected, 1e-6)


@pytest.mark.parametrize("n_permutations", [2, 300])  # refits, and quadratic forms
def test_permutations_equal_a_refitted_pipeline(n_permutations):
    inputs = make_trials((2, 3), 5, 3)
    result = run(*inputs, n_permutations=n_permutations)
    for kind in KINDS:
        expected = refit(*inputs, kind, result.permutations[-1])
        assert_allclose(result[kind].null[-1], expected.mean(axis=0), 1e-6)


@pytest.mark.parametrize("kind", KINDS[:3])
def test_patterns_equal_those_of_the_pipeline(kind):
    trials, rows, features = make_trials()
    concepts = [trials[rows == index] for index in range(15)]
    means = np.array([each.mean(axis=0) for each in concepts])
    window = cut(plain_filters(concepts) @ means, kind, 2, 1)
    outputs = plain_fit(window, target_space(features, np.arange(15)))(window)
    outputs = (outputs - outputs.mean(axis=0)) / outputs.std(axis=0)
    expected = np.tensordot(outputs.T, means[..., 2 * (kind == "sliding") : 3], 1) / 15
    epochs = make_epochs(trials, names(15)[rows])
    patterns = mc.compute_patterns(
        epochs, features, 0.06, window=kind, concepts="item", denoise=True
    )
    assert_allclose([pattern.data for pattern in patterns], expected, 1e-6)


def test_a_held_out_concept_touches_neither_earlier_windows_nor_its_fold():
    trials, rows, features = make_trials()
    before = run(trials, rows, features)
    trials[rows == 0, :, 2:] += np.random.default_rng(1).normal(0, 5, (3, 4, 2))
    after = run(trials, rows, features)
    for kind in KINDS[:3]:
        old, new = before[kind].scores, after[kind].scores
        assert_allclose(new[0, :2], old[0, :2], 1e-12)
        assert_allclose(new[1:5], old[1:5], 1e-12)
        assert (new[0, 2:] != old[0, 2:]).all()


@pytest.mark.parametrize("repeats", [(1,), (1, 3)])
def test_units_offsets_and_flat_channels_do_not_matter(repeats):
    trials, rows, features = make_trials(repeats)
    scaled = (trials + 50) * np.array([1e-13, 1e-15, 1e-6, 1e-6])[:, None]
    flat = np.broadcast_to([[0.0], [1e-6 / 3]], (len(rows), 2, 4))
    epochs = make_epochs(np.hstack([scaled, flat]), names(15)[rows])
    epochs.set_channel_types({"0": "grad", "1": "mag"}, on_unit_change="ignore")
    assert_same(run(epochs, rows, features), run(trials, rows, features))


def test_rounding_error_of_rank_deficient_data_on_disk_is_not_amplified(tmp_path):
    trials, rows, features = make_trials(n_channels=3)
    trials = np.random.default_rng(0).normal(size=(9, 3)) @ trials
    make_epochs(trials, names(15)[rows]).save(tmp_path / "a-epo.fif")  # in float32
    lazy = mne.read_epochs(tmp_path / "a-epo.fif", preload=False)
    assert_same(run(lazy, rows, features), run(trials, rows, features), 1e-4)


def test_copies_of_a_trial_are_no_repeats():
    trials, rows, features = make_trials((1,))
    copies = run(np.tile(trials, (3, 1, 1)), np.tile(rows, 3), features)
    assert_same(copies, run(trials, rows, features))


def test_a_channel_without_noise_does_not_take_over():
    trials, rows, features = make_trials((1, 4))
    spike = np.zeros_like(trials[:, :1])
    spike[rows == 0, 0, 0] = 1
    with_spike = run(np.hstack([trials, spike]), rows, features)["cumulative"]
    assert_allclose(
        with_spike.mean, run(trials, rows, features)["cumulative"].mean, 0.15
    )


def test_constant_data_give_the_baseline():
    trials, rows, features = make_trials()
    assert_array_equal(run(0 * trials + 1, rows, features)["sliding"].gain.round(9), 0)
