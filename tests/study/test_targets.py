import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracle import make_epochs

import mne_cumulative as mc
from mne_cumulative.cli import main

OPTIONS = dict(groups="run", cv=3, n_permutations=39)
FLAGS = (
    "--target side --groups run --cv 3 --n-permutations 39 --quiet --out out".split()
)


@pytest.fixture(scope="module")
def people():
    """Each has their own number of trials and channels; the side shows from 40 ms."""
    rng, people = np.random.default_rng(0), {}
    for index in range(6):
        side = rng.permutation(np.arange(36 + 6 * index) % 2)
        X = rng.normal(size=(len(side), 3 + index, 3))
        X[:, :, 1:] += 1.5 * side[:, None, None]
        people[f"p{index}"] = epochs = make_epochs(X)
        columns = dict(
            side=np.array(["left", "right"])[side], run=np.arange(len(X)) // 2 % 3
        )
        epochs.metadata = pd.DataFrame(columns)
    return people


def test_a_study_of_a_target_equals_decode_trials(people, tmp_path):
    mc.run_study(people, "side", out=tmp_path, **OPTIONS)
    stamps = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.h5")}
    mc.run_study(people, target="side", out=tmp_path, **OPTIONS)
    assert stamps == {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.h5")}
    group = mc.read_study(tmp_path)
    results = [mc.decode_trials(e, "side", rng=0, **OPTIONS) for e in people.values()]
    found = group.participants["p3"]["side"]["cumulative"]
    assert_allclose(found.scores, results[3]["cumulative"].scores)
    assert_allclose(found.null, results[3]["cumulative"].null)
    assert group.population_ranges().loc[("side", "sliding"), "text"] == "40-60 ms"
    assert_allclose(
        mc.combine_results(results).population_test()["p"], group.population_test()["p"]
    )
    assert group.coverage()["n_trials"].tolist() == [36, 42, 48, 54, 60, 66]


def test_bad_targets_are_refused_before_any_work(people, tmp_path):
    lopsided = people["p1"][~people["p1"].metadata["side"].duplicated().to_numpy()]
    with pytest.raises(ValueError, match="Participant 'p1'"):
        mc.run_study(people | {"p1": lopsided}, "side", out=tmp_path)
    assert not list(tmp_path.iterdir())
    with pytest.raises(ValueError, match="concepts .* goes with features"):
        mc.run_study(people, "side", concepts="item")


def test_both_commands_take_a_target(people, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    files = [f"{name}-epo.fif" for name in people]
    for epochs, file in zip(people.values(), files, strict=True):
        epochs.save(file, fmt="double")
    expected = mc.decode_trials(people["p0"], "side", rng=0, **OPTIONS)["sliding"].null
    assert main(["decode", files[0], *FLAGS, "--patterns", "0.04"]) == 0
    assert_allclose(mc.read_decoding("out/decoding.h5")["sliding"].null, expected)
    assert main(["study", *files, *FLAGS[:-1], "group"]) == 0
    assert_allclose(mc.read_study("group").first["sliding"].null, expected)
    assert pd.read_csv("group/population.csv")["p_corrected"].min() < 0.05
    assert main(["study", *files, *FLAGS, "--hold-out", "x"]) == 1
    assert "(--hold-out) goes with features" in capsys.readouterr().err
