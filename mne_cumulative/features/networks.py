"""Feature spaces from the layers of a torch network."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import mne
import numpy as np
from numpy.typing import ArrayLike
from PIL.Image import Image

from .._extras import import_extra
from .._progress import bar
from ..inputs import Labels, list_labels
from ._docs import fill_features_doc
from .images import Colour, Pictures, imagenet_input, list_images, read_image
from .origin import POOLINGS
from .space import Categories, FeatureSpace
from .targets import Components

if TYPE_CHECKING:
    import torch


@mne.verbose
@fill_features_doc
def network_features(
    model: "torch.nn.Module",
    images: Pictures,
    concepts: Labels | None = None,
    *,
    layers: str | Iterable[str],
    recurrent_pass: int | Mapping[str, int] = 0,
    pooling: str | None = "none",
    preprocess: Callable[[Image], ArrayLike] | None = None,
    background: Colour = "white",
    batch_size: int = 8,
    device: "str | torch.device | None" = None,
    n_components: Components = "all",
    categories: Categories | None = None,
    verbose: bool | str | int | None = None,
) -> dict[str, FeatureSpace]:
    """Get the responses of a torch network's layers to pictures.

    All layers come from one forward pass, which stops after the last of them.

    Parameters
    ----------
    model : torch.nn.Module
        The network, with its weights loaded. It runs in evaluation mode, and is
        left in the mode and on the device it came in.
    %(images)s
    layers : str | list of str
        Names from ``model.named_modules()``. Of a layer that returns several
        values, the first is taken.
    recurrent_pass : int | dict
        Which output to take of a layer that runs several times, counted from 0.
        A dict gives it by layer, with 0 for those left out.
    %(pooling)s
    preprocess : callable | None
        Turns an RGB ``PIL.Image.Image`` into the network's input, an array or
        tensor without a batch axis. None resizes to 224 x 224 without cropping and
        normalises with ImageNet's means and standard deviations.
    %(background)s
    %(batch_size)s
    %(device)s
    %(n_components)s
    %(categories)s
    %(verbose)s

    Returns
    -------
    features : dict of FeatureSpace
        For each layer, its outputs in float32, one row a picture.

    Examples
    --------
    >>> spaces = network_features(model, "stimuli", layers="layer4")  # doctest: +SKIP
    """
    import_extra("torch")
    import torch

    from .recorder import record_layers

    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, got {type(model).__name__}.")
    pooling = check_batches(batch_size, pooling)
    passes = check_passes(layers, recurrent_pass)
    paths, labels = list_images(images, concepts)
    # Finds bad categories now, rather than after the long part.
    template = FeatureSpace(np.zeros(len(labels)), labels, categories=categories)

    def load(batch: list[Path]) -> torch.Tensor:
        prepare = preprocess or imagenet_input
        pictures = (read_image(path, background) for path in batch)
        return torch.stack([torch.as_tensor(prepare(image)) for image in pictures])

    starts = range(0, len(paths), batch_size)
    batches = (load(paths[start : start + batch_size]) for start in starts)
    with bar("Pictures"):
        outputs = record_layers(model, batches, len(paths), passes, device, pooling)
    origin = dict(model=type(model).__name__, pooling=pooling)
    return {
        layer: template.replace(
            vectors=outputs[layer],
            n_components=n_components,
            origin=origin | dict(layer=layer) | ({"pass": str(n)} if n else {}),
        )
        for layer, n in passes.items()
    }


def check_batches(batch_size: int, pooling: str | None) -> str:
    """Refuse a bad batch size or pooling; return the pooling's name."""
    if batch_size < 1:
        raise ValueError(f"batch_size must be at least 1, got {batch_size!r}.")
    if pooling is not None and pooling not in POOLINGS:
        raise ValueError(f"pooling must be one of {list(POOLINGS)}, got {pooling!r}.")
    return pooling or "none"


def list_layers(layers: str | int | Iterable[str | int]) -> list[str]:
    """Return the names of one or more layers."""
    if isinstance(layers, str) or not isinstance(layers, Iterable):
        layers = [layers]
    if not (names := [str(layer) for layer in layers]):
        raise ValueError("layers is empty.")
    return names


def check_passes(
    layers: str | Iterable[str], recurrent_pass: int | Mapping[str, int]
) -> dict[str, int]:
    """Get the pass to record for each layer."""
    names = list_layers(layers)
    if not isinstance(recurrent_pass, Mapping):
        recurrent_pass = dict.fromkeys(names, recurrent_pass)
    if unknown := [name for name in recurrent_pass if name not in names]:
        raise ValueError(f"recurrent_pass has {list_labels(unknown)}, not in layers.")
    passes = {name: recurrent_pass.get(name, 0) for name in names}
    for index in passes.values():
        if not isinstance(index, int | np.integer) or index < 0:
            raise ValueError(f"recurrent_pass counts from 0, got {index!r}.")
    return passes
