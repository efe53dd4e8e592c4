"""The compiled inner loops of `forms`, `spans` and `search`."""

from functools import partial

import numpy as np

from ..._compile import compiled
from .costs import ROWS_AT_ONCE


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
def pack_spans(
    pairings: tuple[np.ndarray, ...], span: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Pack each pairing's diagonal and Z' G; also return Z' Y times the test targets.

    It is quicker to reorder Z, and then the product, than the larger G.
    """
    grams, space, train, test = pairings
    (n_pairings, m), (n, k) = test.shape, span.shape
    out, with_truth = np.empty((n_pairings, (k + 1) * n)), np.empty((n_pairings, k, m))
    first = 0
    while first < n_pairings:  # a few pairings of one space make a better product
        gram, stop = grams[space[first]], first + 1
        while stop < min(n_pairings, first + 16) and space[stop] == space[first]:
            stop += 1
        moved = np.zeros((len(gram), (stop - first) * k))
        for p in range(first, stop):
            for i, concept in enumerate(train[p]):
                _copy(span[i], moved[concept, (p - first) * k :])
                out[p, i] = gram[concept, concept]
        product = moved.T @ gram
        for p in range(first, stop):
            concepts = train[p]
            for j in range(k):
                row, packed = product[(p - first) * k + j], out[p, (j + 1) * n :]
                for i in range(n):
                    packed[i] = row[np.uintp(concepts[i])]
                for i in range(m):
                    with_truth[p, j, i] = row[test[p, i]]
        first = stop
    return out, with_truth


@compiled
def pack_outer(columns: np.ndarray) -> np.ndarray:
    """Pack the G of each single target."""
    n_columns, n = columns.shape
    out = np.empty((n_columns, n * (n + 1) // 2))
    for p in range(n_columns):
        for i in range(n):
            y, packed, factor = columns[p], out[p, i * (i + 1) // 2 :], columns[p, i]
            for j in range(i + 1):
                packed[j] = factor * y[j]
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


@partial(compiled, fastmath=True)
def _largest(values: np.ndarray) -> float:
    largest = abs(values[0])
    for k in range(len(values)):
        largest = max(largest, abs(values[k]))
    return largest


@partial(compiled, fastmath={"contract", "nnan", "nsz"})
def choose(
    by_form: tuple[np.ndarray, ...],
    by_window: tuple[np.ndarray, ...],
    by_gram: tuple[np.ndarray, ...],
    n_alphas: int,
    choice: np.ndarray,
) -> None:
    """Estimate the errors, take the least, and recheck it against any rivals.

    The difference between two alphas is a sum of steps, so it is known to within
    the difference of their margins, or between two rhos their sum.
    The loops over G's are innermost, to vectorise.
    """
    forms, trend, mixing, margin = by_form
    first_form, first_basis = by_window
    grams, along, lengths, products = by_gram
    count = len(grams)
    least, own_margin, closest = np.empty(count), np.empty(count), np.empty(count)
    most = np.empty(len(products))
    for b in range(len(products)):
        most[b] = _largest(products[b])
    lowest, highest, longest = along.min(), _largest(along), _largest(lengths)
    for window in range(len(choice)):
        first, stop, best = first_form[window], first_form[window + 1], choice[window]
        rows = range(first_basis[window], first_basis[window + 1])
        # The common form's error is 0. Pass over those that are worse for every G.
        open_forms, n_open = np.empty(stop - first, np.intp), 0
        for a in range(first, stop):
            bound = min(trend[a] * lowest, trend[a] * highest) - margin[a] * longest
            for b in rows:
                bound -= abs(mixing[a, b - rows.start]) * most[b]
            open_forms[n_open] = a
            n_open += bound <= 0
        errors = np.empty((n_open, count))
        for index in range(n_open):
            a, row = open_forms[index], errors[index]
            slope = trend[a]
            for p in range(count):
                row[p] = slope * along[p]
            for b in rows:
                weight, product = mixing[a, b - rows.start], products[b]
                for p in range(count):
                    row[p] += weight * product[p]
            for p in range(count):
                if (index == 0) | (row[p] < least[p]):
                    least[p], best[p] = row[p], a
        for p in range(count):
            own_margin[p], closest[p] = margin[best[p]], 0
        # From here on, an error is negative if its form is a rival.
        for index in range(n_open):
            a, row = open_forms[index], errors[index]
            bound, own = margin[a], a - a % n_alphas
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
                        error = _dot(forms[a], grams[p])
                        if error < exact:
                            best[p], exact = a, error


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
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for k in range(len(source)):  # numba's own assignment is several times slower
        target[k] = source[k]


@compiled
def predict_products(
    maps: np.ndarray,
    chosen: np.ndarray,
    pairings: tuple[np.ndarray, ...],
    n_partners: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Predict, and reduce each prediction to what scores need while it is in the cache.

    That is its squared length, and its product with its own target or with all.
    """
    spaces, space, train, test = pairings
    (n_pairings, m), (_, t, n), q = test.shape, maps.shape, spaces.shape[2]
    n_rows = chosen.shape[1] * t
    squares = np.empty((n_pairings, n_rows // m, m))
    products = np.empty((n_pairings, n_rows // m, m, n_partners))
    targets, weights = np.empty((n, q)), np.empty((ROWS_AT_ONCE, n))
    buffer = np.empty((ROWS_AT_ONCE, q))
    for p in range(n_pairings):
        for i in range(n):
            _copy(spaces[space[p], train[p, i]], targets[i])
        window = row = test_window = own = 0
        for first in range(0, n_rows, len(weights)):
            count = min(len(weights), n_rows - first)
            for k in range(count):
                _copy(maps[chosen[p, window], row], weights[k])
                window, row = (window + 1, 0) if row + 1 == t else (window, row + 1)
            np.dot(weights[:count], targets, buffer[:count])
            for k in range(count):
                squares[p, test_window, own] = _dot(buffer[k], buffer[k])
                for j in range(n_partners):
                    partner = spaces[space[p], test[p, j if n_partners > 1 else own]]
                    products[p, test_window, own, j] = _dot(buffer[k], partner)
                own = 0 if own + 1 == m else own + 1
                test_window += own == 0
    return squares, products
