"""Products of two sets of matrices over concepts, as the concepts are permuted."""

import numpy as np

from .._resources import map_threads

_BLOCK_VALUES = 2**21  # of reordered entries held by a thread


def permuted_products(
    packed: np.ndarray, squares: np.ndarray, orders: np.ndarray, n_jobs: int | None
) -> np.ndarray:
    """Return the sums over i < j of A[i, j] B[order[i], order[j]].

    ``packed`` has the A's, condensed as by ``pdist``, and ``squares`` the symmetric
    B's. The result is (B's, orders, A's). A block is a few i's under all orders, so
    that the A's, which may fill the memory, are read only once.
    """
    n = orders.shape[1]
    starts = np.r_[0, np.cumsum(np.arange(n - 1, 0, -1))]

    def multiply(rows: np.ndarray) -> np.ndarray:
        entries = np.hstack([orders[:, [i]] * n + orders[:, i + 1 :] for i in rows])
        block = packed[:, starts[rows[0]] : starts[rows[-1] + 1]]
        return np.array([square.take(entries) @ block.T for square in squares], float)

    cuts = np.flatnonzero(np.diff(starts[:-1] * len(orders) // _BLOCK_VALUES)) + 1
    blocks = np.split(np.arange(n - 1), cuts)
    return sum(map_threads(multiply, blocks, n_jobs), np.zeros(1))
