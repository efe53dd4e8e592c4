"""The one way to compile a loop with numba."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar

import numba
import scipy.linalg  # noqa: F401  Loads numba's BLAS before its threads are limited.

Parameters = ParamSpec("Parameters")
Value = TypeVar("Value")


def compiled(
    function: Callable[Parameters, Value], **options: object
) -> Callable[Parameters, Value]:
    """Compile on first use, free of the GIL; ``options`` go to ``numba.njit``.

    The machine code is kept on disk, unless no folder for it is writable, as in a
    cluster's container. Each process then compiles for itself.
    """
    options = {"nogil": True, "error_model": "numpy", **options}
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:
        return numba.njit(function, **options)
