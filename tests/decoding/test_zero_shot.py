"""What `decode` accepts, refuses and must not depend on."""

import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import make_epochs, names, simulate
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, LeavePOut

from mne_cumulative import FeatureSpace, ZeroShotRegressor, decode


def run(epochs, features, **kwargs):
    if isinstance(epochs, np.ndarray):
        epochs = make_epochs(epochs)
    return decode(
        epochs, features, **dict(concepts="item", n_permutations=40, rng=0) | kwargs
    )


def assert_same(one, other, rtol=1e-8):
    for kind in one:
        assert_allclose(one[kind].scores, other[kind].scores, rtol)
        assert_allclose(one[kind].null, other[kind].null, rtol)


@pytest.mark.parametrize("seed", range(4))
def test_units_and_order_change_nothing(seed):
    rng = np.random.default_rng(seed)
    n, n_channels = rng.integers([6, 2], [16, 20])
    X, features = simulate(n, n_channels, seed=seed)
    trials = np.concatenate([X, rng.standard_normal(X.shape)])
    labels = np.tile(names(n), 2)
    expected = run(make_epochs(trials, labels), features)
    order, rows = rng.permutation(2 * n), rng.permutation(n)
    units = 10.0 ** rng.integers(-15, 6, (n_channels, 1))
    changed = (trials * units)[order][:, rng.permutation(n_channels)]
    vectors = np.vstack([features.vectors[rows] * 1e-6 + 5e-6, np.full(6, 1e3)])
    shuffled = FeatureSpace(vectors, [*names(n)[rows], "unused"])
    assert_same(run(make_epochs(changed, labels[order]), shuffled), expected)


def test_threads_and_other_spaces_change_nothing():
    X, features = simulate(12)
    other = simulate(12, n_features=30, seed=1)[1]
    options = dict(
        windows=("sliding", "cumulative", "generalizing"), n_permutations=120
    )
    both = run(X, {"a": features, 2: other}, n_jobs=3, **options)
    assert list(both) == ["a", 2]
    assert_same(both["a"], run(X, features, n_jobs=1, **options), 0)
    assert_same(both[2], run(X, other, n_jobs=-1, **options), 0)


@pytest.mark.parametrize("seed", range(3))
def test_later_samples_never_change_earlier_windows(seed):
    X, features = simulate(9, 3, 30, seed=seed)
    changed = X.copy()
    changed[:, :, 11:] = 1e3 * np.random.default_rng(seed).standard_normal((9, 3, 19))
    options = dict(windows=("sliding", "cumulative", "average"))
    one, other = (
        run(make_epochs(d, sfreq=256), features, **options) for d in (X, changed)
    )
    for kind in one:
        assert_array_equal(one[kind].scores[:, :2], other[kind].scores[:, :2])
        assert not np.allclose(one[kind].scores[:, 2], other[kind].scores[:, 2])


@pytest.mark.parametrize("n_components", [None, "all"])
def test_a_held_out_concept_never_changes_its_folds_model(n_components):
    X, base = simulate(14, 6, 3, 20)
    changed, vectors = X.copy(), base.vectors.copy()
    changed[0] *= 50
    vectors[0] *= -20
    one, other = (
        run(
            data,
            FeatureSpace(v, names(14), n_components=n_components),
            test_set=names(3),
            reject=None,
        )
        for data, v in ((X, base.vectors), (changed, vectors))
    )
    for kind in one:
        assert_allclose(one[kind].scores[1:], other[kind].scores[1:], 1e-9)
        assert_array_equal(one[kind].alphas, other[kind].alphas)


@pytest.mark.parametrize("per_target", [False, True])
def test_false_positive_rates_on_noise(per_target):
    estimator = ZeroShotRegressor(alpha_per_target=per_target)
    chance, contrast = [], []
    for seed in range(40):
        X, features = simulate(10, 10, 6, 4, signal=0, seed=seed)
        result = run(X, features, n_permutations=99, estimator=estimator, rng=seed)
        chance.extend(result["sliding"].pvalues)
        contrast.extend(result.contrasts["sliding"].pvalues[1:])
    assert 0.015 < np.mean(np.array(chance) <= 0.05) < 0.095
    assert 0.01 < np.mean(np.array(contrast) <= 0.05) < 0.11


