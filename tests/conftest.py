import os
from pathlib import Path
from types import SimpleNamespace

import matplotlib
import mne
import numpy as np
import pandas as pd
import pytest

from mne_cumulative import FeatureSpace

matplotlib.use("Agg")
mne.set_log_level("WARNING")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real recordings and published values, which is not shipped."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("MNE_CUMULATIVE_DATA", default))
    if not folder.is_dir():
        required = os.environ.get("MNE_CUMULATIVE_REQUIRE_DATA")
        (pytest.fail if required else pytest.skip)(f"No real data in {folder}")
    return folder


@pytest.fixture(scope="session")
def nouns(real_data):
    """The noun EEG: Epochs with the metadata column "item", and two feature spaces."""
    folder = real_data / "noun_eeg"
    words, trials = (
        pd.read_csv(folder / "words.csv"),
        dict(np.load(folder / "trials.npz")),
    )
    words = words.rename(columns={"word": "item"})
    participants = [
        mne.EpochsArray(
            1e-6 * trials["microvolts"][own, None].astype(float),
            mne.create_info(1, 50, "eeg"),
            tmin=-0.08,
            metadata=words.iloc[trials["word"][own]].reset_index(drop=True),
        )
        for own in trials["participant"] == np.unique(trials["participant"])[:, None]
    ]
    vectors = np.load(folder / "minilm.npz")["vectors"]
    return SimpleNamespace(
        participants=participants,
        meaning=FeatureSpace(vectors, words["item"], categories=words["category"]),
        form=FeatureSpace(words.select_dtypes("number"), words["item"]),
    )


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")
