"""Permutation p-values and their correction for multiple comparisons."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage, stats

# Values that differ by less than this, relative to their size, are equal.
ROUNDING = 1e-12
CORRECTIONS = ("fdr", "max", "cluster")


def permutation_pvalues(observed: ArrayLike, null: ArrayLike, tail: int) -> np.ndarray:
    """Compare each cell of a statistic with its own permutation distribution.

    Parameters
    ----------
    observed : array-like, shape (...)
        The statistic on the real data.
    null : array-like, shape (n_permutations, ...)
        The statistic under each permutation.
    tail : -1 | 0 | 1
        -1 if lower is better, 1 if higher is better, and 0 for a two-sided test
        about the mean of the observed and permuted values.

    Returns
    -------
    pvalues : ndarray, shape (...)
        ``(b + 1) / (n_permutations + 1)``, where ``b`` permutations are at least as
        extreme as the observed value. Values that are equal up to rounding are ties,
        so a cell without spread gives 1. A cell that holds NaN or inf gives NaN.
    """
    values, tested = _pool(observed, null, tail)
    extremity = _extremity(values, tail)
    as_extreme = extremity >= extremity[:, :1] - _tolerance(values)
    return np.where(tested, as_extreme.mean(axis=1).reshape(tested.shape), np.nan)


def correct_pvalues(
    observed: ArrayLike,
    null: ArrayLike,
    tail: int,
    method: str = "fdr",
    *,
    cluster_p: float = 0.05,
) -> np.ndarray:
    """Compute permutation p-values that are corrected over all cells.

    Parameters
    ----------
    observed : array-like, shape (...)
        The statistic on the real data, such as a curve or a generalization matrix.
    null : array-like, shape (n_permutations, ...)
        The statistic under each permutation. For ``"max"`` and ``"cluster"``, one
        permutation must have served all the cells of a row.
    tail : -1 | 0 | 1
        As in :func:`permutation_pvalues`.
    method : "fdr" | "max" | "cluster"
        ``"fdr"`` is Benjamini-Hochberg. ``"max"`` compares each cell with the most
        extreme cell of each permutation, which controls the family-wise error rate.
        ``"cluster"`` gives each cell the p-value of its cluster's mass, and 1 outside
        clusters; it shows that there is an effect, not when it starts or ends.
    cluster_p : float
        Cells with an uncorrected p-value at or below this form clusters.

    Returns
    -------
    pvalues : ndarray, shape (...)
        A cell that holds NaN or inf gives NaN and does not affect the others.

    Notes
    -----
    The null distribution of a regularised decoder is skewed, and its width can vary
    over time by orders of magnitude. Each cell is therefore standardised over its
    observed and permuted values together, which keeps the tests exact, and in two
    ways: the rank makes all cells equally sensitive, and the z-score tells a large
    effect from one that is only just the best. ``"max"`` orders values by rank, then
    by z-score. A cell's mass is ``-log(p)`` plus its z-score, where that is positive.

    In a matrix, cells that touch at a corner are neighbours, so that its diagonal is
    connected. In a two-sided test, all cells of a cluster lie on the same side.
    """
    if method not in CORRECTIONS:
        raise ValueError(f"method must be one of {CORRECTIONS}, got {method!r}.")
    if not 0 < cluster_p < 1:
        raise ValueError(f"cluster_p must be between 0 and 1, got {cluster_p!r}.")
    if method == "fdr":
        return fdr_correct(permutation_pvalues(observed, null, tail))

    values, tested = _pool(observed, null, tail)
    n_values = values.shape[1]
    counts, z = _standardise(_extremity(values, tail), _tolerance(values))
    if method == "max":
        # |z| < sqrt(n_values), so z only orders values of equal rank.
        scores = n_values - counts + z / (2 * np.sqrt(n_values))
        statistic, maxima = scores[:, 0], scores.max(axis=0)
    else:
        pvalues = counts / n_values
        mass = np.where(pvalues <= cluster_p, np.maximum(z, 0) - np.log(pvalues), 0)
        if tail == 0:
            mass *= np.sign(values - values.mean(axis=1, keepdims=True))
        statistic, maxima = _cluster_masses(mass.reshape(*tested.shape, n_values))
    n_below = np.searchsorted(np.sort(maxima), statistic - ROUNDING * abs(statistic))
    corrected = (n_values - n_below) / n_values
    return np.where(tested, corrected.reshape(tested.shape), np.nan)


def permutations_needed(
    pvalues: np.ndarray, n_permutations: int, alpha: float, method: str
) -> int:
    """Return the permutations that the uncorrected p-values need to pass correction.

    It is 0 if ``n_permutations`` are enough. No p-value is below 1 / (m + 1). Cells at
    that floor may deserve less, and Benjamini-Hochberg passes k of n cells only if
    their p-values are below alpha * k / n.
    """
    at_floor = np.count_nonzero(pvalues <= (1 + ROUNDING) / (n_permutations + 1))
    share = at_floor / pvalues.size if method == "fdr" and at_floor else 1
    needed = int((1 + ROUNDING) / (alpha * share))
    return needed if needed > n_permutations else 0


def fdr_correct(pvalues: ArrayLike) -> np.ndarray:
    """Adjust p-values by Benjamini-Hochberg, over all cells that are not NaN.

    Parameters
    ----------
    pvalues : array-like, shape (...)
        Uncorrected p-values.

    Returns
    -------
    corrected : ndarray, shape (...)
        Adjusted p-values, with NaN left in place.
    """
    corrected = np.array(pvalues, dtype=float)
    tested = ~np.isnan(corrected)
    corrected[tested] = stats.false_discovery_control(corrected[tested])
    return corrected


def _pool(
    observed: ArrayLike, null: ArrayLike, tail: int
) -> tuple[np.ndarray, np.ndarray]:
    """Give (n_cells, 1 + n_permutations) values, observed first, and finite cells."""
    observed, null = np.asarray(observed, float), np.asarray(null, float)
    if tail not in (-1, 0, 1):
        raise ValueError(f"tail must be -1, 0 or 1, got {tail!r}.")
    if null.ndim == 0 or null.shape[1:] != observed.shape:
        raise ValueError(
            "null must have one row per permutation, each with the shape of observed "
            f"{observed.shape}, got shape {null.shape}."
        )
    if not len(null):
        raise ValueError("null holds no permutations.")
    values = np.empty((observed.size, 1 + len(null)))
    values[:, 0] = observed.ravel()
    values[:, 1:] = null.reshape(len(null), -1).T
    tested = np.asarray(np.isfinite(values).all(axis=1))
    values[~tested] = 0  # without spread, a cell cannot affect the others
    return values, tested.reshape(observed.shape)


def _extremity(values: np.ndarray, tail: int) -> np.ndarray:
    """Turn values so that higher is more extreme."""
    return tail * values if tail else abs(values - values.mean(axis=1, keepdims=True))


def _tolerance(values: np.ndarray) -> np.ndarray:
    return ROUNDING * abs(values).max(axis=1, keepdims=True)


def _standardise(
    extremity: np.ndarray, tolerance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Give each value the count of those as extreme in its row, and its z-score."""
    n_values = extremity.shape[1]
    order = extremity.argsort(axis=1)
    ordered = np.take_along_axis(extremity, order, axis=1)
    is_new = np.diff(ordered, axis=1, prepend=-np.inf) > tolerance
    first_tied = np.maximum.accumulate(is_new * np.arange(n_values), axis=1)
    n_below = np.empty_like(first_tied)
    np.put_along_axis(n_below, order, first_tied, axis=1)

    # Tied values become identical, or z would magnify their rounding errors.
    z = np.take_along_axis(ordered, n_below, axis=1) - ordered[:, :1]
    z -= z.mean(axis=1, keepdims=True)
    spread = z.std(axis=1, keepdims=True)
    z /= np.where(spread > 0, spread, 1)
    return n_values - n_below, z


def _cluster_masses(mass: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sum signed masses (..., n_values) over clusters of one sign.

    Returns the mass of each observed cell's cluster, flat, and the largest mass in
    the observed data and in each permutation.
    """
    # One call labels all permutations: nothing is connected along their axis.
    structure = np.zeros((3,) * mass.ndim, dtype=bool)
    structure[..., 1] = True
    summed = np.zeros(mass.shape)
    for inside in (mass > 0, mass < 0):
        if inside.any():
            labels = ndimage.label(inside, structure)[0][inside]
            summed[inside] = abs(np.bincount(labels, mass[inside]))[labels]
    cells = summed.reshape(-1, mass.shape[-1])
    return cells[:, 0], cells.max(axis=0)
