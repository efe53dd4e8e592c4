"""The information test against plain loops, and what rests on it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import make_epochs, names, simulate, target_space, window
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler, scale

from mne_cumulative import FeatureSpace, decode
from mne_cumulative.decoding import information
from mne_cumulative.inputs import remove_confounds
from mne_cumulative.stats import mantel

CURVES = ("sliding", "cumulative", "average")
PENALTIES = (0.1, 1, 10, 1000)


def run(X, features, **options):
    options = dict(concepts="item", windows=CURVES, n_permutations=30, rng=0) | options
    return decode(
        make_epochs(X) if isinstance(X, np.ndarray) else X, features, **options
    )


def u_centre(matrix):
    n = len(matrix)
    matrix = matrix * (1 - np.eye(n))
    matrix = (
        matrix
        - (matrix.sum(0) + matrix.sum(1)[:, None]) / (n - 2)
        + matrix.sum() / ((n - 1) * (n - 2))
    )
    return matrix * (1 - np.eye(n))


def assert_z(test, cell, statistic, permutations, atol=1e-8):
    orders = [np.arange(permutations.shape[1]), *permutations]
    values = [[statistic(order, factor) for factor in PENALTIES] for order in orders]
    z = scale(scale(values).max(axis=1))
    assert_allclose(np.r_[test.z[cell], test.null[:, *cell]], z, atol=atol)
    assert test.pvalues[cell] == np.mean(z >= z[0] - 1e-9)


def recipe(Z, Y):
    n, gram = len(Z), Z @ Z.T

    def statistic(order, factor):
        hat = gram @ np.linalg.inv(gram + factor * np.trace(gram) / n * np.eye(n))
        hat /= (1 - np.diag(hat) - 1 / n)[:, None]
        return np.sum(u_centre((hat + hat.T) / 2) * u_centre(Y[order] @ Y[order].T))

    return statistic


@pytest.mark.parametrize("n_channels, width", [(1, 1), (4, 1), (30, 1), (3, 2)])
def test_equals_a_loop_over_permutations(n_channels, width, monkeypatch):
    monkeypatch.setattr(information, "_WEIGHT_BYTES", 2e4)
    monkeypatch.setattr(mantel, "_BLOCK_VALUES", 500)
    X, features = simulate(14, n_channels, 7, 20, signal=0.5)
    result = run(X, features, window_width=0.02 * width, cv=3)
    Y = target_space(features, np.arange(14))
    for kind in CURVES:
        for k in range(len(result.times)):
            statistic = recipe(scale(window(X, kind, k, width)), Y)
            assert_z(result[kind].information, (k,), statistic, result.permutations)


def test_single_precision_for_many_concepts(monkeypatch):
    X, features = simulate(80, 30, 4, signal=0.2)
    exact = run(X, features, refit=False, cv=2)
    monkeypatch.setattr(information, "_SINGLE_PRECISION_FROM", 10)
    rough = run(X, features, refit=False, cv=2)
    for kind in CURVES:
        assert_allclose(
            rough[kind].information.null, exact[kind].information.null, atol=1e-4
        )


def refitted(train, test, Y, splits, trained):
    """Return the statistic from scikit-learn's held-out predictions."""
    scaler = StandardScaler().fit(train[trained])
    train, test, n = scaler.transform(train), scaler.transform(test), len(Y)
    weights = {factor: np.zeros((n, n)) for factor in PENALTIES}
    for factor, H in weights.items():
        for rows, held_out in splits:
            model = Ridge(factor * train.shape[1]).fit(train[rows], np.eye(len(rows)))
            H[np.ix_(held_out, rows)] = model.predict(test[held_out]) - 1 / len(rows)

    def statistic(order, factor):
        order = np.r_[order, np.arange(len(order), n)]
        gram = Y[order] @ Y[order].T
        return np.sum(weights[factor] * (gram if len(splits) == 1 else u_centre(gram)))

    return statistic


