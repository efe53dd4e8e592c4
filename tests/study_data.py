"""A small simulated group, and an estimator that can kill its process."""

import os
from pathlib import Path

import numpy as np
from oracle import make_epochs, names
from sklearn.linear_model import Ridge

from mne_cumulative import FeatureSpace

N_CONCEPTS = 20


def make_group(n_participants=4, signal=1.0, seed=0):
    """Return Epochs in which "early" features arrive at 40 ms, "late" at 120 ms."""
    rng = np.random.default_rng(seed)
    vectors = {name: rng.standard_normal((N_CONCEPTS, 3)) for name in ("early", "late")}
    response = np.zeros((N_CONCEPTS, 10, 9))
    for values, bins in zip(vectors.values(), (slice(1, 4), slice(5, 8)), strict=True):
        response[:, :, bins] = np.tensordot(values, rng.normal(size=(3, 10, 1)), 1)
    participants = {
        f"p{index}": make_epochs(signal * response + rng.normal(size=response.shape))
        for index in range(n_participants)
    }
    spaces = {name: FeatureSpace(v, names(N_CONCEPTS)) for name, v in vectors.items()}
    return participants, spaces


class DiesOnce(Ridge):
    """Ends the first other process that fits it, as a failing node would."""

    def __init__(self, marker=None, spared=None):
        super().__init__()
        self.marker, self.spared = marker, spared

    def fit(self, X, y):
        if os.getpid() != self.spared and not Path(self.marker).exists():
            Path(self.marker).touch()
            os._exit(1)
        return super().fit(X, y)
