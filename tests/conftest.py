import os
from pathlib import Path

import matplotlib
import mne
import pytest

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


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")
