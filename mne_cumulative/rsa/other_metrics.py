"""Searchlight scores for the metrics that the kernel lacks, through mne-rsa."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from scipy.spatial.distance import pdist

from .._extras import import_extra
from .models import KERNEL_METRICS

RSA_METRICS = (*KERNEL_METRICS, "kendall-tau-a", "regression")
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
    import mne_rsa

    shape = (data.shape[2], len(cumulative))
    scores = np.full((len(patches), *shape, len(models)), np.nan)
    for members, out in zip(patches, scores, strict=True):
        patch, rdms = data[:, members], {}
        for last, kind in np.ndindex(shape):
            window = patch[:, :, 0 if cumulative[kind] else last : last + 1]
            rows = window.reshape(len(window), -1)
            if _is_defined(rows, rdm_metric):
                rdms[last, kind] = pdist(rows, rdm_metric, **(rdm_params or {}))
        values = mne_rsa.rsa_gen(iter(rdms.values()), list(models), rsa_metric)
        for at, value in zip(rdms, values, strict=True):
            out[at] = value
    return scores


def _is_defined(rows: np.ndarray, rdm_metric: Distance) -> bool:
    """Tell whether patterns have distances, and not only zeros."""
    if rdm_metric == "correlation" and not np.ptp(rows, axis=1).all():
        return False
    if rdm_metric == "cosine" and not (rows.shape[1] > 1 and rows.any(axis=1).all()):
        return False
    return bool((rows != rows[0]).any())
