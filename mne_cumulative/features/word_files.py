"""Pick a few words out of a large word2vec, GloVe or fastText file.

Only the wanted entries are parsed; parsing all is nearly the whole of gensim's work.
"""

import bz2
import codecs
import gzip
import lzma
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import IO

import numpy as np

from .._progress import advance, bar
from ..inputs import label_key

_CHUNK_BYTES = 2**20
_FASTTEXT_MAGIC = (793712314).to_bytes(4, "little")
_NUMBER = re.compile(rb"[-+]?[\d.,]*\d[-+\deE.]*")
_OPENERS: dict[str, Callable] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}

_Entries = Iterator[tuple[bytes, bytes]]  # a first word, and what follows it


@bar("Reading word vectors")
def load_words(fname: Path, words: Iterable[str]) -> dict[str, np.ndarray]:
    """Return each spelling's first vector, until every word has an exact match."""
    if not fname.is_file():
        raise FileNotFoundError(f"There is no word vector file {fname}.")
    unseen, found = set(words), dict[str, np.ndarray]()
    starts = {word.casefold().partition(" ")[0] for word in unseen}
    unpack = _OPENERS.get(fname.suffix.lower(), nullcontext)
    try:
        size, done = fname.stat().st_size, 0
        with fname.open("rb") as raw, unpack(raw) as file:
            n_numbers, entries, parse = _open_entries(file)
            for count, (start, rest) in enumerate(entries):
                if not count % 10_000:
                    advance((raw.tell() - done) / size)
                    done = raw.tell()
                if _key(start).casefold() in starts:
                    word, vector = parse(start, rest, n_numbers)
                    found.setdefault(word, vector)
                    unseen.discard(word)
                    if not unseen:
                        break
    except (EOFError, OSError, ValueError, lzma.LZMAError, zlib.error) as error:
        raise ValueError(f"Cannot read word vectors from {fname}: {error}") from error
    return found


def _key(word: bytes) -> str:
    # word2vec's own tool cuts some long words in the middle of a character.
    return label_key(word.decode(errors="replace"))


def _open_entries(file: IO[bytes]) -> tuple[int, _Entries, Callable]:
    """Return the vectors' length, the entries and the function that parses one."""
    line = file.readline(_CHUNK_BYTES).removeprefix(codecs.BOM_UTF8)
    if line.startswith((b"\x80", _FASTTEXT_MAGIC)):
        raise ValueError(
            "it is a whole gensim or fastText model. If you trust it, load it with "
            "gensim and pass its vectors in place of the file name."
        )
    if re.fullmatch(rb"\s*\d+\s+\d+\s*", line):
        n_words, n_numbers = map(int, line.split())
        line = file.readline(_CHUNK_BYTES)
        # A binary entry can end in one number by chance, but not in several.
        if _count_numbers(line) < min(2, n_numbers):
            return n_numbers, _binary(file, line, n_words, n_numbers), _parse_binary
        return n_numbers, _text(chain([line], file), n_words), _parse_text
    if not _count_numbers(line):
        raise ValueError(
            "its first line is neither a word2vec header nor a word and numbers with "
            "spaces between. For a table, use read_features."
        )
    # A phrase such as "route 66" seems to have a number more than other lines.
    lines = [line, *islice(file, 20)]
    counts = [count for each in lines if (count := _count_numbers(each))]
    return max(counts, key=counts.count), _text(chain(lines, file), 0), _parse_text


def _count_numbers(line: bytes) -> int:
    """Count the numbers at the end of a line, after its first word."""
    return len(list(takewhile(_NUMBER.fullmatch, line.split()[:0:-1])))


def _text(lines: Iterable[bytes], n_words: int) -> _Entries:
    count = 0
    for line in lines:
        if len(entry := line.split(None, 1)) == 2:
            yield entry[0], entry[1]
        count += 1
    if count < n_words:
        raise EOFError(f"it ends after {count} of its {n_words} words.")


def _parse_text(start: bytes, rest: bytes, n_numbers: int) -> tuple[str, np.ndarray]:
    fields = [start, *rest.split()]
    if _count_numbers(b" ".join(fields)) < n_numbers:
        raise ValueError(f"the line of {_key(start)!r} lacks its {n_numbers} numbers.")
    word = _key(b" ".join(fields[:-n_numbers]))
    return word, np.array([float(field) for field in fields[-n_numbers:]], np.float32)


def _binary(file: IO[bytes], chunk: bytes, n_words: int, n_numbers: int) -> _Entries:
    start, n_bytes = 0, 1 + 4 * n_numbers
    for count in range(n_words):
        while (end := chunk.find(b" ", start)) < 0 or end + n_bytes > len(chunk):
            if not (more := file.read(_CHUNK_BYTES)):
                raise EOFError(f"it ends after {count} of its {n_words} words.")
            chunk, start = chunk[start:] + more, 0
        yield chunk[start:end], chunk[end + 1 : end + n_bytes]
        start = end + n_bytes


def _parse_binary(word: bytes, rest: bytes, n_numbers: int) -> tuple[str, np.ndarray]:
    vector = np.frombuffer(rest, "<f4", n_numbers)
    if not (np.abs(vector) < 1e9).all():  # letters, or floats read out of step
        raise ValueError(
            f"the entry of {_key(word)!r} is damaged, or starts a phrase. A binary "
            "file cannot hold words with spaces; save it as text."
        )
    return _key(word), vector
