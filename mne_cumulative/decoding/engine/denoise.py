"""A spatial filter that favours what repeats, fitted on a fold's training concepts.

Let T be the channel covariance of the concepts' averages, over all bins, and N that of
their noise. The solutions of (T - N) v = w N v are components with uncorrelated noise
of variance 1, and signal of variance w. Ridge penalises them all alike, so each is
scaled by sqrt(w / (1 + w)), which leaves it the variance of its signal, w.

One filter serves all bins. Scaling each bin by itself would make a bin without a
response as loud as one with it.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from ..._scaling import centre

# The weights of bins s and t have the prior correlation rho ** |s - t|, and rho is
# chosen with alpha. A positive one averages neighbouring bins, which suits a lasting
# response. A negative one subtracts them, which takes slow noise from a quick response.
RHOS = (0.0, 0.85, -0.6)

_MIN_SHRINKAGE = 0.02  # keeps N invertible after a re-reference, ICA or Maxwell filter
_FLOOR = 0.05  # of the mean w: a component that seems empty may not be
_NEGLIGIBLE = 1e-10  # a ratio of variances that is only rounding error


@dataclass(frozen=True)
class Denoiser:
    """Turns channels into components, whose mean variance in training is 1."""

    channels: np.ndarray  # the indices of those that vary in training
    # (channels, components), or without repeats just a factor for each channel
    filters: np.ndarray

    def apply(self, rows: np.ndarray) -> np.ndarray:
        """Turn (..., channels) into a new (..., components); this does not centre."""
        if len(self.channels) < rows.shape[-1]:
            rows = rows[..., self.channels]
        if self.filters.ndim == 1:
            return rows * self.filters
        flat = rows.reshape(-1, rows.shape[-1]) @ self.filters
        return flat.reshape(*rows.shape[:-1], -1)


def fit_denoiser(
    data: np.ndarray, noise: np.ndarray | None, counts: np.ndarray, train: np.ndarray
) -> Denoiser:
    """Fit on the concepts whose indices are ``train``. The others have no effect.

    ``data`` is (concepts, bins, channels), each concept's average of ``counts``
    trials. ``noise`` is (concepts, channels, channels), the covariance of that
    average's noise summed over bins, and zero for a concept without repeats.
    """
    rows, n_bins = data[train].reshape(len(train), -1), data.shape[1]
    _, inverse_sd = centre(rows, len(train))
    channels = np.flatnonzero(inverse_sd.reshape(n_bins, -1).any(axis=0))
    if not len(channels):
        return Denoiser(np.arange(1), np.zeros(1))
    rows = rows.reshape(-1, data.shape[2])
    variances = np.einsum("ij,ij->j", rows, rows)[channels] / len(rows)
    scale_only = Denoiser(channels, variances**-0.5)
    if noise is None:
        return scale_only
    # Copies of one trial differ by rounding error, and are no repeats.
    shares = np.einsum("icc->ic", noise)[np.ix_(train, channels)] / (n_bins * variances)
    repeated = train[shares.max(axis=1) > _NEGLIGIBLE]
    if not len(repeated):
        return scale_only

    # A concept's noise is that of a trial over its count. A trial's is pooled over the
    # concepts with repeats, by their degrees of freedom.
    freedom = np.maximum(counts[repeated] - 1, 1)
    weights = np.zeros(len(noise))
    weights[repeated] = counts[repeated] * freedom / freedom.sum()
    weights *= np.mean(1 / counts[train]) / n_bins
    kept = np.ix_(channels, channels)
    mean_noise = np.tensordot(weights, noise, 1)[kept]
    total = (rows.T @ rows)[kept] / len(rows)
    return Denoiser(channels, _filters(total, mean_noise, freedom.sum() * n_bins))


def _filters(total: np.ndarray, noise: np.ndarray, n_residuals: float) -> np.ndarray:
    """Return the scaled components, given T, and N from ``n_residuals`` samples."""
    # A channel that never varies between repeats, such as a neuron that fired once,
    # has given no sign of being reliable.
    unknown = np.diag(noise) <= _NEGLIGIBLE * np.diag(total)
    noise = noise + np.diag(unknown * np.diag(total))
    scale = np.diag(noise)[:, None] ** -0.5
    total, noise = scale * total * scale.T, scale * noise * scale.T

    # The fewer the residuals for each channel, the less their correlations are trusted.
    n_channels = len(total)
    shrinkage = max(_MIN_SHRINKAGE, n_channels / (n_channels + n_residuals))
    shrunk = (1 - shrinkage) * noise + shrinkage * np.eye(n_channels)
    signal, filters = eigh(total - noise, shrunk, check_finite=False)

    # No true w is negative, so the lowest shows how far estimates stray by chance.
    # Those within that distance of 0 cannot be ranked, and all get one small weight.
    chance = max(-signal[0], _NEGLIGIBLE)
    signal = np.maximum(signal - chance, 0)
    signal += chance / 2 + _FLOOR * signal.mean()
    filters *= np.sqrt(signal / (1 + signal))
    mean_variance = np.vdot(filters, total @ filters) / n_channels
    return scale * filters / np.sqrt(mean_variance)
