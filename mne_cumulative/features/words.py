"""Feature spaces from word vectors."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from .._files import PathLike
from ..inputs import Labels, as_labels, label_key, list_labels
from ..inputs.labels import find_labels
from ._docs import fill_features_doc
from .space import Categories, FeatureSpace
from .targets import Components
from .word_files import load_words


class _Lookup(Protocol):
    def __getitem__(self, word: str, /) -> ArrayLike: ...


@fill_features_doc
def word_features(
    concepts: Labels,
    source: PathLike | _Lookup,
    *,
    words: Mapping[Any, str | Iterable[str]] | None = None,
    n_components: Components = None,
    categories: Categories | None = None,
) -> FeatureSpace:
    """Look up a word vector for each concept.

    Parameters
    ----------
    concepts : array-like, shape (n_concepts,)
        The concepts. Repeats are dropped, so a metadata column will do.
    source : path-like | mapping
        A word2vec (text or binary), GloVe or fastText ``.vec`` file, which may be
        compressed; only the wanted words are loaded. Or any object that
        maps words to vectors, such as a dict or gensim's ``KeyedVectors``.
    words : dict | None
        The word to look up for a concept, where that is not its label: a
        translation, a phrase as the source spells it (``"ice_cream"``), or a list
        of words, whose vectors are averaged.
    %(n_components)s
    %(categories)s

    Returns
    -------
    %(space)s

    Notes
    -----
    A word is matched exactly if it can be, and else ignoring case where only one
    entry then fits. Words without a vector are all listed in one error.

    Examples
    --------
    >>> word_features(["koira"], dict(dog=[0.1, 0.9]), words=dict(koira="dog"))
    <FeatureSpace | 1 concepts, 2 features>
    """
    labels = list({label_key(c): c for c in as_labels(concepts).tolist()}.values())
    if not labels:
        raise ValueError("concepts is empty.")
    phrases = _spell(labels, words or {})
    wanted = list(dict.fromkeys(word for phrase in phrases for word in phrase))
    origin = {}
    if isinstance(source, str | os.PathLike):
        origin["model"] = Path(source).name
        source = load_words(Path(source).expanduser(), wanted)
    found = _look_up(wanted, source)
    if missing := [word for word in wanted if word not in found]:
        raise ValueError(
            f"There is no vector, or only zeros, for {len(missing)} word(s): "
            f"{list_labels(missing, len(missing))}. Give other spellings with the "
            "option words, as in {'ice cream': 'ice_cream'} or "
            "{'ice cream': ['ice', 'cream']}."
        )
    shapes = {vector.shape for vector in found.values()}
    if len(shapes) > 1 or len(next(iter(shapes))) != 1:
        raise ValueError(
            f"source must give 1-D vectors of one length, got shapes {sorted(shapes)}."
        )
    vectors = [np.mean([found[word] for word in phrase], axis=0) for phrase in phrases]
    return FeatureSpace(
        vectors, labels, n_components=n_components, categories=categories, origin=origin
    )


def _spell(labels: list[object], words: Mapping[Any, Any]) -> list[list[str]]:
    """Get the words that stand for each concept."""
    given = list(words.values())
    phrases = []
    for label, index in zip(labels, find_labels(labels, words), strict=True):
        phrase = label if index < 0 else given[index]
        if isinstance(phrase, str) or not isinstance(phrase, Iterable):
            phrase = [phrase]
        phrases.append([label_key(word) for word in phrase])
        if not phrases[-1]:
            raise ValueError(f"words has an empty list for {label!r}.")
    return phrases


def _look_up(words: list[str], source: _Lookup) -> dict[str, np.ndarray]:
    """Get the vectors of those words that have one."""
    if not hasattr(source, "__getitem__"):
        raise TypeError(
            "source must be a file name or map words to vectors, got "
            f"{type(source).__name__}. For a gensim model, pass model.wv."
        )
    # Asking first keeps a defaultdict, or fastText's subwords, from making one up.
    vocabulary: Any = getattr(source, "key_to_index", source)
    found = {}
    for word in words:
        if not hasattr(vocabulary, "__contains__") or word in vocabulary:
            with suppress(KeyError):
                found[word] = np.asarray(source[word])
    others = [word for word in words if word not in found]
    if others and hasattr(vocabulary, "keys"):
        keys = list(vocabulary.keys())
        for word, index in zip(others, find_labels(others, keys), strict=True):
            if index >= 0:
                found[word] = np.asarray(source[keys[index]])
    return {word: vector for word, vector in found.items() if vector.any()}
