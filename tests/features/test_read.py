import struct
from pathlib import Path

import h5py
import mne
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat
from scipy.sparse import csc_array
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler

from mne_cumulative import ZeroShotRegressor, decode
from mne_cumulative.features import FeatureSpace, OptionError, read_features

WORDS = ["dog", "NA", "äes", "null"]
VALUES = np.array([[0.5, -1.25, 3], [2, 0.125, 4], [-7, 1e-5, 0.75], [1.5, 2, -3]])
BODY = "dog,0.5,-1.25,3\nNA,2,0.125,4\näes,-7,1e-5,0.75\nnull,1.5,2,-3\n"
CLEAN = "concept,a,b,c\n" + BODY
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def numbered(template, text=BODY):
    lines = text.splitlines(keepends=True)
    return "".join(template.format(i) + line for i, line in enumerate(lines, 1))


def read(tmp_path, text, **options):
    fname = tmp_path / "table.csv"
    fname.write_bytes(text.encode())
    return read_features(fname, **options)


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "european": EUROPEAN,
    "bom-crlf": "\ufeff" + EUROPEAN.replace("\n", "\r\n"),
    "excel-sep-line": "sep=;\n" + EUROPEAN,
    "title": "My nouns\n\n" + CLEAN,
    "padded-title": "My nouns,,,\nSaved,2024,,\n,,,\n" + CLEAN,
    "title-no-header": "My nouns\n" + BODY,
    "empty-rows": CLEAN.replace("\n", "\n\n,,,\n \n"),
    "margins": numbered(",", CLEAN).replace("\n", ",,\n"),
    "data-end-in-separator": "concept,a,b,c\n" + BODY.replace("\n", ",\n"),
    "spaces-around": CLEAN.replace(",", " , "),
    "no-header": BODY,
    "no-header-index": numbered("{},"),
    "unnamed-labels": ",a,b,c\n" + BODY,
    "pandas-header": ",0,1,2\n" + BODY,
    "named-pandas-header": "word,0,1,2\n" + BODY,
    "index-and-labels": ",noun,a,b,c\n" + numbered("{}0,"),
    "saved-twice": "Unnamed: 0,noun,a,b,c\n" + numbered("{},"),
    "r-write-table": ('"a","b","c"\n' + BODY).replace(",", " "),
    "r-row-names": '"concept","a","b","c"\n' + numbered('"{}",'),
    "unicode-minus": CLEAN.replace(",-", ",\N{MINUS SIGN}"),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_layouts_give_the_clean_result(tmp_path, text):
    space = read(tmp_path, text)
    assert space.concepts.tolist() == WORDS
    assert_allclose(space.vectors, VALUES, rtol=1e-14)


@pytest.mark.parametrize(
    "text, message, options",
    [
        ("noun,100,200,400\n" + BODY, "header=True", dict(header=True)),
        ("noun,0.1,0.2,0.3\n" + BODY, "header=True", dict(header=True)),
        ("noun,0,1,2\n" + BODY, "header=True", dict(header=True)),
        ("concept,0.1,0.2,0.5\n" + BODY, "header=True", dict(header=True)),
        ("Nouns,,,\n" + BODY, "skip_rows=1", dict(skip_rows=1)),
        ("id,word,a,b,c\n" + numbered("{}0,"), "'id'", dict(vectors=["a", "b", "c"])),
        ("n,word,a,b,c\n" + numbered("{}0,"), "'n'", dict(vectors=range(2, 5))),
        (
            "file,word,a,b,c\n" + numbered("{}.png,"),
            "'1.png' in row 2, column 'file'",
            dict(labels="word", vectors=[2, 3, 4]),
        ),
        (CLEAN.replace(",", ":"), "option sep", dict(sep=":")),
    ],
)
def test_options_settle_what_is_refused(tmp_path, text, message, options):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text)
    space = read(tmp_path, text, **options)
    assert space.concepts.tolist() == WORDS
    assert_allclose(space.vectors, VALUES, rtol=1e-14)


