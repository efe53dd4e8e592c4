"""Pick a few words out of a large word2vec, GloVe or fastText file."""

import zlib
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

from .._extras import import_extra
from ..inputs import label_key

_CHUNK_BYTES = 2**20
_FASTTEXT_MAGIC = (793712314).to_bytes(4, "little")


def load_words(fname: Path, words: Iterable[str]) -> Any:
    """Get gensim KeyedVectors with the file's entries for these words, in any case.

    Parsing numbers is nearly all of gensim's work, so the file is first cut down
    to the entries that matter, by their words alone.
    """
    if not fname.is_file():
        raise FileNotFoundError(f"There is no word vector file {fname}.")
    gensim = import_extra("gensim")
    try:
        with gensim.utils.open(str(fname.resolve()), "rb") as file:
            n_dimensions, binary, entries = _open_entries(file)
            kept = _keep(entries, set(words), None if binary else n_dimensions)
        with TemporaryDirectory() as folder:
            excerpt = Path(folder, "excerpt")
            header = f"{len(kept)} {n_dimensions}\n".encode()
            excerpt.write_bytes(header + b"".join(kept))
            return gensim.models.KeyedVectors.load_word2vec_format(
                str(excerpt), binary=binary, unicode_errors="replace"
            )
    except (EOFError, OSError, ValueError, zlib.error) as error:
        raise ValueError(f"Cannot read word vectors from {fname}: {error}") from error


def _keep(
    entries: Iterator[tuple[bytes, bytes]], words: set[str], n_numbers: int | None
) -> list[bytes]:
    """Keep each spelling's first entry, until every word has an exact match."""
    folded = {word.casefold() for word in words}
    unseen, kept = set(words), dict[str, bytes]()
    for word, entry in entries:
        # word2vec's own tool cuts some long words in the middle of a character.
        key = label_key(word.decode(errors="replace"))
        if key.casefold() not in folded:
            continue
        if n_numbers is not None and _count_numbers(entry) != n_numbers:
            if len(entry.split()) > n_numbers + 1 and not _count_numbers(entry):
                continue  # GloVe has a few "words" with spaces in them
            raise ValueError(f"the line of {key!r} does not hold {n_numbers} numbers.")
        kept.setdefault(key, entry)
        unseen.discard(key)
        if not unseen:
            break
    return list(kept.values())


def _open_entries(file: BinaryIO) -> tuple[int, bool, Iterator[tuple[bytes, bytes]]]:
    """Get the vectors' length, whether they are binary, and each word and entry."""
    line = file.readline(_CHUNK_BYTES)
    if line.startswith((b"\x80", _FASTTEXT_MAGIC)):
        raise ValueError(
            "it is a whole gensim or fastText model. If you trust it, load it with "
            "gensim and pass its vectors in place of the file name."
        )
    fields = line.split()
    if len(fields) == 2 and all(field.isdigit() for field in fields):
        n_words, n_dimensions = map(int, fields)
        line = file.readline(_CHUNK_BYTES)
        # A binary entry can pass for one number by chance, but not for several.
        if _count_numbers(line) < min(2, n_dimensions):
            return n_dimensions, True, _binary(file, line, n_words, n_dimensions)
    else:
        n_words, n_dimensions = 0, _count_numbers(line)
    if not n_dimensions:
        raise ValueError(
            "its first line is neither a word2vec header nor a word and numbers with "
            "spaces between. For a table, use read_features."
        )
    return n_dimensions, False, _text(chain([line], file), n_words)


def _count_numbers(line: bytes) -> int:
    """Count the numbers after a line's first word; 0 if anything else is there."""
    try:
        return len([float(field) for field in line.rstrip().split(b" ")[1:]])
    except ValueError:
        return 0


def _text(lines: Iterable[bytes], n_words: int) -> Iterator[tuple[bytes, bytes]]:
    count = 0
    for line in lines:
        count += 1
        end = line.find(b" ")
        if end > 0:
            yield line[:end], line
    if count < n_words:
        raise EOFError(f"it ends after {count} of its {n_words} words.")


def _binary(
    file: BinaryIO, chunk: bytes, n_words: int, n_dimensions: int
) -> Iterator[tuple[bytes, bytes]]:
    start, n_bytes = 0, 1 + 4 * n_dimensions
    for count in range(n_words):
        while (end := chunk.find(b" ", start)) < 0 or end + n_bytes > len(chunk):
            more = file.read(_CHUNK_BYTES)
            if not more:
                raise EOFError(f"it ends after {count} of its {n_words} words.")
            chunk, start = chunk[start:] + more, 0
        yield chunk[start:end], chunk[start : end + n_bytes]
        start = end + n_bytes
