"""Use of the machine: threads, progress bars and memory."""

import logging
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import TypeVar

import numpy as np
import psutil
from joblib import cpu_count
from mne.utils import logger
from threadpoolctl import ThreadpoolController
from tqdm.auto import tqdm

Task = TypeVar("Task")
Value = TypeVar("Value")


@cache
def _blas() -> ThreadpoolController:
    # Finding the loaded libraries takes milliseconds, so do it once.
    return ThreadpoolController().select(user_api="blas")


def limit_blas(small: bool = True) -> AbstractContextManager[object]:
    """Use one BLAS thread for small matrices, which more threads only slow down."""
    return _blas().limit(limits=1) if small else nullcontext()


def count_threads(n_jobs: int | None) -> int:
    """Resolve ``n_jobs``. None means the threads that BLAS would have used."""
    if n_jobs is None:
        allowed = [library["num_threads"] for library in _blas().info()]
        return min([cpu_count(), *allowed])
    if n_jobs != int(n_jobs) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a non-zero integer, got {n_jobs!r}.")
    return max(1, cpu_count() + 1 + n_jobs) if n_jobs < 0 else int(n_jobs)


def progress(
    items: Iterable[Value], total: int, message: str | None
) -> Iterator[Value]:
    """Show a progress bar over ``items`` if MNE's log level is INFO or lower."""
    silent = message is None or not logger.isEnabledFor(logging.INFO)
    interval = 0.1 if sys.stderr.isatty() else 2  # logs keep every update
    yield from tqdm(
        items, message, total, disable=silent, delay=0.2, mininterval=interval
    )


def map_threads(
    function: Callable[[Task], Value],
    tasks: Iterable[Task],
    n_jobs: int | None,
    message: str | None = None,
) -> Iterator[Value]:
    """Yield ``function(task)`` in order, from workers with one BLAS thread each."""
    tasks = list(tasks)
    n_threads = count_threads(n_jobs)

    def results() -> Iterator[Value]:
        if n_threads == 1:
            yield from map(function, tasks)
            return
        pool = ThreadPoolExecutor(n_threads)
        # A short queue bounds the memory of results that wait for their turn.
        queue: deque[Future[Value]] = deque()
        try:
            for task in tasks:
                queue.append(pool.submit(function, task))
                if len(queue) >= 2 * n_threads:
                    yield queue.popleft().result()
            while queue:
                yield queue.popleft().result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    # Once glibc has freed a block this large, it keeps freed memory for reuse. That
    # spares the workers' temporary arrays a page fault every 4 kB.
    np.empty(30 * 2**20, np.uint8)
    with limit_blas():
        yield from progress(results(), len(tasks), message)


def check_memory(n_bytes: float, what: str, advice: str) -> None:
    """Refuse work that needs more memory than the machine has free."""
    available = psutil.virtual_memory().available
    if n_bytes > available:
        raise MemoryError(
            f"{what} would need about {n_bytes / 1e9:,.1f} GB of memory, and "
            f"{available / 1e9:.1f} GB is free. {advice}"
        )
