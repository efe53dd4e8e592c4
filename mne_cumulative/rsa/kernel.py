"""Correlation RDMs over sliding and cumulative windows, and their RSA scores.

Arrays in, arrays out. Data are laid out ``(n_series, n_bins, n_concepts)``, so every
inner loop runs over adjacent concepts, and RDMs are condensed as by ``pdist``. Loops
index with unsigned integers where numba's test for negative indices would otherwise
keep them from being vectorised.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from .._compile import compiled
from .._progress import advance, progress

# A block of RDMs and its sort keys should stay in a core's own cache.
_BLOCK_BYTES = 2**18
# Past this, 32-bit keys leave too few bits to tell the distances apart.
_MAX_PAIRS_32_BIT = 2**13
# Distances this close are equal but for rounding.
_FLAT_RANGE = 1e-14


def to_kernel_layout(data: np.ndarray) -> np.ndarray:
    """Turn concepts x series x bins into series x bins x concepts."""
    return np.ascontiguousarray(data.transpose(1, 2, 0), dtype=np.float64)


def window_rdms(data: np.ndarray, cumulative: Sequence[bool]) -> np.ndarray:
    """Compute the RDMs of all series together, shape (n_kinds, n_bins, n_pairs).

    ``cumulative`` says, for each kind of window, whether it starts at the first bin.
    The pairs of a concept whose pattern is constant are NaN.
    """
    n_series, n_bins, n_concepts = data.shape
    rdms = np.empty((len(cumulative), n_bins, n_concepts * (n_concepts - 1) // 2))
    buffer = np.empty((1, len(cumulative), rdms.shape[2]))
    blocks = _fill_blocks(data, np.arange(n_series), np.array(cumulative), buffer)
    for at, (block,) in progress(blocks, n_bins):
        rdms[:, at] = np.where(block < _FLAT_RANGE, 0, block)
    return rdms


def unit_rdms(rdms: np.ndarray, ranked: bool) -> np.ndarray:
    """Rank, centre and normalise rows of distances, so products are correlations."""
    rows = np.ascontiguousarray(rdms - np.minimum(rdms.min(axis=1, keepdims=True), 0))
    # A power of two takes any unit to about 1, and rounds nothing.
    np.ldexp(rows, -np.frexp(rows.max(axis=1, keepdims=True))[1], out=rows)
    norms = _centre(rows, ranked, _empty_keys(*rows.shape))
    rows /= norms
    return rows


def score_patches(
    data: np.ndarray,
    patches: Sequence[np.ndarray],
    cumulative: Sequence[bool],
    models: np.ndarray,
    ranked: bool,
) -> np.ndarray:
    """Correlate every patch's RDMs with the output of :func:`unit_rdms`.

    The result has shape (n_patches, n_bins, n_kinds, n_models), and is NaN where an
    RDM is undefined or constant.
    """
    n_bins, (n_models, n_pairs) = data.shape[1], models.shape
    kinds = np.array(cumulative)
    step = min(n_bins, max(1, _BLOCK_BYTES // (8 * n_pairs * len(kinds))))
    buffer = np.empty((step, len(kinds), n_pairs))
    keys = _empty_keys(step * len(kinds), n_pairs)
    scores = np.empty((len(patches), n_bins * len(kinds), n_models))
    for members, out in zip(patches, scores, strict=True):
        for start, block in _fill_blocks(data, members, kinds, buffer):
            rows = block.reshape(-1, n_pairs)
            first = start * len(kinds)
            norms = _centre(rows, ranked, keys)
            out[first : first + len(rows)] = rows @ models.T / norms
            advance(len(block) / (n_bins * len(patches)))
    return scores.reshape(len(patches), n_bins, len(kinds), n_models)


def _empty_keys(n_rows: int, n_pairs: int) -> np.ndarray:
    dtype = np.int32 if n_pairs <= _MAX_PAIRS_32_BIT else np.int64
    return np.empty((n_rows, n_pairs), dtype)


def _fill_blocks(
    data: np.ndarray, members: np.ndarray, kinds: np.ndarray, buffer: np.ndarray
) -> Iterator[tuple[int, np.ndarray]]:
    """Yield a first bin and the RDMs from it on, reusing ``buffer`` for each block."""
    _, n_bins, n_concepts = data.shape
    total = np.zeros((n_concepts, n_concepts))
    total_mean = np.zeros(n_concepts)
    for start in range(0, n_bins, len(buffer)):
        block = buffer[: n_bins - start]
        _fill_rdms(data, members, kinds, start, total, total_mean, block)
        yield start, block


def _centre(rows: np.ndarray, ranked: bool, keys: np.ndarray) -> np.ndarray:
    """Centre non-negative ``rows``, or their ranks, in place; return their norms.

    The norm is NaN for a row that is undefined or constant.
    """
    if not ranked:
        rows -= rows.mean(axis=1, keepdims=True)
        varies = np.ptp(rows, axis=1) > _FLAT_RANGE
        return np.where(varies, np.sqrt(np.vecdot(rows, rows)), np.nan)[:, np.newaxis]
    keys, norms = keys[: len(rows)], np.empty((len(rows), 1))
    index_bits = (rows.shape[1] - 1).bit_length()
    _fill_keys(rows, index_bits, keys, norms)
    keys.sort()  # NumPy's integer sort uses SIMD; numba's and argsort are slower.
    _to_centred_ranks(rows, index_bits, keys, norms)
    return norms


@compiled
def _fill_rdms(
    data: np.ndarray,
    members: np.ndarray,
    kinds: np.ndarray,
    start: int,
    total: np.ndarray,
    total_mean: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill ``out`` from bin ``start`` on, carrying the cumulative sums along."""
    n_concepts = data.shape[2]
    pattern = np.empty((len(members), n_concepts))
    products = np.empty((n_concepts, n_concepts))
    mean = np.empty(n_concepts)
    scratch = np.empty(n_concepts)
    for step in range(len(out)):
        n_before = start + step
        _centred_pattern(data, members, n_before, pattern, mean)
        np.dot(pattern.T, pattern, products)
        for kind in range(len(kinds)):
            if kinds[kind]:
                _merge(products, mean, len(members), n_before, total, total_mean)
                _to_distances(total, scratch, out[step, kind])
            else:
                _to_distances(products, scratch, out[step, kind])


