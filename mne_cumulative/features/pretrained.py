"""Feature spaces from Hugging Face models of pictures and of text."""

from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING

import mne
import numpy as np
from PIL import Image

from .._extras import import_extra
from .._files import PathLike
from .._progress import advance, bar
from ..inputs import Labels, as_labels, is_missing, label_key, list_labels
from ._docs import fill_features_doc
from .images import Colour, Pictures, list_images, read_image
from .networks import check_batches, list_layers
from .space import Categories, FeatureSpace
from .targets import Components

if TYPE_CHECKING:
    import torch

    from .hub import Encoder


@mne.verbose
@fill_features_doc
def pretrained_features(
    model: PathLike,
    *,
    images: Pictures | None = None,
    texts: Labels | Mapping[Hashable, str] | None = None,
    concepts: Labels | None = None,
    layers: str | int | Iterable[str | int] = "last",
    pooling: str | None = "mean",
    revision: str | None = None,
    background: Colour = "white",
    batch_size: int | None = None,
    device: "str | torch.device | None" = None,
    n_components: Components = None,
    categories: Categories | None = None,
    verbose: bool | str | int | None = None,
) -> dict[str, FeatureSpace]:
    """Get a Hugging Face model's responses to pictures, words or sentences.

    The model's own preprocessing or tokenizer is used. Texts are never padded or
    cut, and code that comes with a model is never run.

    Parameters
    ----------
    %(pretrained)s
    images : path-like | list of path-like | None
        The pictures, as for :func:`network_features`.
    texts : list of str | dict | None
        Or the words or sentences; a dict has the text for each concept.
    concepts : array-like | None
        The concept of each picture or text. None makes each distinct text its own
        concept, and names pictures after their folders.
    layers : str | int | list
        ``"last"`` is the model's output. Numbers are its hidden states, from 0 for
        the input to the first block. :func:`pretrained_layers` lists them.
    %(pooling)s
    %(revision)s
    %(background)s
    batch_size : int | None
        The number of stimuli in a forward pass. None is 8 pictures or 64 texts.
    %(device)s
    %(n_components)s
    %(categories)s
    %(verbose)s

    Returns
    -------
    features : dict of FeatureSpace
        For each layer, by its name as text, one float32 row a stimulus. Each
        space's ``origin`` has the model, revision, layer and pooling.

    Examples
    --------
    >>> pretrained_features("gpt2", texts=["dog", "saw"])  # doctest: +SKIP
    {'last': <FeatureSpace | 2 concepts, 768 features>}
    """
    if (images is None) == (texts is None):
        raise ValueError("Give either images or texts.")
    if batch_size is None:
        batch_size = 64 if images is None else 8
    pooling = check_batches(batch_size, pooling)
    names = list_layers(layers)
    if images is None:
        sentences, labels = _list_texts(texts, concepts)
    else:
        paths, labels = list_images(images, concepts)
    # Finds bad categories now, rather than after the long part.
    template = FeatureSpace(np.zeros(len(labels)), labels, categories=categories)
    encoder = _load(model, revision, images is not None, device)
    from .recorder import Responses

    if pooling == "cls" and not encoder.has_class_token:
        raise ValueError(f'{model} has no class token. Use pooling="mean".')
    if images is None:
        parts, batches = encoder.tokenize(sentences, batch_size, pooling == "none")
    else:
        rows = range(len(paths))
        parts = [list(rows[start : start + batch_size]) for start in rows[::batch_size]]
        pictures = ([read_image(paths[r], background) for r in part] for part in parts)
        batches = map(encoder.prepare, pictures)
    responses = Responses(len(labels), pooling)
    with bar("Stimuli"):
        for part, inputs in zip(parts, batches, strict=True):
            for name, state in encoder.respond(inputs, names).items():
                responses.store(name, part, state)
            advance(1 / len(parts))
    return {
        name: template.replace(
            vectors=vectors,
            n_components=n_components,
            origin=encoder.origin | dict(layer=name, pooling=pooling),
        )
        for name, vectors in responses.finish().items()
    }


@fill_features_doc
def pretrained_layers(
    model: PathLike, *, revision: str | None = None
) -> dict[str, tuple[int, ...]]:
    """List the layers that :func:`pretrained_features` can take from a model.

    Parameters
    ----------
    %(pretrained)s
    %(revision)s

    Returns
    -------
    layers : dict
        For each layer's name, the shape of its response to one picture or word.

    Examples
    --------
    >>> pretrained_layers("microsoft/resnet-50")["last"]  # doctest: +SKIP
    (2048, 7, 7)
    """
    encoder = _load(model, revision, None, None)
    if encoder.takes_pictures:
        inputs = encoder.prepare([Image.new("RGB", (224, 224))])
    else:
        inputs = encoder.processor(["a"], return_tensors="pt")
    return {
        name: tuple(state.shape[1:]) for name, state in encoder.respond(inputs).items()
    }


def _load(
    model: PathLike,
    revision: str | None,
    pictures: bool | None,
    device: "str | torch.device | None",
) -> "Encoder":
    import_extra("torch")
    import_extra("transformers")
    from .hub import Encoder

    return Encoder(model, revision, pictures, device)


def _list_texts(
    texts: Labels | Mapping[Hashable, str] | None, concepts: Labels | None
) -> tuple[list[str], np.ndarray]:
    """Return the texts, and each one's concept."""
    if isinstance(texts, Mapping):
        if concepts is not None:
            raise ValueError("A dict of texts names its concepts; leave concepts out.")
        concepts, texts = list(texts), list(texts.values())
    if isinstance(texts, str) or texts is None or not len(given := list(texts)):
        raise ValueError("texts must be a list of words or sentences, or a dict.")
    if blank := [row for row, text in enumerate(given) if is_missing(text)]:
        raise ValueError(f"texts has no text at the positions {list_labels(blank)}.")
    # A stray space or a decomposed accent would change the tokens.
    sentences = [label_key(text) for text in given]
    if concepts is None:
        concepts = sentences = list(dict.fromkeys(sentences))
    if len(concepts) != len(sentences):
        raise ValueError(
            f"There are {len(sentences)} texts but {len(concepts)} concepts."
        )
    return sentences, as_labels(concepts)