@pytest.mark.parametrize(
    "scoring, chance", [("cosine", 1), ("rank", 0.5), ("top-2", 0.4), ("2-vs-2", 0.5)]
)
def test_noise_scores_at_chance_and_signal_beats_it(scoring, chance):
    options = dict(scoring=scoring, windows="sliding", n_permutations=0)
    means = []
    for seed in range(12):
        result = run(*simulate(10, 6, 25, signal=0, seed=seed), **options)
        means.append(result["sliding"].mean.mean())
    assert_allclose(result.baseline, chance)
    assert abs(np.mean(means) - chance) < 3 * np.std(means, ddof=1) / 12**0.5
    X, features = simulate(24, 12, 5, signal=3)
    X[:, :, :2] = simulate(24, 12, 2, signal=0, seed=1)[0]
    result = run(X, features, scoring=scoring, cv=2, n_permutations=99)
    assert (result["cumulative"].pvalues[2:] == 0.01).all()
    assert 0.05 < result.plateau(no_gain="nan").time <= 0.1


def test_permuting_within_categories_ignores_category_information():
    rng = np.random.default_rng(0)
    category = np.arange(24) % 3
    X = rng.standard_normal((24, 8, 6)) + 2 * rng.standard_normal((3, 8, 6))[category]
    vectors = rng.standard_normal((24, 9)) + 2 * rng.standard_normal((3, 9))[category]
    features = FeatureSpace(vectors, names(24), categories=category)
    assert (run(X, features, n_permutations=99)["sliding"].pvalues == 0.01).all()
    within = run(X, features, n_permutations=99, permute="within-categories")
    assert (category[within.permutations] == category).all()
    assert within["sliding"].pvalues_corrected.min() > 0.05
    grouped = run(X, features, cv=GroupKFold(3), n_permutations=0)
    assert all(len(set(category[fold])) == 1 for fold in grouped.folds)


def test_many_concepts_get_ten_fixed_folds():
    X, features = simulate(151, 2, 1)
    one, other = (run(X, features, rng=None, n_permutations=2) for _ in range(2))
    assert one.settings["cv"] == "10 random folds" and len(one.folds) == 10
    assert_array_equal(one["sliding"].scores, other["sliding"].scores)
    again = run(X, features, rng=one.settings["seed"], n_permutations=2)
    assert_array_equal(again.permutations, one.permutations)


def test_evoked_and_source_estimates_equal_epochs():
    X, features = simulate(8, 5, 3)
    expected = run(X, features)
    info = mne.create_info(5, 50, "eeg")
    evokeds = [
        mne.EvokedArray(x, info, comment=str(c))
        for x, c in zip(X, names(8), strict=True)
    ]
    evokeds[0].reorder_channels(list("43210"))
    assert_same(run(evokeds[::-1], features, concepts=None), expected)
    vertices = [np.array([1, 4, 6]), np.array([2, 4])]
    stcs = [mne.SourceEstimate(x, vertices, 0, 0.02) for x in X]
    assert_same(run(iter(stcs), features, concepts=names(8)), expected)
    labels = [mne.Label([4, 6, 7], hemi="lh"), mne.Label([4], hemi="rh")]
    in_labels = run(stcs, features, concepts=names(8), picks=labels)
    assert_same(in_labels, run(X[:, [1, 2, 4]], features))


def test_verbose_false_is_silent(capfd):
    X, features = simulate()
    epochs = make_epochs(X)
    with mne.use_log_level("INFO"):
        run(epochs, features, verbose=False, n_jobs=2)
        assert capfd.readouterr() == ("", "")
        run(epochs, features)
        assert "Decoding 12 concepts" in capfd.readouterr().out


def test_low_end_of_a_users_grid_warns_once():
    X, features = simulate(12, 9, 3, 2, signal=100)
    with pytest.warns(RuntimeWarning, match="lowest of alphas") as caught:
        run(X, features, estimator=ZeroShotRegressor(alphas=[1e4, 1e3]))
    assert len(caught) == 1


