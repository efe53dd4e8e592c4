"""The one cost model, which chooses routes, cuts up the work and paces the progress.

The work of a step is four counts, for which `SECONDS` has the prices. Only their
ratios matter, and they never change a result. The letters are those of `ridge`.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

# For a multiply-add in a product, a value that passes through memory, a call from
# Python, and an entry of a matrix to decompose. Fitted by benchmarks/costs.py.
SECONDS = (5.3e-11, 1.5e-9, 1.1e-5, 8.5e-8)
CACHED_VALUES = 2**17  # float64 values that stay in a core's own cache
ROWS_AT_ONCE = 256  # enough for a product to run at its full rate
_BASIS_SIZE = 5  # of a window's forms; benchmarks/kernels.py counts it
_MAX_FORM_BYTES = 500e6

Work = tuple[float, float, float, float]


class Cost(NamedTuple):
    """What one window of one fold takes, for all pairings and feature spaces."""

    seconds: float
    set_up: float  # the seconds of it that come before any pairing
    n_bytes: float
    by_forms: bool


def seconds(*steps: Work) -> float:
    """Return the time that some steps take."""
    return float(np.sum(np.reshape(steps, (-1, len(SECONDS))) @ SECONDS))


def scaling(n_values: int) -> Work:
    """Count the work of copying and z-scoring a fold's data."""
    return 0, 3 * n_values, 10, 0


def decomposing(n: int, n_predictors: int, t: int) -> Work:
    """Count the work of making a `Ridge`; a running sum is taken as a last bin's."""
    r = min(n, n_predictors)
    return 2 * n * r * r, (n + t) * r, 1, r * r


def by_residuals(n: int, r: int, n_alphas: int, q: int, n_fits: int = 1) -> Work:
    """Count the work of choosing alpha from every residual."""
    columns = q * n_fits
    return (n_alphas + 2) * n * r * columns, n_alphas * (n + r) * columns, 1, 0


def by_fractions(n: int, r: int, n_alphas: int, q: int, n_fits: int = 1) -> Work:
    """Count the work of choosing alpha by partial fractions."""
    products = (2 * n + r) * r * q + n * r * (r + 3 * n_alphas)
    return n_fits * products, n_fits * (n + r) * (2 * r + q + n_alphas), n_fits, 0


def building_forms(n: int, r: int, n_alphas: int, t: int) -> Work:
    """Count the work of a window's error forms, their basis and its prediction maps."""
    products = n_alphas * n * (n * (r + n + n_alphas) / 2 + t * r)
    return products, n_alphas * n * (3 * n + t), 10, 0


def by_forms(n: int, n_alphas: int, n_choices: int) -> Work:
    """Count the work of choosing alpha from the forms: half a matrix, in float32."""
    return n_choices * _BASIS_SIZE * n * n / 4, n_choices * 2 * n_alphas, 0, 0


def predicting(inner: int, t: int, n_columns: int) -> Work:
    """Count the work of predicting and scoring, from ``inner`` weights a target."""
    return t * inner * n_columns, 2 * t * n_columns, 0, 0


def refitting(n: int, n_predictors: int, q: int) -> Work:
    """Guess the work of fitting another estimator, with scikit-learn's checks."""
    return n * n_predictors * (min(n, n_predictors) + q), n * n_predictors, 200, 0


def testing(n: int, n_predictors: int, n_weights: int, n_sums: int) -> Work:
    """Count the work of the information test on some (n, n) weights of a window."""
    size = n_weights * n * n
    return size * (min(n, n_predictors) + n_sums / 2), 8 * size, 10 * n_weights, 0


@lru_cache(maxsize=1024)
def fractions_pay_off(n: int, r: int, n_alphas: int, q: int) -> bool:
    """Tell whether partial fractions are the quicker way to a shared alpha."""
    size = n, r, n_alphas, q
    return seconds(by_fractions(*size)) < seconds(by_residuals(*size))


def grams_pay_off(n: int, t: int, q: int) -> bool:
    """Tell whether predictions' lengths come quicker from a copy of a packed Gram."""
    return seconds((t * n * n / 2, n * n, 0, 0)) < seconds(predicting(n, t, q))


def span_pays_off(n: int, k: int) -> bool:
    """Tell whether forms are shorter in a span of k columns than as triangles."""
    return n * (k + 1) < n * n / 2


@lru_cache(maxsize=1024)
def window_cost(
    n: int,
    n_predictors: int,
    t: int,
    n_candidates: int,
    n_alphas: int,
    n_targets: tuple[int, ...],
    n_fits: int,
    per_target: bool,
    n_rhos: int,
    allows_forms: bool,
) -> Cost:
    """Return a window's cost by the quicker route; no alphas means another model.

    Scores may compare each of the ``t`` predictions with ``n_candidates`` targets.
    ``n_targets`` has the q of each feature space.
    """
    r = min(n, n_predictors)
    set_up = decomposing(n, n_predictors, t)
    # A few arrays of each size are alive at once, with 8 bytes a value.
    n_bytes = 24 * ((n + t) * (r + max(n_targets)) + t * n_candidates)
    if not n_alphas:
        each = (seconds(set_up, refitting(n, n_predictors, q)) for q in n_targets)
        return Cost(n_fits * sum(each), 0, n_bytes, False)
    direct, forms = [set_up], [set_up, building_forms(n, r, n_alphas, t)]
    for q in n_targets:
        fractions = not per_target and fractions_pay_off(n, r, n_alphas, q)
        search = by_fractions if fractions else by_residuals
        direct += [search(n, r, n_alphas, q, n_fits), predicting(r, t, n_fits * q)]
        forms += [predicting(n, t, n_fits * q)]
        forms += [by_forms(n, n_alphas, n_fits * (q if per_target else 1))]
    form_bytes = n_rhos * n_alphas * n * (5 * n + 8 * t)
    allows_forms &= form_bytes < _MAX_FORM_BYTES and n_fits > 1
    on_forms = allows_forms and seconds(*forms) < seconds(*direct)
    steps, n_first = (forms, 2) if on_forms else (direct, 1)
    return Cost(
        n_rhos * seconds(*steps),
        n_rhos * seconds(*steps[:n_first]),
        n_rhos * n_bytes + on_forms * form_bytes,
        on_forms,
    )
