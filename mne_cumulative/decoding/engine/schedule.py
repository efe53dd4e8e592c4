"""Cutting a decoding problem into tasks, and running them."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ..._progress import bar, part, shares
from ..._resources import check_memory, count_threads, map_threads
from ...features.targets import ConceptTargets
from ...inputs.windows import curve_kinds
from . import costs
from .pairings import SHARED_BYTES
from .problem import Problem
from .task import BLOCK_BYTES, Task, solve_task
from .totals import Scores, Totals

_OUTPUT_BYTES = 64e6  # the most that one task returns
# Work is spread over this many tasks, whatever the number of threads, so that
# results do not depend on it. Each repeats its fold's scaling, so none is tiny.
_MIN_TASKS, _MIN_SECONDS, _MOST_REPEATED = 16, 0.25, 0.1


def solve(problem: Problem, n_jobs: int | None) -> list[Scores]:
    """Score every fold, window and pairing, for each feature space; see `prepare`."""
    totals = [Totals(problem, targets) for targets in problem.targets]
    tasks = list(_tasks(problem))
    seconds = [
        sum(cost.seconds for cost in task.costs(problem).values()) for task in tasks
    ]
    solver = partial(solve_task, problem, problem.pairers())
    outputs = map_threads(solver, tasks, n_jobs, seconds)
    for output, task in zip(outputs, tasks, strict=True):
        for total, scores in zip(totals, output, strict=True):
            total.add(task, scores)
    return [total.finish() for total in totals]


def _tasks(problem: Problem) -> Iterator[Task]:
    n_windows, n_folds = problem.n_windows, len(problem.splits)
    n_curves = len(curve_kinds(problem.kinds))
    repeated = costs.seconds(costs.scaling(problem.train_data.size))
    shortest = max(_MIN_SECONDS, repeated / _MOST_REPEATED)
    shared = min(_MIN_TASKS, problem.seconds / shortest) / n_folds
    for fold in range(n_folds):
        n_values = n_curves * len(problem.scored(fold))
        n_values += (len(problem.kinds) - n_curves) * n_windows
        n_values *= n_windows * len(problem.pairings) * len(problem.targets)
        wanted = max(shared, 8 * n_values / _OUTPUT_BYTES)
        n_parts = min(int(np.ceil(wanted)), n_windows)
        edges = np.arange(n_parts + 1) * n_windows // n_parts
        # Late cumulative windows cost most, so they go first.
        for start, stop in zip(edges[-2::-1], edges[:0:-1], strict=True):
            yield Task(fold, range(start, stop))


def prepare(problem: Problem, n_jobs: int | None) -> None:
    """Check the memory, and fit the target spaces, so that no two tasks fit the same.

    They are remembered, and so serve all the participants of a study.
    """
    _check_memory(problem, n_jobs)
    spaces = [each for each in problem.targets if isinstance(each, ConceptTargets)]
    sizes = shares([len(each.rows) * each.vectors.shape[1] for each in spaces])
    with bar("Fitting feature spaces"):
        for targets, share in zip(spaces, sizes, strict=True):
            with part(share):
                targets.fit_all(problem.training_sets, problem.needs_axes, n_jobs)


def _check_memory(problem: Problem, n_jobs: int | None) -> None:
    n_windows, n_pairings = problem.n_windows, len(problem.pairings)
    n_tested, n_spaces = len(problem.test_counts), len(problem.targets)
    q = max(targets.n_dimensions(problem.needs_axes) for targets in problem.targets)
    cells = n_windows * sum(map(problem.n_test_windows, problem.kinds))
    # The tests make a few working copies of one null.
    results = cells * (n_spaces * (n_tested + n_pairings) + 3 * n_pairings)
    if problem.test_counts.max() > 1:
        results += 2 * n_spaces * n_pairings * n_windows * n_tested
    if problem.per_target:
        results += n_spaces * len(problem.kinds) * len(problem.splits) * n_windows * q
    if problem.keep_predictions:
        n_axes = sum(targets.n_dimensions(True) for targets in problem.targets)
        results += len(problem.kinds) * len(problem.train_data) * n_windows * n_axes
    shared = n_spaces * SHARED_BYTES * (problem.n_fits > 1)
    # A thread holds copies of the data, and a block with one window to spare.
    sizes = [cost.n_bytes for each in problem.costs.values() for cost in each]
    thread = 3 * problem.train_data.nbytes + min(sum(sizes), BLOCK_BYTES) + max(sizes)
    advice = ["a wider bin_width or an earlier tmax", "fewer permutations", "n_jobs=1"]
    for kind in set(problem.kinds) - set(curve_kinds(problem.kinds)):
        advice.insert(0, f"windows without {kind!r}")
    if problem.keep_predictions:
        advice.insert(0, "keep_predictions=False")
    if q > len(problem.train_data):
        advice.insert(0, "features with n_components")
    check_memory(
        8 * results + shared + count_threads(n_jobs) * thread,
        f"Decoding {len(problem.train_data)} concepts in {cells:,} windows with "
        f"{n_pairings - 1} permutations",
        f"Use {', or '.join(advice)}.",
    )
