"""Simulated inputs of any size, and the plain scikit-learn loop."""

import mne
import numpy as np
from sklearn.linear_model import RidgeCV
from sklearn.preprocessing import StandardScaler

from mne_cumulative import FeatureSpace

mne.set_log_level("WARNING")
# The paper's grid, written out so that any commit of the package can be timed.
ALPHAS = np.sort([*10.0 ** np.arange(-7, 8), 0.5, 5, 50, 500, 2e4, 5e4, 5e5, 5e6])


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
