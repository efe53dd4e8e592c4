"""The scores of one fold and a run of windows, under every pairing."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from ...features.targets import ConceptTargets
from .pairings import Pairings, training_sets
from .predictors import FoldWindows, running_mean
from .scores import Scoring
from .solvers import RefitSolver, RidgeSolver, Solver, form_bytes

Split = tuple[np.ndarray, np.ndarray]

_BLOCK_BYTES = 64e6  # what a thread holds for the windows that it solves together
_PAIRING_BYTES = 32e6
_SMALL_FOLD = 100


@dataclass(frozen=True)
class Problem:
    """Everything that `decode` computes from, as arrays over concepts.

    The tested concepts come first; the others are only ever trained on.
    """

    train_data: np.ndarray  # (n_concepts, n_bins, n_channels)
    test_data: np.ndarray  # the same array, unless the model is transferred
    width: int  # bins in a sliding window
    kinds: tuple[str, ...]
    splits: list[Split]
    pairings: np.ndarray  # (1 + n_permutations, n_concepts), the true one first
    targets: list[ConceptTargets]
    scoring: Scoring
    alphas: np.ndarray | None  # None refits ``estimator``
    per_target: bool = False
    estimator: Any = None

    @property
    def n_windows(self) -> int:
        """The number of windows of each kind."""
        return self.train_data.shape[1] - self.width + 1

    @property
    def needs_axes(self) -> bool:
        """Whether the model would notice a rotation of the target space."""
        return self.per_target or self.alphas is None

    @cached_property
    def largest_fold(self) -> tuple[int, int]:
        """The most concepts that any fold trains on, and tests."""
        n_train, n_test = np.max(
            [list(map(len, split)) for split in self.splits], axis=0
        )
        return int(n_train), int(n_test)

    @cached_property
    def test_counts(self) -> np.ndarray:
        """How many folds test each tested concept."""
        return np.bincount(np.concatenate([test for _, test in self.splits]))


@dataclass(frozen=True)
class Task:
    """Curves of several kinds, or rows of the generalization matrix, for one fold."""

    fold: int
    kinds: tuple[str, ...]
    windows: range

    @property
    def generalizes(self) -> bool:
        """Whether each window's model is tested on all windows."""
        return self.kinds == ("generalizing",)


@dataclass(frozen=True)
class TaskScores:
    """One feature space's scores; K counts kinds, W windows and m test concepts."""

    observed: np.ndarray  # (K, W, test windows, m)
    null: np.ndarray  # (P, K, W, test windows, m); generalizing sums m, by weight
    alphas: np.ndarray  # (K, W, 1 or targets)
    baseline: np.ndarray  # (m,)


def solve_task(problem: Problem, task: Task) -> list[TaskScores]:
    """Score ``task`` for each feature space."""
    scorers = [_Scorer(problem, task, targets) for targets in problem.targets]
    q = max(scorer.true.spaces.shape[2] for scorer in scorers)
    for kinds, windows, solver in _solvers(problem, task, q):
        for scorer in scorers:
            scorer.score_block(kinds, windows, solver)
    return [scorer.scores for scorer in scorers]


