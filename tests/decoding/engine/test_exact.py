"""Every fast path against scikit-learn refits."""

import itertools

import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import ALPHAS, make_epochs, names, refit, simulate, target_space
from scipy.spatial.distance import cdist
from scipy.stats import ttest_rel
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold, ShuffleSplit
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import SVR

from mne_cumulative import FeatureSpace, ZeroShotRegressor, decode
from mne_cumulative.decoding.engine import (
    Scoring,
    costs,
    forms,
    pairings,
    problem,
    schedule,
    search,
    task,
)
from mne_cumulative.decoding.engine.ridge import Ridge, is_narrow
from mne_cumulative.decoding.engine.solvers import RidgeSolver
from mne_cumulative.decoding.engine.spans import SpanSolver, make_form_solver
from mne_cumulative.inputs.windows import WINDOW_KINDS, WindowKind

KINDS = ("sliding", "cumulative", "average", "generalizing")


def run(X, features, **kwargs):
    kwargs = dict(concepts="item", windows=KINDS, n_permutations=60, rng=1) | kwargs
    return decode(make_epochs(X), features, **kwargs)


def check(result, X, features, rtol=1e-6, rows=(7,), **kwargs):
    for kind in result:
        expected = refit(X, features, kind, **kwargs)
        assert_allclose(result[kind].scores, expected, rtol, 1e-9, err_msg=kind)
        for row in rows:
            pairing = np.arange(len(X))
            pairing[: len(result.concepts)] = result.permutations[row]
            expected = refit(X, features, kind, pairing, **kwargs).mean(axis=0)
            assert_allclose(result[kind].null[row], expected, rtol, 1e-9, err_msg=kind)


def splits_of(result, n):
    return [(np.delete(np.arange(n), test), test) for test in result.folds]


def constant(n):
    return np.full((n, 1), n**-0.5)


def force_route(monkeypatch, by_forms):
    def window_cost(*size):
        return costs.window_cost(*size)._replace(by_forms=by_forms)

    monkeypatch.setattr(problem, "window_cost", window_cost)


@pytest.mark.parametrize("per_target", [False, True])
@pytest.mark.parametrize("n, n_channels, n_features", [(10, 4, 5), (9, 14, 20)])
def test_every_window_kind(n, n_channels, n_features, per_target):
    X, features = simulate(n, n_channels, 3, n_features)
    result = run(X, features, estimator=ZeroShotRegressor(alpha_per_target=per_target))
    check(result, X, features, per_target=per_target)
    for i in range(n):
        Y = target_space(features, train := np.delete(np.arange(n), i))
        assert_allclose(result.baseline[i], np.linalg.norm(Y[i] - Y[train].mean(0)))


@pytest.mark.parametrize("seed", range(8))
def test_both_routes_give_every_null_value(monkeypatch, seed):
    rng = np.random.default_rng(seed)
    n, n_channels, n_features = rng.integers([8, 1, 1], [26, 30, 150])
    X, features = simulate(n, n_channels, 3, n_features, 3.0 * (seed % 3), seed)
    X = X.cumsum(axis=1)  # correlated channels
    per_target = bool(seed % 2)
    options = dict(estimator=ZeroShotRegressor(alpha_per_target=per_target))
    options |= dict(n_permutations=12, cv=None if seed < 4 else 3)
    force_route(monkeypatch, True)
    quadratic = run(X, features, **options)
    force_route(monkeypatch, False)
    direct = run(X, features, **options)
    for kind in KINDS:
        assert_allclose(quadratic[kind].null, direct[kind].null, 1e-7)
        assert_allclose(quadratic[kind].scores, direct[kind].scores, 1e-7)


