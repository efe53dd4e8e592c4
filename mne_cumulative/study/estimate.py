"""A rough forecast of how long decoding takes."""

import time
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from .._resources import count_threads, limit_blas
from ..decoding import DecodingResult
from ..inputs import ConceptData


@cache
def _flops_per_second() -> float:
    matrix, best = np.ones((400, 400)), np.inf
    with limit_blas():
        for _ in range(3):
            start = time.perf_counter()
            matrix @ matrix
            best = min(best, time.perf_counter() - start)
    return 2 * len(matrix) ** 3 / best * count_threads(None)


def estimate_seconds(
    data: ConceptData, probes: Mapping[str, DecodingResult], options: Mapping[str, Any]
) -> float:
    """Forecast one job from ``probes``, its results for one window; 0 if unknown.

    The factors are the float64 operations that take as long as each step does at
    the paper's size.
    """
    n_pairings = 1 + options.get("n_permutations", 1000)
    flops = 0.0
    for probe in probes.values():
        alphas = next(iter(probe.values())).alphas
        if alphas is None:
            return 0.0
        n_test = np.mean([len(fold) for fold in probe.folds])
        n = len(data.concepts) - n_test
        q = (
            alphas.shape[2]
            if alphas.ndim == 3
            else min(n, probe.settings["n_features"])
        )
        for kind in options["windows"]:
            n_rows = n_test * (len(data.times) if kind == "generalizing" else 1)
            search = 4 * n * n * q if alphas.ndim == 3 else 10 * n * n
            n_fits = n_pairings if len(probe.folds) > 1 else 1
            refits = n_fits * (search + 3 * n_rows * n * q)
            forms = 1e4 + 40 * n if n_fits > 1 else 0
            set_up = n * n * (3e3 + 30 * n + forms) / len(probes)
            flops += len(probe.folds) * len(data.times) * (set_up + refits)
    return flops / _flops_per_second()


def describe_duration(seconds: float) -> str:
    """Write a duration in its natural unit."""
    if seconds >= 5400:
        return f"{seconds / 3600:.1f} hours"
    return f"{seconds / 60:.0f} minutes" if seconds >= 90 else f"{seconds + 0.5:.0f} s"
