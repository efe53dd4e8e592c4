"""Simulated inputs of any size, and the plain scikit-learn loop."""

import mne
import numpy as np
from sklearn.linear_model import RidgeCV
from sklearn.preprocessing import StandardScaler

from mne_cumulative import FeatureSpace, ZeroShotRegressor

mne.set_log_level("WARNING")
ALPHAS = ZeroShotRegressor().alpha_grid()


def simulate(n_concepts, n_channels, n_bins, n_features, seed=0):
    """Return data with correlated noise and a passing signal, and their features."""
    rng = np.random.default_rng(seed)
    factors = rng.standard_normal((n_concepts, 10))
    vectors = factors @ rng.standard_normal((10, n_features)) / 3
    vectors += rng.standard_normal(vectors.shape)
    mixing = rng.standard_normal((n_channels, n_channels))
    mixing *= 1 / np.sqrt(1 + np.arange(n_channels))
    X = mixing @ rng.standard_normal((n_concepts, n_channels, n_bins))
    for k in range(1, n_bins):
        X[:, :, k] = 0.6 * X[:, :, k - 1] + 0.8 * X[:, :, k]
    envelope = np.exp(-(((np.linspace(0, 1, n_bins) - 0.35) / 0.2) ** 2))
    patterns = rng.standard_normal((10, n_channels, n_bins)) * envelope
    return X + 0.06 * X.std() * np.tensordot(factors, patterns, 1), vectors


def as_inputs(X, vectors):
    """Return Epochs at 50 Hz, a feature space and labels."""
    labels = np.arange(len(X))
    epochs = mne.EpochsArray(X, mne.create_info(X.shape[1], 50, "eeg"))
    return epochs, FeatureSpace(vectors, labels), labels


def window(X, kind, k):
    return X[:, :, 0 if kind == "cumulative" else k : k + 1].reshape(len(X), -1)


def refit(rows, vectors, n_test, model=None):
    """Fit one fold and window as a user would; the first rows are held out."""
    model = model or RidgeCV(ALPHAS)
    rows = StandardScaler().fit(rows[n_test:]).transform(rows)
    targets = StandardScaler().fit(vectors[n_test:]).transform(vectors)
    predictions = model.fit(rows[n_test:], targets[n_test:]).predict(rows[:n_test])
    return np.linalg.norm(predictions - targets[:n_test], axis=1)