@pytest.mark.parametrize("n_channels", [3, 20])
@pytest.mark.parametrize("case", ["test set", "transfer", "categories", "matrix"])
def test_other_designs_equal_refits(case, n_channels):
    X, base = simulate(15, n_channels, 2)
    everyone = trained = np.arange(15)
    features = FeatureSpace(base.vectors, names(15), categories=everyone % 3)
    other, tests, kind = X, everyone[:, None], "cumulative"
    if case == "test set":
        options, tests, trained = dict(test_set=names(6)), [everyone[:6]], everyone[6:]
    elif case == "transfer":
        other = X + np.random.default_rng(1).normal(size=X.shape)
        options = dict(transfer_to=make_epochs(other))
    elif case == "categories":
        options, tests = dict(cv="leave-one-category-out"), everyone.reshape(5, 3).T
    else:
        options, kind = dict(refit=False), "generalizing"
    result = run(X, features, windows=kind, **options)
    cell = (1, 0) if case == "matrix" else (1,)
    statistic = refitted(
        window(X, kind, 1),
        window(other, kind, cell[-1]),
        target_space(features, trained),
        [(np.delete(everyone, test), test) for test in tests],
        trained,
    )
    assert_z(result[kind].information, cell, statistic, result.permutations)


def test_large_problems_skip_the_refits():
    X, features = simulate(151, 3, 2)
    result = run(X, features)
    assert result.settings["refit"] is False and not len(result["sliding"].null)
    assert result.settings["pvalues"] == "information test"
    assert_array_equal(result["sliding"].pvalues, result["sliding"].information.pvalues)
    assert list(result.significant_ranges().index) == [
        f"{k} beats chance" for k in CURVES
    ]
    for options in (dict(refit=True), dict(test_set=names(20))):
        assert len(run(X, features, **options)["sliding"].null) == 30
    pairs = run(*simulate(18, 3, 2), scoring="2-vs-2")
    assert len(pairs.folds) == 153 and not pairs.settings["refit"]


def test_the_refit_test_leads_only_for_the_paper():
    X, features = simulate()
    ours, papers = (run(X, features, paper=paper)["sliding"] for paper in (False, True))
    assert ours.test is ours.information and papers.test is papers


def test_too_few_permutations_leave_a_test_undecided():
    X, features = simulate(20, 6, 12, signal=0)
    X[:, :, 5] = simulate(20, 6, 1, signal=5)[0][:, :, 0]
    few, enough = (
        run(X, features, windows="sliding", n_permutations=count, refit=False)
        for count in (99, 240)
    )
    row = few.significant_ranges().iloc[0]
    assert row["text"].startswith("undecided") and row["permutations_needed"] == 240
    assert "undecided" in few.trough().reason
    assert enough.significant_ranges().iloc[0]["text"] == "120 ms"


def test_confound_free_rows_are_orthonormal_and_near_their_concepts():
    rng = np.random.default_rng(0)
    confounds = np.c_[
        rng.normal(size=(40, 2)) * [1e-9, 1e9], np.eye(4)[np.arange(40) % 4]
    ]
    rotation, kept = remove_confounds(confounds)
    assert_allclose(rotation @ rotation.T, np.eye(34), atol=1e-10)
    assert_allclose(rotation @ confounds / confounds.std(axis=0), 0, atol=1e-10)
    assert rotation[np.arange(34), kept].min() > 0.7


def confounded(seed, signal=0.0, n=30):
    rng = np.random.default_rng(seed)
    length, kind, own = rng.normal(size=n), np.arange(n) % 3, rng.normal(size=(n, 4))
    causes = np.c_[length, np.eye(3)[kind]]
    X = np.tensordot(np.c_[causes, signal * own], rng.normal(size=(8, 6, 2)), 1)
    epochs = make_epochs(X + rng.normal(size=X.shape))
    epochs.metadata = epochs.metadata.assign(
        length=length, kind=np.array([*"abc"])[kind]
    )
    return epochs, FeatureSpace(own + causes @ rng.normal(size=(4, 4)), names(n))


def test_confounds_remove_their_effect_and_no_other():
    options = dict(windows="cumulative", n_permutations=39, refit=False, cv=2)

    def p(seed, signal, confounds):
        result = run(*confounded(seed, signal), confounds=confounds, **options)
        return result["cumulative"].pvalues[-1]

    both = ["length", "kind"]
    assert p(0, 0, None) == p(0, 1, both) == 1 / 40
    assert 0.35 < np.mean([p(seed, 0, both) for seed in range(30)]) < 0.65


