"""The information test, which tunes nothing. Arrays in, arrays out.

For a fixed penalty, ridge predicts a held-out concept's features as a weighted sum
of the other concepts', ``prediction[i] = sum_j H[i, j] y[j]``, and the weights H
depend on the brain data alone. The covariance of the predictions with their targets is

    sum_i <prediction[i], y[i]> = sum_ij H[i, j] K[i, j],   K[i, j] = <y[i], y[j]>.

A permutation only reorders K. So one matrix product, of all the H's with all the
reordered K's, gives the statistic of every window, penalty and permutation.
"""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import linalg, sparse

from .._progress import advance, part
from .._resources import map_threads
from .._scaling import centre
from ..inputs import WindowKind
from ..stats.mantel import permuted_products

PENALTIES = np.array([0.1, 1, 10, 1000])  # times the Gram matrix's mean eigenvalue
_WINDOWS_A_TASK = 5
_WEIGHING = 0.7  # about its share of the time, which paces the bar
_WEIGHT_BYTES = 1.2e9  # of packed H's held at once
_SINGLE_PRECISION_FROM = 500  # concepts; it halves time and memory, and moves z by 1e-5

# Yields (scales, tested, trained) stacks of weights: four scales for each test.
Weights = Callable[[], Iterator[np.ndarray]]


