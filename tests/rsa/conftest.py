import mne
import numpy as np
import pytest

from mne_cumulative.features.space import FeatureSpace
from mne_cumulative.simulation import simulate_study


@pytest.fixture(scope="session")
def study():
    return simulate_study(
        n_concepts=20, n_repeats=3, tmax=0.3, snr=3, spacing="ico3", rng=0
    )


@pytest.fixture(scope="session")
def src(study):
    """The template cortex, with distances up to 3 cm."""
    return mne.add_source_space_distances(study.src.copy(), dist_limit=0.03)


@pytest.fixture(scope="session")
def volume():
    return mne.setup_volume_source_space(pos=10.0, sphere=(0, 0, 0, 0.04), mindist=0)


@pytest.fixture
def features():
    vectors = np.random.default_rng(1).standard_normal((8, 4))
    return FeatureSpace(vectors, list("abcdefgh"))


@pytest.fixture
def noise():
    """Make 8 concepts' noise at some vertices; return the array and the estimates."""

    def make(vertices, n_times=3, seed=0, change=lambda data: data):
        shape = (8, sum(map(len, vertices)), n_times)
        data = change(np.random.default_rng(seed).standard_normal(shape))
        wrap = mne.SourceEstimate if len(vertices) == 2 else mne.VolSourceEstimate
        return data, [wrap(values, vertices, 0, 0.02) for values in data]

    return make


@pytest.fixture(scope="session")
def back(src):
    """The vertices at the back of each hemisphere."""
    return [s["vertno"][s["rr"][s["vertno"], 1] < -0.075] for s in src]
