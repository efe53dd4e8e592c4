"""The whitener of a noise covariance."""

import mne
import numpy as np

from .labels import list_labels


def make_whitener(noise_cov: mne.Covariance, info: mne.Info | None) -> np.ndarray:
    """Return the matrix that whitens the channels of ``info``."""
    if not isinstance(noise_cov, mne.Covariance) or info is None:
        raise TypeError("noise_cov must be an mne.Covariance, with sensor data.")
    good = set(noise_cov.ch_names) - set(noise_cov["bads"])
    if missing := [name for name in info.ch_names if name not in good]:
        raise ValueError(
            f"The channels {list_labels(missing)} are bad or missing in noise_cov. "
            "Leave them out with picks."
        )
    types = np.array(info.get_channel_types())
    kinds = np.where(np.isin(types, ("mag", "grad")), "meg", types)
    whitener = np.zeros((len(types), len(types)))
    for kind in np.unique(kinds):
        rows = np.flatnonzero(kinds == kind)
        # MNE's warnings are about source estimation, such as an EEG reference.
        with mne.use_log_level("ERROR"):
            part = mne.pick_info(info, rows)
            if kind not in ("meg", "eeg"):  # MNE whitens few other types
                part = mne.create_info(part.ch_names, part["sfreq"], "eeg")
            whitener[np.ix_(rows, rows)], rank = _whiten_kind(noise_cov, part)
        mne.utils.logger.info(f"Whitening {len(rows)} {kind} channels at rank {rank}")
    return whitener


def _whiten_kind(noise_cov: mne.Covariance, info: mne.Info) -> tuple[np.ndarray, int]:
    rank = None
    if not noise_cov["diag"]:
        # Rounding to 16 bits hides the rank that Maxwell filtering left, which info
        # knows; info does not know what ICA or a new reference removed.
        own = noise_cov.copy().pick_channels(info.ch_names)
        found, known = (mne.compute_rank(own, how, info=info) for how in (None, "info"))
        rank = {kind: min(n, known.get(kind, n)) for kind, n in found.items()}
    whitener, _, n_nonzero, colorer = mne.cov.compute_whitener(
        noise_cov, info, info.ch_names, rank, return_rank=True, return_colorer=True
    )
    # A channel with no noise, such as the reference, keeps only rounding error,
    # which z-scoring would make a predictor.
    whitener[np.einsum("ij,ji->i", whitener, colorer) < 1e-8] = 0
    return whitener, n_nonzero
