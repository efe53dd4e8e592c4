import copy
import inspect
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import ALPHAS, make_epochs, names, simulate, target_space
from scipy.spatial.distance import cdist, pdist
from scipy.stats import zscore
from sklearn.linear_model import RidgeCV
from sklearn.preprocessing import StandardScaler

from mne_cumulative import FeatureSpace, ZeroShotRegressor, decode
from mne_cumulative.features import OptionError, leave_one_out
from mne_cumulative.features.targets import ScaledRows


def make_space(n_features=700, n_components="all", seed=0):
    rng = np.random.default_rng(seed)
    concepts = rng.permutation(np.repeat(names(8), rng.integers(1, 5, 8)))
    vectors = np.maximum(rng.standard_normal((len(concepts), n_features)) - 1, 0)
    return FeatureSpace(vectors.astype("f4"), concepts, n_components=n_components)


def test_is_immutable_and_shared():
    vectors = np.eye(3)
    space = FeatureSpace(vectors, list("abc"))
    vectors[0, 0] = 5
    assert space.vectors[0, 0] == 1 and copy.deepcopy(space) is space
    with pytest.raises(AttributeError):
        space.n_components = 2
    for each in (space, pickle.loads(pickle.dumps(space))):
        with pytest.raises(ValueError, match="read-only"):
            each.vectors[0, 0] = 2


def test_select():
    space = FeatureSpace(np.arange(4), list("baab"), categories={"a": "x", "b": "y"})
    assert space.select(["B", "a"]).vectors.ravel().tolist() == [0, 3, 1, 2]
    assert space.select(["a"]).categories == {"a": "x"}


@pytest.mark.parametrize(
    "n_features, n_components", [(700, "all"), (700, None), (9, 4)]
)
@pytest.mark.parametrize("axes", [False, True])
def test_fold_spaces_equal_scikit_learn(n_features, n_components, axes):
    space = make_space(n_features, n_components)
    for held_out in range(8):
        train = np.arange(8) != held_out
        found = space.targets(space.labels).fit(train, axes)
        assert_allclose(pdist(found), pdist(target_space(space, train)), 1e-6)


@pytest.mark.parametrize("case", ["plain", "sparse", "offset", "loud", "twins", "slow"])
def test_folds_that_share_their_work_equal_scikit_learn(monkeypatch, case):
    rng = np.random.default_rng(0)
    concepts = rng.permutation(np.repeat(names(16), rng.integers(1, 6, 16)))
    vectors = rng.standard_normal((len(concepts), 700))
    if case == "sparse":  # many units respond to one concept, or to none
        vectors = np.maximum(vectors - 2, 0)
    elif case == "offset":
        vectors = vectors * rng.uniform(1e-3, 1e3, 700) + 1e4
    elif case == "loud":
        vectors[concepts == concepts[0], :50] *= 1e3
    elif case == "twins":
        vectors[1] = vectors[0]
    elif case == "slow":
        monkeypatch.setattr(leave_one_out, "_MOST_STEPS", 1)
    monkeypatch.setattr(leave_one_out, "_BLOCK_VALUES", 1)
    calls, fit_pca = [], ScaledRows.fit_pca
    monkeypatch.setattr(
        ScaledRows, "fit_pca", lambda *a: calls.append(1) or fit_pca(*a)
    )
    space = FeatureSpace(vectors, concepts, n_components="all")
    targets, masks = space.targets(space.labels), ~np.eye(16, dtype=bool)
    targets.fit_all(masks, False, 2)
    for mask in masks:
        ours, theirs = targets.fit(mask, False), target_space(space, mask)
        lengths = np.linalg.norm(theirs, axis=1)
        error = (ours @ ours.T - theirs @ theirs.T) / np.outer(lengths, lengths)
        assert abs(error).max() < 1e-10
    assert len(calls) == (16 if case in ("twins", "slow") else 0)


def test_held_out_pictures_leave_the_axes_alone():
    space = make_space()
    vectors = np.where((space.concepts == "c0000")[:, None], 9, space.vectors)
    changed = FeatureSpace(vectors, space.concepts, n_components="all")
    one, other = (s.targets(s.labels).fit(np.arange(8) > 0) for s in (space, changed))
    assert_array_equal(one[1:], other[1:])


def test_pca_is_fitted_once_for_all_participants(monkeypatch):
    calls, fit_pca = [], ScaledRows.fit_pca
    monkeypatch.setattr(
        ScaledRows, "fit_pca", lambda *a: calls.append(1) or fit_pca(*a)
    )
    space = make_space()
    for seed in range(3):
        epochs = make_epochs(simulate(8, seed=seed)[0])
        decode(epochs, space, concepts="item", n_permutations=30, n_jobs=1)
    assert len(calls) == 8 + 1  # the folds, and all concepts for the information test


def test_rdm():
    plain, exemplars = simulate(8)[1], make_space()
    assert_allclose(
        plain.rdm(), cdist(plain.vectors, plain.vectors, "cosine"), atol=1e-12
    )
    means = target_space(exemplars, np.arange(8))[::-1]
    assert_allclose(
        exemplars.rdm(names(8)[::-1]), cdist(means, means, "cosine"), atol=1e-9
    )