@pytest.mark.parametrize(
    "options, message",
    [
        (dict(tmin=100, tmax=300), "time range is empty.*seconds"),
        (dict(bin_width=0.01), "narrower than a sample"),
        (dict(windows=["slide"]), "windows must be"),
        (dict(window_width=0.03), "multiple of bin_width"),
        (dict(concepts="word"), "no metadata column 'word'.*'item'"),
        (dict(concepts=["a", "b"]), "2 labels for 12 trials"),
        (dict(concepts=np.tile(names(3), 4)), "Too few concepts"),
        (dict(concepts=[*names(11), "zebra"]), "no features for 1 concept.*'zebra'"),
        (dict(concepts=[*names(11), "C0000"]), "differ only in case"),
        (dict(picks="meg"), "no channels for picks='meg'"),
        (dict(cv=13), "from 2 to the 12"),
        (dict(cv=[([0, 1, 2, 3], [3])]), "trains and tests on 'c0003'"),
        (dict(cv=[([0, 1, 2, 3], [30])]), "not the trials"),
        (dict(cv="leave-one-category-out"), "category"),
        (dict(cv="leave-one-out", scoring="rank"), "held out together"),
        (dict(cv=3, test_set=["c0000"]), "either cv or test_set"),
        (dict(scoring="r2"), "scoring must be"),
        (dict(n_permutations=-1), "n_permutations"),
        (dict(correction="holm"), "correction must be"),
        (dict(estimator=LogisticRegression()), "regressor"),
    ],
)
def test_bad_arguments_name_their_cause(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        run(*simulate(), **options)


def test_bad_data_name_their_cause():
    X, features = simulate()
    X[3, 2, 1] = np.inf
    with pytest.raises(ValueError, match="infinite.*channels '2'.*concepts 'c0003'"):
        run(X, features)
    epochs = make_epochs(X)
    epochs.info["bads"] = ["2"]
    assert run(epochs, features).ch_names == list("0134")
    epochs.info["bads"] = epochs.ch_names
    with pytest.raises(ValueError, match="no good data channels"):
        run(epochs, features)
    with pytest.raises(TypeError, match="FeatureSpace"):
        run(X, features.vectors)


def test_impossible_sizes_are_refused_at_once():
    X, features = simulate(6, 1, 20000)
    with pytest.raises(MemoryError, match="without 'generalizing'"):
        run(X, features, windows="generalizing", n_permutations=1000)
    for cv in ("leave-two-out", LeavePOut(3)):
        with pytest.raises(ValueError, match="Use cv=10"):
            run(*simulate(3000, 1, 1), cv=cv)


def test_the_training_labels_are_never_put_on_test_trials():
    X, features = simulate()
    options = dict(concepts=names(12), transfer_to=make_epochs(X[::-1]))
    with pytest.raises(ValueError, match="test_concepts"):
        run(X, features, **options)
    assert_same(
        run(X, features, test_concepts=names(12)[::-1], **options), run(X, features)
    )
    with pytest.raises(ValueError, match="give them as test_set"):
        run(X, features, test_concepts=names(3))


@pytest.mark.parametrize("cv", ["leave-one-category-out", GroupKFold(3)])
def test_transfer_never_trains_on_the_held_out_category(cv):
    X, base = simulate()
    features = FeatureSpace(base.vectors, names(12), categories=np.arange(12) % 3)
    options = dict(cv=cv, n_permutations=0)
    lacking = run(X, features, transfer_to=make_epochs(X[1:], names(12)[1:]), **options)
    assert_allclose(
        lacking["sliding"].scores, run(X, features, **options)["sliding"].scores[1:]
    )


def test_a_flat_channel_counts_for_nothing_after_baseline_correction():
    X, features = simulate(n_times=30)
    X *= 1e-6
    X[:, 0] = 1e-4 * np.random.default_rng(0).standard_normal((12, 1))
    epochs = make_epochs(X, sfreq=100, tmin=-0.2).apply_baseline((None, 0))
    assert epochs.get_data()[:, 0].any()
    assert_same(run(epochs, features), run(epochs, features, picks=list("1234")))


def test_a_reference_channel_counts_for_nothing_after_whitening():
    X, features = simulate(n_channels=9)
    X -= X[:, 4:5]
    cov = mne.Covariance(np.cov(np.hstack(list(X))), list("012345678"), [], [], 48)
    dropped = run(X, features, noise_cov=cov, picks=list("01235678"))
    assert_same(run(X, features, noise_cov=cov), dropped, 1e-6)


def test_kept_predictions_give_the_scores():
    X, features = simulate()
    result = run(X, features, cv=3, n_permutations=0, keep_predictions=True)
    window = result["cumulative"]
    errors = window.predictions - result.targets[:, None]
    assert_allclose(np.linalg.norm(errors, axis=2), window.distances)
    assert run(X, features, cv=3, n_permutations=0)["cumulative"].predictions is None


@pytest.mark.parametrize("scoring", ["cosine", "correlation", "rank"])
def test_one_feature_has_no_direction(scoring):
    with pytest.raises(ValueError, match="feature"):
        run(*simulate(n_features=1), scoring=scoring)
