"""Searchlight scores for the metrics that the kernel lacks, through mne-rsa."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from scipy.spatial.distance import pdist

from .._extras import import_extra
from .models import JOINT_METRICS, KERNEL_METRICS

RSA_METRICS = (*KERNEL_METRICS, "kendall-tau-a", *JOINT_METRICS, "regression")
Distance = str | Callable[..., float]


def check_metrics(
    rdm_metric: Distance, rdm_params: Mapping[str, object] | None, rsa_metric: str
) -> None:
    """Raise now what mne-rsa would raise on the first patch."""
    if rsa_metric not in RSA_METRICS:
        raise ValueError(f"rsa_metric must be in {RSA_METRICS}, got {rsa_metric!r}.")
    if isinstance(rdm_metric, str) and not rdm_params:
        try:
            pdist(np.random.default_rng(0).random((5, 2)), rdm_metric)
        except ValueError as error:
            raise ValueError(f"stc_rdm_metric must suit pdist: {error}") from None
    import_extra("mne-rsa", f"stc_rdm_metric={rdm_metric!r} with {rsa_metric=}")


def score_patches(
    data: np.ndarray,
    patches: Sequence[np.ndarray],
    cumulative: Sequence[bool],
    models: np.ndarray,
    rdm_metric: Distance,
    rdm_params: Mapping[str, object] | None,
    rsa_metric: str,
) -> np.ndarray:
    """Score concepts x series x bins; shape (n_patches, n_bins, n_kinds, n_models)."""
    from mne_rsa import rsa_array

    scores = np.full(
        (len(patches), data.shape[2], len(cumulative), len(models)), np.nan
    )
    for members, out in zip(patches, scores, strict=True):
        patch = data[:, members]
        # mne-rsa would warn, fail or rank NaN where an RDM is undefined.
        defined = np.column_stack(
            [_is_defined(patch, kind, rdm_metric) for kind in cumulative]
        )
        windows = [
            np.s_[:, :, 0 if cumulative[kind] else last : last + 1]
            for last, kind in np.argwhere(defined)
        ]
        if windows:
            values = rsa_array(
                patch,
                list(models),
                patches=windows,
                data_rdm_metric=rdm_metric,
                data_rdm_params=dict(rdm_params or {}),
                rsa_metric=rsa_metric,
            )
            out[defined] = values.reshape(len(models), -1).T
    return scores


def _is_defined(
    patch: np.ndarray, cumulative: bool, rdm_metric: Distance
) -> np.ndarray:
    """Tell for each window whether its RDM has distances, and not only zeros."""
    low, high = patch.min(axis=1), patch.max(axis=1)
    differs = np.ptp(patch, axis=0).any(axis=0)
    if cumulative:
        low = np.minimum.accumulate(low, axis=1)
        high = np.maximum.accumulate(high, axis=1)
        differs = np.logical_or.accumulate(differs)
    if rdm_metric == "correlation":
        return differs & (low < high).all(axis=0)
    if rdm_metric == "cosine":
        n_values = patch.shape[1] * (1 + cumulative * np.arange(patch.shape[2]))
        return differs & (n_values > 1) & ((low != 0) | (high != 0)).all(axis=0)
    return differs
