"""Denoising, confounds, kept predictions and scores by fold, against plain loops."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import names, simulate, target_space
from scipy.linalg import sqrtm, toeplitz
from sklearn.linear_model import LinearRegression, RidgeCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import StandardScaler

from mne_cumulative.decoding import engine
from mne_cumulative.decoding.engine import costs, schedule
from mne_cumulative.decoding.engine.denoise import RHOS
from mne_cumulative.inputs import WINDOW_KINDS

ALPHAS = np.array([1e-2, 1, 10, 100, 1e4])
KINDS = tuple(WINDOW_KINDS)


@pytest.fixture(params=[False, True], ids=["direct", "forms"])
def route(request, monkeypatch):
    def window_cost(*size):
        return costs.window_cost(*size)._replace(by_forms=request.param)

    monkeypatch.setattr(engine.problem, "window_cost", window_cost)


def make_problem(X, features, n_permutations=2, n_folds=2, **options):
    data, rows = X.mT.copy(), np.arange(len(X))
    pairings = np.tile(rows, (1 + n_permutations, 1))
    pairings[1:] = np.random.default_rng(0).permuted(pairings[1:], axis=1)
    splits = [(np.delete(rows, test), test) for test in np.array_split(rows, n_folds)]
    defaults = dict(
        width=1, kinds=KINDS, splits=splits, pairings=pairings, alphas=ALPHAS
    )
    defaults["scoring"] = engine.Scoring("euclidean")
    defaults["targets"] = [features.targets(names(len(X)))]
    return engine.Problem(data, data, **defaults | options)


def check(problem, fit_fold):
    """``fit_fold`` gives the test targets, and a function from a window to a model."""
    (scores,) = engine.solve(problem, 1)
    n_windows = problem.n_windows
    for name in problem.kinds:
        kind, means = WINDOW_KINDS[name], []
        for pairing in problem.pairings:
            table = np.zeros((len(pairing), n_windows, n_windows))
            for train, test in problem.splits:
                rows, truth, fit = fit_fold(train, test, pairing)
                for k in range(n_windows):
                    predict = fit(kind.take(rows[train], k, problem.width))
                    for j in range(n_windows) if kind.generalizes else [k]:
                        errors = (
                            predict(kind.take(rows[test], j, problem.width)) - truth
                        )
                        table[test, k, j] = np.linalg.norm(errors, axis=1)
            means.append(table if kind.generalizes else np.einsum("ckk->ck", table))
        assert_allclose(scores.observed[name], means[0], 1e-6, err_msg=name)
        assert_allclose(scores.null[name], np.mean(means[1:], 1), 1e-6, err_msg=name)
    return scores


def flat(window):
    return window.reshape(len(window), -1)


@pytest.mark.parametrize(
    "n_channels, width, per_target", [(2, 1, False), (10, 2, False), (10, 1, True)]
)
def test_denoising(route, monkeypatch, n_channels, width, per_target):
    monkeypatch.setattr(schedule, "_OUTPUT_BYTES", 1200)  # tasks start at any window
    X, features = simulate(16, n_channels, 4, 2)
    noise = np.tile(np.eye(n_channels) + 0.5, (16, 1, 1))
    denoise = partial(engine.fit_denoiser, X.mT, noise, np.full(16, 3))
    options = dict(denoise=denoise, width=width, per_target=per_target)
    problem = make_problem(X, features, 1, **options)

    def fit_fold(train, test, pairing):
        Y = target_space(features, pairing[train])[pairing]

        def fit(window):
            lags = np.arange(window.shape[1])
            roots = [sqrtm(toeplitz(rho**lags)) for rho in RHOS]
            ridge = partial(RidgeCV, ALPHAS, alpha_per_target=per_target)
            models = [ridge().fit(flat(root @ window), Y[train]) for root in roots]
            best = np.argmax([model.best_score_ for model in models], axis=0)
            pairs = list(zip(models, roots, strict=True))
            return lambda new: np.choose(
                best, [m.predict(flat(r @ new)) for m, r in pairs]
            )

        return denoise(train).apply(X.mT), Y[test], fit

    scores = check(problem, fit_fold)
    assert len(np.unique(scores.rhos["cumulative"])) > 1
    assert scores.rhos["average"].shape == scores.alphas["average"].shape


def test_denoising_for_other_estimators():
    X, features = simulate(10, 3, 2, 2)
    denoise = partial(engine.fit_denoiser, X.mT, None, np.ones(10))
    model = partial(KNeighborsRegressor, 2)

    def fit_fold(train, test, pairing):
        Y = target_space(features, pairing[train])[pairing]

        def fit(window):
            return lambda new: model().fit(flat(window), Y[train]).predict(flat(new))

        return denoise(train).apply(X.mT), Y[test], fit

    options = dict(denoise=denoise, alphas=None, estimator=model())
    check(make_problem(X, features, **options), fit_fold)


def residuals(values, confounds, train):
    model = LinearRegression().fit(confounds[train], flat(values)[train])
    return values - model.predict(confounds).reshape(values.shape)


def ridge_beside(confounds, X, Y, alpha):
    """Return the coefficients of a constant, the confounds and the penalised X."""
    design = np.column_stack([np.ones(len(X)), confounds, X])
    penalty = alpha**0.5 * np.eye(design.shape[1])[-X.shape[1] :]
    padded = np.vstack([Y, np.zeros((len(penalty), Y.shape[1]))])
    return np.linalg.lstsq(np.vstack([design, penalty]), padded)[0]


@pytest.mark.parametrize("n_channels", [2, 9])
def test_confounds(route, n_channels):
    X, features = simulate(18, n_channels, 2, 3)
    C = np.random.default_rng(1).standard_normal((18, 2)) + X[:, :2, 0]
    collinear = np.column_stack([C, 1e6 * C.sum(axis=1), np.full(18, 0.1)])

    def fit_fold(train, test, pairing):
        Y = residuals(target_space(features, pairing[train]), C, pairing[train])[
            pairing
        ]
        kept = residuals(Y, C, train)[train]
        y, c = kept * np.linalg.norm(Y[train]) / np.linalg.norm(kept), C[train]

        def fit(window):
            scaler = StandardScaler().fit(flat(window))
            x, errors = scaler.transform(flat(window)), np.zeros(len(ALPHAS))
            for a, i in np.ndindex(len(ALPHAS), len(x)):
                coef = ridge_beside(*(np.delete(v, i, 0) for v in (c, x, y)), ALPHAS[a])
                errors[a] += ((np.r_[1, c[i], x[i]] @ coef - y[i]) ** 2).sum()
            coef = ridge_beside(c, x, y, ALPHAS[errors.argmin()])[3:]
            return lambda new: scaler.transform(flat(new)) @ coef

        return residuals(X.mT, C, train) + X.mT[train].mean(axis=0), Y[test], fit

    check(make_problem(X, features, 1, confounds=collinear), fit_fold)


def test_a_confound_of_one_concept_or_of_a_whole_channel(route):
    X, features = simulate(12, 14, 2)
    C = np.column_stack([np.eye(12)[0], X[:, 0, 0]])
    (scores,) = engine.solve(make_problem(X, features, confounds=C), 1)
    X[:, 0, 0] = 0
    (without,) = engine.solve(make_problem(X, features, confounds=C), 1)
    assert_allclose(scores.observed["sliding"], without.observed["sliding"], 1e-6)
    assert np.isfinite(scores.null["cumulative"]).all()


def test_kept_predictions_give_the_scores(route):
    X, features = simulate(10, 4, 3, 25)
    (scores,) = engine.solve(make_problem(X, features, keep_predictions=True), 1)
    assert set(scores.predictions) == set(KINDS) - {"generalizing"}
    assert_allclose(scores.truth[:5], target_space(features, np.arange(5, 10))[:5])
    for kind, predictions in scores.predictions.items():
        errors = predictions - scores.truth[:, None]
        assert_allclose(np.linalg.norm(errors, axis=2), scores.observed[kind])


@pytest.mark.parametrize("kinds", [("sliding",), ("generalizing",)])
def test_kept_predictions_are_those_of_the_first_fold(kinds):
    X, features = simulate(10, 4, 2, 25)
    splits = [(np.arange(4, 10), np.arange(4)), (np.r_[0:2, 6:10], np.arange(2, 6))]
    options = dict(n_permutations=0, kinds=kinds, keep_predictions=True)
    (both,) = engine.solve(make_problem(X, features, splits=splits, **options), 1)
    (first,) = engine.solve(make_problem(X, features, splits=splits[:1], **options), 1)
    assert_allclose(both.truth[:4], target_space(features, splits[0][0])[:4])
    assert_allclose(both.truth[4:], target_space(features, splits[1][0])[4:6])
    for kind, predictions in first.predictions.items():
        assert_allclose(both.predictions[kind][:4], predictions)


@pytest.mark.parametrize(
    "name, fewest", [("cosine", 2), ("rank", 2), ("correlation", 3)]
)
def test_scores_of_directions_need_features(name, fewest):
    engine.Scoring(name).check(fewest)
    with pytest.raises(ValueError, match=f"at least {fewest} features"):
        engine.Scoring(name).check(fewest - 1)


@dataclass
class Numbers:
    values: np.ndarray

    def n_dimensions(self, axes):
        return self.values.shape[1]

    def fit(self, train, axes=True):
        return self.values


class SquaredError:
    by_fold, is_distance = True, False

    def __call__(self, predictions, targets):
        return ((predictions - targets) ** 2).sum(axis=-1).mean(axis=-1, keepdims=True)


@pytest.mark.parametrize("q", [1, 3])
def test_scores_by_fold_with_repeated_targets(q):
    X, features = simulate(15, 4, 4, q)
    pairings = np.vstack([range(15), np.random.default_rng(0).integers(0, 15, (3, 15))])
    options = dict(targets=[Numbers(features.vectors)], scoring=SquaredError())
    problem = make_problem(X, features, n_folds=3, pairings=pairings, **options)
    (scores,) = engine.solve(problem, 1)
    expected = np.empty((4, 3))
    for p, fold in np.ndindex(4, 3):
        (train, test), Y = problem.splits[fold], features.vectors[pairings[p]]
        rows = StandardScaler().fit(flat(X[train])).transform(flat(X))
        predictions = RidgeCV(ALPHAS).fit(rows[train], Y[train]).predict(rows[test])
        (expected[p, fold],) = SquaredError()(predictions.reshape(-1, q), Y[test])
    assert_allclose(scores.observed["cumulative"][:, -1], expected[0], 1e-6)
    assert_allclose(scores.null["cumulative"][:, -1], expected[1:].mean(axis=1), 1e-6)
    assert scores.null["generalizing"].shape == (3, 4, 4)
