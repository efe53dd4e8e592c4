"""How close the decoding kernels come to the matrix-product rate, on one core.

The limit is the time that a kernel's products would take at the rate of large
square ones. Copies, comparisons and small shapes make up the rest.
"""

import timeit

import numpy as np
from _data import simulate, window
from _timing import row
from threadpoolctl import threadpool_limits

from mne_cumulative.decoding.engine import quadratic
from mne_cumulative.decoding.engine.pairings import Pairings
from mne_cumulative.decoding.engine.ridge import Ridge
from mne_cumulative.decoding.estimators.regressor import DEFAULT_ALPHAS

ALPHAS = np.array(DEFAULT_ALPHAS)


def fastest(function):
    return min(timeit.repeat(function, number=1, repeat=5))


def product_rate(dtype):
    left, right = np.ones((2, 2000, 2000), dtype)
    return 2 * len(left) ** 3 / fastest(lambda: left @ right)


def one_fold(n_concepts, n_windows):
    """Return cumulative windows' inner products with all but the last concept."""
    X, vectors = simulate(n_concepts, 204, 50, 300)
    X -= X[:-1].mean(axis=0)
    X /= X.std()
    windows = [window(X, "cumulative", k) for k in range(50 - n_windows, 50)]
    return np.array([rows @ rows[:-1].T for rows in windows]), vectors


def permuted(vectors, n_permutations):
    n = len(vectors) - 1
    orders = np.random.default_rng(0).random((n_permutations, n)).argsort(axis=1)
    space = np.zeros(n_permutations, int)
    return Pairings(vectors[None], space, orders, space[:, None] + n)


def main():
    double, single = product_rate(np.float64), product_rate(np.float32)
    print(f"GFLOPS: float64 {double / 1e9:.0f}, float32 {single / 1e9:.0f}")

    def report(job, function, limit):
        seconds = fastest(function)
        row(job, seconds, note=f"{limit / seconds:.0%} of the product rate")

    products, vectors = one_fold(60, 50)
    n_windows, _, n = products.shape
    seconds = fastest(lambda: np.linalg.eigh(products[:, :n]))
    print(f"eigh of {n} x {n}: {1e6 * seconds / n_windows:.0f} us")
    ridges = [Ridge.from_products(products, ALPHAS)]

    # One shared alpha needs only as many dimensions as there are concepts.
    pairings = permuted(vectors[:, :60], 1000)
    shared = quadratic.SharedAlphaSolver(ridges)
    limit = shared.compressed.basis.size / single + n_windows * n * 60 / double
    report(
        "Shared alpha, 50 windows, 1000 permutations",
        lambda: list(shared.predict(pairings)),
        2 * len(pairings) * limit,
    )

    few = permuted(vectors, 100)
    each = quadratic.PerTargetSolver(ridges, vectors.size)
    size = each.compressed.basis.size + each.compressed.mixing.size + each.maps.size
    report(
        "Per-target alpha, 50 windows, 100 permutations",
        lambda: list(each.predict(few)),
        2 * len(few) * vectors.shape[1] * size / single,
    )

    large = [Ridge.from_products(one_fold(541, 3)[0], ALPHAS)]
    report(
        "Error forms, 540 concepts, 3 windows",
        lambda: list(quadratic._error_forms(large)),
        3 * len(ALPHAS) * 2 * 540**3 / double,  # two symmetric products
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
