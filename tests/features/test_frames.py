import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from mne_cumulative.features import (
    features_from_data_frame,
    read_confounds,
    read_features,
)

WORDS = ["dog", "NA", "saw"]
VALUES = np.array([[0.5, 1], [1.5, 2], [2.5, 7]])


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame(VALUES, index=WORDS),
        pd.DataFrame(VALUES).assign(noun=WORDS),
        pd.DataFrame(VALUES, index=[8, 3, 5]).assign(noun=pd.Categorical(WORDS)),
        pd.DataFrame(VALUES).assign(noun=WORDS).convert_dtypes(),
        pd.DataFrame(VALUES).assign(noun=WORDS).astype(object),
    ],
)
def test_labels_in_the_index_or_a_column(frame):
    before = frame.copy()
    space = features_from_data_frame(frame)
    assert space.concepts.tolist() == WORDS
    assert_array_equal(space.vectors, VALUES)
    pd.testing.assert_frame_equal(frame, before)


def test_categories_in_a_multi_index():
    frame = pd.DataFrame(VALUES).assign(CATEGORY=list("aab"), noun=WORDS)
    space = features_from_data_frame(frame.set_index(["CATEGORY", "noun"]))
    assert space.categories == dict(dog="a", NA="a", saw="b")
    assert_array_equal(space.vectors, VALUES)


def test_explicit_columns():
    frame = pd.DataFrame(VALUES)
    with pytest.raises(ValueError, match="option labels"):
        features_from_data_frame(frame)
    space = features_from_data_frame(frame, labels="index")
    assert space.concepts.tolist() == [0, 1, 2]
    assert_array_equal(space.vectors, VALUES)
    space = features_from_data_frame(frame, labels=1, vectors=[0])
    assert space.concepts.tolist() == [1, 2, 7]
    assert_array_equal(space.vectors, VALUES[:, :1])
    with pytest.raises(ValueError, match="no columns named 'noun'"):
        features_from_data_frame(frame, labels="noun")


def test_missing_value_is_located():
    frame = pd.DataFrame(dict(concept=WORDS, size=[1, None, 3]))
    with pytest.raises(ValueError, match="missing in row 1, column 'size'"):
        features_from_data_frame(frame)


STIMULI = pd.DataFrame(
    dict(kind=["noun", "verb", "noun"], wort=WORDS, Gruppe=[2, 1, 2], size=[0.5, 2, 9])
).assign(length=[3, 2, 3], list=[10, 20, 20])


@pytest.mark.parametrize("name", [None, "stimuli.csv", "stimuli.xlsx"])
def test_features_categories_and_confounds_of_one_table(tmp_path, name):
    table, read = STIMULI, features_from_data_frame
    if name:
        table, read = tmp_path / name, read_features
        (STIMULI.to_csv if name.endswith("csv") else STIMULI.to_excel)(table)
    space = read(table, categories="Gruppe", ignore=["kind", "length", "list"])
    assert space.names == ("size",)
    assert space.categories == dict(dog="2", NA="1", saw="2")
    confounds = read_confounds(table, ["length", "kind"], categorical=["list"])
    assert confounds.concepts.tolist() == WORDS
    assert confounds.names == ("length", "kind=noun", "kind=verb", "list=10", "list=20")
    assert_array_equal(
        confounds.vectors, [[3, 1, 0, 1, 0], [2, 0, 1, 0, 1], [3, 1, 0, 0, 1]]
    )


@pytest.mark.parametrize(
    "values, message",
    [(["3", "NA", "NA"], "'NA' in row 1"), (["a", None, "b"], "no value in row 1")],
)
def test_a_confound_with_gaps_is_refused(values, message):
    with pytest.raises(ValueError, match=message):
        read_confounds(pd.DataFrame(dict(word=WORDS, c=values)), ["c"])