@pytest.mark.parametrize(
    "text, message",
    [
        ("", "no rows"),
        ("concept,a,b\n", "no rows of data"),
        (CLEAN.replace("0.125", ""), "missing in row 3, column 'b'"),
        (CLEAN.replace("0.125", "NA"), "'NA' in row 3, column 'b'"),
        (CLEAN.replace("äes", ""), "no label in row 4"),
        (CLEAN.replace("äes", "a,b"), "Row 4 has 5 cells"),
        (BODY.replace("0.5,-1.25,3", ",,"), "Row 1 has 1 filled"),
        (BODY.replace("0.5,-1.25,3", "NA,NA,NA"), "'NA' in row 1"),
        (BODY.replace("0.5,", "x,"), "header or data"),
        (EUROPEAN.replace("1,5", "1.500"), "row 5, column 'a'"),
        ("concept,a,b\ndog,1,5,2,5\ncat,3,5,4,5\n", "commas used both"),
        ("concept,a\ndog,1,5\ncat,3,5\n", "identifier"),
        ("a,b\n0.5,1\n0.7,2\n", "option labels"),
        (",n,a\n0,11,0.5\n1,12,0.7\n2,13,0.1\n", "option labels"),
        ("concept,category,a\ndog,1,0.5\ncat,2,0.7\n", "'category'"),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    with pytest.raises(ValueError, match=f"table.csv.*{message}"):
        read(tmp_path, text)


@pytest.mark.parametrize("header", ["", "trigger,a,b\n", "n,a,b\n", ",0,1\n"])
def test_numeric_labels(tmp_path, header):
    space = read(tmp_path, header + "7,0.5,1\n012,1.5,2\n3,2.5,4\n")
    assert space.concepts.tolist() == ["7", "012", "3"]
    assert_array_equal(space.select([3, 7]).vectors, [[2.5, 4], [0.5, 1]])


@pytest.mark.parametrize(
    "text",
    ["item,a\n7.0,0.5\n3.0,2\n", "item;a\n7,0;0,5\n3,0;2\n", "a,item\n.5,7\n2,3"],
)
def test_numeric_labels_saved_as_floats_or_last(tmp_path, text):
    assert_array_equal(read(tmp_path, text).select([3, 7]).vectors, [[2], [0.5]])


def test_thousands_or_decimals(tmp_path):
    text = "concept;a\ndog;1,234\ncat;12,500\n"
    with pytest.raises(ValueError, match="'1,234' .row 2.*decimal=','"):
        read(tmp_path, text)
    assert_allclose(read(tmp_path, text, decimal=",").vectors, [[1.234], [12.5]])


def test_categories_exemplars_and_booleans(tmp_path):
    text = "Category,noun,a,b\npet,dog,1,TRUE\npet,dog,2,FALSE\ntool,saw,3,TRUE\n"
    space = read(tmp_path, text, n_components="all")
    assert space.categories == dict(dog="pet", saw="tool")
    assert space.n_components == "all"
    assert_array_equal(space.vectors, [[1, 1], [2, 0], [3, 1]])


def test_other_encodings_need_the_option(tmp_path):
    fname = tmp_path / "table.csv"
    fname.write_bytes(CLEAN.encode("cp1252"))
    with pytest.raises(ValueError, match="option encoding"):
        read_features(fname)
    assert read_features(fname, encoding="cp1252").concepts.tolist() == WORDS


@pytest.mark.parametrize("seed", range(12))
def test_what_pandas_writes_is_read_back(tmp_path, seed):
    rng = np.random.default_rng(seed)
    n_rows, n_columns = rng.integers(2, 60), rng.integers(2, 12)
    frame = pd.DataFrame(rng.standard_normal((n_rows, n_columns)))
    frame.index = [f'a, "b"; {i}' for i in range(n_rows)]
    sep, decimal = [(",", "."), (";", ","), ("\t", ","), (",", ",")][seed % 4]
    text = frame.to_csv(sep=sep, decimal=decimal, header=bool(seed % 3))
    space = read(tmp_path, text)
    assert space.concepts.tolist() == frame.index.tolist()
    assert_allclose(space.vectors, frame, atol=1e-14)


def test_excel(tmp_path):
    fname = tmp_path / "table.xlsx"
    frame = pd.DataFrame(VALUES, index=WORDS)
    with pd.ExcelWriter(fname) as writer:
        frame.to_excel(writer, sheet_name="nouns", startrow=3, startcol=1)
        writer.sheets["nouns"]["A1"] = "My nouns"
        frame.set_axis([7, 8, 9, 12]).to_excel(writer, sheet_name="codes", header=False)
    with pytest.raises(ValueError, match="'nouns', 'codes'.*option sheet"):
        read_features(fname)
    for sheet, labels in [("nouns", WORDS), (1, [7, 8, 9, 12])]:
        space = read_features(fname, sheet=sheet)
        assert space.concepts.tolist() == labels
        assert_array_equal(space.vectors, VALUES)


def test_version_1_file():
    space = read_features(Path(__file__).parents[1] / "data" / "features-v1.npz")
    assert space.concepts.tolist() == ["dog", "dog", "höyry"]
    assert space.n_components == "all"
    assert space.categories == {"dog": "animal", "höyry": "other"}
    assert_array_equal(space.vectors, [[1, 2], [3, 4], [5, 7]])


@pytest.mark.parametrize("shape", [(3, 3), (3, 1), (1, 3), (1, 1)])
@pytest.mark.parametrize("n_components", [None, 1])
def test_saved_space_is_read_whole(tmp_path, shape, n_components):
    vectors = np.random.default_rng(0).random(shape, dtype=np.float32)
    saved = FeatureSpace(vectors, [9, 2, 9][: shape[0]], n_components=n_components)
    saved.save(tmp_path / "space.npz")
    space = read_features(tmp_path / "space.npz")
    assert_array_equal(space.vectors, vectors, strict=True)
    assert_array_equal(space.concepts, saved.concepts, strict=True)
    assert (space.n_components, space.categories) == (n_components, None)


@pytest.mark.parametrize(
    "content, message",
    [
        (dict(format_version=3, vectors=VALUES, concepts=WORDS), "Upgrade"),
        (dict(vectors=VALUES, concepts=np.array(WORDS, object)), "Python objects"),
        (dict(a=VALUES, b=VALUES, words=WORDS), r"option vectors.*a \(4, 3\)"),
        (dict(vectors=VALUES), "option labels"),
        (dict(vectors=VALUES, concepts=WORDS[:2]), "2 labels"),
    ],
)
def test_bad_npz(tmp_path, content, message):
    np.savez(tmp_path / "space.npz", **content)
    with pytest.raises(ValueError, match=message):
        read_features(tmp_path / "space.npz")


@pytest.mark.parametrize("dtype", [str, object], ids=["padded", "cells"])
def test_mat(tmp_path, dtype):
    fname = tmp_path / "space.mat"
    savemat(fname, dict(nouns=np.array(WORDS, dtype), a=VALUES.T, b=-VALUES))
    space = read_features(fname, vectors="a")
    assert space.concepts.tolist() == WORDS
    assert_array_equal(space.vectors, VALUES)


@pytest.mark.parametrize("suffix", [".npz", ".mat", ".xlsx"])
@pytest.mark.parametrize("kept", [0, 0.1, 0.7])
def test_truncated_files(tmp_path, suffix, kept):
    fname = tmp_path / f"space{suffix}"
    if suffix == ".xlsx":
        pd.DataFrame(VALUES, index=WORDS).to_excel(fname)
    elif suffix == ".mat":
        savemat(fname, dict(vectors=VALUES, concepts=WORDS))
    else:
        np.savez(fname, vectors=VALUES, concepts=WORDS)
    content = fname.read_bytes()
    fname.write_bytes(content[: int(kept * len(content))])
    with pytest.raises(ValueError, match="Cannot read"):
        read_features(fname)


@pytest.mark.parametrize(
    "name", ["word2vec", "CORnet_V1", "CORnet_V2", "CORnet_V4", "CORnet_IT"]
)
def test_published_spaces(real_data, name):
    space = read_features(real_data / "ghazaryan2023" / f"{name}.mat")
    assert space.vectors.shape == (60, 300)
    assert len(space.labels) == 60
    assert space.concepts[0] == "koira"
    # Simulated sensors that mix the features, with the trials in another order.
    data = space.vectors[::-1] @ np.random.default_rng(0).standard_normal((300, 80))
    epochs = mne.EpochsArray(data.reshape(60, 40, 2), mne.create_info(40, 50, "eeg"))
    result = decode(
        epochs,
        space,
        concepts=space.concepts[::-1],
        estimator=ZeroShotRegressor(alphas=[50]),
        n_permutations=0,
    )
    x, y = (
        StandardScaler().fit(rows[1:]).transform(rows)
        for rows in (data[::-1], space.vectors.astype(float))
    )
    predicted = Ridge(50).fit(x[1:], y[1:]).predict(x[:1])
    distance = result["cumulative"].distances[result.concepts == "koira", -1]
    assert_allclose(distance, np.linalg.norm(predicted - y[0]), rtol=1e-6)


def test_published_similarities(real_data):
    folder = real_data / "ghazaryan2023"
    table = pd.read_csv(folder / "figure7_data.csv").query("level == 'word2vec'")
    published = table.pivot(index="item1", columns="item2", values="value").to_numpy()
    ours = 1 - read_features(folder / "word2vec.mat").rdm()
    # The figure numbers its concepts; a row's sorted values identify each.
    gaps = np.abs(np.sort(published)[:, None] - np.sort(ours)).max(axis=-1)
    order = gaps.argmin(axis=1)
    assert len(set(order)) == 60
    assert_allclose(ours[np.ix_(order, order)], published, atol=1e-6)


@pytest.mark.parametrize(
    "text", ["stim,0\ndog,1.5\ncat,2.5\n", "stim,100,200\ndog,1.5,0.5\n"]
)
def test_whole_numbers_above_fractions_are_not_taken_for_a_concept(tmp_path, text):
    (tmp_path / "table.csv").write_text(text)
    with pytest.raises(ValueError, match="header or data"):
        read_features(tmp_path / "table.csv")


RNG = np.random.default_rng(0)
NOUNS = [f"noun{index}" for index in range(40)]
COUNTERS = {
    "from-one": np.arange(1, 41),
    "shuffled": RNG.permutation(40),
    "from-101": np.arange(101, 141),
    "tens": RNG.permutation(40) * 10 + 10,
    "falling": np.arange(40.0)[::-1],
    "in-blocks": RNG.permutation([100 * (n // 5) + n % 5 for n in range(40)]),
    "one-typed-twice": np.r_[1:40, 39],
    "with-gaps": RNG.choice(50, 40, replace=False),
    "sample-of-a-list": np.sort(RNG.choice(1854, 40, replace=False)),
}
MEASURES = {
    "length": RNG.integers(3, 12, 40),
    "binary": RNG.integers(0, 2, 40),
    "frequency": RNG.lognormal(8, 2, 40).round(),
    "sorted-frequency": np.geomspace(50, 1e6, 40).round(),
    "reaction-time": RNG.choice(np.arange(400, 900), 40, replace=False),
}


def with_column(values, n_exemplars=1):
    frame = pd.DataFrame(dict(noun=NOUNS, a=np.sin(range(40)), 番号=values, b=0.5))
    return frame.loc[frame.index.repeat(n_exemplars)].to_csv(index=False)


@pytest.mark.parametrize("n_exemplars", [1, 3])
@pytest.mark.parametrize("values", COUNTERS.values(), ids=COUNTERS)
def test_counters_are_refused_by_content(tmp_path, values, n_exemplars):
    text = with_column(values, n_exemplars)
    with pytest.raises(OptionError, match="'番号'.*counter") as error:
        read(tmp_path, text)
    assert error.value.options == ("ignore", "vectors")
    assert read(tmp_path, text, ignore=["番号"]).names == ("a", "b")
    assert_array_equal(read(tmp_path, text, vectors=[2]).means(NOUNS)[:, 0], values)


@pytest.mark.parametrize("values", MEASURES.values(), ids=MEASURES)
def test_measures_in_whole_numbers_are_features(tmp_path, values):
    assert_array_equal(read(tmp_path, with_column(values)).vectors[:, 1], values)


@pytest.mark.parametrize("suffix", [".ods", ".xls"])
def test_other_spreadsheets(tmp_path, suffix):
    fname, frame = tmp_path / f"table{suffix}", pd.DataFrame(VALUES, index=WORDS)
    if suffix == ".ods":
        pytest.importorskip("odf")
        frame.to_excel(fname)
    else:
        book = pytest.importorskip("xlwt").Workbook()
        sheet = book.add_sheet("nouns")
        for (row, column), value in np.ndenumerate(frame.reset_index().to_numpy()):
            sheet.write(row, column, value)
        book.save(fname)
    space = read_features(fname)
    assert space.concepts.tolist() == WORDS
    assert_array_equal(space.vectors, VALUES)


@pytest.mark.parametrize("matrix", ["v.tsv", "v.txt", "v.csv", "v.npy", "v.mat"])
@pytest.mark.parametrize(
    "vocabulary, options",
    [
        ("dog\nNA\näes\nice cream\n", {}),
        ("dog,NA,äes,ice cream", {}),
        ("Words\r\ndog\r\nNA\r\näes\r\nice cream", {}),
        (",0\n0,dog\n1,NA\n2,äes\n3,ice cream\n", {}),
        ("n;noun\n9;dog\n4;NA\n2;äes\n1;ice cream\n", dict(labels="noun")),
    ],
)
def test_labels_in_their_own_file(tmp_path, matrix, vocabulary, options):
    np.savetxt(tmp_path / "v.tsv", VALUES, delimiter="\t")
    np.savetxt(tmp_path / "v.txt", VALUES)
    pd.DataFrame(VALUES).to_csv(tmp_path / "v.csv")
    np.save(tmp_path / "v.npy", VALUES)
    savemat(tmp_path / "v.mat", dict(X=VALUES.T))
    (listed := tmp_path / "vocab.csv").write_bytes(vocabulary.encode())
    space = read_features(tmp_path / matrix, labels_file=listed, **options)
    assert space.concepts.tolist() == ["dog", "NA", "äes", "ice cream"]
    assert_allclose(space.vectors, VALUES, rtol=1e-14)
    listed.write_text("a\nb\nc\nd\ne")
    with pytest.raises(ValueError, match="5 labels"):
        read_features(tmp_path / matrix, labels_file=listed)


def test_a_bare_matrix_asks_for_its_labels(tmp_path):
    with pytest.raises(OptionError, match="labels_file"):
        read(tmp_path, "0.5,1.5\n2.5,0.1\n")


@pytest.mark.parametrize("labels", ["cells", "padded"])
def test_matlab_7_3(tmp_path, labels):
    def store(name, values, kind):
        item = file.create_dataset(name, data=np.atleast_2d(values).T)
        item.attrs["MATLAB_class"] = np.bytes_(kind)
        return item.ref

    def codes(text):
        return np.uint16([ord(letter) for letter in text])

    with h5py.File(fname := tmp_path / "f.mat", "w", userblock_size=512) as file:
        store("X", VALUES, "double")
        store("title", [[3707764736, 2, 1, 1, 1, 1]], "string")
        if labels == "padded":
            store("nouns", [codes(word.ljust(4)) for word in WORDS], "char")
        else:
            cells = [store(f"#refs#/{word}", codes(word), "char") for word in WORDS]
            store("nouns", np.array(cells, h5py.ref_dtype), "cell")
    with open(fname, "r+b") as start:
        start.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    space = read_features(fname)
    assert space.concepts.tolist() == WORDS
    assert_array_equal(space.vectors, VALUES)
    with pytest.raises(ValueError, match="string array.*cellstr"):
        read_features(fname, labels="title")


def test_matlab_sparse_matrix_among_other_variables(tmp_path):
    others = dict(
        cfg=dict(a=1), n=4, note="made today", ragged=np.array([[1], "ab"], "O")
    )
    savemat(
        fname := tmp_path / "f.mat", dict(nouns=WORDS, X=csc_array(VALUES), **others)
    )
    space = read_features(fname, labels="nouns")
    assert space.concepts.tolist() == WORDS
    assert_array_equal(space.vectors, VALUES)


def test_matlab_string_array_gets_advice(tmp_path):
    def tag(kind, *parts):
        data = b"".join(parts)
        return struct.pack("<2I", kind, len(data)) + data + bytes(-len(data) % 8)

    def matrix(kind, *parts):
        return tag(14, tag(6, struct.pack("<2I", kind, 0)), *parts)

    handle = matrix(13, tag(5, struct.pack("<2i", 1, 1)), tag(1), tag(6, bytes(4)))
    opaque = matrix(17, tag(1, b"nouns"), tag(1, b"MCOS"), tag(1, b"string"), handle)
    savemat(fname := tmp_path / "f.mat", dict(X=VALUES))
    fname.write_bytes(fname.read_bytes() + opaque)
    with pytest.raises(ValueError, match="string array.*cellstr"):
        read_features(fname)


def test_version_2_file(tmp_path):
    space = read_features(Path(__file__).parents[1] / "data" / "features-v2.npz")
    assert_array_equal(space.vectors, [[1, 2], [3, 4], [5, 7]])
    assert space.categories == {"dog": "animal", "höyry": "other"}
    assert (space.n_components, space.standardize) == (1, False)
    assert (space.metric, space.names) == ("euclidean", ("size", "weight"))
    assert space.origin == dict(model="a/b", revision="0123", layer="2", pooling="mean")
    space.save(tmp_path / "again.npz")
    assert read_features(tmp_path / "again.npz").digest == space.digest
    assert read_features(tmp_path / "again.npz", standardize=True).standardize


@pytest.mark.parametrize("area", ["V1", "V2", "V4", "IT"])
def test_published_component_scores_decode_as_already_scaled(real_data, area):
    fname, rng = (
        real_data / "ghazaryan2023" / f"CORnet_{area}.mat",
        np.random.default_rng(0),
    )
    space = read_features(fname, standardize=False)
    signal = space.vectors @ rng.standard_normal((300, 204))
    data = signal / signal.std() + 0.5 * rng.standard_normal(signal.shape)
    epochs = mne.EpochsArray(data[..., None], mne.create_info(204, 50, "eeg"))
    options = dict(
        concepts=space.concepts, windows=["sliding"], n_permutations=99, rng=0
    )
    spaces = dict(kept=space, z_scored=read_features(fname))
    results = decode(epochs, spaces, **options).values()
    kept, z_scored = (
        r["sliding"].distances.mean() / r.baseline.mean() for r in results
    )
    assert kept < 0.97 and z_scored > 0.999
