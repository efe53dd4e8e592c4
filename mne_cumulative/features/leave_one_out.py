"""All principal components of wide features, with each concept left out in turn.

Without its axes, a space is given by the inner products of the concepts' means. Keeping
all components projects a vector on the span of the training exemplars. The training
concepts lie in that span, so only one product changes: the left-out concept's with
itself. That spares the Gram matrix of each fold's exemplars, which is most of the work.

Let the rows of X be all exemplars, W a fold's squared scales and A = X W X'. The
left-out mean, centred on the training rows, is X' e. The span holds the X' v whose v is
0 on the left-out rows and sums to 0. With P the projection on those v, and b = P A e,
the squared length that is kept is

    the largest 2 b · v - v · A v,   at   P A P v = b.

Folds differ little in W. So conjugate gradients, guided by the A of all rows, take a
few steps, each of which is two matrix products for all folds.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from .._progress import part
from .._resources import map_threads
from .._scaling import average_runs, centre, reciprocal

_BLOCK_VALUES = 2**20
_TOLERANCE = 1e-7  # of v; at a maximum, the error of the value is its square
_MOST_STEPS = 30
_WORST_CONDITION = 1e6  # of A; beyond it, which components exist is in doubt


def leave_one_out_grams(
    vectors: np.ndarray,
    rows: np.ndarray,
    counts: np.ndarray,
    masks: np.ndarray,
    n_jobs: int | None,
) -> np.ndarray | None:
    """Return the concepts' inner products in each mask's space, or None if unsure.

    ``vectors[rows]`` are the exemplars, ``counts`` in a row for each concept.
    """
    n_rows, in_training = len(rows), masks.repeat(counts, axis=1)
    step = max(256, _BLOCK_VALUES // n_rows)
    blocks = [slice(at, at + step) for at in range(0, vectors.shape[1], step)]
    shares = _mean_weights(masks * counts)  # of each concept in each fold's exemplars
    means = np.empty((len(counts), vectors.shape[1]))
    # Each fold's variance within the concepts at first, and then its W.
    weights = np.empty((len(masks), vectors.shape[1]))

    def summed(function: Callable[[slice], np.ndarray], share: float) -> np.ndarray:
        with part(share):
            return sum(map_threads(function, blocks, n_jobs), np.zeros(1))

    def summarise(block: slice) -> np.ndarray:
        """Fill in the means and variances, and return a part of the A of all rows."""
        exemplars = vectors[rows, block].astype(np.float64)
        means[:, block] = own = average_runs(exemplars, counts)
        squares = (exemplars - own.repeat(counts, axis=0)) ** 2
        weights[:, block] = shares @ average_runs(squares, counts)
        exemplars *= centre(exemplars, n_rows)[1]
        return exemplars @ exemplars.T

    def gram_of_means(fold: int) -> np.ndarray:
        """Fill in a fold's W, and return the products of its z-scored means."""
        gram = np.zeros((len(means), len(means)))
        for block in blocks:
            centred = means[:, block] - (mean := shares[fold] @ means[:, block])
            between = np.einsum("c,cj,cj->j", shares[fold], centred, centred)
            sd = np.sqrt(weights[fold, block] + between)
            centred *= (scale := reciprocal(sd, mean, masks[fold] @ counts))
            weights[fold, block] = scale**2
            gram += centred @ centred.T
        return gram

    def multiply(by: np.ndarray, block: slice) -> np.ndarray:
        exemplars = vectors[rows, block].astype(np.float64)
        exemplars -= exemplars.mean(axis=0)
        return (by @ exemplars * weights[:, block]) @ exemplars.T

    def project(values: np.ndarray) -> np.ndarray:
        values = values.reshape(in_training.shape)
        return in_training * (values - values.mean(1, keepdims=True, where=in_training))

    def apply(values: np.ndarray) -> np.ndarray:
        return project(summed(partial(multiply, values), 0.06))

    power, axes = np.linalg.eigh(summed(summarise, 0.2))
    if power[1] * _WORST_CONDITION <= power[-1]:  # the first is the constant's, 0
        return None
    inverse = (axes[:, 1:] / power[1:]) @ axes[:, 1:].T
    with part(0.35):
        grams = np.array([*map_threads(gram_of_means, range(len(masks)), n_jobs)])
    left_out = ~in_training
    b = apply(_mean_weights(left_out) - _mean_weights(in_training))
    lengths = np.linalg.norm(b, axis=1)
    b /= np.where(lengths > 0, lengths, 1)[:, None]  # so that all folds converge alike
    square = partial(LinearOperator, (b.size, b.size), dtype=float)
    v, failed = cg(
        square(lambda v: apply(project(v)).ravel()),
        b.ravel(),
        M=square(lambda r: _solve_roughly(inverse, left_out, project(r)).ravel()),
        rtol=_TOLERANCE,
        maxiter=_MOST_STEPS,
    )
    if failed:
        return None
    v, own = project(v), masks.argmin(axis=1)
    grams[np.arange(len(masks)), own, own] = np.vecdot(2 * b - apply(v), v) * lengths**2
    return grams


def _mean_weights(counts: np.ndarray) -> np.ndarray:
    return counts / counts.sum(axis=1, keepdims=True)


def _solve_roughly(
    inverse: np.ndarray, left_out: np.ndarray, r: np.ndarray
) -> np.ndarray:
    """Solve P A P v = r in each fold, for the A whose pseudo-inverse B is given.

    That is v = B (r + f), with the f on the left-out rows that makes v 0 there.
    """
    solutions = r @ inverse
    for v, own in zip(solutions, left_out, strict=True):
        v -= np.linalg.solve(inverse[np.ix_(own, own)], v[own]) @ inverse[own]
    return solutions
