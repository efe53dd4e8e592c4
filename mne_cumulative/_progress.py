"""How far a long call has got, and the bar that shows it.

Work is counted in shares of the running task. A `part` of it is a task of its own, so
a function reports from 0 to 1 wherever it is called from. Only the outermost `bar` is
drawn, and its remaining time is that of all the work inside it.
"""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice
from typing import TypeVar

from mne.utils import logger
from tqdm.auto import tqdm

Value = TypeVar("Value")
Report = Callable[[float], None]

_DELAY = 0.7  # seconds; a quicker call shows no bar
_SHORTEST_WAIT = 1.5  # seconds before a forecast; the first may go to loading code
_FEWEST_DONE, _LONGEST_WAIT = 1e-3, 5  # it also needs this share, or these seconds

_report: ContextVar[Report | None] = ContextVar("report", default=None)
_has_bar = ContextVar("has_bar", default=False)


def advance(share: float = 0.0) -> None:
    """Say that the running task has done ``share`` more of its work.

    Ctrl-C reaches only the main thread, so this is also where the others stop.
    """
    if report := _report.get():
        report(share)


@contextmanager
def part(share: float, report: Report | None = None) -> Iterator[None]:
    """Count the work inside, which calls `advance`, as ``share`` of the task."""
    outer, left = report or _report.get(), 1.0

    def inner(done: float) -> None:
        nonlocal left
        done = min(done, left)
        left -= done
        if outer:
            outer(done * share)

    token = _report.set(inner)
    try:
        yield
    finally:
        _report.reset(token)
    inner(left)


def shares(costs: Sequence[float] | int) -> list[float]:
    """Turn the costs of some steps, or their number, into shares."""
    costs = [1.0] * costs if isinstance(costs, int) else costs
    total = sum(costs)
    return [cost / total if total else 0 for cost in costs]


def progress(items: Iterable[Value], costs: Sequence[float] | int) -> Iterator[Value]:
    """Count the making of each item as its share of the task."""
    items = iter(items)
    for share in shares(costs):
        with part(share):
            made = list(islice(items, 1))
        yield from made
    yield from items  # lets a generator finish


@contextmanager
def shared_report(outer: Report | None = None) -> Iterator[Report]:
    """Yield what other threads report to; after the block, it stops them."""
    outer, lock, is_open = outer or _report.get(), threading.Lock(), True

    def report(done: float) -> None:
        if not is_open:
            raise CancelledError
        if outer:
            with lock:
                outer(done)

    try:
        yield report
    finally:
        is_open = False


def forecast(history: Sequence[tuple[float, float]]) -> float | None:
    """Return the seconds left, from (seconds, share done) since the start.

    It takes the pace of the later half, so that a slow start is forgotten.
    """
    now, done = history[-1]
    then, before = max(each for each in history if each[0] <= now / 2)
    wait = _LONGEST_WAIT if done < _FEWEST_DONE else _SHORTEST_WAIT
    if done == before or now < wait:
        return None
    return (1 - done) * (now - then) / (done - before)


@contextmanager
def bar(message: str) -> Iterator[None]:
    """Show the progress of the work inside, if MNE's log level is INFO or lower.

    A thread draws it, so that it appears and moves even during one long step.
    """
    # Leaving the block also stops the threads of any work that was left half done.
    with _drawing(message) as drawn, shared_report(drawn) as report, part(1, report):
        yield


@contextmanager
def _drawing(message: str) -> Iterator[Report | None]:
    """Yield what moves the bar, if one is to be drawn."""
    if _has_bar.get() or sys.stderr is None or not logger.isEnabledFor(logging.INFO):
        yield None
        return
    interval = 0.2 if sys.stderr.isatty() else 1  # logs keep every update
    shown = tqdm(
        desc=message,
        total=1,
        delay=_DELAY,
        mininterval=0,
        miniters=0,
        bar_format="{l_bar}{bar}| {elapsed} so far{postfix}",
    )
    start, ended, latest = time.monotonic(), threading.Event(), (0.0, 0.0)

    def report(done: float) -> None:
        nonlocal latest
        if done:
            latest = time.monotonic() - start, min(1, latest[1] + done)

    def keep_drawing() -> None:
        history, wait = [(0.0, 0.0)], _DELAY
        while not ended.wait(wait):
            history.append(latest)
            if (left := forecast(history)) is not None:
                shown.set_postfix_str(f"{tqdm.format_interval(left)} left", False)
            shown.n, wait = latest[1], interval
            shown.update(0)

    drawer = threading.Thread(target=keep_drawing, daemon=True)
    drawer.start()
    token = _has_bar.set(True)
    try:
        yield report
    finally:
        _has_bar.reset(token)
        ended.set()
        drawer.join()
        shown.set_postfix_str("", refresh=False)
        shown.n = latest[1]
        shown.close()
