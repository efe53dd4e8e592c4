"""Distances between concepts over all channels, and their freeing from confounds.

Arrays in, arrays out. Patterns are (n_rows, n_channels, n_bins), and RDMs are
condensed as by ``pdist``. ``cumulative`` says, for each kind of window, whether it
starts at the first bin.
"""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import squareform

from .._progress import progress


def pattern_norms(patterns: np.ndarray, cumulative: bool) -> np.ndarray:
    """Return the norm of each centred pattern, shape (n_bins, n_concepts)."""
    shifted = patterns - patterns[:, :1, :1]  # or an offset would cost precision
    sums, squares = shifted.sum(axis=1).T, (shifted**2).sum(axis=1).T
    sizes = np.full((len(sums), 1), patterns.shape[1])
    if cumulative:
        sums, squares, sizes = (np.cumsum(x, axis=0) for x in (sums, squares, sizes))
    return np.sqrt(np.maximum(squares - sums**2 / sizes, 0))


def euclidean(patterns: np.ndarray, cumulative: Sequence[bool]) -> list[np.ndarray]:
    """Return mean squared differences, shape (n_bins, n_pairs) for each kind."""
    bins = (patterns - patterns[0]).transpose(2, 0, 1)
    rdms = [_distances(each @ each.T) for each in progress(bins, len(bins))]
    return _over_windows(np.array(rdms) / patterns.shape[1], cumulative)


def crossnobis(
    trials: np.ndarray, rows: np.ndarray, runs: np.ndarray, cumulative: Sequence[bool]
) -> list[np.ndarray]:
    """Do as `euclidean`, but multiply only differences from different runs.

    ``rows`` and ``runs`` number each whitened trial's concept and run. With x_ia the
    mean of concept i in run a, noise is independent between runs, so the mean of
    x_ia . x_jb over a != b estimates the product of the true patterns without bias.
    That sum is (sum_a x_ia) . (sum_b x_jb) - sum_a x_ia . x_ja, where a concept that
    a run lacks adds nothing.
    """
    counts = np.zeros((rows.max() + 1, runs.max() + 1))
    np.add.at(counts, (rows, runs), 1)
    present = np.sign(counts)
    n_terms = np.outer(present.sum(axis=1), present.sum(axis=1)) - present @ present.T
    rdms = []
    for each in progress(trials.transpose(2, 0, 1), trials.shape[2]):
        means = np.zeros((*counts.shape, trials.shape[1]))
        shares = (each - each.mean(axis=0)) / counts[rows, runs, np.newaxis]
        np.add.at(means, (rows, runs), shares)
        summed, abreast = means.sum(axis=1), means.reshape(len(means), -1)
        rdms.append(_distances((summed @ summed.T - abreast @ abreast.T) / n_terms))
    return _over_windows(np.array(rdms) / trials.shape[1], cumulative)


def whiten_trials(trials: np.ndarray, residuals: np.ndarray, dof: int) -> np.ndarray:
    """Whiten by the channels' covariance in ``residuals``, over all bins.

    Correlations are shrunk towards zero by Ledoit and Wolf's rule. A channel without
    noise is left out.
    """
    from sklearn.covariance import ledoit_wolf

    samples = residuals.transpose(0, 2, 1).reshape(-1, residuals.shape[1])
    sd = np.sqrt((samples**2).sum(axis=0) / (dof * residuals.shape[2]))
    noisy = sd > 1e-12 * abs(trials).max(axis=(0, 2))
    if not noisy.any():
        raise ValueError(
            "The trials of each concept are identical, so there is no noise to scale "
            'distances by. Use metric="euclidean".'
        )
    covariance = ledoit_wolf(samples[:, noisy] / sd[noisy], assume_centered=True)[0]
    power, axes = np.linalg.eigh(covariance * len(residuals) / dof)
    kept = power > 1e-10 * power[-1]
    whitener = (axes[:, kept] / np.sqrt(power[kept])).T / sd[noisy]
    return whitener @ trials[:, noisy]


def project(
    rdm: np.ndarray, mapping: np.ndarray, norms: np.ndarray | None = None
) -> np.ndarray:
    """Return the RDM that patterns X would have after ``mapping @ X``.

    That needs only their products G = XX', which become ``mapping @ G @ mapping.T``.
    Correlation distances D give G = (1 - D) * outer(norms, norms). Without ``norms``,
    D holds squared distances: G is -D / 2 plus terms that are constant along rows or
    columns, which a mapping that removes the mean removes.
    """
    square = squareform(rdm)
    products = -square / 2 if norms is None else (1 - square) * np.outer(norms, norms)
    left = mapping @ products @ mapping.T
    if np.trace(abs(left)) <= 1e-10 * abs(products).max():  # only rounding error
        return np.full(len(left) * (len(left) - 1) // 2, np.nan)
    if norms is None:
        return _distances(left)
    lengths = np.sqrt(np.where(left.diagonal() > 0, left.diagonal(), np.nan))
    return squareform(1 - left / np.outer(lengths, lengths), checks=False)


def pair_indices(rows: np.ndarray, n_concepts: int) -> np.ndarray:
    """Index a condensed RDM so that it is over the concepts in ``rows`` (..., n)."""
    first, second = (rows[..., side] for side in np.triu_indices(rows.shape[-1], 1))
    low, high = np.minimum(first, second), np.maximum(first, second)
    return low * (2 * n_concepts - low - 3) // 2 + high - 1


def _distances(products: np.ndarray) -> np.ndarray:
    own = products.diagonal()
    return squareform(own[:, np.newaxis] + own - 2 * products, checks=False)


def _over_windows(rdms: np.ndarray, cumulative: Sequence[bool]) -> list[np.ndarray]:
    n_bins = np.arange(1, len(rdms) + 1)[:, np.newaxis]
    return [rdms.cumsum(axis=0) / n_bins if grows else rdms for grows in cumulative]
