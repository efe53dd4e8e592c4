"""The compiled inner loops of `forms`, `spans` and `search`."""

from functools import partial

import numpy as np

from ..._compile import compiled
from .costs import ROWS_AT_ONCE


@compiled
def scale_columns(matrix: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Return ``matrix * factors[:, None]``; NumPy is slow on such short rows."""
    out = np.empty((len(factors), *matrix.shape))
    for a, i in np.ndindex(out.shape[:2]):
        for j in range(out.shape[2]):
            out[a, i, j] = matrix[i, j] * factors[a, j]
    return out


@compiled
def add_and_scale_rows(
    stack: np.ndarray, matrix: np.ndarray, factors: np.ndarray
) -> None:
    """Do ``stack = (stack + matrix) * factors[..., None]`` in place."""
    for a, i in np.ndindex(factors.shape):
        factor = factors[a, i]
        for j in range(stack.shape[2]):
            stack[a, i, j] = (stack[a, i, j] + matrix[i, j]) * factor


@compiled
def pack_forms(forms: np.ndarray, out: np.ndarray) -> None:
    """Pack lower triangles; an entry off the diagonal also stands for its mirror."""
    for a in range(len(forms)):
        for i in range(forms.shape[1]):
            row, packed = forms[a, i], out[a, i * (i + 1) // 2 :]
            for j in range(i):
                packed[j] = 2 * row[j]
            packed[i] = row[i]


@compiled
def pack_grams(grams: np.ndarray, space: np.ndarray, train: np.ndarray) -> np.ndarray:
    """Pack each pairing's G, from the Gram matrix of its space."""
    n_pairings, n = train.shape
    out = np.empty((n_pairings, n * (n + 1) // 2))
    for p in range(n_pairings):
        concepts = train[p]
        for i in range(n):
            row, packed = grams[space[p], concepts[i]], out[p, i * (i + 1) // 2 :]
            for j in range(i + 1):
                packed[j] = row[np.uintp(concepts[j])]  # unsigned: no wrapping around
    return out


@compiled
def write_span_forms(
    basis: np.ndarray,
    fitted: np.ndarray,
    inflation: np.ndarray,
    span: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write each alpha's D², and then Z' B W'; ``fitted`` lacks the 1's of Q."""
    (n, r), n_alphas, rows = basis.shape, len(out), basis.T.copy()
    shares = np.ones((n_alphas, r))
    weighted = np.empty((n_alphas, r, n))  # f B' D²
    for a in range(n_alphas):
        for j in range(fitted.shape[1]):
            shares[a, j] = fitted[a, j]
        for i in range(n):
            out[a, 0, i] = inflation[a, i] ** 2
        for j in range(r):
            for i in range(n):
                weighted[a, j, i] = shares[a, j] * rows[j, i] * out[a, 0, i]
    inner = (weighted.reshape(-1, n) @ basis).reshape(n_alphas, r, r)
    for a, j, k in np.ndindex(inner.shape):
        inner[a, j, k] *= shares[a, k]
    weights = (inner.reshape(-1, r) @ rows).reshape(weighted.shape)
    mixing = (span.T @ basis)[: out.shape[1] - 1]
    for a in range(n_alphas):
        for j in range(r):
            for i in range(n):
                weights[a, j, i] -= 2 * weighted[a, j, i]
        np.dot(mixing, weights[a], out[a, 1:])


@compiled
def pack_spans(
    pairings: tuple[np.ndarray, ...], span: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Pack each pairing's diagonal and Z' G; also return them times Z, and y' Y' Z.

    It is quicker to reorder Z, and then the product, than the larger G.
    """
    grams, space, train, test = pairings
    (n_pairings, m), (n, k) = test.shape, span.shape
    out, with_truth = np.empty((n_pairings, k + 1, n)), np.empty((n_pairings, m, k))
    inner, first = np.empty((n_pairings, k + 1, k)), 0
    while first < n_pairings:  # a few pairings of one space make a better product
        gram, stop = grams[space[first]], first + 1
        while stop < min(n_pairings, first + 16) and space[stop] == space[first]:
            stop += 1
        moved = np.zeros((len(gram), stop - first, k))
        for p in range(first, stop):
            for i, concept in enumerate(train[p]):
                for j in range(k):
                    moved[concept, p - first, j] = span[i, j]
                out[p, 0, i] = gram[concept, concept]
        product = moved.reshape(len(gram), -1).T @ gram
        for p in range(first, stop):
            for j in range(k):
                row = (p - first) * k + j
                for i in range(n):
                    out[p, j + 1, i] = product[row, np.uintp(train[p, i])]
                for i in range(m):
                    with_truth[p, i, j] = product[row, test[p, i]]
        rows = out[first:stop].reshape(-1, n)
        np.dot(rows, span, inner[first:stop].reshape(-1, k))
        first = stop
    return out.reshape(n_pairings, -1), inner, with_truth


@compiled
def pack_outer(columns: np.ndarray, mirrored: float = 1.0) -> np.ndarray:
    """Pack the G of each single target or, with ``mirrored=2``, that as a form."""
    n_columns, n = columns.shape
    out = np.empty((n_columns, n * (n + 1) // 2))
    for p in range(n_columns):
        for i in range(n):
            start, factor = np.uintp(i * (i + 1) // 2), mirrored * columns[p, i]
            for j in range(np.uintp(i)):
                out[p, start + j] = factor * columns[p, j]
            out[p, start + np.uintp(i)] = columns[p, i] ** 2
    return out


@partial(compiled, fastmath={"reassoc", "contract"})
def _dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for k in range(len(left)):
        total += left[k] * right[k]
    return total


@partial(compiled, fastmath={"reassoc", "contract"})
def split(grams: np.ndarray, typical: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return each G's part along ``typical``, the float32 rest, and its length."""
    along, lengths = np.empty(len(grams)), np.empty(len(grams))
    rest = np.empty(grams.shape, np.float32)
    for p in range(len(grams)):
        part, squares = _dot(grams[p], typical), 0.0
        for k in range(len(typical)):
            rest[p, k] = value = grams[p, k] - part * typical[k]
            squares += value * value
        along[p], lengths[p] = part, np.sqrt(squares)
    return along, rest, lengths


@compiled
def steps_and_typical(
    forms: np.ndarray, following: np.ndarray, typical: np.ndarray
) -> np.ndarray:
    """Return the rows of ``forms - forms[:, following]``, and then ``typical``."""
    n_windows, n_forms, size = forms.shape
    out = np.empty((n_windows, n_forms + 1, size))
    for w in range(n_windows):
        for a, other in enumerate(following):
            for k in range(size):
                out[w, a, k] = forms[w, a, k] - forms[w, other, k]
        for k in range(size):
            out[w, n_forms, k] = typical[k]
    return out


@partial(compiled, fastmath=True)
def _largest(values: np.ndarray) -> float:
    largest = abs(values[0])
    for k in range(len(values)):
        largest = max(largest, abs(values[k]))
    return largest


@partial(compiled, fastmath={"contract", "nnan", "nsz"})
def choose(
    forms: np.ndarray,
    trend: np.ndarray,
    mixing: np.ndarray,
    margin: np.ndarray,
    first_row: np.ndarray,
    grams: np.ndarray,
    along: np.ndarray,
    lengths: np.ndarray,
    products: np.ndarray,
    n_alphas: int,
) -> np.ndarray:
    """Estimate the errors, take the least, and recheck it against any rivals.

    The difference between two alphas is a sum of steps, so it is known to within
    the difference of their margins, or between two rhos their sum.
    The loops over G's are innermost, to vectorise.
    """
    (n_windows, n_forms), count = trend.shape, len(grams)
    choice = np.empty((n_windows, count), np.intp)
    least, own_margin, closest = np.empty(count), np.empty(count), np.empty(count)
    open_forms, errors = np.empty(n_forms, np.intp), np.empty((n_forms, count))
    most = np.empty(mixing.shape[2])
    lowest, highest, longest = along.min(), _largest(along), _largest(lengths)
    for w in range(n_windows):
        best, own_products = choice[w], products[first_row[w] : first_row[w + 1]]
        for b, product in enumerate(own_products):
            most[b] = _largest(product)
        # The common form's error is 0. Pass over those that are worse for every G.
        n_open = 0
        for a in range(n_forms):
            slope = trend[w, a]
            bound = min(slope * lowest, slope * highest) - margin[w, a] * longest
            for b in range(len(own_products)):
                bound -= abs(mixing[w, a, b]) * most[b]
            open_forms[n_open] = a
            n_open += bound <= 0
        for index in range(n_open):
            a, row = open_forms[index], errors[index]
            slope = trend[w, a]
            for p in range(count):
                row[p] = slope * along[p]
            for b in range(len(own_products)):
                weight = mixing[w, a, b]
                for p in range(count):
                    row[p] += weight * own_products[b, p]
            for p in range(count):
                if (index == 0) | (row[p] < least[p]):
                    least[p], best[p] = row[p], a
        for p in range(count):
            own_margin[p], closest[p] = margin[w, best[p]], 0
        # From here on, an error is negative if its form is a rival.
        for index in range(n_open):
            a, row = open_forms[index], errors[index]
            bound, own = margin[w, a], a - a % n_alphas
            for p in range(count):
                same_rho = (own <= best[p]) & (best[p] < own + n_alphas)
                other = -own_margin[p] if same_rho else own_margin[p]
                row[p] = row[p] - least[p] - abs(bound + other) * lengths[p]
                closest[p] = min(closest[p], row[p])
        for p in range(count):
            if closest[p] < 0:
                estimate, exact = best[p], np.inf
                for index in range(n_open):
                    a = open_forms[index]
                    if a == estimate or errors[index, p] < 0:
                        error = _dot(forms[w, a], grams[p])
                        if error < exact:
                            best[p], exact = a, error
    return choice


@compiled
def predict_columns(
    maps: np.ndarray, choice: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """Predict each target with its own alpha's map: (W x t, targets)."""
    t = maps.shape[1]
    out = np.empty((len(choice) * t, len(columns)))
    for row in range(len(out)):
        for p, chosen in enumerate(choice[row // t]):
            out[row, p] = _dot(maps[chosen, row % t], columns[p])
    return out


@compiled
def _take(source: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    for i, row in enumerate(rows):  # numba's own indexing is several times slower
        for j in range(source.shape[1]):
            out[i, j] = source[row, j]


@partial(compiled, fastmath={"reassoc", "contract"})
def predict_products(
    maps: np.ndarray,
    chosen: np.ndarray,
    pairings: tuple[np.ndarray, ...],
    n_partners: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Predict, and reduce each prediction to what scores need while it is in the cache.

    That is its squared length, and its product with its own target or with all.
    Rows are indexed in place, as numba's views would cost as much as these short loops.
    """
    spaces, space, train, test = pairings
    (n_pairings, m), (_, t, n), q = test.shape, maps.shape, spaces.shape[2]
    n_rows, step = chosen.shape[1] * t, m * max(1, ROWS_AT_ONCE // m)
    squares = np.empty((n_pairings, n_rows))
    products = np.empty((n_pairings, n_rows, n_partners))
    targets, truth = np.empty((n, q)), np.empty((m, q))
    weights, buffer = np.empty((step, n)), np.empty((step, q))
    for p in range(n_pairings):
        _take(spaces[space[p]], train[p], targets)
        _take(spaces[space[p]], test[p], truth)
        window = row = 0
        for first in range(0, n_rows, step):
            count = min(step, n_rows - first)
            for k in range(count):
                form = chosen[p, window]
                for i in range(n):
                    weights[k, i] = maps[form, row, i]
                window, row = (window + 1, 0) if row + 1 == t else (window, row + 1)
            np.dot(weights[:count], targets, buffer[:count])
            for k in range(count):
                square, product, own = 0.0, 0.0, k % m if m > 1 else 0
                for j in range(q):
                    square += buffer[k, j] * buffer[k, j]
                    product += buffer[k, j] * truth[own, j]
                squares[p, first + k], products[p, first + k, 0] = square, product
            if n_partners > 1:
                np.dot(buffer[:count], truth.T, products[p, first : first + count])
    shape = n_pairings, n_rows // m, m
    return squares.reshape(shape), products.reshape((*shape, n_partners))


@partial(compiled, fastmath={"reassoc", "contract"})
def span_products(
    maps: np.ndarray,
    chosen: np.ndarray,
    inner: np.ndarray,
    with_truth: np.ndarray,
    n_partners: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Do as `predict_products`, from the maps' c and what `pack_spans` returns."""
    (n_pairings, m, k), t = with_truth.shape, maps.shape[1]
    n_rows = chosen.shape[1] * t
    squares = np.empty((n_pairings, n_rows))
    products = np.empty((n_pairings, n_rows, n_partners))
    weights, buffer = np.empty((n_rows, k)), np.empty((n_rows, k))
    for p in range(n_pairings):
        _take(maps.reshape(len(maps), -1), chosen[p], weights.reshape(-1, t * k))
        np.dot(weights, inner[p, 1:], buffer)
        for row in range(n_rows):
            square, product, own = 0.0, 0.0, row % m if m > 1 else 0
            for j in range(k):
                square += weights[row, j] * buffer[row, j]
                product += weights[row, j] * with_truth[p, own, j]
            squares[p, row], products[p, row, 0] = max(square, 0), product
        if n_partners > 1:
            np.dot(weights, with_truth[p].T, products[p])
    shape = n_pairings, n_rows // m, m
    return squares.reshape(shape), products.reshape((*shape, n_partners))


@compiled
def products_by_grams(
    maps: np.ndarray,
    chosen: np.ndarray,
    packed: np.ndarray,
    with_truth: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write one window's (2, pairings, t) h' G h and h' Y y, a form at a time."""
    rows = np.empty((ROWS_AT_ONCE, packed.shape[1]))
    for form in range(chosen.min(), chosen.max() + 1):
        members = np.flatnonzero(chosen == form)
        if not len(members):
            continue
        outer = pack_outer(maps[form], 2.0)
        for start in range(0, len(members), ROWS_AT_ONCE):
            some = members[start : start + ROWS_AT_ONCE]
            _take(packed, some, rows)
            squares = rows[: len(some)] @ outer.T
            products = with_truth[some] @ maps[form].T
            for k, p in enumerate(some):
                for j in range(len(outer)):
                    out[0, p, j], out[1, p, j] = squares[k, j], products[k, j]
