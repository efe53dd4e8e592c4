"""Decoding single trials, against scikit-learn refitted in each fold and window."""

import mne
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import ALPHAS
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import (
    LinearRegression,
    LogisticRegression,
    RidgeClassifier,
    RidgeClassifierCV,
    RidgeCV,
)
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.model_selection import (
    GroupKFold,
    LeaveOneGroupOut,
    LeaveOneOut,
    RepeatedStratifiedKFold,
    StratifiedKFold,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import mne_cumulative as mc

KINDS = ("sliding", "cumulative", "average", "generalizing")
N = 48
TARGETS = dict(
    two=np.repeat(["left", "right"], [33, 15]),
    three=np.repeat([10, 2, 7], [22, 14, 12]),
    number=np.linspace(-1, 2, N) ** 3,
)


def simulate(y, signal=0.5, n_channels=14, n_bins=4, seed=0, shuffle=True, **columns):
    """Return Epochs, whose first bin has no signal, and their data and target."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(dict(y=y, **columns))
    table = table.iloc[rng.permutation(len(y)) if shuffle else slice(None)]
    values = pd.get_dummies(table["y"]) if table["y"].nunique() < 9 else table[["y"]]
    patterns = rng.standard_normal((values.shape[1], n_channels, n_bins))
    patterns[..., 0] = 0
    X = signal * np.tensordot(values.to_numpy(float), patterns, 1)
    X += rng.standard_normal(X.shape)
    info = mne.create_info(n_channels, 50, "eeg")
    epochs = mne.EpochsArray(1e-6 * X, info, metadata=table.reset_index(drop=True))
    return epochs, 1e-6 * X, np.array(table["y"].tolist())


def run(epochs, target="y", **options):
    return mc.decode_trials(epochs, target, **dict(n_permutations=3, rng=0) | options)


def cut(X, kind, k):
    bins = X[..., k if kind in ("sliding", "generalizing") else 0 : k + 1]
    return bins.mean(axis=2) if kind == "average" else bins.reshape(len(X), -1)


def score(model, X, y, scoring):
    if scoring == "correlation":
        return np.corrcoef(model.predict(X), y)[0, 1]
    if scoring == "balanced_accuracy":
        return balanced_accuracy_score(y, model.predict(X))
    values = getattr(model, "decision_function", None) or model.predict_proba
    values = values(X).reshape(len(X), -1)[:, int(len(model.classes_) == 2) * -1 :]
    indicators = y[:, None] == model.classes_[-values.shape[1] :]
    return np.mean(list(map(roc_auc_score, indicators.T, values.T)))


def refit(X, y, result, kind, model=None, splits=None):
    """Return the (folds, windows[, test windows]) scores."""
    scoring, windows = result.settings["scoring"], range(X.shape[2])
    if model is None:
        model = (RidgeCV if scoring == "correlation" else RidgeClassifierCV)(ALPHAS)
    rows = np.arange(len(y))
    scores = []
    for train, test in splits or [(np.delete(rows, t), t) for t in result.folds]:
        for k in windows:
            fitted = make_pipeline(StandardScaler(), clone(model))
            fitted.fit(cut(X[train], kind, k), y[train])
            for j in windows if kind == "generalizing" else [k]:
                scores.append(score(fitted, cut(X[test], kind, j), y[test], scoring))
    return np.reshape(scores, result[kind].scores.shape)


def assert_equals_refits(result, X, y, **how):
    assert_array_equal(result.target, y)
    for kind, window in result.items():
        assert_allclose(window.scores, refit(X, y, result, kind, **how), atol=1e-6)
        shuffled = y[result.permutations[-1]]
        expected = refit(X, shuffled, result, kind, **how).mean(axis=0)
        assert_allclose(window.null[-1], expected, atol=1e-6)


@pytest.mark.parametrize(
    "target, scoring, used, chance",
    [
        ("two", None, "roc_auc", 0.5),
        ("two", "balanced_accuracy", "balanced_accuracy", 0.5),
        ("three", None, "balanced_accuracy", 1 / 3),
        ("three", "auc", "roc_auc", 0.5),
        ("three", "correlation", "correlation", 0),
        ("number", None, "correlation", 0),
    ],
)
def test_equals_scikit_learn(target, scoring, used, chance):
    epochs, X, y = simulate(TARGETS[target])
    result = run(epochs, scoring=scoring, windows=KINDS, cv=3, n_permutations=300)
    assert result.settings["scoring"] == used
    assert result.settings["target_kind"] == ("classes" if chance else "numbers")
    assert_allclose(result.baseline, [chance] * 3)
    assert_equals_refits(result, X, y)
    window = result["cumulative"]
    expected = ((window.null >= window.mean - 1e-12).sum(axis=0) + 1) / 301
    assert_allclose(window.pvalues, expected)
    assert window.information.pvalues[-1] < 0.01 < window.information.pvalues[0]


@pytest.mark.parametrize(
    "target, model, scoring, is_fast",
    [
        ("two", RidgeClassifierCV([0.3, 30]), None, True),
        ("two", RidgeClassifier(40), "balanced_accuracy", True),
        ("two", RidgeClassifier(class_weight={"left": 1, "right": 9}), None, False),
        ("two", GaussianNB(), None, False),
        ("two", LogisticRegression(), "balanced_accuracy", False),
        ("three", LinearDiscriminantAnalysis(), None, False),
        ("three", LogisticRegression(), "roc_auc", False),
        ("number", SVR(kernel="linear", tol=1e-9), None, False),
    ],
)
def test_other_estimators(target, model, scoring, is_fast):
    epochs, X, y = simulate(TARGETS[target], n_channels=3, n_bins=2)
    pipeline = make_pipeline(StandardScaler(), model)
    result = run(epochs, estimator=pipeline, scoring=scoring, cv=2)
    assert_equals_refits(result, X, y, model=model)
    window = result["sliding"]
    assert (window.alphas is not None) == is_fast == (window.test is not window)


@pytest.mark.parametrize(
    "cv",
    [
        StratifiedKFold(3),
        RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=0),
        [(np.arange(20, 44), np.arange(20))],
    ],
)
def test_given_folds(cv):
    epochs, X, y = simulate(TARGETS["two"])
    splits = cv if isinstance(cv, list) else list(cv.split(X, y))
    assert_equals_refits(run(epochs, cv=cv), X, y, splits=splits)


def test_folds_are_stratified_under_every_permutation():
    epochs, _, y = simulate(TARGETS["three"])
    result = run(epochs, n_permutations=20)
    counts = np.array([np.bincount(y[fold]) for fold in result.folds])
    assert np.ptp(counts, axis=0).max() == 1
    for fold in result.folds:
        assert (np.sort(result.permutations[:, fold], axis=1) == fold).all()
    assert len(np.unique(result.permutations, axis=0)) == 20


@pytest.mark.parametrize("design", ["within", "between", "mixed"])
def test_groups(design):
    groups = np.repeat(np.arange(16), np.resize([4, 7, 5], 16))
    varies = {"within": groups >= 0, "between": groups < 0, "mixed": groups < 6}[design]
    y = np.where(varies, np.arange(len(groups)) % 2, groups % 2)
    epochs, X, y = simulate(y, run=groups)
    groups, varies = epochs.metadata["run"].to_numpy(), None
    result = run(epochs, groups="run", cv=2, n_permutations=30)
    assert_equals_refits(result, X, y)
    assert not set(groups[result.folds[0]]) & set(groups[result.folds[1]])
    for group in range(16):
        own, shuffled = y[groups == group], y[result.permutations[:, groups == group]]
        assert np.ptp(shuffled[:, 0]) == 1
        if np.ptp(own):
            assert (shuffled.sum(axis=1) == own.sum()).all()
        else:
            assert not np.ptp(shuffled, axis=1).any()
    assert ("between" in result.settings["permuted"]) == (design != "within")


def test_few_blocks_are_tested_without_the_folds():
    blocks = np.repeat(np.arange(10), 6)
    epochs, *_ = simulate(blocks % 2, signal=1, block=blocks)
    result = run(epochs, groups="block", n_permutations=400)
    assert result.settings["pvalues"] == "information test"
    assert result["cumulative"].pvalues[-1] < 0.03
    assert run(epochs, groups="block", refit=True)["cumulative"].null.shape == (3, 4)


def test_participants_get_matching_permutations_of_their_stimuli():
    tables = []
    for seed, repeats in enumerate([2, 3]):
        words = np.repeat(np.arange(30), repeats)
        epochs, *_ = simulate(words % 3, seed=seed, word=words)
        result = run(epochs, groups="word", scoring="roc_auc")
        first = np.unique(result.groups, return_index=True)[1]
        tables.append(result.target[result.permutations[:, first]])
    assert_array_equal(*tables)


def test_pseudo_trials_stay_inside_folds_and_classes():
    epochs, X, y = simulate(np.repeat([0, 1], [70, 50]))
    result, single = run(epochs, pseudo_trials=4, cv=3), run(epochs, cv=3)
    rows = result.trial_rows
    assert_array_equal(result.target[rows], y)
    assert set(np.bincount(rows)) <= {3, 4, 5} and result.n_trials.sum() == 120
    for fold, trials in zip(result.folds, single.folds, strict=True):
        assert_array_equal(np.flatnonzero(np.isin(rows, fold)), trials)
    means = np.array([X[rows == row].mean(axis=0) for row in range(rows.max() + 1)])
    assert_equals_refits(result, means, result.target)


def test_a_huge_trial_is_left_out_of_target_groups_and_folds():
    epochs, X, y = simulate(TARGETS["two"], run=np.arange(N) % 3)
    X[5] *= 1000
    spoilt = mne.EpochsArray(X, epochs.info, metadata=epochs.metadata)
    cv = list(LeaveOneGroupOut().split(X, groups=epochs.metadata["run"]))
    result = run(spoilt, y, groups="run", cv=cv)
    clean = run(epochs.drop([5]), groups="run", cv=LeaveOneGroupOut())
    assert result.settings["excluded_trials"] == [5] and result.trial_rows[5] == -1
    assert_array_equal(result.groups, clean.groups)
    assert_allclose(result["sliding"].null, clean["sliding"].null)


def test_targets_from_events_arrays_and_source_estimates():
    epochs, X, y = simulate(TARGETS["two"])
    expected = run(epochs)["cumulative"].scores
    events = np.c_[np.arange(N) * 9, np.zeros(N, int), 1 + (y == "right")]
    plain = mne.EpochsArray(X, epochs.info, events, event_id=dict(left=1, right=2))
    events[::2, 2] += 2
    names = {"a/left": 1, "a/right": 2, "b/left": 3, "b/right": 4}
    tagged = mne.EpochsArray(X, epochs.info, events, event_id=names)
    stcs = (mne.SourceEstimate(x, [np.arange(7)] * 2, 0, 0.02) for x in X)
    for inst, target in [
        (plain, None),
        (plain, plain.event_id),
        (tagged, ["left", "right"]),
        (epochs, list(y)),
        (epochs, y == "right"),
        (epochs, pd.Series(y, dtype="category")),
        (stcs, y),
    ]:
        assert_allclose(run(inst, target)["cumulative"].scores, expected)


@pytest.mark.parametrize("target", ["two", "number"])
def test_a_confound_is_removed(target):
    y = np.tile(TARGETS[target], 4)
    values = (y == "left") * 2.0 if target == "two" else y / y.std()
    cause = values + np.random.default_rng(1).standard_normal(len(y))
    epochs, *_ = simulate(cause, signal=1, label=y)
    plain, beyond = (
        run(epochs, "label", n_permutations=99, confounds=confounds)["cumulative"]
        for confounds in (None, "y")
    )
    assert plain.test.pvalues[-1] == plain.pvalues[-1] == 0.01
    assert min(beyond.test.pvalues[-1], beyond.pvalues[-1]) > 0.05
    assert abs(beyond.mean[-1] - beyond.baseline[0]) < 0.2
    epochs, *_ = simulate(y, cause=cause)
    real = run(epochs, n_permutations=99, confounds="cause")["cumulative"]
    assert real.test.pvalues[-1] == real.pvalues[-1] == 0.01


def test_a_confound_leaves_noisy_blocks_at_chance():
    blocks, scores = np.repeat(np.arange(20), 6), []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        cause = 2 * (blocks % 2) + rng.standard_normal(120)
        table = pd.DataFrame(dict(y=blocks % 2, block=blocks, cause=cause))
        X = rng.standard_normal((120, 8, 20)) + 3 * rng.normal(size=(20, 8, 20))[blocks]
        epochs = mne.EpochsArray(X, mne.create_info(8, 50, "eeg"), metadata=table)
        options = dict(groups="block", windows="sliding", n_permutations=0)
        scores.append(run(epochs, confounds="cause", **options)["sliding"].mean)
    assert abs(np.mean(scores) - 0.5) < 0.04


def test_blocks_fail_the_order_check_unless_they_are_groups():
    blocks = np.repeat(np.arange(16), 6)
    y = np.random.default_rng(2).permutation(np.arange(16) % 2)[blocks]
    epochs, *_ = simulate(y, signal=0, shuffle=False, block=blocks)
    failed = run(epochs, n_permutations=199).failed_checks
    assert "give the blocks as groups" in failed["trial order"]
    assert not run(epochs, groups="block", n_permutations=199).failed_checks


def test_result_speaks_of_folds_and_shows_no_interval(tmp_path):
    epochs, *_ = simulate(TARGETS["two"], signal=1, n_bins=8)
    result = run(epochs, n_permutations=99, windows=KINDS, denoise=True)
    result.save(tmp_path / "result.h5")
    again = mc.read_decoding(tmp_path / "result.h5")
    assert again.summary() == result.summary() and again.settings == result.settings
    assert again.summary()["Target"] == "y (classes: 'left', 'right')"
    assert "oncept" not in str([again, again.summary(), list(again.to_data_frame())])
    assert 0.04 <= again.plateau().time <= 0.1 and "CI" not in str(again.plateau())
    assert np.isnan(again["sliding"].sem).all()
    (ax,) = again.plot().axes
    assert ax.get_ylabel() == "Area under the ROC curve"
    assert_allclose(ax.lines[1].get_ydata(), result["cumulative"].mean)
    assert again.with_correction("max")["sliding"].pvalues_corrected[-1] < 0.05
    again.plot_generalization()


def test_patterns():
    epochs, X, y = simulate(TARGETS["two"])
    model = make_pipeline(StandardScaler(), RidgeClassifierCV(ALPHAS))
    outputs = model.fit(X[..., 2], y).decision_function(X[..., 2])
    expected = X[..., 2].T @ (outputs - outputs.mean()) / outputs.std() / N
    (pattern,) = mc.compute_patterns(epochs, target="y", time=0.06, window="sliding")
    assert_allclose(pattern.data[:, 0], expected)
    assert pattern.comment == "right against left"
    epochs, *_ = simulate(TARGETS["three"])
    patterns = mc.compute_patterns(epochs, "y", estimator=LogisticRegression())
    assert [pattern.comment for pattern in patterns] == ["2", "7", "10"]


ROWS = np.arange(N)


@pytest.mark.parametrize(
    "target, options, message",
    [
        ("z", {}, "no metadata column 'z'"),
        (ROWS[1:], {}, "target has 47 labels for 48 trials"),
        (np.ones((N, 2)), {}, "one value a trial.*use decode"),
        (np.where(ROWS == 3, np.nan, ROWS), {}, "missing for 1 of 48.*number 3"),
        (np.where(ROWS == 3, np.inf, ROWS), {}, "missing for 1 of 48"),
        ("y", dict(groups=[None, *ROWS[1:]]), "groups.*missing"),
        (ROWS * 0, {}, "nothing to decode"),
        (np.where(ROWS < 3, "rare", "usual"), {}, "'rare' has only 3 trials.*cv=3"),
        ("y", dict(groups=ROWS % 3), "Too few groups for 5 folds.*cv=3"),
        ("y", dict(groups="y", cv=2), "class 'left' has only 1 group"),
        ("y", dict(groups=ROWS % 6, cv=StratifiedKFold(2)), "keeps groups apart"),
        (ROWS % 2, dict(groups=ROWS % 6, cv=GroupKFold(6)), "no trial of the class"),
        (ROWS / 2, dict(cv=LeaveOneOut()), "tests on only 1 trial"),
        ("y", dict(cv=[(ROWS, ROWS[:9])]), "trains and tests on the trials"),
        ("y", dict(cv=[(ROWS + 1, ROWS)]), "indices of 48 trials"),
        ("y", dict(scoring="correlation"), "holds text"),
        ("y", dict(scoring="accuracy"), "scoring must be one of"),
        (ROWS % 2, dict(scoring="auc", estimator=LinearRegression()), "a classifier"),
        ("y", dict(pseudo_trials=20), "Too few trials for pseudo_trials=20"),
        (ROWS / 2, dict(pseudo_trials=2), "holds numbers"),
        ("y", dict(confounds="y"), "confounds determine the target"),
    ],
)
def test_errors_name_their_cause(target, options, message):
    with pytest.raises(ValueError, match=message):
        run(simulate(TARGETS["two"])[0], target, **options)


def test_decode_points_here():
    epochs, *_ = simulate(TARGETS["two"])
    features = mc.FeatureSpace(np.eye(2), ["left", "right"])
    with pytest.raises(TypeError, match="decode_trials"):
        mc.decode(epochs, features, estimator=LogisticRegression())


def test_association_strength_in_real_eeg(real_data):
    (fname,) = (real_data / "word_priming_eeg").glob("*.fif*")
    result = run(mne.read_epochs(fname), "FAS", n_permutations=99, windows="cumulative")
    assert 0.22 < result["cumulative"].mean.max() < 0.42
    assert result["cumulative"].test.pvalues[-1] < 0.05
