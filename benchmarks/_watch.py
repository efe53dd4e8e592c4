"""How long a call takes, says nothing, and would ignore Ctrl-C. Unix only."""

import io
import signal
import threading
import time
from contextlib import redirect_stderr, redirect_stdout
from itertools import groupby
from typing import NamedTuple
from unittest import mock

import mne
import numpy as np

from mne_cumulative import _progress, _resources


class Watched(NamedTuple):
    seconds: float
    silent: float  # the longest time without output
    deaf: float  # the longest time that any thread could not have been stopped
    forecast: float  # the longest bar's first forecast of its time, over the truth


class _Stopwatch(io.StringIO):
    """Notes when something is written."""

    def __init__(self):
        super().__init__()
        self.times = []

    def write(self, text):
        if text.strip():
            self.times.append((time.perf_counter(), text.strip()))
        return len(text)


def _forecast(lines):
    """Compare the longest bar's first remaining time with how long it then ran."""
    ran, ratio = 3, np.nan
    for _, group in groupby(lines, lambda line: line[1].partition(":")[0]):
        bar = list(group)
        shown = [(at, text.split()[-2]) for at, text in bar if text.endswith("left")]
        if shown and bar[-1][0] - shown[0][0] > ran:
            ran, units = bar[-1][0] - shown[0][0], shown[0][1].split(":")[::-1]
            ratio = sum(int(n) * 60**k for k, n in enumerate(units)) / ran
    return ratio


def watch(function):
    """Run ``function()`` as a user would, with progress bars."""
    output, heard, gaps, last = _Stopwatch(), [], [0.0], threading.local()
    report, pool = _progress._report, _resources.ThreadPoolExecutor

    # The main thread hears a signal between any two lines of Python, and a worker
    # stops when it next reports.
    def checkpoint():
        if hasattr(last, "time"):
            gaps.append(time.perf_counter() - last.time)
            last.time = time.perf_counter()
        return report.get()

    class Pool(pool):
        def submit(self, function, *args):
            def run():
                last.time = time.perf_counter()
                return function(*args)

            return super().submit(run)

    spy = mock.Mock(get=checkpoint, set=report.set, reset=report.reset)
    signal.signal(signal.SIGALRM, lambda *_: heard.append(time.perf_counter()))
    signal.setitimer(signal.ITIMER_REAL, 0.05, 0.05)
    with (
        mock.patch.object(_progress, "_report", spy),
        mock.patch.object(_resources, "ThreadPoolExecutor", Pool),
        redirect_stderr(output),
        redirect_stdout(output),
        mne.use_log_level("INFO"),
    ):
        start = time.perf_counter()
        function()
        end = time.perf_counter()
    signal.setitimer(signal.ITIMER_REAL, 0)
    return Watched(
        end - start,
        np.diff([start, *(at for at, _ in output.times), end]).max(),
        max(*gaps, np.diff([start, *heard, end]).max()),
        _forecast(output.times),
    )