@pytest.mark.parametrize(
    "case", ["plain", "narrow", "spike", "low rank", "tied", "twins"]
)
def test_leave_one_out_errors_equal_brute_force(monkeypatch, case):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((12, 3 if case in ("narrow", "spike") else 30))
    if case == "spike":  # one row alone decides a coefficient
        X[1:, 0] = 0
    elif case == "low rank":
        X = X[:, :4] @ rng.standard_normal((4, 30))
    elif case == "tied":  # eigenvalues that are equal, or nearly so
        X = np.eye(12, 30) + 1e-9 * X
    elif case == "twins":
        X[1] = X[0]
    X, Y = X - X.mean(0), rng.standard_normal((12, 3))
    Y -= Y.mean(0)
    alphas = np.array([1e-4, 0.1, 10, 1e3, 1e7])
    if is_narrow(*X.shape):
        ridge = Ridge.from_predictors(X[None], X[None, :1], alphas, constant(12))
    else:
        ridge = Ridge.from_products(
            np.vstack([X, X[:1]])[None] @ X.T, alphas, constant(12)
        )
    loadings = ridge.basis.mT @ Y
    expected = np.zeros((len(alphas), 3))
    for (a, alpha), i in itertools.product(enumerate(alphas), range(12)):
        A, B = np.delete(X, i, 0), np.delete(Y, i, 0)
        centred = A - A.mean(0)
        coef = np.linalg.solve(
            centred.T @ centred + alpha * np.eye(A.shape[1]), centred.T @ B
        )
        expected[a] += ((X[i] - A.mean(0)) @ coef + B.mean(0) - Y[i]) ** 2
    errors = ridge.errors(Y, loadings, 1)[0]
    assert_allclose(np.where(errors < np.inf, errors, expected), expected, 1e-7)
    assert_allclose(errors.min(axis=0), expected.min(axis=0), 1e-7)
    monkeypatch.setattr(f"{Ridge.__module__}.fractions_pay_off", lambda *size: True)
    assert_allclose(ridge.errors(Y, loadings, 3)[0, :, 0], expected.sum(1), 1e-7)
    solver = make_form_solver(
        RidgeSolver([[ridge]], False), [Y], X[:, None], [1], Scoring("euclidean")
    )
    assert isinstance(solver, SpanSolver) == (case == "narrow")
    errors = solver.search.batches[0].forms[0] @ solver.pack((Y @ Y.T)[None])[0]
    assert_allclose(errors, expected.sum(1), 1e-7)


@pytest.mark.parametrize("n_channels", [200, 450])
@pytest.mark.parametrize("signal", [0, 30])
def test_alphas_that_cannot_win_are_skipped(n_channels, signal):
    X, features = simulate(300, n_channels, 1, 4, signal)
    X, Y = (a - a.mean(axis=0) for a in (X[..., 0], features.vectors))
    ridge = Ridge.from_products((X @ X.T)[None], np.array(ALPHAS), constant(300))
    errors = ridge.errors(Y, ridge.basis.mT @ Y, 1)[0]
    model = RidgeCV(ALPHAS, alpha_per_target=True).fit(X, Y)
    assert np.isinf(errors).any()
    assert_allclose(errors.min(axis=0), -300 * model.best_score_, 1e-4)


@pytest.mark.parametrize("doubt", [search.DOUBT, 0.45])
@pytest.mark.parametrize("n_channels, n_features", [(4, 1), (40, 3), (40, 200)])
def test_doubtful_alphas_are_rechecked(monkeypatch, n_channels, n_features, doubt):
    monkeypatch.setattr(search, "DOUBT", doubt)
    X, _ = simulate(25, n_channels, 6)
    X = (X - X.mean(axis=0)).cumsum(axis=1).transpose(2, 0, 1)
    ridge = Ridge.from_products(
        (X @ X.mT)[:, [*range(25), 0]], np.array(ALPHAS), constant(25)
    )
    Y = np.random.default_rng(0).standard_normal((600, 25, n_features))
    Y -= Y.mean(axis=1, keepdims=True)
    solver = forms.FormSolver(RidgeSolver([[ridge]], False), Y[:1])
    grams = np.array([(y @ y.T)[np.tril_indices(25)] for y in Y])
    errors = np.concatenate([batch.forms for batch in solver.search.batches]) @ grams.T
    least = errors.min(axis=1)

    def n_wrong():
        chosen = np.take_along_axis(errors, solver.search.choose(grams)[:, None], 1)[
            :, 0
        ]
        return np.count_nonzero(chosen > least * (1 + 1e-12))

    assert n_wrong() == 0
    for batch in solver.search.batches:
        batch.margin[:] = 0  # nothing is in doubt, so nothing is rechecked
    assert n_wrong() > 0 or doubt < 0.1


