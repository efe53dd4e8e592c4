"""Which dimensions of the features the responses carry, and their energy over time.

``products`` are the cleaned K_t of products.py, shape (n_bins, n, n). ``components``
are the features' leading principal components, as orthonormal columns Y, shape (n, k).
Then Y' K_t Y estimates J_t, and its eigenvectors are the dimensions that are carried.
"""

from itertools import combinations

import numpy as np

from .._progress import progress
from .products import Covariates

_MOST_COMPONENTS = 100
_SPARE_COMPONENTS = 2  # leave held-out concepts room to refute a chance choice
_N_PERMUTATIONS = 199  # for the test of any information
_N_REFERENCES = 200  # permutations for the mean and spread of a chance dimension
_THRESHOLD = 2.5  # standard deviations above chance
_WEAKEST = 0.04  # of the strongest dimension's energy
_RIDGE = 0.15  # of the same, so that weak dimensions' noise is not blown up
_FRAME_VALUES = 2**22
_CAP = 1.5  # median absolute deviations of the products' eigenvalues


def principal_components(targets: np.ndarray, covariates: Covariates) -> np.ndarray:
    """Return as many components as the concepts can bear, beyond the covariates."""
    vectors, sizes, _ = np.linalg.svd(covariates.residuals(targets), False)
    rank = np.sum(sizes > 1e-6 * np.linalg.norm(targets))
    return vectors[:, : min(rank, covariates.n_free // 2, _MOST_COMPONENTS)]


def information_pvalue(
    products: np.ndarray,
    components: np.ndarray,
    covariates: Covariates,
    rng: np.random.Generator,
) -> float:
    """Test for energy in any number of leading components, in all bins or a quarter."""
    frames = _shuffle(components, covariates, _N_PERMUTATIONS, rng)
    sums = _sums(products)
    sums.append(_cap(sums[0], covariates))
    # A few frames at a time: with thousands of concepts, all would take seconds.
    parts = np.array_split(frames, 1 + frames.size // _FRAME_VALUES)
    each = (
        np.hstack([_energies(one, some).cumsum(axis=1) for one in sums])
        for some in parts
    )
    scores = np.vstack([*progress(each, len(parts))])
    largest = _ratio(scores - scores.mean(axis=0), scores.std(axis=0)).max(axis=1)
    return float(np.mean(largest >= largest[0]))


def choose_scope(products: np.ndarray, components: np.ndarray) -> tuple[int, slice]:
    """Return how many components, and which bins, hold the information.

    The others would only add noise to the search, more of it the later ``tmax`` is.
    """

    def z_scores(summed: np.ndarray) -> np.ndarray:
        # By chance, y' K y has the variance 2 * sum(K ** 2) / n ** 2.
        spread = np.sqrt(2) * np.linalg.norm(summed) / len(summed)
        return _ratio(_energies(summed, components), spread)

    def n_components(bins: slice) -> int:
        sums = z_scores(products[bins].sum(axis=0)).cumsum()
        counts = np.arange(1, len(sums) + 1)
        # The first keeps weak components beside strong ones; the second suits
        # information that is spread thinly over many.
        last = max(np.argmax(sums - counts), np.argmax(sums / np.sqrt(counts)))
        return min(len(sums), int(last) + 1 + _SPARE_COMPONENTS)

    k = n_components(slice(None))
    by_bin = np.array([z_scores(one)[:k].sum() / np.sqrt(k) for one in products])
    # The run of bins with the largest sum of z - 1/2.
    sums = np.r_[0, np.cumsum(by_bin - 0.5)]
    stop = 1 + int(np.argmax(sums[1:] - np.minimum.accumulate(sums[:-1])))
    bins = slice(int(np.argmin(sums[:stop])), stop)
    return n_components(bins), bins


def count_dimensions(
    products: np.ndarray,
    components: np.ndarray,
    covariates: Covariates,
    rng: np.random.Generator,
) -> tuple[int, float]:
    """Count the dimensions whose energy is above chance, in all bins or a quarter.

    Also returns the energy up to which a further one could have been missed, as a
    share of the strongest's.
    """
    sums = _sums(products)
    strongest = _spectrum(sums[0], components)[-1]
    if strongest <= 0:
        return 0, 1.0
    plain, capped = (
        _count(each, components, covariates, _WEAKEST * strongest, rng)
        for each in (sums, [_cap(sums[0], covariates)])
    )
    return max(plain[0], capped[0]), float(min(plain[1], capped[1]) / strongest)


def _count(
    sums: list[np.ndarray],
    components: np.ndarray,
    covariates: Covariates,
    weakest: float,
    rng: np.random.Generator,
) -> tuple[int, float]:
    """Regress the first sum's dimensions out in turn, until no sum has any left.

    Returns their number, and the energy that the next would have needed in the first.
    """
    directions = np.linalg.eigh(components.T @ sums[0] @ components)[1]
    scores = components @ directions[:, ::-1]
    found = 0
    while found < len(directions):
        known = Covariates(np.hstack([covariates.basis, scores[:, :found]]))
        frames = _shuffle(scores[:, found:], known, _N_REFERENCES, rng)
        spectra = np.array([_spectrum(known.clean(one), frames) for one in sums])
        largest = spectra[..., -1]
        mean, sd = largest[:, 1:].mean(axis=1), largest[:, 1:].std(axis=1)
        best = _ratio(largest[:, 1:].T - mean, sd).max(axis=1)
        needed = mean + sd * (best.mean() + _THRESHOLD * best.std())
        needed = np.maximum(needed, weakest)
        if np.all(largest[:, 0] <= needed):
            return found, needed[0]
        # The bar only falls as dimensions are taken out: all above it will pass.
        found += max(1, int(np.sum(spectra[0, 0] > needed[0])))
    return found, 0.0


def held_out_energies(
    products: np.ndarray,
    components: np.ndarray,
    bins: slice,
    n_dimensions: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Measure each dimension on pairs of concepts that did not define it.

    The concepts are dealt into blocks. For each two blocks, the dimensions are fitted
    on all the others, and give the held-out concepts scores s. As K_t[i, l] has the
    mean energy * s_i * s_l, regressing the products between the two blocks on
    s_i * s_l gives the energy. Neither concept of a pair helped to choose a dimension
    for being early or late, so chance cannot make it seem so.

    Returns the energies, shape (n_dimensions, n_bins); each concept's influence on
    them, shape (n, n_dimensions, n_bins), whose squares sum to their variance; and the
    concepts' positions on the dimensions, shape (n_dimensions, n).
    """
    n = len(components)
    # Few concepts are a block each, so that no luck in the deal moves the result.
    n_blocks = min(n, max(10, 4096 // n))
    block = rng.permutation(n) % n_blocks
    pairs = np.array(list(combinations(range(n_blocks), 2)))
    train = (block != pairs[..., None]).all(axis=1)
    train = np.vstack([train, np.ones(n, dtype=bool)])  # the last fit has all concepts
    directions = _order_by_latency(products[bins], components, train, n_dimensions)
    scores = components @ directions

    fit = np.zeros((n_blocks, n_blocks), dtype=int)
    fit[*pairs.T] = np.arange(len(pairs))
    fit = (fit + fit.T)[np.ix_(block, block)]  # the one that left out concepts i and l
    energies = np.empty((n_dimensions, len(products)))
    influence = np.empty((n, *energies.shape))
    for dimension in range(n_dimensions):
        own = scores[fit, np.arange(n)[:, None], dimension]
        regressor = own * own.T * (block[:, None] != block)
        sums = np.einsum("il,til->it", regressor, products)
        weights = np.sum(regressor**2, axis=1, keepdims=True)
        energies[dimension] = _ratio(sums.sum(axis=0), weights.sum())
        # As in the jackknife, leaving a concept out removes its row and its column.
        residuals = sums - weights * energies[dimension]
        influence[:, dimension] = _ratio(2 * residuals, weights.sum())

    # Directions read a dimension out; its own axis is in the dual basis.
    positions = np.linalg.pinv(directions[-1]) @ components.T
    extreme = np.take_along_axis(positions, np.abs(positions).argmax(1)[:, None], 1)
    positions *= np.sign(extreme) / positions.std(axis=1, keepdims=True)
    # Scores have unit length; over sqrt(n), energy is for a unit of variance.
    return energies / n, influence / n, positions


def _order_by_latency(
    products: np.ndarray, components: np.ndarray, train: np.ndarray, n_dimensions: int
) -> np.ndarray:
    """Fit unit directions for each row of ``train``, shape (n_fits, k, n_dimensions).

    A direction's mean latency is w' sum(t J_t) w / w' sum(J_t) w. Among the leading
    eigenvectors of sum(J_t), scaled to make the denominator 1, the eigenvectors of the
    numerator run from the earliest direction to the latest.
    """
    means = train @ components / train.sum(axis=1, keepdims=True)
    rows = train[..., None] * (components - means[:, None])
    total = _project(products.sum(axis=0), rows)
    # Counting time from the mean latency keeps errors in the denominator harmless.
    weights = _energies(products, components).sum(axis=1).clip(0) + np.finfo(float).tiny
    times = np.arange(len(products)) - np.average(range(len(products)), weights=weights)
    timed = _project(np.tensordot(times, products, 1), rows)

    # A rare feature may have no variance among the training concepts.
    variances, axes = np.linalg.eigh(rows.mT @ rows)
    basis = axes / np.sqrt(np.maximum(variances, 0.05))[:, None]
    energies, axes = np.linalg.eigh(basis.mT @ total @ basis)
    # No energy is truly negative: what the lowest lacks, all may lack.
    energies += np.maximum(-energies[:, :1], 0) + _RIDGE * np.abs(energies).max()
    basis = (basis @ axes / np.sqrt(energies[:, None]))[..., -n_dimensions:]
    directions = basis @ np.linalg.eigh(basis.mT @ timed @ basis)[1]
    return directions / np.linalg.norm(directions, axis=1, keepdims=True)


def _sums(products: np.ndarray) -> list[np.ndarray]:
    """Sum over all bins, and over each quarter, in which a burst stands out more."""
    quarters = np.array_split(products, min(4, len(products)))
    return [part.sum(axis=0) for part in (products, *quarters)]


def _cap(products: np.ndarray, covariates: Covariates) -> np.ndarray:
    """Cap the largest eigenvalues, so that strong activity masks no weak dimension.

    This uses no features. It costs power where noise prevails, so tests try both ways.
    """
    values, vectors = np.linalg.eigh(products)
    middle = np.median(values)
    cap = middle + _CAP * np.median(np.abs(values - middle))
    return covariates.clean((vectors * np.minimum(values, cap)) @ vectors.T)


def _shuffle(
    columns: np.ndarray, covariates: Covariates, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Stack the columns and ``count`` permutations, orthonormal beyond covariates."""
    orders = np.tile(np.arange(len(columns)), (1 + count, 1))
    orders[1:] = rng.permuted(orders[1:], axis=1)
    return np.linalg.qr(covariates.residuals(columns[orders]))[0]


def _energies(products: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return np.sum(columns * (products @ columns), axis=-2)


def _project(products: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return Y' K Y for a stack of Y, with one large matrix product."""
    return np.tensordot(columns, products, (-2, 0)) @ columns


def _spectrum(products: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return np.linalg.eigvalsh(_project(products, columns))


def _ratio(above: np.ndarray, below: np.ndarray | float) -> np.ndarray:
    return above / np.where(np.greater(below, 0), below, np.inf)