class _Scorer:
    """Fills in one feature space's scores for a task, a block of windows at a time."""

    def __init__(self, problem: Problem, task: Task, targets: ConceptTargets) -> None:
        train, test = problem.splits[task.fold]
        self.scoring = problem.scoring
        self.fit = partial(Pairings.fit, targets, axes=problem.needs_axes)
        self.true = self.fit(train[None], test[None])
        (self.truth,) = self.true.test_targets()
        self.train, self.test = problem.pairings[1:, train], problem.pairings[1:, test]
        self.weights = 1 / problem.test_counts[test] if task.generalizes else None
        n_test_windows = problem.n_windows if task.generalizes else 1
        shape = (len(task.kinds), len(task.windows), n_test_windows)
        _, n_concepts, q = self.true.spaces.shape
        self.scores = TaskScores(
            np.empty((*shape, len(test))),
            np.empty((len(self.train), *shape, 1 if task.generalizes else len(test))),
            np.full((*shape[:2], q if problem.per_target else 1), np.nan),
            self.scoring(0 * self.truth, self.truth),
        )
        # With a fixed test set, permuting only reorders the test targets.
        self.orders = None
        if (self.train == train).all() and np.isin(self.test, test).all():
            self.orders = np.searchsorted(test, self.test)
            return
        self.permuted, size = None, 6 * n_concepts**2
        space_bytes = 8 * n_concepts * (q + n_concepts)
        n_spaces = len(training_sets(self.train, n_concepts)[0])
        if n_spaces == 1 or n_spaces * space_bytes <= 2 * _PAIRING_BYTES:
            self.permuted = self.fit(self.train, self.test)
        else:
            size += space_bytes
        self.step = max(1, int(_PAIRING_BYTES / size))

    def score_block(self, kinds: slice, windows: slice, solver: Solver) -> None:
        observed = self.scores.observed[kinds, windows]
        predictions, alphas = solver.fit_predict(self.true.train_targets()[0])
        predictions = predictions.reshape(*observed.shape, -1)
        observed[:] = self.scoring(predictions, self.truth)
        if alphas is not None:
            self.scores.alphas[kinds, windows] = alphas.reshape(*observed.shape[:2], -1)
        null = self.scores.null[:, kinds, windows]
        if self.orders is None:
            for pairings in self._chunks():
                for scores in solver.score(pairings, self.scoring, len(self.train)):
                    null[: len(scores)] = self._weigh(
                        scores.reshape(-1, *observed.shape)
                    )
                    null = null[len(scores) :]
        elif len(null):
            for cell in np.ndindex(observed.shape[:3]):
                scores = self.scoring.shuffled(
                    predictions[cell], self.truth, self.orders
                )
                null[:, *cell] = self._weigh(scores)

    def _chunks(self) -> Iterator[Pairings]:
        for start in range(0, len(self.train), self.step):
            some = slice(start, start + self.step)
            if self.permuted is None:
                yield self.fit(self.train[some], self.test[some])
            else:
                yield self.permuted[some]

    def _weigh(self, scores: np.ndarray) -> np.ndarray:
        if self.weights is None:
            return scores
        return np.einsum("...m,m->...", scores, self.weights)[..., None]


def window_bytes(problem: Problem, kind: str, q: int) -> int:
    """Estimate the memory that solving one window takes."""
    n, m = problem.largest_fold
    n_test = m * (problem.n_windows if kind == "generalizing" else 1)
    _, n_bins, n_channels = problem.train_data.shape
    rank = min(n, n_channels * (n_bins if kind == "cumulative" else problem.width))
    size = 24 * (rank * (n + q) + n_test * (q + n_channels))
    if problem.per_target:
        size += 8 * n * q
    if not problem.scoring.is_distance:
        size += 24 * n_test * m
    if problem.alphas is not None and len(problem.splits) > 1:
        shape = n, rank, n_test, len(problem.alphas)
        size += form_bytes(*shape, q, len(problem.pairings) - 1, problem.per_target)
    return size


def _solvers(
    problem: Problem, task: Task, q: int
) -> Iterator[tuple[slice, slice, Solver]]:
    """Yield blocks of the task's kinds and windows, each with its solver."""
    train, test = problem.splits[task.fold]
    width, n_bins = problem.width, task.windows.stop + problem.width - 1
    data = np.empty((len(train) + len(test), n_bins, problem.train_data.shape[2]))
    problem.train_data[:, :n_bins].take(train, 0, data[: len(train)], mode="clip")
    data[len(train) :] = problem.test_data[test, :n_bins]
    sources = {}
    if "average" in task.kinds:
        sources["average"] = FoldWindows(running_mean(data)[:, width - 1 :], len(train))
    unscaled = problem.test_data[test] if task.generalizes else None
    bins = FoldWindows(data, len(train), width, unscaled)

    def make_solver(kinds: tuple[str, ...], windows: range) -> Solver:
        parts: list[Any] = []
        for kind in kinds:
            source = sources.get(kind, bins)
            if problem.alphas is None:
                parts += source.predictors(windows, kind == "cumulative")
            elif kind == "cumulative":
                parts += source.cumulative_ridges(windows, problem.alphas)
            else:
                parts += source.sliding_ridges(windows, problem.alphas)
        if problem.alphas is None:
            return RefitSolver(problem.estimator, parts)
        return RidgeSolver(parts, problem.per_target)

    # Small problems share the work on the targets between kinds. In large ones the
    # kinds differ in rank, and each takes its own quickest route.
    small = len(train) <= _SMALL_FOLD
    n_together = len(task.kinds) if small else 1
    for first in range(0, len(task.kinds), n_together):
        kinds = slice(first, first + n_together)
        size = sum(window_bytes(problem, kind, q) for kind in task.kinds[kinds])
        budget = _BLOCK_BYTES if small else 4 * _BLOCK_BYTES
        n_blocks = int(np.ceil(len(task.windows) * size / budget))
        step = -(-len(task.windows) // n_blocks)
        for start in range(0, len(task.windows), step):
            windows = slice(start, start + step)
            yield kinds, windows, make_solver(task.kinds[kinds], task.windows[windows])