@compiled
def _centred_pattern(
    data: np.ndarray, members: np.ndarray, at: int, out: np.ndarray, mean: np.ndarray
) -> None:
    """Copy one bin of a patch, less each concept's mean."""
    n_members, n_concepts = out.shape
    # Measured from the first member, a constant pattern comes out as exact zeros.
    origin = data[members[0], at]
    mean[:] = 0.0
    for row in range(n_members):
        values = data[members[row], at]
        for i in range(n_concepts):
            value = values[i] - origin[i]
            out[row, i] = value
            mean[i] += value
    for i in range(n_concepts):
        mean[i] /= n_members
    for row in range(n_members):
        for i in range(n_concepts):
            out[row, i] -= mean[i]
    for i in range(n_concepts):
        mean[i] += origin[i]


@compiled
def _merge(
    products: np.ndarray,
    mean: np.ndarray,
    n_members: int,
    n_before: int,
    total: np.ndarray,
    total_mean: np.ndarray,
) -> None:
    """Add a bin by the pairwise variance update, which an offset cannot upset.

    Only the upper triangle of ``total`` is kept up to date. ``mean`` is overwritten.
    """
    n_concepts = len(mean)
    weight = n_members * n_before / (n_before + 1)
    for i in range(n_concepts):
        mean[i] -= total_mean[i]
        total_mean[i] += mean[i] / (n_before + 1)
    for i in range(n_concepts):
        shift = weight * mean[i]
        for j in range(np.uintp(i), np.uintp(n_concepts)):
            total[i, j] += products[i, j] + shift * mean[j]


