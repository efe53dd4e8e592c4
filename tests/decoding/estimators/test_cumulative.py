import mne
import numpy as np
import pytest
from mne.decoding import SlidingEstimator, cross_val_multiscore
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    cross_val_predict,
    cross_val_score,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from mne_cumulative.decoding.estimators.cumulative import CumulativeSlidingEstimator
from mne_cumulative.decoding.estimators.haufe import haufe_patterns

GOOD = ["Fz", "Cz", "Pz", "C3", "C4"]


def simulate(shape=(20, 3, 4)):
    X = np.random.default_rng(0).normal(size=shape)
    y = np.arange(len(X)) * 2 // len(X)
    X[y == 1, 0] += 1
    return X, y


def windows(X, stops=None):
    return [X[..., :k].reshape(len(X), -1) for k in stops or range(1, X.shape[-1] + 1)]


def classifier():
    return make_pipeline(StandardScaler(), LogisticRegression())


@pytest.fixture
def epochs():
    names = ["STI", *GOOD, "Oz", "EOG"]
    info = mne.create_info(names, 50, ["stim", *["eeg"] * 6, "eog"])
    info.set_montage(mne.channels.make_standard_montage("biosemi32"))
    info["bads"] = ["Oz"]
    X, y = simulate((20, 8, 6))
    X[:, 2, 3] += 10 * y
    events = np.c_[np.arange(20), 0 * y, y + 1]
    return mne.EpochsArray(X * 1e-6, info, events, tmin=-0.04)


@pytest.mark.parametrize("n_jobs", [None, 2])
@pytest.mark.parametrize(
    "method",
    ["predict", "predict_proba", "predict_log_proba", "decision_function", "transform"],
)
def test_outputs_match_plain_fits(method, n_jobs):
    X, _ = simulate((30, 3, 7))
    y = np.tile(["c", "a", "b"], 10)
    base = LinearDiscriminantAnalysis()
    model = CumulativeSlidingEstimator(base, n_jobs=n_jobs, step=3).fit(X, y)
    assert_array_equal(model.stops_, [3, 6])
    assert_array_equal(model.classes_, ["a", "b", "c"])
    assert model.times_ is None
    for k, window in enumerate(windows(X, [3, 6])):
        plain = clone(base).fit(window, y)
        found, expected = (
            getattr(model, method)(X)[:, k],
            getattr(plain, method)(window),
        )
        (assert_array_equal if method == "predict" else assert_allclose)(
            found, expected
        )
        assert model.score(X, y)[k] == plain.score(window, y)


@pytest.mark.parametrize("labels", [[0, 1], [2, 3], ["cat", "dog"]])
def test_sorted_labels_with_auc(labels):
    X, y = simulate()
    model = CumulativeSlidingEstimator(classifier(), "roc_auc")
    expected = [
        cross_val_score(classifier(), window, y, cv=2, scoring="roc_auc")
        for window in windows(X)
    ]
    y = np.array(labels)[y]
    assert_allclose(cross_val_multiscore(model, X, y, cv=2).T, expected)
    assert cross_val_predict(model, X, y, method="predict_proba").shape == (20, 4, 2)
    assert set(cross_val_predict(model, X, y).flat) == set(labels)


@pytest.mark.parametrize("sizes", [(1, 1, 1), (3, 3, 3), (1, 4, 2), (2, 1, 3)])
def test_no_axis_vanishes_or_swaps(sizes):
    n_channels, n_times, n_targets = sizes
    X, _ = simulate((20, n_channels, n_times))
    y = np.random.default_rng(1).normal(size=(20, n_targets))
    model = CumulativeSlidingEstimator(LinearRegression(), "neg_mean_squared_error")
    predicted = model.fit(X, y).predict(X[:1])
    expected = [LinearRegression().fit(w, y).predict(w[:1]) for w in windows(X)]
    assert_allclose(predicted, np.stack(expected, axis=1), strict=True)
    assert predicted.shape == (1, n_times, n_targets)
    assert model.score(X[:1], y[:1]).shape == (n_times,)
    assert model.get_patterns(X).shape == (n_targets, n_channels, n_times)


