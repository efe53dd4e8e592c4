"""Cutting a decoding problem into tasks, and adding up their scores."""

import operator
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from ..._resources import check_memory, count_threads, map_threads
from .fold import Problem, Task, TaskScores, solve_task, window_bytes
from .pairings import training_sets

_OUTPUT_BYTES = 64e6  # the most that one task returns
_MIN_TASKS = 16  # for problems big enough to be worth spreading over threads
CONTROLS = ("sliding", "average")


@dataclass
class Scores:
    """One feature space's scores over all folds, by window kind."""

    baseline: np.ndarray
    observed: dict[str, np.ndarray] = field(default_factory=dict)
    null: dict[str, np.ndarray] = field(default_factory=dict)
    alphas: dict[str, np.ndarray] = field(default_factory=dict)
    # Cumulative against each control: (1 + n_permutations, n_windows)
    t_values: dict[str, np.ndarray] = field(default_factory=dict)


def solve(problem: Problem, n_jobs: int | None) -> list[Scores]:
    """Score every fold, window and pairing, for each feature space."""
    _check_memory(problem, n_jobs)
    _fit_target_spaces(problem, n_jobs)
    totals = [_Totals(problem, index) for index in range(len(problem.targets))]
    tasks = list(_tasks(problem))
    outputs = map_threads(partial(solve_task, problem), tasks, n_jobs, "Decoding")
    for output, task in zip(outputs, tasks, strict=True):
        for total, scores in zip(totals, output, strict=True):
            total.add(task, scores)
    return [total.finish() for total in totals]


def _tasks(problem: Problem) -> Iterator[Task]:
    """Cut the problem up, in a way that does not depend on the number of threads."""
    curves = tuple(kind for kind in problem.kinds if kind != "generalizing")
    groups = [curves] if curves else []
    if "generalizing" in problem.kinds:
        groups.append(("generalizing",))
    n_windows = problem.n_windows
    for kinds in groups:
        for fold, (train, test) in enumerate(problem.splits):
            n_values = len(kinds) * len(test) if kinds is curves else n_windows
            n_values *= n_windows * len(problem.pairings) * len(problem.targets)
            wanted = 8 * n_values / _OUTPUT_BYTES
            if len(train) > 100 or len(problem.pairings) > 100:
                wanted = max(wanted, _MIN_TASKS / len(problem.splits))
            n_parts = min(int(np.ceil(wanted)), n_windows)
            edges = np.arange(n_parts + 1) * n_windows // n_parts
            # Late cumulative windows cost most, so they go first.
            for start, stop in zip(edges[-2::-1], edges[:0:-1], strict=True):
                yield Task(fold, kinds, range(start, stop))


def _fit_target_spaces(problem: Problem, n_jobs: int | None) -> None:
    """Fit the wide spaces first, so that no two tasks fit the same one."""
    wide = [targets for targets in problem.targets if targets.is_costly]
    if not wide:
        return
    masks = {
        mask.tobytes(): mask
        for train, _ in problem.splits
        for mask in training_sets(problem.pairings[:, train], len(problem.train_data))[
            0
        ]
    }
    work = [
        partial(targets.fit, mask, problem.needs_axes)
        for targets in wide
        for mask in list(masks.values())[: targets.capacity(problem.needs_axes)]
    ]
    deque(map_threads(operator.call, work, n_jobs, "Fitting feature spaces"), maxlen=0)


def _check_memory(problem: Problem, n_jobs: int | None) -> None:
    n_windows, n_pairings = problem.n_windows, len(problem.pairings)
    n_tested, n_spaces = len(problem.test_counts), len(problem.targets)
    generalizing = "generalizing" in problem.kinds
    q = max(targets.n_dimensions(problem.needs_axes) for targets in problem.targets)
    cells = n_windows * (len(problem.kinds) + generalizing * n_windows)
    # The tests make a few working copies of one null.
    results = cells * (n_spaces * (n_tested + n_pairings) + 3 * n_pairings)
    if problem.test_counts.max() > 1:
        results += 2 * n_spaces * n_pairings * n_windows * n_tested
    if problem.per_target:
        results += n_spaces * len(problem.kinds) * len(problem.splits) * n_windows * q
    thread = problem.train_data.nbytes * (3 if "average" in problem.kinds else 1)
    thread += 4 * max(window_bytes(problem, kind, q) for kind in problem.kinds)
    advice = ["a wider bin_width or an earlier tmax", "fewer permutations", "n_jobs=1"]
    if generalizing:
        advice.insert(0, "windows without 'generalizing'")
    if q > n_tested:
        advice.insert(0, "features with n_components")
    check_memory(
        8 * results + count_threads(n_jobs) * thread,
        f"Decoding {len(problem.train_data)} concepts in {cells:,} windows with "
        f"{n_pairings - 1} permutations",
        f"Use {', or '.join(advice)}.",
    )


