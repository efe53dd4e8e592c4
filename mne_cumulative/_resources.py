"""Use of the machine: threads, progress bars and memory."""

import logging
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import cache
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy as np
import psutil
from joblib import cpu_count
from mne.utils import logger
from threadpoolctl import ThreadpoolController
from tqdm.auto import tqdm

Task = TypeVar("Task")
Value = TypeVar("Value")
Report = Callable[[float], None]

_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
_report: ContextVar[Report] = ContextVar("report", default=lambda done: None)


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


def advance(share: float = 0.0) -> None:
    """Say that the running task has done ``share`` more of its work.

    Ctrl-C reaches only the main thread, so this is also where the others stop.
    """
    _report.get()(share)


@contextmanager
def part(share: float, report: Report | None = None) -> Iterator[None]:
    """Count the work inside, which calls `advance`, as ``share`` of the task."""
    outer, left = report or _report.get(), 1.0

    def inner(done: float) -> None:
        nonlocal left
        done = min(done, left)
        left -= done
        outer(done * share)

    token = _report.set(inner)
    try:
        yield
    finally:
        _report.reset(token)
    inner(left)


@contextmanager
def _bar(total: float, message: str | None) -> Iterator[Report]:
    """Show a bar if MNE's log level is INFO or lower; yield the way to move it.

    It stands for the whole of the running task, if there is one.
    """
    outer, lock, is_open = _report.get(), threading.Lock(), True
    bar = tqdm(
        desc=message,
        total=total,
        disable=message is None or not logger.isEnabledFor(logging.INFO),
        delay=0.2,
        mininterval=0.1 if sys.stderr.isatty() else 1,  # logs keep every update
        miniters=0,
        smoothing=0,  # the remaining time follows from all the work so far
        bar_format="{l_bar}{bar}| {elapsed} so far, {remaining} left",
    )

    def report(done: float) -> None:
        if not is_open:
            raise CancelledError
        with lock:
            bar.update(max(0, min(done, total - bar.n)))
            outer(done / total if total else 0)

    try:
        yield report
    finally:
        is_open = False
        bar.close()


def progress(
    items: Iterable[Value],
    total: int,
    message: str | None,
    costs: Sequence[float] | None = None,
) -> Iterator[Value]:
    """Show progress while ``total`` items are made, weighing them by ``costs``."""
    costs, items = [1.0] * total if costs is None else costs, iter(items)
    with _bar(sum(costs), message) as report:
        for cost in costs:
            with part(cost, report):
                made = list(islice(items, 1))
            yield from made
    yield from items  # lets a generator finish


def map_threads(
    function: Callable[[Task], Value],
    tasks: Iterable[Task],
    n_jobs: int | None,
    message: str | None = None,
    costs: Sequence[float] | None = None,
) -> Iterator[Value]:
    """Yield ``function(task)`` in order, from workers with one BLAS thread each.

    The progress bar weighs the tasks by ``costs``. Long tasks call `advance`.
    """
    tasks = list(tasks)
    costs = [1.0] * len(tasks) if costs is None else costs
    n_threads = count_threads(n_jobs)

    def run(task: Task, cost: float) -> Value:
        with part(cost, report):
            return function(task)

    # Once glibc has freed a block this large, it keeps freed memory for reuse. That
    # spares temporary arrays a page fault every 4 kB, a fifth of a curve's time.
    np.empty(30 * 2**20, np.uint8)
    with limit_blas(), _bar(sum(costs), message) as report:
        if n_threads == 1:
            yield from map(run, tasks, costs)
            return
        pool = ThreadPoolExecutor(n_threads)
        # A short queue bounds the memory of results that wait for their turn.
        queue: deque[Future[Value]] = deque()
        try:
            for task, cost in zip(tasks, costs, strict=True):
                queue.append(pool.submit(run, task, cost))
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
