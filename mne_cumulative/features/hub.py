"""Load and run a Hugging Face model. Importing this loads torch and transformers."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from logging import INFO
from pathlib import Path
from typing import Any

import huggingface_hub
import torch
import transformers
from huggingface_hub import errors
from mne.utils import logger
from PIL.Image import Image
from torch import Tensor

from .._files import PathLike
from .._folder import file_digest
from ..inputs import list_labels

Inputs = Mapping[str, Tensor]
# Parts that no hidden state depends on, and that checkpoints often lack
_UNUSED = {"pooler", "mask_token"}
_INPUTS = {True: "pixel_values", False: "input_ids"}


class Encoder:
    """The part of a model that takes pictures, or text, with its preprocessing."""

    def __init__(
        self,
        model: PathLike,
        revision: str | None,
        pictures: bool | None,
        device: str | torch.device | None,
    ) -> None:
        source, self.origin = _locate(model, revision)
        options: dict[str, Any] = dict(trust_remote_code=False)
        options["revision"] = self.origin["revision"]
        with _loading(model):
            network, report = transformers.AutoModel.from_pretrained(
                source, dtype=torch.float32, output_loading_info=True, **options
            )
            part, kind = _choose_part(network, pictures)
            # By identity, as a part names its weights differently from the whole.
            used = {id(weights) for weights in part.parameters()}
            if lacking := [
                name
                for name, weights in network.named_parameters()
                if name in report["missing_keys"]
                and id(weights) in used
                and _UNUSED.isdisjoint(name.split("."))
            ]:
                raise ValueError(f"Its weights lack {list_labels(lacking, 3)}.")
            if pictures is None:
                pictures = kind == _INPUTS[True]
            if kind != _INPUTS[pictures]:
                what = "pictures" if pictures else "text"
                raise ValueError(f"It does not take {what}, but {kind}.")
            auto = (
                transformers.AutoImageProcessor
                if pictures
                else transformers.AutoTokenizer
            )
            self.processor = auto.from_pretrained(source, **options)
        self.takes_pictures = pictures
        self.device = device
        self.network = part.to(device).eval()

    @property
    def has_class_token(self) -> bool:
        """Whether the first token is one that stands for the whole stimulus."""
        if not self.takes_pictures:
            return self.processor("a")["input_ids"][0] == self.processor.cls_token_id
        names = (name for name, _ in self.network.named_parameters())
        return any(name.endswith(("cls_token", "class_embedding")) for name in names)

    def prepare(self, pictures: list[Image]) -> Inputs:
        """Return the network's input for RGB pictures."""
        inputs = self.processor(images=pictures, return_tensors="pt")
        # Convolutions run faster with the channels last.
        pixels = inputs["pixel_values"].contiguous(memory_format=torch.channels_last)
        return {**inputs, "pixel_values": pixels}

    def tokenize(
        self, texts: list[str], batch_size: int, same_length: bool
    ) -> tuple[list[list[int]], Iterator[Inputs]]:
        """Return batches' rows and inputs. Texts of one length need no padding."""
        tokens = self.processor(texts, verbose=False)
        positions = getattr(self.network.config, "max_position_embeddings", 0)
        most = min(self.processor.model_max_length, max(positions, 0) or 10**9)
        meaningless = set(self.processor.all_special_ids)
        by_length = defaultdict(list)
        for row, ids in enumerate(tokens["input_ids"]):
            if len(ids) > most:
                raise ValueError(
                    f"The text that starts {texts[row][:40]!r} has {len(ids)} tokens, "
                    f"and the model takes {most}."
                )
            if meaningless.issuperset(ids):
                raise ValueError(
                    f"The model's tokenizer knows no part of {texts[row]!r}."
                )
            by_length[len(ids)].append(row)
        if same_length and len(by_length) > 1:
            raise ValueError(
                f"The texts have {min(by_length)} to {max(by_length)} tokens, so "
                'without pooling their vectors differ in length. Use "mean".'
            )
        parts = [
            rows[start : start + batch_size]
            for rows in by_length.values()
            for start in range(0, len(rows), batch_size)
        ]
        return parts, (
            {key: torch.tensor([tokens[key][row] for row in part]) for key in tokens}
            for part in parts
        )

    def respond(self, inputs: Inputs, layers: Sequence[str] = ()) -> dict[str, Tensor]:
        """Return the responses of these layers, or else of all."""
        inputs = {name: tensor.to(self.device) for name, tensor in inputs.items()}
        with torch.no_grad():
            output = self.network(
                **inputs, output_hidden_states=set(layers) != {"last"}
            )
        states = {str(n): state for n, state in enumerate(output.hidden_states or ())}
        states["last"] = output.last_hidden_state
        if unknown := [name for name in layers if name not in states]:
            raise ValueError(
                f"{self.origin['model']} has no layer {unknown[0]!r}. It has 0 to "
                f"{len(states) - 2} and 'last'."
            )
        return {name: states[name] for name in layers or states}