class _PairedT:
    """The paired t over concepts, from differences that arrive fold by fold."""

    def __init__(self, n_pairings: int, n_windows: int, counts: np.ndarray) -> None:
        self.counts = counts
        shape = (n_pairings, n_windows)
        self.moments = np.zeros((2, *shape))
        # A concept in several folds is averaged over them before it is squared.
        self.pending = np.zeros((len(counts), *shape)) if counts.max() > 1 else None

    def add(self, differences: np.ndarray, windows: slice, test: np.ndarray) -> None:
        if self.pending is None:
            self.moments[0, :, windows] += differences.sum(axis=2)
            self.moments[1, :, windows] += (differences**2).sum(axis=2)
        else:
            weighted = differences / self.counts[test]
            self.pending[test, :, windows] += np.moveaxis(weighted, 2, 0)

    def finish(self) -> np.ndarray:
        total, squares = self.moments
        if self.pending is not None:
            total, squares = self.pending.sum(axis=0), (self.pending**2).sum(axis=0)
        n = len(self.counts)
        error = np.sqrt(np.maximum(squares - total**2 / n, 0) * n / max(n - 1, 1))
        # Equal models differ by rounding alone, which is no evidence.
        return np.divide(
            total, error, out=np.zeros_like(total), where=error > 1e-11 * n
        )


class _Totals:
    """Adds up the tasks' scores for one feature space."""

    def __init__(self, problem: Problem, index: int) -> None:
        self.problem, self.counts = problem, problem.test_counts
        n_windows, n_pairings = problem.n_windows, len(problem.pairings)
        self.scores = Scores(np.zeros(len(self.counts)))
        q = problem.targets[index].n_dimensions(True) if problem.per_target else 1
        self.n_alphas = 1
        for kind in problem.kinds:
            cells = (n_windows, n_windows if kind == "generalizing" else 1)
            self.scores.observed[kind] = np.zeros((len(self.counts), *cells))
            self.scores.null[kind] = np.zeros((n_pairings - 1, *cells))
            self.scores.alphas[kind] = np.full(
                (len(problem.splits), n_windows, q), np.nan
            )
        self.contrasts = {
            control: _PairedT(n_pairings, n_windows, self.counts)
            for control in CONTROLS
            if {control, "cumulative"} <= set(problem.kinds)
        }

    def add(self, task: Task, part: TaskScores) -> None:
        scores, test = self.scores, self.problem.splits[task.fold][1]
        weights = 1 / self.counts[test]
        windows = slice(task.windows.start, task.windows.stop)
        if windows.start == 0 and self.problem.kinds[0] in task.kinds:
            scores.baseline[test] += part.baseline * weights
        n_alphas = part.alphas.shape[2]
        self.n_alphas = max(self.n_alphas, n_alphas)
        for row, kind in enumerate(task.kinds):
            observed, null = part.observed[row] * weights, part.null[:, row]
            scores.observed[kind][test, windows] += np.moveaxis(observed, 2, 0)
            scores.null[kind][:, windows] += (
                null[..., 0]
                if kind == "generalizing"
                else np.einsum("...m,m->...", null, weights)
            )
            scores.alphas[kind][task.fold, windows, :n_alphas] = part.alphas[row]
        if "cumulative" in task.kinds:
            both = np.concatenate([part.observed[None], part.null])[:, :, :, 0]
            cumulative = both[:, task.kinds.index("cumulative")]
            for control, contrast in self.contrasts.items():
                differences = cumulative - both[:, task.kinds.index(control)]
                contrast.add(differences, windows, test)

    def finish(self) -> Scores:
        scores = self.scores
        for kind in self.problem.kinds:
            scores.null[kind] /= len(self.counts)
            if kind != "generalizing":
                scores.observed[kind] = scores.observed[kind][..., 0]
                scores.null[kind] = scores.null[kind][..., 0]
            kept = slice(self.n_alphas) if self.problem.per_target else 0
            scores.alphas[kind] = scores.alphas[kind][..., kept]
        for control, contrast in self.contrasts.items():
            scores.t_values[control] = contrast.finish()
            if control == "sliding" or self.problem.width == 1:
                scores.t_values[control][:, 0] = 0  # the same model twice
        return scores
