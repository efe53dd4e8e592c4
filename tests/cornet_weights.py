"""Seeded random CORnet-S weights, for tests that cannot download the real ones."""

import zlib

import numpy as np


def random_state_dict():
    """Draw each tensor from its own key, as for the reference activations."""
    import torch

    from mne_cumulative.features.cornet_network import CORnetS

    with torch.device("meta"):
        template = CORnetS().state_dict()
    state = {}
    for name, tensor in template.items():
        key, shape = f"module.{name}", tuple(tensor.shape)
        rng = np.random.RandomState(zlib.crc32(key.encode()))
        if key.endswith("num_batches_tracked"):
            values = np.zeros(shape)
        elif len(shape) > 1:
            values = rng.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))
        elif key.endswith(("weight", "running_var")):
            values = rng.uniform(0.5, 1.5, shape)
        else:
            values = 0.1 * rng.standard_normal(shape)
        state[key] = torch.from_numpy(values).to(tensor.dtype)
    return state


def write_random_weights(fname):
    """Write a checkpoint (214 MB) laid out as the published one; return its path."""
    import torch

    torch.save({"state_dict": random_state_dict()}, fname)
    return fname
