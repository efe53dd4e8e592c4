"""Feature spaces from the layers of a torch network."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any, Literal

import mne
import numpy as np

from .._extras import import_extra
from .._resources import check_memory, progress
from ..inputs import list_labels
from .images import imagenet_input, list_images, read_image
from .space import FeatureSpace


@mne.verbose
def network_features(
    model: Any,
    images: Any,
    concepts: Any = None,
    *,
    layers: str | Iterable[str],
    recurrent_pass: int | Mapping[str, int] = 0,
    preprocess: Callable[[Any], Any] | None = None,
    background: str | tuple[int, int, int] = "white",
    batch_size: int = 8,
    device: Any = None,
    n_components: int | Literal["all"] | None = "all",
    categories: Mapping[Any, str] | None = None,
    verbose: bool | str | int | None = None,
) -> dict[str, FeatureSpace]:
    """Get the responses of a torch network's layers to pictures.

    All layers come from one forward pass, which stops after the last of them.

    Parameters
    ----------
    model : torch.nn.Module
        The network, with its weights loaded. It runs in evaluation mode, and is
        left in the mode and on the device it came in.
    images : path-like | list of path-like
        A folder that holds a folder of pictures per concept, or one picture named
        after each concept; or a list of picture files or of concepts' folders.
    concepts : array-like | None
        For a list, the concept of each entry; folders default to their names. For
        one folder, the concepts to take from it; None takes all.
    layers : str | list of str
        Names from ``model.named_modules()``. Of a layer that returns several
        values, the first is taken.
    recurrent_pass : int | dict
        Which output to take of a layer that runs several times, counted from 0.
        A dict gives it by layer, with 0 for those left out.
    preprocess : callable | None
        Turns an RGB ``PIL.Image.Image`` into the network's input, an array or
        tensor without a batch axis. None resizes to 224 x 224 without cropping and
        normalises with ImageNet's means and standard deviations.
    background : str | tuple of int
        The colour behind transparent pixels, as a name or RGB from 0 to 255.
    batch_size : int
        The number of pictures in a forward pass.
    device : str | torch.device | None
        Where to run, such as ``"cuda"``. None is where the model is.
    n_components : int | "all" | None
        The number of principal components to keep; see :class:`FeatureSpace`.
    categories : dict | None
        Each concept's category.
    %(verbose)s

    Returns
    -------
    features : dict of FeatureSpace
        For each layer, its flattened outputs in float32, one row a picture.

    See Also
    --------
    cornet_features
    """
    torch = import_extra("torch")
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, got {type(model).__name__}.")
    if batch_size < 1:
        raise ValueError(f"batch_size must be at least 1, got {batch_size!r}.")
    passes = check_passes(layers, recurrent_pass)
    paths, labels = list_images(images, concepts)
    # Finds bad categories now, rather than after the long part.
    FeatureSpace(np.zeros(len(labels)), labels, categories=categories)

    def load(batch: list[Path]) -> Any:
        prepare = preprocess or imagenet_input
        pictures = (read_image(path, background) for path in batch)
        return torch.stack([torch.as_tensor(prepare(image)) for image in pictures])

    starts = range(0, len(paths), batch_size)
    batches = (load(paths[start : start + batch_size]) for start in starts)
    outputs = record_layers(
        model, progress(batches, len(starts), "Pictures"), len(paths), passes, device
    )
    return {
        layer: FeatureSpace(
            outputs[layer], labels, n_components=n_components, categories=categories
        )
        for layer in passes
    }


def check_passes(
    layers: str | Iterable[str], recurrent_pass: int | Mapping[str, int]
) -> dict[str, int]:
    """Get the pass to record for each layer."""
    names = [layers] if isinstance(layers, str) else list(layers)
    if not names:
        raise ValueError("layers is empty.")
    if not isinstance(recurrent_pass, Mapping):
        recurrent_pass = dict.fromkeys(names, recurrent_pass)
    if unknown := [name for name in recurrent_pass if name not in names]:
        raise ValueError(f"recurrent_pass has {list_labels(unknown)}, not in layers.")
    passes = {name: recurrent_pass.get(name, 0) for name in names}
    for index in passes.values():
        if not isinstance(index, int | np.integer) or index < 0:
            raise ValueError(f"recurrent_pass counts from 0, got {index!r}.")
    return passes


def record_layers(
    model: Any,
    batches: Iterable[Any],
    n_images: int,
    passes: dict[str, int],
    device: Any = None,
) -> dict[str, np.ndarray]:
    """Run the batches; get a read-only (n_images, n_units) array for each layer."""
    import torch

    modules = dict(model.named_modules(remove_duplicate=False))
    if isinstance(model, torch.nn.DataParallel):  # its replicas would race to record
        model = model.module
        modules |= dict(model.named_modules(remove_duplicate=False))
    for name in passes:
        if name not in modules:
            similar = get_close_matches(name, modules, 8) or list(modules)[1:]
            raise ValueError(
                f"The model has no layer {name!r}. It has {list_labels(similar)}; "
                "model.named_modules() lists all."
            )
    recorder = _Recorder(passes, n_images)
    with ExitStack() as stack:
        device, dtype = stack.enter_context(_evaluating(model, device))
        for name in passes:
            hook = partial(recorder.record, name)
            stack.enter_context(modules[name].register_forward_hook(hook))
        with torch.no_grad():
            for batch in batches:
                recorder.run(model, batch.to(device, dtype))
    for array in recorder.arrays.values():
        array.flags.writeable = False  # so that FeatureSpace need not copy it
    return recorder.arrays


@contextmanager
def _evaluating(model: Any, device: Any) -> Iterator[tuple[Any, Any]]:
    """Put a model in evaluation mode on a device; yield its device and dtype."""
    import torch

    weights = (tensor for tensor in model.parameters() if tensor.is_floating_point())
    sample = next(weights, torch.empty(0))
    home, dtype = sample.device, sample.dtype
    modes = {module: module.training for module in model.modules()}
    try:
        model.eval()
        if device is not None:
            model.to(device)
        yield (home if device is None else device), dtype
    finally:
        if device is not None:
            model.to(home)
        for module, training in modes.items():
            module.training = training


class _AllRecorded(Exception):
    """Ends a forward pass whose remaining layers are not needed."""


class _Recorder:
    """Copies layers' outputs into one array a layer, batch after batch."""

    def __init__(self, passes: dict[str, int], n_images: int) -> None:
        self.passes = passes
        self.n_images = n_images
        self.arrays: dict[str, np.ndarray] = {}
        self.rows = range(0)
        self.calls: dict[str, int] = {}

    def _waiting(self) -> list[str]:
        return [name for name, n in self.calls.items() if n <= self.passes[name]]

    def run(self, model: Any, batch: Any) -> None:
        """Record the next rows."""
        self.rows = range(self.rows.stop, self.rows.stop + len(batch))
        self.calls = dict.fromkeys(self.passes, 0)
        with suppress(_AllRecorded):
            model(batch)
        for name in self._waiting():
            raise ValueError(
                f"Layer {name!r} runs {self.calls[name]} time(s) in a forward pass, "
                f"so it has no pass {self.passes[name]}."
            )

    def record(self, name: str, module: Any, inputs: Any, output: Any) -> None:
        """Copy an output at once, since the next layer may work in place."""
        import torch

        self.calls[name] += 1
        if self.calls[name] != self.passes[name] + 1:
            return
        while isinstance(output, tuple | list | Mapping) and output:
            values = output.values() if isinstance(output, Mapping) else output
            output = next(iter(values))
        if not torch.is_tensor(output) or output.shape[:1] != (len(self.rows),):
            raise ValueError(
                f"Layer {name!r} must give a tensor with the {len(self.rows)} pictures "
                f"on its first axis, got {getattr(output, 'shape', type(output))}."
            )
        rows = self._array(name, output[0].numel())[self.rows.start : self.rows.stop]
        torch.from_numpy(rows).view(output.shape).copy_(output)
        if not self._waiting():
            raise _AllRecorded

    def _array(self, name: str, n_units: int) -> np.ndarray:
        if name not in self.arrays:
            # The earlier layers' arrays are not filled yet, so they still look free.
            n_bytes = sum(array.nbytes for array in self.arrays.values())
            check_memory(
                n_bytes + 4 * self.n_images * n_units,
                f"The responses to {self.n_images} pictures",
                "Take fewer layers or pictures at a time.",
            )
            self.arrays[name] = np.empty((self.n_images, n_units), np.float32)
        if self.arrays[name].shape[1] != n_units:
            raise ValueError(
                f"The size of layer {name!r} differs between pictures; preprocess "
                "must give them all one size."
            )
        return self.arrays[name]
