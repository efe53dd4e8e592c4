from argparse import ArgumentParser

import pytest

from mne_cumulative.cli import features, main


def parse(line):
    parser = ArgumentParser()
    parser.add_argument("features", nargs="+")
    parser.add_argument("--confounds", nargs="+")
    parser.add_argument("--categories")
    features.add_table_arguments(parser)
    return parser.parse_args(line.split())


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [
        "id;word;kind;size;length;list",
        "1;dog;pet;0,6;3;1",
        "2;hammer;tool;0,3;6;2",
    ]
    (tmp_path / "t.csv").write_text("\n".join(rows))


def test_one_table_gives_features_categories_and_confounds():
    args = parse(
        "t.csv --ignore id --category-column kind --standardize --metric euclidean "
        "--confounds length --categorical list --confounds-from ./t.csv --header yes"
    )
    space = features.read_spaces(args)["t"]
    assert (space.names, space.vectors.tolist()) == (("size",), [[0.6], [0.3]])
    assert space.categories == dict(dog="pet", hammer="tool")
    assert space.describe_rdm() == "Euclidean distances after z-scoring"
    confounds = features.find_confounds(args)
    assert confounds.names == ("length", "list=1", "list=2")
    assert confounds.means(["hammer"]).tolist() == [[6, 0, 1]]
    assert features.find_confounds(parse("t.csv --confounds length")) == ["length"]


def test_errors_name_their_flags():
    with pytest.raises(ValueError, match="'id'") as error:
        features.read_spaces(parse("t.csv"))
    assert "--ignore and --vectors" in features.name_flags(error.value)


@pytest.mark.parametrize(
    "line, message",
    [
        ("--words dog --out a.npz", "--words does not go with CORnet-S"),
        ("--vectors w --words dog --pooling cls --out a.npz", "--pooling does not go"),
        ("--model m --out a.npz", "Give the stimuli"),
        ("--model m --words dog", "with --out"),
        ("--model m --words dog --layers 1 2 --out a.npz", "holds one layer"),
    ],
)
def test_flags_that_do_not_fit(capsys, line, message):
    assert main(["features", *line.split()]) == 1
    assert message in capsys.readouterr().err
