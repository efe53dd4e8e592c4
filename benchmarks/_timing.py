"""Timing, peak memory and the table that all benchmarks print."""

import multiprocessing
import re
import resource
import sys
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest import mock

from joblib.externals.loky import get_reusable_executor


def timed(function):
    """Return the wall-clock seconds of ``function()``, and its value."""
    start = time.perf_counter()
    value = function()
    return time.perf_counter() - start, value


def fastest(function, repeat=3):
    """Return the least processor time of a few calls."""
    return min(
        timeit.repeat(function, timer=time.process_time, number=1, repeat=repeat)
    )


def _measure(function, args):
    value = function(*args)
    get_reusable_executor().shutdown()  # or idle workers delay the exit for minutes
    if sys.platform == "linux":  # ru_maxrss would include the parent's peak
        status = Path("/proc/self/status").read_text()
        return value, int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024 / 1e9
    return value, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9


def isolated(function, *args, checkout=None):
    """Run ``function(*args)`` in a fresh process; return its value and peak GB.

    The process takes the package from the folder ``checkout``, if one is given.
    """
    path = [str(Path(checkout).resolve()), *sys.path] if checkout else sys.path
    context = multiprocessing.get_context("spawn")
    with mock.patch.object(sys, "path", path), ProcessPoolExecutor(1, context) as pool:
        return pool.submit(_measure, function, args).result()


def row(job, ours_s, peer_s=None, peak_gb=None, note=""):
    """Print one line of results."""
    peer = f"peer {peer_s:9.1f} s {peer_s / ours_s:7.1f}x" if peer_s else ""
    peak = f"{peak_gb:5.2f} GB" if peak_gb else ""
    print(f"{job:<48} {ours_s:8.2f} s  {peer:<25} {peak:<8} {note}", flush=True)