def test_first_window_is_mnes_and_no_window_sees_later_samples():
    X, y = simulate()
    before = CumulativeSlidingEstimator(Ridge()).fit(X, y).predict(X)
    assert_allclose(before[:, 0], SlidingEstimator(Ridge()).fit(X, y).predict(X)[:, 0])
    X[..., 2:] *= 3
    after = CumulativeSlidingEstimator(Ridge()).fit(X, y).predict(X)
    assert_array_equal(after[:, :2], before[:, :2])
    assert not np.allclose(after[:, 2], before[:, 2])


def test_the_base_estimator_decides():
    X, y = simulate((20, 2, 3, 4))
    assert not hasattr(CumulativeSlidingEstimator(Ridge()), "predict_proba")
    assert not hasattr(CumulativeSlidingEstimator(Ridge()), "fit_transform")
    assert CumulativeSlidingEstimator(PCA(2)).fit_transform(X).shape == (20, 4, 2)
    with pytest.raises(ValueError, match="size depends on the window"):
        CumulativeSlidingEstimator(StandardScaler()).fit_transform(X)

    original = X.copy()
    model = CumulativeSlidingEstimator(Ridge(copy_X=False))
    model.fit(X, y, sample_weight=y + 1)
    assert_array_equal(X, original)
    plain = Ridge().fit(windows(X)[-1], y, sample_weight=y + 1)
    assert_allclose(model.estimators_[-1].coef_, plain.coef_)
    assert model.get_patterns(X, 1).shape == (1, 2, 3, 2)

    X[0, 0, 0, -1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        model.fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict(original)
    model = CumulativeSlidingEstimator(make_pipeline(SimpleImputer(), Ridge()))
    assert np.isfinite(model.fit(X, y).predict(X)).all()


def test_epochs(epochs, tmp_path):
    X, y = epochs.get_data(GOOD), epochs.events[:, 2]
    model = CumulativeSlidingEstimator(classifier(), "roc_auc", step=2)
    scores = cross_val_multiscore(model, X, y, cv=2)
    assert_array_equal(cross_val_multiscore(model, epochs, y, cv=2), scores)
    assert_array_equal(
        cross_val_predict(model, epochs, y, cv=2), cross_val_predict(model, X, y, cv=2)
    )
    expected = clone(model).fit(X, y).decision_function(epochs)
    model.fit(epochs, y)
    assert model.ch_names_ == GOOD
    assert_allclose(model.times_, [0, 0.04, 0.08], atol=1e-15)

    reordered = epochs.copy().reorder_channels(epochs.ch_names[::-1])
    epochs.save(tmp_path / "test-epo.fif", fmt="double")
    on_disk = mne.read_epochs(tmp_path / "test-epo.fif", preload=False)
    for data in (epochs, X, reordered, on_disk, [epochs[:5], reordered[5:]]):
        assert_allclose(model.decision_function(data), expected)


def test_projectors_are_applied_to_a_copy(epochs, tmp_path):
    y = epochs.events[:, 2]
    epochs.set_eeg_reference(projection=True)
    epochs.save(tmp_path / "test-epo.fif", fmt="double")
    applied = mne.read_epochs(tmp_path / "test-epo.fif")
    lazy = mne.read_epochs(tmp_path / "test-epo.fif", proj=False, preload=False)
    model = CumulativeSlidingEstimator(make_pipeline(StandardScaler(), Ridge()))
    expected = model.fit(applied.get_data(GOOD), y).predict(applied.get_data(GOOD))
    for data in (epochs, lazy, [applied[:5], epochs[5:]]):
        assert_allclose(model.fit(data, y).predict(data), expected, 1e-5)
    assert model.get_patterns(epochs)[0].proj
    assert not epochs.proj


@config_context(enable_metadata_routing=True)
def test_metadata_routing():
    X, y = simulate((24, 3, 2))
    weights, groups = np.linspace(0.1, 5, 24), np.arange(24) % 6
    weighted = Ridge().set_fit_request(sample_weight="weights")
    search = GridSearchCV(Ridge(), dict(alpha=[1, 10]), cv=GroupKFold(2))
    for base, params in [
        (search, dict(groups=groups)),
        (weighted, dict(weights=weights)),
    ]:
        cv = GroupKFold(2) if "groups" in params else 3
        model = CumulativeSlidingEstimator(base)
        assert_allclose(
            cross_val_predict(model, X, y, cv=cv, params=params)[:, -1],
            cross_val_predict(base, windows(X)[-1], y, cv=cv, params=params),
        )
    weighted.set_score_request(sample_weight="weights")
    assert_allclose(
        model.fit(X, y).score(X, y, weights=weights)[-1],
        Ridge().fit(windows(X)[-1], y).score(windows(X)[-1], y, weights),
    )
    with pytest.raises(ValueError, match="not explicitly set as requested"):
        CumulativeSlidingEstimator(Ridge()).fit(X, y, sample_weight=weights)


def test_epochs_that_do_not_match(epochs):
    y = epochs.events[:, 2]
    model = CumulativeSlidingEstimator(classifier()).fit(epochs, y)
    with_bad = epochs.copy()
    with_bad.info["bads"] = ["Cz"]
    for data, match in [
        (epochs.copy().drop_channels("Cz"), "missing or bad.*Cz"),
        ([epochs, with_bad], "missing or bad.*Cz"),
        (epochs.copy().shift_time(0.02), "times"),
        (epochs.copy().crop(tmax=0.04), "times"),
        (epochs.get_data(GOOD)[..., 1:], r"fitted on epochs of shape \(5, 6\)"),
    ]:
        with pytest.raises(ValueError, match=match):
            model.predict(data)
    with pytest.raises(ValueError, match="no good data channels"):
        model.fit(epochs.copy().pick(["STI", "EOG", "Oz"]), y)
    with pytest.raises(ValueError, match="inconsistent numbers"):
        model.fit(epochs.drop(0), y)


@pytest.mark.parametrize(
    "params, shape, match",
    [
        (dict(step=0), (20, 3, 4), "positive integer"),
        (dict(step=0.02), (20, 3, 4), "positive integer"),
        (dict(step=5), (20, 3, 4), "4 time samples"),
        (dict(scoring="auc"), (20, 3, 4), "scoring"),
        (dict(), (20, 3), "allow_2d"),
        (dict(), (20, 3, 0), "empty"),
    ],
)
def test_bad_input(params, shape, match):
    with pytest.raises(ValueError, match=match):
        CumulativeSlidingEstimator(Ridge(), **params).fit(*simulate(shape))


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_verbose(capfd, n_jobs):
    class LevelRecorder(BaseEstimator):
        def fit(self, X, y):
            self.level_ = mne.utils.logger.level
            return self

    model = CumulativeSlidingEstimator(LevelRecorder(), n_jobs=n_jobs, verbose=False)
    with mne.use_log_level("INFO"):
        model.fit(*simulate())
        assert capfd.readouterr() == ("", "")
        assert {estimator.level_ for estimator in model.estimators_} == {30}
        model.set_params(verbose=None).fit(*simulate())
        assert "Fitting" in capfd.readouterr().err
    model.fit(*simulate())
    assert capfd.readouterr() == ("", "")


class SharedRidge(RegressorMixin, BaseEstimator):
    """Regress on the labels' lengths, and note which shortcuts were taken."""

    calls = []

    def fit(self, X, y, sample_weight=None):
        self.ridge_ = Ridge().fit(X, [len(label) for label in y], sample_weight)
        return self

    def predict(self, X):
        return self.ridge_.predict(X)

    def score(self, X, y):
        return self.ridge_.score(X, [len(label) for label in y])

    def fit_cumulative(self, X, y, stops):
        self.calls.append(y)
        return [clone(self).fit(window, y) for window in windows(X, list(stops))]

    def predict_cumulative(self, estimators, X):
        self.calls.append("predict")
        pairs = zip(estimators, windows(X), strict=True)
        return np.stack([model.predict(window) for model, window in pairs], axis=1)

    def score_cumulative(self, estimators, X, y):
        self.calls.append("score")
        pairs = zip(estimators, windows(X), strict=True)
        return np.array([model.score(window, y) for model, window in pairs])


def test_shortcuts(monkeypatch):
    monkeypatch.setattr(SharedRidge, "calls", calls := [])
    X, y = simulate()
    labels = ["ab"[: 1 + value] for value in y]
    plain = CumulativeSlidingEstimator(SharedRidge())
    plain.fit(X, labels, sample_weight=np.ones(20))
    predicted, scores = plain.predict(X), plain.score(X, labels)
    assert not calls

    model = clone(plain).fit(X, labels)
    assert_allclose(model.predict(X), predicted)
    assert_allclose(model.score(X, labels), scores)
    assert_allclose(model.set_params(scoring="r2").score(X, y + 1), scores)
    assert calls[0] is labels
    assert calls[1:] == ["predict", "score"]


@parametrize_with_checks(
    [
        CumulativeSlidingEstimator(base, allow_2d=True)
        for base in (LogisticRegression(), LinearRegression(), PCA())
    ],
)
def test_sklearn_checks(estimator, check):
    """None is expected to fail: on 2-D data this is an ordinary estimator."""
    check(estimator)


def test_haufe_matches_the_covariance_formulas():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(30, 6)) + 100, rng.normal(size=(6, 3))
    weights = np.c_[weights, weights[:, :2].sum(axis=1)]  # collinear outputs
    outputs = X @ weights
    covariance = np.cov(X.T) @ weights
    expected = {
        False: covariance / outputs.var(axis=0, ddof=1),
        True: covariance @ np.linalg.pinv(np.cov(outputs.T), 1e-10),
    }
    outputs = np.c_[outputs, 0.1 + 1e-17 * rng.normal(size=30), np.zeros(30)]
    for joint in (False, True):
        patterns = haufe_patterns(X.reshape(30, 2, 3), outputs, joint)
        assert_allclose(patterns[:4], expected[joint].T.reshape(4, 2, 3))
        assert_array_equal(patterns[4:], 0)
        assert_array_equal(haufe_patterns(X, outputs[:, 4:], joint), 0)
    for data, values, match in [
        (X, outputs[:, 0], "shape"),
        (X[:1], outputs[:1], "2 rows"),
        (X * np.nan, outputs, "NaN"),
    ]:
        with pytest.raises(ValueError, match=match):
            haufe_patterns(data, values)


