"""The method in plain scikit-learn, and small simulated inputs for it."""

import mne
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.linear_model import RidgeCV
from sklearn.preprocessing import StandardScaler

from mne_cumulative import FeatureSpace

ALPHAS = [1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.1, 0.5, 1, 5, 10, 50, 100, 500, 1e3]
ALPHAS += [1e4, 2e4, 5e4, 1e5, 5e5, 1e6, 5e6, 1e7]


def names(n):
    return np.array([f"c{index:04d}" for index in range(n)])


def make_epochs(X, labels=None, sfreq=50, tmin=0.0, ch_names=None):
    labels = names(len(X)) if labels is None else labels
    info = mne.create_info(ch_names or X.shape[1], sfreq, "eeg")
    return mne.EpochsArray(X, info, tmin=tmin, metadata=pd.DataFrame({"item": labels}))


def simulate(n=12, n_channels=5, n_times=4, n_features=6, signal=1.0, seed=0):
    """Return data (concepts, channels, times) and the features that drive them."""
    rng = np.random.default_rng(seed)
    vectors = rng.standard_normal((n, n_features))
    mixing = rng.standard_normal((n_features, n_channels, n_times)) / n_features**0.5
    X = signal * np.tensordot(vectors, mixing, 1) + rng.standard_normal(
        (n, n_channels, n_times)
    )
    return X, FeatureSpace(vectors * rng.uniform(0.5, 9, n_features) + 3, names(n))


def target_space(features, train):
    """Return every concept's coordinates, fitted on the concepts ``train``."""
    rows = np.isin(features.concepts, features.labels[train])
    vectors = features.vectors.astype(float)
    vectors = StandardScaler().fit(vectors[rows]).transform(vectors)
    vectors[:, np.ptp(features.vectors[rows], axis=0) == 0] = 0
    if features.n_components is not None:
        pca = PCA(svd_solver="full").fit(vectors[rows])
        rank = (pca.explained_variance_ratio_ > 1e-12).sum()
        kept = rank if features.n_components == "all" else features.n_components
        vectors = pca.transform(vectors)[:, :kept]
    return np.array([vectors[features.concepts == c].mean(0) for c in features.labels])


def window(X, kind, k, width=1):
    bins = X[:, :, 0 if kind in ("cumulative", "average") else k : k + width]
    return bins.mean(axis=2) if kind == "average" else bins.reshape(len(X), -1)


def euclidean(predictions, targets):
    return np.linalg.norm(predictions - targets, axis=1)


def refit(
    X,
    features,
    kind,
    pairing=None,
    *,
    splits=None,
    X_test=None,
    width=1,
    per_target=False,
    score=euclidean,
    estimator=None,
):
    """Return each tested concept's scores, averaged over the folds that test it."""
    n, n_windows = len(X), X.shape[2] - width + 1
    X_test = X if X_test is None else X_test
    pairing = np.arange(n) if pairing is None else pairing
    splits = splits or [(np.delete(np.arange(n), i), [i]) for i in range(n)]
    estimator = estimator or RidgeCV(ALPHAS, alpha_per_target=per_target)
    sums, counts = np.zeros((n, n_windows, n_windows)), np.zeros(n)
    for train, test in splits:
        Y = target_space(features, pairing[train])[pairing]
        centre = Y[train].mean(axis=0)
        counts[test] += 1
        for k in range(n_windows):
            scaler = StandardScaler().fit(window(X[train], kind, k, width))
            model = clone(estimator)
            model.fit(scaler.transform(window(X[train], kind, k, width)), Y[train])
            for j in range(n_windows) if kind == "generalizing" else [k]:
                rows = scaler.transform(window(X_test[test], kind, j, width))
                predictions = model.predict(rows).reshape(len(test), -1)
                sums[test, k, j] += score(predictions - centre, Y[test] - centre)
    scores = sums[counts > 0] / counts[counts > 0, None, None]
    return scores if kind == "generalizing" else np.einsum("ckk->ck", scores)
