"""Run the examples that need a download on stand-in files of the same form.

Building the documentation runs the others.
"""

import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import mne
import numpy as np
import pandas as pd
import pytest
from cornet_weights import write_random_weights

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_kiloword(tmp_path, monkeypatch, capsys):
    rng = np.random.default_rng(0)
    words = [f"word{index}" for index in range(160)]
    columns = (
        "Concreteness WordFrequency OrthographicDistance NumberOfLetters "
        "BigramFrequency ConsonantVowelProportion VisualComplexity"
    ).split()
    metadata = pd.DataFrame(rng.standard_normal((160, 7)), columns=columns)
    metadata.insert(0, "WORD", words)
    data = rng.standard_normal((160, 4, 256))
    data[:, 0, 75:100] += metadata[["NumberOfLetters"]].to_numpy()  # 200 to 300 ms
    mne.EpochsArray(
        1e-6 * data,
        mne.create_info(["Fz", "Cz", "Pz", "Oz"], 250, "eeg"),
        np.outer(np.arange(160), [256, 0, 1]),
        tmin=-0.1,
        event_id={word: index for index, word in enumerate(words)},
        metadata=metadata,
    ).save(tmp_path / "kword_metadata-epo.fif")
    monkeypatch.setattr(mne.datasets.kiloword, "data_path", lambda: tmp_path)

    results = runpy.run_path(str(EXAMPLES / "download_01_kiloword.py"))["results"]

    form = results["form"]
    found = form.times[form["sliding"].pvalues_corrected < 0.05]
    assert {220, 240, 260, 280, 300} <= set(np.round(1000 * found))
    assert "concreteness and frequency: plateau at none" in capsys.readouterr().out
    assert len(plt.get_fignums()) == 2


def test_cornet(tmp_path, monkeypatch, capsys):
    pytest.importorskip("torch")
    weights = write_random_weights(tmp_path / "cornet_s.pth")
    monkeypatch.setattr(
        "mne_cumulative.features.cornet._fetch_weights", lambda: weights
    )

    features = runpy.run_path(str(EXAMPLES / "download_02_cornet.py"))["features"]
    weights.unlink()  # pytest would keep its 214 MB

    assert list(features) == ["V1", "V2", "V4", "IT"]
    assert features["IT"].vectors.shape == (18, 25088)
    assert features["IT"].categories["blue disc"] == "disc"
    printed = capsys.readouterr().out
    assert printed.count("for one colour") == 4
    assert "nan" not in printed


def test_every_download_is_marked_and_tested():
    for path in EXAMPLES.glob("download_*.py"):
        assert "(needs a download)" in path.read_text("utf-8").splitlines()[1]
        assert path.name in Path(__file__).read_text("utf-8")