@pytest.mark.parametrize("n_channels", [2, 12])
@pytest.mark.parametrize("averages", [False, True])
@pytest.mark.parametrize("start", [lambda stop, _: stop // 2, lambda stop, w: stop - w])
def test_any_entry_of_the_table_of_windows(monkeypatch, start, averages, n_channels):
    kind = WindowKind("new", "", start, "k", averages=averages, is_control=True)
    monkeypatch.setitem(WINDOW_KINDS, "new", kind)
    X, features = simulate(9, n_channels, 5)
    result = run(X, features, windows=["new", "cumulative"], window_width=0.04)
    assert set(result.contrasts) == {"new"}
    for k in range(4):
        alone = kind.take(X.mT, k, 2).reshape(9, -1, 1)
        expected = refit(alone, features, "sliding")
        assert_allclose(result["new"].scores[:, [k]], expected, 1e-6)
        expected = refit(alone, features, "sliding", result.permutations[0])
        assert_allclose(result["new"].null[0, k], expected.mean(), 1e-6)


@pytest.mark.parametrize(
    "options",
    [{}, dict(scoring="cosine", cv=3), dict(scoring="rank", cv=3), dict(denoise=True)],
)
@pytest.mark.parametrize("confounds", [False, True])
def test_forms_in_a_span_equal_refits(monkeypatch, options, confounds):
    X, features = simulate(33, 1, 6, 40)
    X[:, :, 3], X[:, :, 4] = 0, X[:, :, 1]
    options = dict(options, n_permutations=25)
    if confounds:
        options["confounds"] = simulate(33, 1, 1, 2, seed=1)[1]
    calls, products = [], SpanSolver.products
    monkeypatch.setattr(
        SpanSolver, "products", lambda *a: calls.append(1) or products(*a)
    )
    force_route(monkeypatch, True)
    in_span = run(X, features, **options)
    force_route(monkeypatch, False)
    direct = run(X, features, **options)
    assert calls
    for kind in KINDS:
        assert_allclose(in_span[kind].scores, direct[kind].scores, 1e-7)
        assert_allclose(in_span[kind].null, direct[kind].null, 1e-7)


@pytest.mark.parametrize("n_channels", [5, 120])
def test_quadratic_forms_of_large_folds(monkeypatch, n_channels):
    X, features = simulate(340, n_channels, 2, 4)
    force_route(monkeypatch, True)
    result = run(X, features, windows="cumulative", cv=2, n_permutations=8, refit=True)
    check(result, X, features, splits=splits_of(result, 340))


@pytest.mark.parametrize("by_grams", [False, True])
@pytest.mark.parametrize("name", ["euclidean", "cosine", "correlation"])
def test_long_generalization_matrices(monkeypatch, name, by_grams):
    force_route(monkeypatch, True)
    monkeypatch.setattr(forms, "grams_pay_off", lambda *size: by_grams)
    X, features = simulate(7, 9, 17)
    result = run(X, features, windows="generalizing", scoring=name)
    check(result, X, features, score=plain_score(name))


def test_per_target_nulls_at_the_papers_size(monkeypatch):
    X, features = simulate(60, 70, 2, 300)
    options = dict(windows="cumulative", n_permutations=6)
    options["estimator"] = ZeroShotRegressor(alpha_per_target=True)
    nulls = []
    for quadratic in (True, False):
        force_route(monkeypatch, quadratic)
        nulls.append(run(X.cumsum(axis=1), features, **options)["cumulative"].null)
    assert_allclose(*nulls, 1e-8)


def test_chosen_alphas_and_paired_t():
    X, features = simulate(10, 6, 3)
    result = run(X, features)
    Y = target_space(features, np.arange(1, 10))[1:]
    window = X[1:].reshape(9, -1)
    model = RidgeCV(ALPHAS).fit((window - window.mean(0)) / window.std(0), Y)
    assert result["cumulative"].alphas.shape == (10, 3)
    assert result["cumulative"].alphas[0, 2] == model.alpha_
    for control, contrast in result.contrasts.items():
        for t, pairing in (
            (contrast.t, None),
            (contrast.null[3], result.permutations[3]),
        ):
            pair = (
                refit(X, features, k, pairing)[:, 1:] for k in ("cumulative", control)
            )
            assert_allclose(t[1:], ttest_rel(*pair).statistic, 1e-5)
        assert contrast.pvalues[0] == 1


@pytest.mark.parametrize("per_target", [False, True])
@pytest.mark.parametrize("n_components, n_features", [(None, 40), ("all", 40), (3, 6)])
def test_exemplars_and_pca(n_components, n_features, per_target):
    X, base = simulate(9, 10, 2, n_features)
    rng = np.random.default_rng(1)
    rows = rng.permutation(np.repeat(np.arange(9), rng.integers(1, 5, 9)))
    vectors = base.vectors[rows] + rng.standard_normal((len(rows), n_features))
    features = FeatureSpace(vectors, names(9)[rows], n_components=n_components)
    estimator = ZeroShotRegressor(alpha_per_target=per_target)
    result = run(X, features, windows=KINDS[:2], estimator=estimator)
    check(result, X, features, per_target=per_target)


@pytest.mark.parametrize("cv", [2, 5, KFold(2), "leave-one-category-out"])
def test_folds(cv):
    X, features = simulate(22, 8, 3)
    result = run(
        X, features, cv=cv, categories=dict(zip(names(22), "ab" * 11, strict=True))
    )
    check(result, X, features, splits=splits_of(result, 22))
    stays = all(np.isin(result.permutations[:, f], f).all() for f in result.folds)
    assert stays == (cv == 2)  # only random folds of ten or more


def test_overlapping_folds_average_each_concept():
    X, features = simulate(8, 4, 2)
    cv = ShuffleSplit(9, test_size=3, random_state=2)
    result = run(X, features, cv=cv)
    splits = list(cv.split(X))
    check(result, X, features, splits=splits)
    pair = (refit(X, features, kind, splits=splits)[:, 1] for kind in KINDS[1::-1])
    assert_allclose(result.contrasts["sliding"].t[1], ttest_rel(*pair).statistic)


def plain_score(name):
    def score(predictions, targets):
        metric = name if name in ("euclidean", "correlation") else "cosine"
        table = cdist(predictions, targets, metric)
        own, m = np.diag(table), len(table)
        closer = (table < own[:, None]).sum(axis=1)
        if name == "2-vs-2":
            return [
                np.mean(
                    [
                        own[i] + own[j] < table[i, j] + table[j, i]
                        for j in range(m)
                        if j != i
                    ]
                )
                for i in range(m)
            ]
        return {"rank": closer / max(1, m - 1), "top-2": closer < 2}.get(name, own)

    return score


@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize(
    "name", ["euclidean", "cosine", "correlation", "rank", "top-2", "2-vs-2"]
)
def test_scores(monkeypatch, name, fixed):
    force_route(monkeypatch, not fixed)
    X, features = simulate(15, 6, 2)
    options = dict(test_set=names(5)) if fixed else dict(cv=3)
    result = run(X, features, scoring=name, **options)
    check(result, X, features, splits=splits_of(result, 15), score=plain_score(name))


def test_pairwise_scores_leave_two_out():
    X, features = simulate(7, 6, 2)
    result = run(X, features, scoring="2-vs-2", windows="cumulative")
    assert len(result.folds) == 21 and result.settings["cv"] == "leave-two-out"
    check(result, X, features, splits=splits_of(result, 7), score=plain_score("2-vs-2"))


def test_test_set_of_other_epochs():
    X, features = simulate(14, 5, 2)
    train, test = make_epochs(X[4:], names(14)[4:]), make_epochs(X[:4])
    options = dict(concepts="item", windows=KINDS, n_permutations=9, rng=0)
    result = decode(train, features, test_set=test, **options)
    assert_array_equal(result.concepts, names(4))
    check(result, X, features, splits=[(np.arange(4, 14), np.arange(4))])
    with pytest.raises(ValueError, match="shares the concepts 'c0004'"):
        decode(train, features, test_set=make_epochs(X[:5]), **options)


def test_transfer_matches_channels_and_concepts_by_name():
    X, features = simulate(10, 5, 2)
    other = X + np.random.default_rng(1).standard_normal(X.shape)
    # The second recording has its channels reversed, one bad, and lacks two concepts.
    test = make_epochs(other[7::-1, ::-1], names(8)[::-1], ch_names=list("43210"))
    test.info["bads"] = ["4"]
    result = run(X, features, transfer_to=test)
    assert result.ch_names == list("0123")
    check(result, X[:, :4], features, X_test=other[:, :4], splits=splits_of(result, 10))


@pytest.mark.parametrize("n_channels", [2, 9])
def test_wide_sliding_windows(n_channels):
    X, features = simulate(9, n_channels, 4)
    result = run(X, features, window_width=0.04)
    assert_allclose(result.times, [0.04, 0.06, 0.08])
    check(result, X, features, width=2)


def test_whitening():
    X, features = simulate(9, 4, 2)
    root = np.random.default_rng(0).standard_normal((4, 4))
    root = root @ root.T + np.eye(4)
    cov = mne.Covariance(root @ root, list("0123"), [], [], 100)
    result = run(X, features, noise_cov=cov, windows="cumulative")
    check(result, np.linalg.solve(root, X), features)


@pytest.mark.parametrize("base", [KNeighborsRegressor(2), SVR(tol=1e-12)])
def test_other_regressors(base):
    X, features = simulate(6, 3, 2, 2)
    result = run(X, features, estimator=base, n_permutations=2)
    assert result["sliding"].alphas is None
    check(result, X, features, rows=[1], estimator=MultiOutputRegressor(base))


@pytest.mark.parametrize("n_channels", [3, 20])
@pytest.mark.parametrize(
    "options",
    [
        dict(keep_predictions=True),
        dict(test_set=names(4), scoring="rank"),
        dict(cv=ShuffleSplit(4, test_size=3, random_state=0), scoring="2-vs-2"),
        dict(estimator=ZeroShotRegressor(alpha_per_target=True)),
        dict(
            denoise=True, window_width=0.04, confounds=simulate(14, 1, 1, 2, seed=1)[1]
        ),
    ],
)
def test_the_diagonal_of_the_matrix_is_the_sliding_curve(
    monkeypatch, options, n_channels
):
    X, features = simulate(14, n_channels, 5)
    X += 1e8  # an offset must not pass for a difference between the kinds
    alone = run(X, features, windows=KINDS[:2], **options)
    monkeypatch.setattr(task, "BLOCK_BYTES", 3e4)
    monkeypatch.setattr(schedule, "_OUTPUT_BYTES", 2e4)
    shared = run(X, features, **options)
    for name in ("scores", "null", "alphas", "predictions"):
        if (expected := getattr(alone["sliding"], name)) is not None:
            assert_allclose(getattr(shared["sliding"], name), expected, 1e-9, 1e-12)
    contrast = shared.contrasts["sliding"].null
    assert_allclose(contrast, alone.contrasts["sliding"].null, 1e-6)
    assert not contrast[:, 0].any()


def test_a_component_that_a_fold_lacks_has_no_alpha():
    X, _ = simulate(8, 4, 2)
    concepts = names(8).repeat([1, 2, 3, 1, 1, 2, 1, 1])
    vectors = np.random.default_rng(0).standard_normal((len(concepts), 30))
    space = FeatureSpace(vectors, concepts, n_components="all")
    model = ZeroShotRegressor(alpha_per_target=True)
    alone, permuted = (run(X, space, estimator=model, n_permutations=k) for k in (0, 9))
    assert np.isnan(alone["sliding"].alphas).any()
    assert_array_equal(permuted["sliding"].alphas, alone["sliding"].alphas)


@pytest.mark.parametrize("cv", [3, None])
def test_cutting_the_work_up_changes_nothing(monkeypatch, cv):
    X, features = simulate(12, 4, 7)
    whole = run(X, features, cv=cv)
    monkeypatch.setattr(task, "BLOCK_BYTES", 3e4)
    monkeypatch.setattr(pairings, "SPACE_BYTES", 1e4)
    monkeypatch.setattr(pairings, "SHARED_BYTES", 0)
    monkeypatch.setattr(schedule, "_OUTPUT_BYTES", 2e4)
    parts = run(X, features, cv=cv)
    for kind in KINDS:
        assert_allclose(parts[kind].scores, whole[kind].scores, 1e-9)
        assert_allclose(parts[kind].null, whole[kind].null, 1e-9)
    assert_allclose(parts.baseline, whole.baseline)
    assert_allclose(
        parts.contrasts["sliding"].null, whole.contrasts["sliding"].null, 1e-6
    )


@pytest.mark.parametrize(
    "case", ["referenced", "duplicate", "flat", "twins", "constant", "one"]
)
def test_degenerate_data(case):
    X, features = simulate(10, 1 if case == "one" else 5, 3, 1 if case == "one" else 6)
    vectors = features.vectors.copy()
    if case == "referenced":
        X -= X.mean(axis=1, keepdims=True)
    elif case == "duplicate":
        X[:, 1] = X[:, 0]
    elif case == "flat":
        X[:, 1] = 0.1
        X[:, :, 0] = 0
    elif case == "twins":
        vectors[1] = vectors[0]
    elif case == "constant":
        vectors[:, 0] = 0.3
    features = FeatureSpace(vectors, features.concepts)
    result = run(X, features, windows=KINDS[:2])
    assert len(result.concepts) == 10
    check(result, X, features)


def test_real_flicker_eeg(real_data):
    from mne_cumulative import read_features

    epochs = mne.read_epochs(real_data / "flicker_eeg/sub-01-epo.fif", preload=False)
    features = read_features(real_data / "flicker_eeg/frames.csv")
    result = decode(epochs, features, concepts="item", n_permutations=0)
    curve = result["cumulative"].mean
    assert len(curve) == 30 and result.times[curve.argmin()] == 0.44
    found = [result.baseline.mean(), curve[0], curve.min(), curve[-1]]
    assert_allclose(found, [4.3256, 4.3376, 3.8019, 4.0009], atol=5e-5)
