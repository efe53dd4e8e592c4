"""The paper's visual feature spaces, from CORnet-S."""

import logging
from collections.abc import Iterable, Mapping
from http.client import HTTPException
from pathlib import Path
from typing import TYPE_CHECKING

import mne
from mne.utils import logger

from .._extras import import_extra
from .._files import PathLike, make_folder
from .._folder import file_digest
from ..inputs import Labels, list_labels
from ._docs import fill_features_doc
from .images import Colour, Pictures, list_images
from .networks import check_passes, network_features
from .space import Categories, FeatureSpace
from .targets import Components

if TYPE_CHECKING:
    import torch

WEIGHTS_URL = "https://s3.amazonaws.com/cornet-models/cornet_s-1d3f7974.pth"
WEIGHTS_SHA256_PREFIX = "1d3f7974"


@mne.verbose
@fill_features_doc
def cornet_features(
    images: Pictures,
    concepts: Labels | None = None,
    *,
    weights: PathLike | None = None,
    layers: str | Iterable[str] = ("V1", "V2", "V4", "IT"),
    recurrent_pass: int | Mapping[str, int] = 0,
    pooling: str | None = "none",
    background: Colour = "white",
    batch_size: int = 8,
    device: "str | torch.device | None" = None,
    n_components: Components = "all",
    categories: Categories | None = None,
    verbose: bool | str | int | None = None,
) -> dict[str, FeatureSpace]:
    """Get the responses of CORnet-S's areas to pictures.

    Pictures are resized to 224 x 224 without cropping. All areas come from one
    forward pass, which stops after the last of them.

    Parameters
    ----------
    %(images)s
    weights : path-like | None
        A CORnet-S checkpoint. None downloads the published one, once, into torch's
        hub folder, and checks its hash.
    layers : str | list of str
        Any of "V1", "V2", "V4", "IT" and "decoder" (the 1000 ImageNet logits).
    recurrent_pass : int | dict
        The pass to take of V2 (0 or 1), V4 (0 to 3) and IT (0 or 1). A dict gives
        it by layer, with 0 for those left out.
    %(pooling)s
    %(background)s
    %(batch_size)s
    %(device)s
    %(n_components)s
    %(categories)s
    %(verbose)s

    Returns
    -------
    features : dict of FeatureSpace
        For each layer, its flattened outputs in float32, one row a picture. V1, V2,
        V4 and IT have 200,704, 100,352, 50,176 and 25,088 units.

    References
    ----------
    Kubilius et al. (2019). Brain-like object recognition with high-performing
    shallow recurrent ANNs.

    Examples
    --------
    >>> cornet_features("stimuli")["IT"].save("IT.npz")  # doctest: +SKIP
    """
    import_extra("torch")
    from .cornet_network import N_PASSES

    passes = check_passes(layers, recurrent_pass)
    for layer, index in passes.items():
        if layer not in N_PASSES:
            raise ValueError(
                f"CORnet-S has no layer {layer!r}; it has {list_labels(N_PASSES)}."
            )
        if N_PASSES[layer] == 1 and not isinstance(recurrent_pass, Mapping):
            passes[layer] = 0
        elif index >= N_PASSES[layer]:
            raise ValueError(
                f"{layer} has {N_PASSES[layer]} pass(es), counted from 0, so no pass "
                f"{index}. Give recurrent_pass by layer, as in {{'V4': 3}}."
            )
    paths, labels = list_images(images, concepts)  # before any download
    fname = _fetch_weights() if weights is None else Path(weights).expanduser()
    spaces = network_features(
        load_cornet(fname),
        paths,
        labels,
        layers=[f"{layer}.output" for layer in passes],
        recurrent_pass={f"{layer}.output": index for layer, index in passes.items()},
        pooling=pooling,
        background=background,
        batch_size=batch_size,
        device=device,
        n_components=n_components,
        categories=categories,
    )
    checkpoint = file_digest(fname)[:8]
    return {
        layer: space.replace(
            origin=space.origin
            | dict(model="CORnet-S", revision=f"weights-{checkpoint}", layer=layer)
        )
        for layer, space in zip(passes, spaces.values(), strict=True)
    }


def load_cornet(weights: PathLike) -> "torch.nn.Module":
    """Get CORnet-S in evaluation mode, with every weight from the checkpoint."""
    import torch

    from .cornet_network import CORnetS

    if not (fname := Path(weights)).is_file():
        raise FileNotFoundError(f"There is no checkpoint {fname}.")
    try:
        checkpoint = torch.load(fname, map_location="cpu", weights_only=True)
        state = checkpoint.get("state_dict", checkpoint)
        state = {key.removeprefix("module."): value for key, value in state.items()}
    except Exception as error:  # what torch raises depends on where a file is broken
        raise ValueError(
            f"Cannot read {fname}: it is damaged, or not a checkpoint of plain tensors."
        ) from error
    with torch.device("meta"):  # no random weights are ever made
        model = CORnetS()
    try:
        model.load_state_dict(state, assign=True)
    except RuntimeError as error:
        raise ValueError(
            f"{fname} is not a CORnet-S checkpoint. {str(error)[:400]}"
        ) from error
    # Convolutions run faster with the channels last.
    return model.to(torch.float32, memory_format=torch.channels_last).eval()


def _fetch_weights() -> Path:
    import torch

    fname = Path(torch.hub.get_dir(), "checkpoints", WEIGHTS_URL.rpartition("/")[2])
    if fname.exists():
        if not file_digest(fname).startswith(WEIGHTS_SHA256_PREFIX):
            raise OSError(f"{fname} has the wrong hash. Delete it to download it anew.")
        return fname
    logger.info(f"Downloading CORnet-S's weights to {make_folder(fname.parent)}")
    try:
        loud = logger.isEnabledFor(logging.INFO)
        torch.hub.download_url_to_file(
            WEIGHTS_URL, str(fname), WEIGHTS_SHA256_PREFIX, loud
        )
    except (HTTPException, OSError, RuntimeError) as error:
        raise OSError(
            f"Could not download CORnet-S's weights from {WEIGHTS_URL}: {error}. Get "
            "that file another way and give its path as weights."
        ) from error
    return fname