@pytest.mark.parametrize(
    "vectors, concepts, options, message",
    [
        ([[1], [np.nan]], "ab", {}, "'b' hold NaN"),
        ([[1], [2]], "abc", {}, "one row for each of the 3"),
        ([["x"], ["y"]], "ab", {}, "must be numbers"),
        ([[1], [2]], ["a", None], {}, "missing in rows 1"),
        ([[1], [2]], "ab", dict(n_components=2), "n_components"),
        ([[1], [2]], "aa", dict(categories=["x", "y"]), "several categories"),
        ([[1], [2]], "ab", dict(categories=["x", np.nan]), "'b' lack a category"),
        (
            [[1], [2]],
            "ab",
            dict(categories={"a": None, "b": "x"}),
            "no categories.*'a'",
        ),
    ],
)
def test_bad_input(vectors, concepts, options, message):
    with pytest.raises(ValueError, match=message):
        FeatureSpace(vectors, list(concepts), **options)


def test_sparse_norms_are_free_of_units():
    X, dense = simulate(12, n_features=4)
    # Each of the last six features occurs in one concept only.
    norms = np.hstack([dense.vectors, np.eye(12, 6) * 0.4])
    results, scores = [], []
    for unit in (1, 100):
        space = FeatureSpace(norms * unit, names(12))
        results.append(decode(make_epochs(X), space, concepts="item", rng=0))
        model = ZeroShotRegressor(space).fit(X[1:, :, 0], names(12)[1:])
        scores.append(model.score(X[:1, :, 0], names(12)[:1]))
        assert model.predict(X[:1, :, 0])[0, 4] == 0
    one, other = (result["sliding"] for result in results)
    assert_allclose(one.distances, other.distances)
    assert_array_equal(one.pvalues, other.pvalues)
    assert_allclose(scores, -one.distances[0, 0])
    without = FeatureSpace(np.delete(norms, 4, axis=1), names(12))
    plain = decode(make_epochs(X), without, concepts="item", n_permutations=0)
    assert_allclose(one.distances[0], plain["sliding"].distances[0])


LEXICAL = np.array([[3, 9100], [9, 8800], [5, 40], [7, 700], [4, 52000], [6, 150.0]])


@pytest.mark.parametrize("metric", ["cosine", "correlation", "euclidean", "cityblock"])
@pytest.mark.parametrize("standardize", [None, True, False])
def test_rdm_metrics_equal_scipy(metric, standardize):
    space = simulate(8, n_features=20)[1].replace(
        metric=metric, standardize=standardize
    )
    vectors = zscore(space.vectors) if standardize else space.vectors
    assert_allclose(space.rdm(), cdist(vectors, vectors, metric), atol=1e-11)


def test_cosine_is_refused_where_a_column_swamps_the_rest():
    space = FeatureSpace(LEXICAL, names(6), names=["length", "frequency"])
    with pytest.raises(OptionError, match="'frequency' swamps") as error:
        space.rdm()
    assert pickle.loads(pickle.dumps(error.value)).options == ("standardize", "metric")
    assert space.replace(standardize=False).rdm()[0, 1] < 1e-6
    assert space.replace(origin=dict(model="gpt2")).rdm()[0, 1] < 1e-6
    fair = space.replace(standardize=True, metric="euclidean")
    assert_allclose(fair.rdm()[0, 1], 6 / LEXICAL[:, 0].std(), 1e-3)
    assert fair.describe_rdm() == "Euclidean distances after z-scoring"
    assert fair.vectors is space.vectors


def test_an_embedding_with_a_loud_dimension_or_an_outlier_keeps_its_values():
    vectors = np.random.default_rng(0).standard_normal((30, 300))
    vectors[:, 7] += 20
    vectors[3, 9] = 1e4
    assert_allclose(
        FeatureSpace(vectors, names(30)).rdm(),
        cdist(vectors, vectors, "cosine"),
        atol=1e-12,
    )


@pytest.mark.parametrize("n_components", [None, "all"])
def test_a_scaled_space_is_not_z_scored(n_components):
    X, space = simulate(12)
    space = space.replace(standardize=False, n_components=n_components)
    x = StandardScaler().fit(X[1:, :, 0]).transform(X[:, :, 0])
    predicted = RidgeCV(ALPHAS).fit(x[1:], space.vectors[1:]).predict(x[:1])
    distance = np.linalg.norm(predicted - space.vectors[0])
    result = decode(make_epochs(X), space, concepts="item", n_permutations=0)
    assert_allclose(result["sliding"].distances[0, 0], distance)
    model = ZeroShotRegressor(space).fit(X[1:, :, 0], names(12)[1:])
    assert_allclose(model.predict(X[:1, :, 0]), predicted)
    assert_allclose(model.score(X[:1, :, 0], names(12)[:1]), -distance)


def test_digest_covers_every_parameter():
    space = FeatureSpace(LEXICAL, names(6))
    changes = dict(
        vectors=LEXICAL + 1e-9,
        concepts=names(6)[::-1],
        n_components=1,
        categories=list("aabbcc"),
        standardize=True,
        metric="euclidean",
        names=["length", "frequency"],
        origin=dict(layer="3"),
    )
    assert set(changes) == set(inspect.signature(FeatureSpace).parameters)
    digests = {space.replace(**{name: new}).digest for name, new in changes.items()}
    assert len(digests - {space.digest}) == len(changes)
    assert FeatureSpace(LEXICAL.copy(), names(6).astype("U40")).digest == space.digest


def test_one_feature_needs_a_distance_that_is_not_an_angle():
    space = FeatureSpace([3, 4, 9], list("abc"), standardize=True)
    with pytest.raises(OptionError, match="only the sign"):
        space.rdm()
    rdm = space.replace(metric="euclidean").rdm()
    assert_allclose(rdm[0] / rdm[0, 1], [0, 1, 6])