def test_bad_confounds_name_their_cause():
    epochs, features = confounded(0)
    with pytest.raises(
        ValueError, match="Too many confounds.* 29 .*30 concepts can bear 14"
    ):
        run(epochs, features, confounds="item")
    with pytest.raises(ValueError, match="no confounds for 1 concept: 'c0029'"):
        run(epochs, features, confounds=FeatureSpace(np.arange(29) ** 2, names(29)))
    epochs.metadata.loc[2, "length"] = np.nan
    with pytest.raises(ValueError, match="'length' has no value for 'c0002'"):
        run(epochs, features, confounds="length")


@pytest.mark.parametrize("blocked", [True, False])
def test_checks_catch_drift_in_a_blocked_design(blocked):
    rng = np.random.default_rng(0)
    category = np.arange(30) // 6
    vectors = rng.normal(size=(30, 8)) + 2 * rng.normal(size=(5, 8))[category]
    features = FeatureSpace(vectors, names(30), categories=category)
    shown = np.repeat(np.arange(30), 4)
    shown = shown if blocked else rng.permutation(shown)
    X = rng.normal(size=(120, 6, 8)) + rng.normal(size=(120, 6, 1)).cumsum(axis=0)
    epochs = make_epochs(X, names(30)[shown], tmin=-0.1)
    result = run(epochs, features, n_permutations=199, refit=False)
    assert list(result.checks) == ["before stimulus", "trial order"]
    assert list(result.failed_checks) == list(result.checks) * blocked
    statistic = recipe(
        scale([X[shown == k, :, :5].mean(0).ravel() for k in range(30)]), scale(vectors)
    )
    assert_z(result.checks["before stimulus"], (0,), statistic, result.permutations)
    evokeds = [epochs[shown == k].average().crop(0) for k in range(30)]
    assert not run(evokeds, features, concepts=names(30), refit=False).checks


@pytest.fixture(scope="module")
def noun_average(nouns):
    from mne_cumulative import average_concepts

    means = [average_concepts(each, concepts="item") for each in nouns.participants]
    data = np.mean([each.get_data() for each in means], axis=0)
    return make_epochs(data, means[0].metadata["concept"].tolist(), tmin=-0.08)


def test_meaning_is_found_in_the_noun_eeg(nouns, noun_average):
    options = dict(windows="cumulative", n_permutations=1000, refit=False, cv=10)
    result = run(noun_average, nouns.meaning, **options)
    assert result["cumulative"].information.pvalues[result.times > 0.39].max() < 0.05
    beyond = run(noun_average, nouns.meaning, confounds=nouns.form, **options)
    assert beyond["cumulative"].information.pvalues[-1] < 0.01


@pytest.mark.parametrize("tmax", [0.4, 0.6, 0.78])
def test_the_plateau_does_not_follow_tmax(nouns, noun_average, tmax):
    options = dict(windows="cumulative", n_permutations=199, refit=False, cv=10)
    assert run(noun_average, nouns.form, tmax=tmax, **options).plateau().time == 0.26


def test_denoising_leaves_each_channel_one_scale():
    X, features = simulate(14, 4, 3, signal=0.5)
    X *= np.array([1, 5, 0.2])
    result = run(X, features, cv=3, denoise=True)
    centred = X - X.mean(axis=0)
    Z = window(centred / centred.std(axis=(0, 2))[:, None], "cumulative", 2, 1)
    statistic = recipe(Z, target_space(features, np.arange(14)))
    assert_z(result["cumulative"].information, (2,), statistic, result.permutations)


def test_a_channel_that_was_all_but_flat_in_training_is_ignored():
    X, features = simulate(24, 6, 4)
    X[8:, 0] *= 1e-6
    weak, without = (run(x, features, test_set=names(8)) for x in (X, X[:, 1:]))
    assert_allclose(weak["sliding"].information.z, without["sliding"].information.z)
