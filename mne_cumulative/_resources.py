"""Use of the machine: threads and memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from contextvars import copy_context
from functools import cache
from pathlib import Path
from typing import TypeVar

import numpy as np
import psutil
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from ._progress import part, shared_report, shares

Task = TypeVar("Task")
Value = TypeVar("Value")

_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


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


def map_threads(
    function: Callable[[Task], Value],
    tasks: Iterable[Task],
    n_jobs: int | None,
    costs: Sequence[float] | None = None,
) -> Iterator[Value]:
    """Yield ``function(task)`` in order, from workers with one BLAS thread each.

    Each task counts as its share of ``costs``. Long tasks call `advance`.
    """
    tasks = list(tasks)
    weights = shares(len(tasks) if costs is None else costs)
    n_threads = count_threads(n_jobs)

    def run(task: Task, share: float) -> Value:
        with part(share, report):
            return function(task)

    # Once glibc has freed a block this large, it keeps freed memory for reuse. That
    # spares temporary arrays a page fault every 4 kB, a fifth of a curve's time.
    np.empty(30 * 2**20, np.uint8)
    with limit_blas(), shared_report() as report:
        if n_threads == 1:
            yield from map(run, tasks, weights)
            return
        pool = ThreadPoolExecutor(n_threads)
        # A short queue bounds the memory of results that wait for their turn.
        queue: deque[Future[Value]] = deque()
        try:
            for task, share in zip(tasks, weights, strict=True):
                queue.append(pool.submit(copy_context().run, run, task, share))
                if len(queue) >= 2 * n_threads:
                    yield queue.popleft().result()
            while queue:
                yield queue.popleft().result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def _free_in_cgroups() -> Iterator[int]:
    """Yield what the limits of this process's control groups and their parents leave.

    Containers, systemd and SLURM all limit memory this way, which psutil ignores.
    """
    lines = _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else []
    for _, controllers, name in (line.split(":", 2) for line in lines):
        if not controllers:  # version 2
            root, limit, used, prefix = _CGROUPS, "max", "current", ""
        elif "memory" in controllers.split(","):
            root, prefix = _CGROUPS / "memory", "total_"
            limit, used = "limit_in_bytes", "usage_in_bytes"
        else:
            continue
        group = Path(name.lstrip("/"))
        for folder in (root / each for each in (group, *group.parents)):
            # A container sees only some of the folders, and "max" is no limit.
            with suppress(OSError, ValueError):
                most = (folder / f"memory.{limit}").read_text()
                taken = (folder / f"memory.{used}").read_text()
                stat = (folder / "memory.stat").read_text()
                counts = dict(line.split() for line in stat.splitlines())
                # The cache of files counts as used, but gives way.
                keys = f"{prefix}inactive_file", f"{prefix}active_file"
                cached = sum(int(counts.get(key, 0)) for key in keys)
                yield int(most) - int(taken) + cached


def free_memory() -> int:
    """Return the bytes that this process may still take."""
    limits = [psutil.virtual_memory().available, *_free_in_cgroups()]
    # Some clusters enforce a job's megabytes by polling, and not by a control group.
    per_cpu = int(os.environ.get("SLURM_MEM_PER_CPU", 0))
    n_cpus = int(os.environ.get("SLURM_CPUS_ON_NODE", cpu_count()))
    if granted := int(os.environ.get("SLURM_MEM_PER_NODE", per_cpu * n_cpus)):
        limits.append(granted * 2**20 - psutil.Process().memory_info().rss)
    return max(0, min(limits))


def check_memory(n_bytes: float, what: str, advice: str) -> None:
    """Refuse work that needs more memory than is free."""
    if n_bytes > (free := free_memory()):
        raise MemoryError(
            f"{what} would need about {n_bytes / 1e9:,.1f} GB of memory, and "
            f"{free / 1e9:.1f} GB is free. {advice}"
        )
