"""The compiled inner loops of `forms`."""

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
    least, own_margin = np.empty(count), np.empty(count)
    for window in range(len(choice)):
        first, stop, best = first_form[window], first_form[window + 1], choice[window]
        errors = np.empty((stop - first, count))
        for a in range(first, stop):
            row, slope, bound = errors[a - first], trend[a], margin[a]
            for p in range(count):
                row[p] = slope * along[p]
            for b in range(first_basis[window], first_basis[window + 1]):
                weight, product = mixing[a, b - first_basis[window]], products[b]
                for p in range(count):
                    row[p] += weight * product[p]
            for p in range(count):
                better = (a == first) | (row[p] < least[p])
                least[p] = row[p] if better else least[p]
                best[p] = a if better else best[p]
                own_margin[p] = bound if better else own_margin[p]
        # From here on, an error is negative if its alpha is a rival.
        closest = np.zeros(count)
        for a in range(first, stop):
            row, bound, own = errors[a - first], margin[a], a - a % n_alphas
            for p in range(count):
                same_rho = (own <= best[p]) & (best[p] < own + n_alphas)
                other = -own_margin[p] if same_rho else own_margin[p]
                row[p] -= least[p] + abs(bound + other) * lengths[p]
                closest[p] = min(closest[p], row[p])
        for p in range(count):
            if closest[p] < 0:
                estimate, exact = best[p], np.inf
                for a in range(first, stop):
                    if a == estimate or errors[a - first, p] < 0:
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
    truth: np.ndarray,
    n_partners: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Predict, and reduce each prediction to what scores need while it is in the cache.

    That is its squared length, and its product with its own target or with all.
    """
    spaces, space, train = pairings
    (n_pairings, m, q), (_, t, n) = truth.shape, maps.shape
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
                    partner = truth[p, j if n_partners > 1 else own]
                    products[p, test_window, own, j] = _dot(buffer[k], partner)
                own = 0 if own + 1 == m else own + 1
                test_window += own == 0
    return squares, products
