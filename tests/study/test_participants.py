import numpy as np
import pytest
from oracle import make_epochs, names
from study_data import make_group

from mne_cumulative import (
    FeatureSpace,
    make_report,
    read_decoding,
    read_study,
    run_study,
)
from mne_cumulative.cli import main

OPTIONS = dict(concepts="item", n_permutations=0, tmax=0.04, generalize=False)


@pytest.mark.parametrize("naming", ["bids", "neuromag"])
def test_the_parts_of_a_split_file_are_one_participant(tmp_path, naming):
    rng = np.random.default_rng(0)
    space = FeatureSpace(rng.normal(size=(8, 2)), names(8))
    space.save(tmp_path / "f.npz")
    for name in ("sub-01", "sub-02"):
        epochs = make_epochs(rng.normal(size=(48, 10, 600)), np.tile(names(8), 6))
        epochs.save(tmp_path / f"{name}_epo.fif", "2MB", split_naming=naming)
    files = sorted(map(str, tmp_path.glob("sub-*.fif")))
    assert len(files) > 2
    table = run_study(files, space, **OPTIONS).coverage()
    assert table["n_trials"].to_dict() == {
        "sub-01": 48,
        "sub-02": 48,
        "grand average": 96,
    }
    parts = [file for file in files if "sub-01" in file]
    with pytest.raises(ValueError, match="later parts"):
        run_study(dict(enumerate(parts)), space, **OPTIONS)
    with pytest.raises(ValueError, match="only the later trials"):
        run_study([parts[naming == "bids"]], space, **OPTIONS)
    flags = "--concepts item --n-permutations 0 --tmax 0.02 --windows sliding --out"
    arguments = [*parts, str(tmp_path / "f.npz"), *flags.split(), str(tmp_path / "out")]
    assert main(["decode", *arguments]) == 0
    assert read_decoding(tmp_path / "out/decoding.h5").n_trials.sum() == 48


def test_numbered_files_that_are_no_parts_stay_apart(tmp_path):
    participants, spaces = make_group(2)
    files = [tmp_path / "a-epo.fif", tmp_path / "a-epo-1.fif"]
    for epochs, file in zip(participants.values(), files, strict=True):
        epochs.save(file, verbose="error")
    assert len(run_study(files, spaces, **OPTIONS).participants) == 2


@pytest.mark.parametrize("odd", ["p0", "p2"])
@pytest.mark.parametrize("factor", [1e6, 1e-3])
def test_other_units_are_refused_by_name(odd, factor):
    participants, spaces = make_group(3)
    participants[odd] = make_epochs(factor * participants[odd].get_data())
    with pytest.raises(ValueError, match=f"participant '{odd}' are .* times the scale"):
        run_study(participants, spaces, **OPTIONS)


@pytest.mark.parametrize("rename", [{"1": " 1"}, {"1": "01"}, "E{}".format])
def test_other_channel_names_are_refused_by_name(rename):
    participants, spaces = make_group(3)
    participants["p0"].rename_channels(rename)
    with pytest.raises(ValueError, match="Participant 'p0' has the channels"):
        run_study(participants, spaces, **OPTIONS)


@pytest.mark.parametrize("n_shared", [0, 4])
def test_too_few_shared_concepts_give_no_grand_average(tmp_path, n_shared):
    participants, spaces = make_group(2)
    halves = [participants["p0"][: 10 + n_shared], participants["p1"][10:]]
    run_study(halves, spaces, out=tmp_path, **OPTIONS)
    group = read_study(tmp_path)
    assert group.coverage()["n_concepts"].tolist() == [10 + n_shared, 10]
    reason = f"share too few concepts: {n_shared}"
    assert not group.grand_average and reason in "".join(make_report(group).html)
    with pytest.raises(ValueError, match=reason):
        group.plot_grand_average()


def test_a_participant_with_too_few_concepts_is_named():
    participants, spaces = make_group(3)
    participants["p2"] = participants["p2"][:3]
    with pytest.raises(ValueError, match="Participant 'p2': Too few concepts"):
        run_study(participants, spaces, **OPTIONS)


def test_excluded_trials_are_listed():
    participants, spaces = make_group(2)
    X = participants["p1"].get_data()
    participants["p1"] = make_epochs(np.r_[X, 100 * X[:1]], [*names(20), "c0000"])
    group = run_study(participants, spaces, **OPTIONS)
    assert group.coverage()["excluded_trials"].tolist() == ["", "20", ""]
    assert "1 from p1" in "".join(make_report(group).html)