@compiled
def _to_distances(products: np.ndarray, scale: np.ndarray, out: np.ndarray) -> None:
    """Condense centred cross-products into 1 - r."""
    n_concepts = len(scale)
    for i in range(n_concepts):
        scale[i] = 1.0 / np.sqrt(products[i, i]) if products[i, i] > 0 else np.nan
    first = np.uintp(0)
    for i in range(n_concepts - 1):
        own, after, length = scale[i], np.uintp(i + 1), np.uintp(n_concepts - i - 1)
        for j in range(length):
            # abs() only undoes rounding, which can take r just past 1.
            distance = 1.0 - products[i, after + j] * (own * scale[after + j])
            out[first + j] = abs(distance)
        first += length


@compiled
def _bounds(row: np.ndarray) -> tuple[float, float]:
    """Find the extremes of non-negative values; a NaN shows as one of them."""
    # Their bit patterns order the same way, and integer comparisons vectorise.
    bits = row.view(np.int64)
    low = high = bits[0]
    for i in range(len(bits)):
        low = min(low, bits[i])
        high = max(high, bits[i])
    return np.int64(low).view(np.float64), np.int64(high).view(np.float64)


@compiled
def _fill_keys(
    rows: np.ndarray, index_bits: int, keys: np.ndarray, norms: np.ndarray
) -> None:
    """Pack each distance, quantised to its row's range, above its pair's index.

    ``norms`` becomes NaN for the rows that cannot be ranked, and 1 for the rest.
    """
    n_levels = 2.0 ** min(8 * keys.itemsize - index_bits, 50) - 4
    stride = 1 << index_bits
    for r in range(len(rows)):
        row, row_keys = rows[r], keys[r]
        low, high = _bounds(row)
        norms[r, 0] = 1.0 if high - low > _FLAT_RANGE else np.nan
        if np.isnan(norms[r, 0]):
            continue
        gain, half = n_levels / (high - low), n_levels / 2
        for pair in range(len(row)):
            level = keys.dtype.type((row[pair] - low) * gain - half)
            row_keys[pair] = level * stride + pair


@compiled
def _to_centred_ranks(
    rows: np.ndarray, index_bits: int, keys: np.ndarray, norms: np.ndarray
) -> None:
    """Replace distances by their centred average ranks, given the sorted keys."""
    n_pairs = rows.shape[1]
    mask = (1 << index_bits) - 1
    middle = (n_pairs - 1) / 2
    last, one = np.uintp(n_pairs - 1), np.uintp(1)
    for r in range(len(rows)):
        if np.isnan(norms[r, 0]):
            continue
        row, row_keys = rows[r], keys[r]
        squares = (float(n_pairs) ** 3 - n_pairs) / 12
        at = np.uintp(0)
        while at <= last:
            # Nearly every key is alone on its level, so its place is its rank.
            while at < last and (row_keys[at] ^ row_keys[at + one]) & ~mask:
                row[np.uintp(row_keys[at] & mask)] = np.intp(at) - middle
                at += one
            stop = at + one
            while stop <= last and not (row_keys[at] ^ row_keys[stop]) & ~mask:
                stop += one
            squares -= _rank_run(row, row_keys[at:stop], mask, np.intp(at) - middle)
            at = stop
        norms[r, 0] = np.sqrt(squares)


@compiled
def _rank_run(row: np.ndarray, run: np.ndarray, mask: int, first_rank: float) -> float:
    """Rank keys of one level by their exact values; return the squares ties remove."""
    size = len(run)
    for i in range(size):
        run[i] &= mask
    # A Shell sort needs no memory for the usual two keys, and copes with thousands.
    gap = size
    while gap > 1:
        gap = gap // 3 + 1
        for i in range(gap, size):
            pair, j = run[i], i
            while j >= gap and row[run[j - gap]] > row[pair]:
                run[j] = run[j - gap]
                j -= gap
            run[j] = pair
    removed, start = 0.0, 0
    while start < size:
        stop = start + 1
        while stop < size and row[run[stop]] == row[run[start]]:
            stop += 1
        for i in range(start, stop):
            row[run[i]] = first_rank + (start + stop - 1) / 2
        removed += (float(stop - start) ** 3 - (stop - start)) / 12
        start = stop
    return removed
