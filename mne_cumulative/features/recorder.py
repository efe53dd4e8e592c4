"""Record a torch network's layers. Importing this loads torch."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from difflib import get_close_matches
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from .._progress import advance
from .._resources import check_memory
from ..inputs import list_labels


def record_layers(
    model: nn.Module,
    batches: Iterable[Tensor],
    n_images: int,
    passes: dict[str, int],
    device: str | torch.device | None = None,
    pooling: str = "none",
) -> dict[str, np.ndarray]:
    """Run the batches; return a read-only (n_images, n_units) array for each layer."""
    modules = dict(model.named_modules(remove_duplicate=False))
    if isinstance(model, nn.DataParallel):  # its replicas would race to record
        model = model.module
        modules |= dict(model.named_modules(remove_duplicate=False))
    for name in (name for name in passes if name not in modules):
        similar = get_close_matches(name, modules, 8) or list(modules)[1:]
        raise ValueError(
            f"The model has no layer {name!r}. It has {list_labels(similar)}; "
            "model.named_modules() lists all."
        )
    recorder = _Recorder(passes, Responses(n_images, pooling))
    with ExitStack() as stack, torch.no_grad(), _evaluating(model, device) as like:
        for name in passes:
            hook = partial(recorder.record, name)
            stack.enter_context(modules[name].register_forward_hook(hook))
        for batch in batches:
            # The first picture goes alone, which shows the axis that grows with more.
            for part in [batch] if recorder.rows else batch.tensor_split([1]):
                if len(part):
                    recorder.run(model, part.to(like))
            advance(len(batch) / n_images)
    return recorder.responses.finish()


class Responses:
    """Pools layers' responses into one array a layer, batch after batch."""

    def __init__(self, n_stimuli: int, pooling: str) -> None:
        self.n_stimuli, self.pooling = n_stimuli, pooling
        self.arrays: dict[str, np.ndarray] = {}

    def store(self, name: str, rows: Sequence[int], response: Tensor) -> None:
        """Keep the response of a layer, whose first axis has these stimuli."""
        pooled = self._pool(name, response).reshape(len(rows), -1)
        if name not in self.arrays:
            shape = self.n_stimuli, pooled.shape[1]
            # The earlier layers' arrays are not filled yet, so they still look free.
            n_bytes = sum(array.nbytes for array in self.arrays.values())
            check_memory(
                n_bytes + 4 * shape[0] * shape[1],
                f"The responses to {self.n_stimuli} stimuli",
                "Take fewer layers or stimuli at a time, or pool.",
            )
            self.arrays[name] = np.empty(shape, np.float32)
        self.arrays[name][rows] = pooled.float().numpy(force=True)

    def _pool(self, name: str, response: Tensor) -> Tensor:
        """Reduce (stimuli, tokens, width) or (stimuli, channels, height, width)."""
        if self.pooling == "none" or response.ndim < 3:
            return response
        if self.pooling == "mean":
            return response.mean(
                1 if response.ndim == 3 else [*range(2, response.ndim)]
            )
        if response.ndim > 3:
            raise ValueError(
                f"Layer {name!r} has positions, not tokens, so no {self.pooling!r} "
                'token. Use pooling="mean".'
            )
        return response[:, 0 if self.pooling == "cls" else -1]

    def finish(self) -> dict[str, np.ndarray]:
        """Return the arrays, read-only so that `FeatureSpace` need not copy them."""
        for array in self.arrays.values():
            array.flags.writeable = False
        return self.arrays


@contextmanager
def _evaluating(
    model: nn.Module, device: str | torch.device | None
) -> Iterator[Tensor]:
    """Put a model in evaluation mode on a device; yield a tensor like its weights."""
    weights = (tensor for tensor in model.parameters() if tensor.is_floating_point())
    like = next(weights, torch.empty(0)).new_empty(0)
    modes = {module: module.training for module in model.modules()}
    try:
        model.eval().to(device)
        yield like.to(device)
    finally:
        model.to(None if device is None else like.device)
        for module, training in modes.items():
            module.training = training


class _AllRecorded(Exception):
    """Ends a forward pass whose remaining layers are not needed."""


class _Recorder:
    """Takes layers' outputs from hooks, in the wanted passes."""

    def __init__(self, passes: dict[str, int], responses: Responses) -> None:
        self.passes, self.responses = passes, responses
        self.alone: dict[str, torch.Size] = {}  # each layer's shape for one picture
        self.rows = range(0)

    def _waiting(self) -> list[str]:
        return [name for name, n in self.calls.items() if n <= self.passes[name]]

    def run(self, model: nn.Module, batch: Tensor) -> None:
        """Record the next rows."""
        self.rows = range(self.rows.stop, self.rows.stop + len(batch))
        self.calls: dict[str, int] = dict.fromkeys(self.passes, 0)
        with suppress(_AllRecorded):
            model(batch)
        for name in self._waiting():
            raise ValueError(
                f"Layer {name!r} runs {self.calls[name]} time(s) in a forward pass, "
                f"so it has no pass {self.passes[name]}."
            )

    def record(self, name: str, module: object, inputs: object, output: object) -> None:
        """Copy an output at once, since the next layer may work in place."""
        self.calls[name] += 1
        if self.calls[name] != self.passes[name] + 1:
            return
        while isinstance(output, tuple | list | Mapping) and output:
            output = next(
                iter(output.values() if isinstance(output, Mapping) else output)
            )
        if not isinstance(output, Tensor):
            raise ValueError(f"Layer {name!r} must give a tensor, got {type(output)}.")
        self.responses.store(name, self.rows, self._pictures_first(name, output))
        if not self._waiting():
            raise _AllRecorded

    def _pictures_first(self, name: str, output: Tensor) -> Tensor:
        """Move the pictures' axis, which torch's transformers put second, in front."""
        alone, n = self.alone.setdefault(name, output.shape), len(self.rows)
        sizes = list(zip(alone, output.shape, strict=False))
        if (1, n) in sizes:
            output = output.movedim(sizes.index((1, n)), 0)
        elif n == 1:  # the model squeezed it away
            output = output[None]
        if output.shape[:1] != (n,) or output.numel() != n * alone.numel():
            raise ValueError(
                f"Layer {name!r} must have the pictures on its first axis or another, "
                f"all of one size; it gives {tuple(alone)} for one picture and "
                f"{tuple(output.shape)} for {n}."
            )
        return output
