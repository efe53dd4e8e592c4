import pickle
import warnings

import numpy as np
import pytest
from mne.decoding import GeneralizingEstimator, SlidingEstimator, cross_val_multiscore
from numpy.testing import assert_allclose, assert_array_equal
from oracle import ALPHAS, make_epochs, names, refit, simulate
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import (
    GridSearchCV,
    LeaveOneGroupOut,
    LeaveOneOut,
    cross_val_predict,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from mne_cumulative import CumulativeSlidingEstimator, FeatureSpace, ZeroShotRegressor


@pytest.mark.filterwarnings("ignore:Some rows of y were trained on")
@parametrize_with_checks(
    [ZeroShotRegressor(), ZeroShotRegressor(alpha_per_target=True)]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("per_target", [False, True])
@pytest.mark.parametrize("n_channels", [2, 9])
def test_equals_scaler_and_ridge(n_channels, per_target):
    X, features = simulate(16, n_channels, 3)
    X, Y = X.reshape(16, -1), features.vectors
    scaler = StandardScaler().fit(Y[:13])
    plain = make_pipeline(
        StandardScaler(), RidgeCV(ALPHAS, alpha_per_target=per_target)
    )
    plain.fit(X[:13], scaler.transform(Y[:13]))
    model = ZeroShotRegressor(alpha_per_target=per_target).fit(X[:13] * 1e-13, Y[:13])
    expected = plain.predict(X[13:])
    assert_allclose(
        model.predict(X[13:] * 1e-13), scaler.inverse_transform(expected), 1e-6
    )
    assert_allclose(model.coef_, plain[-1].coef_, 1e-5, 1e-9)
    assert_allclose(model.alpha_, plain[-1].alpha_)
    distance = np.linalg.norm(expected[-1] - scaler.transform(Y[-1:]))
    assert_allclose(model.score(X[-1:] * 1e-13, Y[-1:]), -distance, 1e-6)


def test_pca_predictions_are_in_the_features_units():
    X, base = simulate(10, 7, 1, 30)
    vectors = np.repeat(base.vectors, 2, 0) + np.random.default_rng(0).normal(
        size=(20, 30)
    )
    features = FeatureSpace(vectors, np.repeat(names(10), 2), n_components=5)
    X = X[:, :, 0]
    space = make_pipeline(StandardScaler(), PCA(5, svd_solver="full")).fit(vectors[:16])
    Y = space.transform(vectors[:16]).reshape(8, 2, 5).mean(axis=1)
    plain = make_pipeline(StandardScaler(), RidgeCV(ALPHAS)).fit(X[:8], Y)
    model = ZeroShotRegressor(features).fit(X[:8], names(8))
    assert_allclose(
        model.predict(X[8:]), space.inverse_transform(plain.predict(X[8:])), 1e-6
    )
    assert clone(model).features is features


@pytest.mark.parametrize("n_components", [None, "all"])
@pytest.mark.parametrize(
    "meta, kind",
    [
        (SlidingEstimator, "sliding"),
        (GeneralizingEstimator, "generalizing"),
        (CumulativeSlidingEstimator, "cumulative"),
    ],
)
def test_labelled_trials_in_meta_estimators(meta, kind, n_components):
    X, base = simulate(8, 4, 3, 12)
    features = FeatureSpace(base.vectors, base.concepts, n_components=n_components)
    rng = np.random.default_rng(0)
    jitter, order = rng.standard_normal(X.shape), rng.permutation(16)
    trials = np.concatenate([X + jitter, X - jitter])[order]
    y = np.tile(names(8), 2)[order]
    data = make_epochs(trials, y) if kind == "cumulative" else trials
    estimator = meta(ZeroShotRegressor(features))
    scores = cross_val_multiscore(estimator, data, y, groups=y, cv=LeaveOneGroupOut())
    assert_allclose(-scores, refit(X, features, kind), 1e-6)


@pytest.mark.parametrize("step", [1, 2])
def test_shared_windows_act_as_separate_fits(step):
    X, features = simulate(12, 3, 7)
    Y = features.vectors
    shared = CumulativeSlidingEstimator(ZeroShotRegressor(), step=step).fit(
        X[:10], Y[:10]
    )
    shared = pickle.loads(pickle.dumps(shared))
    for k, stop in enumerate(shared.stops_):
        window = X[:, :, :stop].reshape(12, -1)
        alone = ZeroShotRegressor().fit(window[:10], Y[:10])
        assert_allclose(shared.predict(X[10:])[:, k], alone.predict(window[10:]), 1e-7)
        assert_allclose(
            shared.estimators_[k].predict(window), alone.predict(window), 1e-7
        )
        assert_allclose(shared.estimators_[k].coef_, alone.coef_, 1e-6, 1e-10)
    estimator = CumulativeSlidingEstimator(ZeroShotRegressor(), step=step)
    assert cross_val_predict(estimator, X, Y[:, :1], cv=2).shape == (12, 7 // step, 1)


@pytest.mark.parametrize("meta", [CumulativeSlidingEstimator, SlidingEstimator])
def test_a_channel_that_was_too_weak_in_training_is_not_used(meta):
    X, features = simulate(50, 30, 4)
    weak, level = X[:40].copy(), X[40:].copy()
    weak[:, 0] /= 100
    level[:, 0] = weak[:, 0].mean(axis=0)
    model = meta(ZeroShotRegressor(features)).fit(weak, names(40))
    assert_allclose(model.predict(X[40:]), model.predict(level))


def test_score_refuses_seen_concepts_but_not_equal_vectors():
    X, base = simulate(8, 4, 1)
    vectors = base.vectors.copy()
    vectors[7] = vectors[0]
    model = ZeroShotRegressor(FeatureSpace(vectors, names(8))).fit(
        X[:7, :, 0], names(7)
    )
    assert model.score(X[7:, :, 0], ["c0007"]) < 0
    with pytest.raises(ValueError, match="trained on 'C0006'.*GroupKFold"):
        model.score(X[6:, :, 0], ["C0006", "c0007"])


def test_warnings_come_once_for_all_clones():
    X, features = simulate(10, 8, 4, 3, signal=100)
    rows = [*range(8), 0, 0]
    X, Y = X[rows], features.vectors[rows]
    estimator = CumulativeSlidingEstimator(ZeroShotRegressor(alphas=[100, 1000]))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        cross_val_multiscore(estimator, X, Y, cv=LeaveOneOut(), verbose=False)
    messages = sorted(str(warning.message)[:18] for warning in caught)
    assert messages == ["Some rows of y wer", "The best alpha was"]


@pytest.mark.parametrize(
    "alphas, side", [([1e-3, 0.1], "highest"), ([1e6, 1e7], "lowest")]
)
def test_warns_at_either_end_of_a_short_grid(alphas, side):
    X, features = simulate(30, 20, 1, signal=0.5)
    with pytest.warns(RuntimeWarning, match=f"the {side} of alphas"):
        ZeroShotRegressor(alphas=alphas).fit(X[:, :, 0], features.vectors)


def repeated_trials(n_channels, n_features):
    """Return shuffled trials, 1 to 4 a concept, that share activity beyond y."""
    X, features = simulate(12, n_channels, 2, n_features, signal=0.7)
    rng = np.random.default_rng(1)
    groups = rng.permutation(np.repeat(np.arange(12), [1, 2, 3, 4] * 3))
    X = X[groups] + 0.3 * rng.standard_normal(X[groups].shape)
    return X, features.vectors[groups], groups


@pytest.mark.parametrize(
    "n_channels, n_features, per_target", [(20, 3, False), (4, 2, True), (20, 1, False)]
)
def test_equal_rows_are_left_out_together(n_channels, n_features, per_target):
    X, Y, groups = repeated_trials(n_channels, n_features)
    alphas = [1e-7, 1, 5, 20, 50, 200, 1e3, 1e7]
    ridge = ZeroShotRegressor(alphas=alphas, alpha_per_target=per_target)
    model = CumulativeSlidingEstimator(ridge).fit(X, Y.squeeze()).estimators_[-1]
    X, scaler = X.reshape(len(X), -1), StandardScaler().fit(Y)
    rows, targets = StandardScaler().fit_transform(X), scaler.transform(Y)
    search = GridSearchCV(
        Ridge(),
        dict(alpha=alphas),
        scoring="neg_mean_squared_error",
        cv=LeaveOneGroupOut(),
    )
    chosen, predictions = [], []
    for y in targets.T if per_target else [targets]:
        chosen.append(search.fit(rows, y, groups=groups).best_params_["alpha"])
        predictions.append(search.predict(rows))
    assert_array_equal(model.alpha_, chosen)
    expected = scaler.inverse_transform(np.column_stack(predictions))
    assert_allclose(model.predict(X), expected.squeeze(), 1e-6)
    leaky = RidgeCV(alphas, alpha_per_target=per_target).fit(rows, targets)
    assert np.any(leaky.alpha_ != model.alpha_)


@pytest.mark.parametrize("n_levels, unit", [(7, 1), (2, 0.3)])
def test_ratings_and_classes_are_not_concepts(n_levels, unit):
    X, features = simulate(40, 10, 1, 1)
    y = unit * (features.vectors[:, 0].argsort().argsort() * n_levels // 40)
    plain = make_pipeline(StandardScaler(), RidgeCV(ALPHAS)).fit(X[:, :, 0], y)
    model = ZeroShotRegressor().fit(X[:, :, 0], y)
    assert_allclose(model.predict(X[:, :, 0]), plain.predict(X[:, :, 0]), 1e-6)


def test_names_the_nearest_candidates():
    X, features = simulate(40, 30, 1, signal=30)
    model = ZeroShotRegressor(features).fit(X[5:, :, 0], names(40)[5:])
    assert_array_equal(model.predict_concepts(X[:5, :, 0], k=2)[:, 0], names(5))
    assert model.predict_concepts(X[:1, :, 0], names(40)).tolist() == [["c0000"]]
    with pytest.raises(ValueError, match="5 candidates"):
        model.predict_concepts(X[:1, :, 0], k=6)


def test_bad_input():
    X, features = simulate(6, 3, 1)
    X = X[:, :, 0]
    with pytest.raises(ValueError, match="needs ZeroShotRegressor.features"):
        ZeroShotRegressor().fit(X, names(6))
    with pytest.raises(ValueError, match="one concept label"):
        ZeroShotRegressor(features).fit(X, features.vectors)
    with pytest.raises(ValueError, match="no features for 1 concept.*'zebra'"):
        ZeroShotRegressor(features).fit(X, [*names(5), "zebra"])
    with pytest.raises(ValueError, match="positive"):
        ZeroShotRegressor(alphas=[0, 1]).fit(X, features.vectors)