def _choose_part(
    network: torch.nn.Module, pictures: bool | None
) -> tuple[torch.nn.Module, str]:
    """Return the part of a network that encodes the stimuli, and its input's name."""
    tower = "text_model" if pictures is False else "vision_model"
    if hasattr(network, tower):  # as in CLIP
        return getattr(network, tower), _INPUTS[pictures is not False]
    if hasattr(network, "encoder") and hasattr(network, "decoder"):  # as in T5
        return network.encoder, network.main_input_name
    return network, network.main_input_name


def _locate(model: PathLike, revision: str | None) -> tuple[str, dict[str, str]]:
    """Return what transformers is to load, and the model's name and exact revision."""
    if (folder := Path(model).expanduser()).is_dir():
        if revision is not None:
            raise ValueError(f"{folder} is a folder, which has no revisions to choose.")
        if not (folder / "config.json").is_file():
            raise FileNotFoundError(f"{folder} holds no model: it has no config.json.")
        files = sorted(folder.glob("*.safetensors")) or sorted(folder.glob("*.bin"))
        digest = hashlib.sha256("".join(map(file_digest, files)).encode()).hexdigest()
        return str(folder), dict(
            model=folder.resolve().name, revision=f"weights-{digest[:8]}"
        )
    try:
        config = huggingface_hub.hf_hub_download(
            str(model), "config.json", revision=revision
        )
    except (OSError, ValueError) as error:
        reply = getattr(error, "response", getattr(error.__cause__, "response", None))
        if isinstance(error, errors.HFValidationError):
            cause = "there is no such folder, and it is not a name on Hugging Face"
        elif reply is not None and 400 <= reply.status_code <= 404:
            asked = "name" if revision is None else "name and revision"
            cause = (
                "there is no such folder, and Hugging Face has no model of that "
                f"{asked} for you. Check it, or log in with `hf auth login`"
            )
        else:
            cause = (
                "it is not in the cache, and Hugging Face cannot be reached. Without a "
                "network, download the model elsewhere and give its folder"
            )
        raise OSError(f"Cannot load the model {str(model)!r}: {cause}.") from error
    # The cache keeps each revision in a folder named after its commit.
    return str(model), dict(model=str(model), revision=Path(config).parent.name)


@contextmanager
def _loading(model: PathLike) -> Iterator[None]:
    """Name the model in errors, and hide the report on weights that we check."""
    level = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    hush = transformers.logging.is_progress_bar_enabled() and logger.level > INFO
    if hush:
        transformers.logging.disable_progress_bar()
    try:
        yield
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # what is raised depends on where a file is broken
        cause = str(error)
        if "trust_remote_code" in cause:
            cause = "It needs code of its own, which is never run."
        raise ValueError(f"Cannot load the model {str(model)!r}. {cause}") from error
    finally:
        transformers.logging.set_verbosity(level)
        if hush:
            transformers.logging.enable_progress_bar()