def test_patterns_show_the_source_and_not_the_filter():
    source, distractor = np.random.default_rng(0).normal(size=(2, 5000))
    X = np.c_[source + distractor, distractor][:, :, None]
    model = CumulativeSlidingEstimator(LinearRegression()).fit(X, source)
    assert_allclose(model.estimators_[0].coef_, [1, -1])
    assert_allclose(model.get_patterns(X), [[[1], [0]]], atol=0.05)


def test_patterns_of_predicted_classes():
    X, y = simulate()
    model = CumulativeSlidingEstimator(KNeighborsClassifier(1))
    patterns = model.fit(X, np.array(["a", "b"])[y]).get_patterns(X)
    assert_allclose(patterns, [X[y == 1].mean(axis=0) - X[y == 0].mean(axis=0)])
    assert model.fit(X, np.arange(20) % 3).get_patterns(X, 0).shape == (3, 3, 1)
    for window in (4, -5, 0.1):
        with pytest.raises(ValueError, match="4 windows"):
            model.get_patterns(X, window)


def test_patterns_of_epochs(epochs):
    model = CumulativeSlidingEstimator(classifier()).fit(epochs, epochs.events[:, 2])
    (evoked,) = model.get_patterns(epochs.copy().reorder_channels(GOOD[::-1]), 4)
    assert evoked.ch_names == GOOD
    assert_allclose(evoked.times, epochs.times[:5])
    assert_allclose(evoked.data, model.get_patterns(epochs.get_data(GOOD), 4)[0])
    assert evoked.get_peak() == ("Cz", pytest.approx(0.02))
    assert 1e-7 < evoked.data.max() < 1e-5
    evoked.plot_joint(times=[0.02], show=False)
    evoked.plot_topomap([0.02], show=False)


@pytest.mark.parametrize("tmin", [-0.05, 0.013])
def test_patterns_keep_times_between_samples(epochs, tmin, tmp_path):
    epochs.shift_time(tmin, relative=False)
    model = CumulativeSlidingEstimator(classifier()).fit(epochs, epochs.events[:, 2])
    (evoked,) = model.get_patterns(epochs)
    evoked.save(tmp_path / "pattern-ave.fif")
    for pattern in (evoked, *mne.read_evokeds(tmp_path / "pattern-ave.fif")):
        assert_allclose(pattern.times, tmin + 0.02 * np.arange(6), atol=1e-7)