@dataclass(frozen=True)
class Roles:
    """Which concepts are predicted, and from which."""

    tested: np.ndarray
    trained: np.ndarray
    # Sets that are held out together. None holds out each concept on its own.
    groups: Sequence[np.ndarray] | None = None

    @cached_property
    def is_fixed(self) -> bool:
        """Whether no tested concept is ever trained on."""
        return not np.isin(self.tested, self.trained).any()

    @cached_property
    def held_out(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The sets' places among the tested and the trained, stacked if of one size."""
        by_size = defaultdict(list)
        for group in self.groups or self.tested[:, None]:
            tested = np.flatnonzero(np.isin(self.tested, group))
            trained = np.flatnonzero(np.isin(self.trained, group))
            if len(tested) and len(trained):
                by_size[len(tested), len(trained)].append((tested, trained))
        stacks = (zip(*pairs, strict=True) for pairs in by_size.values())
        return [(np.array(tested), np.array(trained)) for tested, trained in stacks]


def window_weights(
    train: np.ndarray,
    test: np.ndarray,
    roles: Roles,
    kind: WindowKind,
    width: int,
    rotation: np.ndarray | None = None,
    standardize: bool = True,
) -> list[tuple[Weights, int]]:
    """Cut a kind's windows into tasks, each with its number of tests.

    ``train`` and ``test`` are (concepts, bins, channels). ``rotation`` maps the
    concepts to the rows that ``roles`` counts, after scaling.
    """
    n_windows = train.shape[1] - width + 1
    if rotation is not None:
        same = test is train
        train = np.tensordot(rotation, train, 1)
        test = train if same else np.tensordot(rotation, test, 1)

    def curve(windows: range) -> Iterator[np.ndarray]:
        ridge = _GrowingRidge(roles, test is train, standardize)
        for window in windows:
            bins = kind.bins(window, width)
            if kind.averages or bins.start != ridge.first_bin:
                ridge.clear(bins.start)
            cut = (kind.take(each, window, width) for each in (train, test))
            ridge.add(*[each[:, ridge.n_bins :] for each in cut])
            yield ridge.held_out_weights()

    def matrix_row(window: int) -> Iterator[np.ndarray]:
        n, dtype = len(roles.trained), _precision(len(roles.trained))
        rows = kind.take(train, window, width)[roles.trained].reshape(n, -1)
        mean, scale = centre(rows, n)
        scale = scale if standardize else np.ones(1)
        # One fit serves all test windows: with X = U S V', its map is V S/(S²+α) U'.
        left, sizes, right = np.linalg.svd(rows * scale, full_matrices=False)
        alphas = PENALTIES[:, None, None] * (np.sum(sizes**2) / n or 1)
        maps = (sizes[:, None] / (sizes[:, None] ** 2 + alphas) * left.T).astype(dtype)
        holds = [_holding_out((left * sizes) @ each, roles) for each in maps]
        for other in range(n_windows):
            advance()
            rows = kind.take(test, other, width)[roles.tested]
            rows = (rows.reshape(len(rows), -1) - mean) * scale
            fits = (rows @ right.T).astype(dtype) @ maps
            for fit, hold_out in zip(fits, holds, strict=True):
                hold_out(fit)
            yield fits

    if kind.generalizes:
        return [(partial(matrix_row, k), n_windows) for k in range(n_windows)]
    starts = range(0, n_windows, _WINDOWS_A_TASK)
    runs = [range(n_windows)[k : k + _WINDOWS_A_TASK] for k in starts]
    return [(partial(curve, run), len(run)) for run in runs]


def _holding_out(fit: np.ndarray, roles: Roles) -> Callable[[np.ndarray], None]:
    """Return what turns test rows' weights, in place, into those without their own set.

    Let W be the test rows' weights with the intercept, and G = I - fit - 1/n the
    training rows' map to residuals. Leaving out the rows S is the same as replacing
    their targets by their held-out predictions, y[S] - G[S, S]^-1 G[S] y. So W becomes
    W - W[:, S] G[S, S]^-1 G[S].
    """
    n, steps = fit.shape[1], []
    for tested, trained in roles.held_out:
        columns = trained[:, None]
        residual = -fit[trained] - 1 / n
        block = np.take_along_axis(residual, columns, 2) + np.eye(trained.shape[1])
        solved = np.linalg.inv(block) @ residual  # right but for S, which is set to 0
        steps.append((tested, columns, solved.astype(_precision(n))))

    def hold_out(weights: np.ndarray) -> None:
        for tested, columns, solved in steps:
            own = weights[tested] + 1 / n
            own -= np.take_along_axis(own, columns, 2) @ solved
            own -= 1 / (n - columns.shape[2])  # less the training mean
            np.put_along_axis(own, columns, 0, 2)
            weights[tested] = own

    return hold_out


class _GrowingRidge:
    """The ridge weights of a window to which bins are added."""

    def __init__(self, roles: Roles, same_data: bool, standardize: bool) -> None:
        self.roles, self.standardize = roles, standardize
        self.n = len(roles.trained)
        self.same_rows = same_data and np.array_equal(roles.tested, roles.trained)
        self.clear(0)

    def clear(self, first_bin: int) -> None:
        self.first_bin, self.n_bins = first_bin, 0
        # Training rows, then test rows unless they are the same.
        self.columns: list[np.ndarray] = []
        self.products: np.ndarray | None = None

    def add(self, train: np.ndarray, test: np.ndarray) -> None:
        self.n_bins += train.shape[1]
        rows = train[self.roles.trained]
        if not self.same_rows:
            rows = np.concatenate([rows, test[self.roles.tested]])
        rows = rows.reshape(len(rows), -1)
        scale = centre(rows, self.n)[1]
        if self.standardize:
            rows *= scale
        self.columns.append(rows)

    def _fits(self) -> Iterator[np.ndarray]:
        """Yield, for each penalty, the map from centred targets to all rows' fits."""
        n, parts = self.n, self.columns
        rows = np.hstack(parts) if len(parts) > 1 else parts[0]
        if self.products is None and rows.shape[1] < n:
            scatter = rows[:n].T @ rows[:n]
            rough = rows.astype(_precision(n))
            for alpha in PENALTIES * (np.trace(scatter) / n or 1):
                inverse = np.linalg.inv(scatter + alpha * np.eye(len(scatter)))
                yield rough @ inverse.astype(rough.dtype) @ rough[:n].T
            return
        # A wide window keeps only its inner products, which add up over bins.
        self.products = rows @ rows[:n].T + (
            0 if self.products is None else self.products
        )
        self.columns = []
        del rows, parts
        gram = self.products[:n]
        wanted = self.products[n:] if self.roles.is_fixed else self.products
        for alpha in PENALTIES * (np.trace(gram) / n or 1):
            # SciPy's Cholesky solver would keep the other threads waiting.
            yield np.linalg.solve(gram + alpha * np.eye(n), wanted.T).T

    def held_out_weights(self) -> np.ndarray:
        """Return H, (penalties, tested, trained), in which nothing predicts itself."""
        roles, n, m = self.roles, self.n, len(self.roles.tested)
        weights = np.empty((len(PENALTIES), m, n), _precision(n))
        for out, fit in zip(weights, self._fits(), strict=True):
            advance()
            if self.same_rows and roles.groups is None:
                # Off the diagonal this comes to the usual formula, up to a constant
                # in each row that `_u_centre` makes irrelevant.
                np.divide(fit, 1 - 1 / n - fit.diagonal()[:, None], out=out)
            else:
                out[:] = fit[-m:]
                _holding_out(fit[:n], roles)(out)
        return weights


def order_weights(
    sequence: np.ndarray, roles: Roles, rotation: np.ndarray | None, n_concepts: int
) -> Iterator[np.ndarray]:
    """Yield the weights that slow drift alone would give, at four time scales.

    ``sequence`` has each trial's concept in the order of recording, or -1. Drift that
    fades over tau trials makes two concepts' averages as alike as the mean of
    exp(-distance / tau) over the pairs of their trials.
    """
    n_slots = min(len(sequence), 3000)
    slots = np.arange(len(sequence)) * n_slots // len(sequence)
    kept, counts = sequence >= 0, np.bincount(sequence[sequence >= 0])
    shares = sparse.csr_array(
        (1 / counts[sequence[kept]], (sequence[kept], slots[kept])),
        (n_concepts, n_slots),
    )
    for tau in np.geomspace(2, max(2, n_slots / 5), len(PENALTIES)):
        alike = shares @ (shares @ linalg.toeplitz(np.exp(-np.arange(n_slots) / tau))).T
        if rotation is not None:
            alike = rotation @ alike @ rotation.T
        yield alike[np.ix_(roles.tested, roles.trained)][None]


def information_z(
    tasks: Sequence[tuple[Weights, int]],
    targets: Sequence[np.ndarray],
    roles: Roles,
    orders: np.ndarray,
    n_jobs: int | None,
) -> np.ndarray:
    """Return z, (spaces, orders, tests), for (concepts, q) targets of each space.

    Each row of ``orders`` gives every concept the features of another. Each scale's
    statistic is standardised over the orders, and the largest of them once more.
    """
    grams = [each @ each.T for each in targets]
    if roles.is_fixed:
        run = partial(_fixed_test_set, grams, roles, orders)
        parts = list(map_threads(run, tasks, n_jobs))
    else:
        parts = list(_cross_validated(tasks, grams, roles, orders, n_jobs))
    statistics = np.concatenate(parts, axis=2)
    shape = (*statistics.shape[:2], -1, len(PENALTIES))
    return _standardise(_standardise(statistics).reshape(shape).max(axis=3))


def _fixed_test_set(
    grams: list[np.ndarray], roles: Roles, orders: np.ndarray, task: tuple[Weights, int]
) -> np.ndarray:
    """Only test concepts move, so each order sums one entry of each row of H K."""
    partners = np.searchsorted(roles.tested, orders[:, roles.tested])
    weights = np.concatenate(list(task[0]()))
    tables = (weights @ gram[np.ix_(roles.trained, roles.tested)] for gram in grams)
    rows = np.arange(len(roles.tested))
    return np.array(
        [[t[rows, partners].sum(axis=1) for t in each] for each in tables]
    ).mT


def _cross_validated(
    tasks: Sequence[tuple[Weights, int]],
    grams: list[np.ndarray],
    roles: Roles,
    orders: np.ndarray,
    n_jobs: int | None,
) -> Iterator[np.ndarray]:
    """Yield the (spaces, orders, tests x scales) statistics of some tasks at a time."""
    n = orders.shape[1]
    dtype = _precision(n)
    squares = np.array([_u_centre(gram) for gram in grams], dtype)
    first, second = np.triu_indices(n, 1)
    upper, lower = first * n + second, second * n + first

    def pack(packed: np.ndarray, task: tuple[Weights, int]) -> None:
        weights = (scale for stack in task[0]() for scale in stack)
        for out, matrix in zip(packed, weights, strict=True):
            if matrix.shape != (n, n):
                matrix, block = np.zeros((n, n), dtype), matrix
                matrix[np.ix_(roles.tested, roles.trained)] = block
            np.add(matrix.take(upper), matrix.take(lower), out=out)

    sizes = len(PENALTIES) * np.array([count for _, count in tasks])
    n_rounds = np.ceil(
        sizes.sum() * len(upper) * np.dtype(dtype).itemsize / _WEIGHT_BYTES
    )
    for some in np.array_split(np.arange(len(tasks)), min(len(tasks), int(n_rounds))):
        packed = np.empty((sizes[some].sum(), len(upper)), dtype)
        parts = np.split(packed, np.cumsum(sizes[some])[:-1])
        work = [
            partial(pack, out, tasks[k]) for out, k in zip(parts, some, strict=True)
        ]
        share = sizes[some].sum() / sizes.sum()
        with part(share * _WEIGHING):
            list(map_threads(operator.call, work, n_jobs))
        with part(share * (1 - _WEIGHING)):
            statistics = permuted_products(packed, squares, orders, n_jobs)
        del packed, parts, work
        yield statistics


def _u_centre(gram: np.ndarray) -> np.ndarray:
    """Remove the diagonal, and all that depends on one concept alone.

    This is an orthogonal projection (Szekely and Rizzo, 2014) that commutes with
    permutations, so applying it to K is the same as applying it to both K and H.
    """
    n = len(gram)
    gram = gram - np.diag(gram.diagonal())
    sums = gram.sum(axis=0)
    gram += sums.sum() / ((n - 1) * (n - 2)) - (sums + sums[:, None]) / (n - 2)
    np.fill_diagonal(gram, 0)
    return gram


def _standardise(values: np.ndarray) -> np.ndarray:
    """Z-score over the orders; what varies by rounding alone becomes 0."""
    centred = values - values.mean(axis=1, keepdims=True)
    spread = centred.std(axis=1, keepdims=True)
    varies = spread > 1e-10 * np.abs(values).max(axis=1, keepdims=True) + 1e-13
    return np.divide(centred, spread, out=np.zeros_like(centred), where=varies)


def _precision(n_concepts: int) -> type[np.floating]:
    return np.float32 if n_concepts >= _SINGLE_PRECISION_FROM else np.float64
