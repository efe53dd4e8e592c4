from collections import defaultdict

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from mne_cumulative.features import word_features, word_files

SOURCE = {"dog": [1, 2], "Paris": [3, 4], "ice": [0, 2], "cream": [2, 4], "äes": [5, 6]}
FORMATS = {
    "w.txt": {},
    "w.vec.gz": {},
    "w.bin": dict(binary=True),
    "w.bin.gz": dict(binary=True),
    "binary.w2v": dict(binary=True),
    "glove.txt": dict(write_header=False),
}


@pytest.fixture(scope="module")
def keyed():
    gensim = pytest.importorskip("gensim")
    words = ["Dog", "Paris", "äes", "7", *(f"w{i}" for i in range(200)), "dog"]
    keyed = gensim.models.KeyedVectors(20)
    keyed.add_vectors(words, np.random.default_rng(0).standard_normal((len(words), 20)))
    for rank, word in enumerate(words):
        keyed.set_vecattr(word, "count", len(words) - rank)
    return keyed


def test_mapping_translations_and_phrases():
    space = word_features(
        ["koira", "paris", "koira", "ice cream", "a\N{COMBINING DIAERESIS}es"],
        SOURCE,
        words={"Koira": "dog", "ice cream": ["ice", "cream"], "unused": "x"},
    )
    assert space.concepts[:3].tolist() == ["koira", "paris", "ice cream"]
    assert_array_equal(space.vectors, [[1, 2], [3, 4], [1, 3], [5, 6]])


def test_object_with_only_getitem():
    class Lookup:
        def __getitem__(self, word):
            return SOURCE[word]

    assert_array_equal(word_features(["dog"], Lookup()).vectors, [[1, 2]])
    with pytest.raises(ValueError, match="'cat'"):
        word_features(["cat"], Lookup())


def test_all_missing_words_are_listed():
    source = defaultdict(lambda: [1, 1], SOURCE, zero=[0, 0], DOG=[7, 7])
    absent = ["zero", "Dog", *(f"x{i}" for i in range(50))]
    with pytest.raises(ValueError, match="52 word") as error:
        word_features(["ice", *absent], source)
    assert all(repr(word) in str(error.value) for word in absent)


@pytest.mark.parametrize("name", FORMATS)
def test_files_that_gensim_wrote(tmp_path, keyed, name, monkeypatch):
    monkeypatch.setattr(word_files, "_CHUNK_BYTES", 333)
    keyed.save_word2vec_format(str(tmp_path / name), **FORMATS[name])
    middle = [f"w{i}" for i in range(0, 200, 3)]
    for source in (tmp_path / name, keyed):
        space = word_features(["dog", "paris", "äes", 7, "Dog", *middle], source)
        expected = keyed[["dog", "Paris", "äes", "7", "Dog", *middle]]
        assert_array_equal(space.vectors, expected, strict=True)
        with pytest.raises(ValueError, match="2 word.*'cow', 'DOG'"):
            word_features(["cow", "DOG"], source)
        with pytest.raises(ValueError, match="1 word"):
            word_features(["cow"], source)


@pytest.mark.parametrize("name", [name for name in FORMATS if name != "glove.txt"])
def test_truncated_file(tmp_path, keyed, name):
    fname = tmp_path / name
    keyed.save_word2vec_format(str(fname), **FORMATS[name])
    fname.write_bytes(fname.read_bytes()[:5000])
    with pytest.raises(ValueError, match="Cannot read word vectors.* end"):
        word_features(["dog"], fname)


@pytest.mark.usefixtures("keyed")
@pytest.mark.parametrize(
    "content",
    [
        b"2 2\r\ncat 3 4 \r\ndog 1 2 \r\n",
        b"cat 3 4\ndog @home 5 6\n\xc3 7 8\ndog 1 2",
        b"2 2\ncat " + np.float32([3, 4]).tobytes() + b"\ndog \0\0\x80?\0\0\0@\n",
    ],
    ids=["fasttext", "glove", "word2vec-c"],
)
def test_quirks_of_other_writers(tmp_path, content):
    (tmp_path / "w").write_bytes(content)
    space = word_features(["dog", "cat"], tmp_path / "w")
    assert_array_equal(space.vectors, [[1, 2], [3, 4]])


def test_foreign_files(tmp_path, keyed):
    fname = tmp_path / "w"
    keyed.save(str(fname))
    with pytest.raises(ValueError, match="whole gensim"):
        word_features(["dog"], fname)
    for text, message in [("dog,1,2", "read_features"), ("a 1 2\ndog 1", "2 numbers")]:
        fname.write_text(text)
        with pytest.raises(ValueError, match=message):
            word_features(["dog"], fname)


@pytest.mark.parametrize("header", ["", "5 3\n", "\ufeff5 3\n"])
@pytest.mark.parametrize("gap", [" ", "\t"])
@pytest.mark.parametrize("first", range(3))
def test_phrases_in_text_files(tmp_path, header, gap, first):
    entries = [("ice cream", [7, 8, 9]), ("route 66", [4, 5, 6]), ("dog", [1, 2, 3])]
    entries = (
        entries[first:] + entries[:first] + [("route", [1, 1, 2]), ("ice", [3] * 3)]
    )
    lines = [gap.join([word, *map(str, vector)]) for word, vector in entries]
    (tmp_path / "w").write_text(header + "\n".join(lines), encoding="utf-8")
    for word, vector in entries:
        assert word_features([word], tmp_path / "w").vectors.tolist() == [vector]


def test_a_phrase_in_a_binary_file_gives_no_garbage(tmp_path):
    numbers = np.float32([1, 2, 3]).tobytes()
    (tmp_path / "w").write_bytes(b"2 3\nice cream " + numbers + b"\ndog " + numbers)
    with pytest.raises(ValueError, match="starts a phrase"):
        word_features(["ice"], tmp_path / "w")


def test_fasttext_model_reads_as_its_vec_file(tmp_path):
    models = pytest.importorskip("gensim.models")
    model = models.FastText([["dog", "cat"]], vector_size=4, min_count=1, bucket=50)
    model.wv.save_word2vec_format(str(tmp_path / "w.vec"))
    for source in (model.wv, tmp_path / "w.vec"):
        assert_array_equal(word_features(["Dog"], source).vectors[0], model.wv["dog"])
        with pytest.raises(ValueError, match="no vector.*'xqzzy'"):
            word_features(["dog", "xqzzy"], source)
