"""The scores of one fold and a run of windows, under every pairing."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..features.targets import ConceptTargets
from .folds import Split
from .pairings import Pairings
from .scores import Scoring
from .solvers import RefitSolver, RidgeSolver, form_bytes
from .windows import FoldWindows, running_mean

_BLOCK_BYTES = 64e6  # what a thread holds for the windows that it solves together
_PAIRING_BYTES = 32e6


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
    def test_counts(self) -> np.ndarray:
        """How many folds test each tested concept."""
        return np.bincount(np.concatenate([test for _, test in self.splits]))


@dataclass(frozen=True)
class Task:
    """Curves of several kinds, or rows of the generalization matrix, for one fold."""

    fold: int
    kinds: tuple[str, ...]
    windows: range


@dataclass(frozen=True)
class TaskScores:
    """One feature space's scores; K counts kinds, W windows and m test concepts."""

    observed: np.ndarray  # (K, W, test windows, m)
    null: np.ndarray  # (P, K, W, test windows, m); generalizing sums m, by weight
    alphas: np.ndarray  # (K, W, 1 or targets)
    baseline: np.ndarray  # (m,)


def solve_task(problem: Problem, task: Task) -> list[TaskScores]:
    """Score ``task`` for each feature space."""
    train, test = problem.splits[task.fold]
    generalizing = task.kinds == ("generalizing",)
    n_test_windows = problem.n_windows if generalizing else 1
    weights = 1 / problem.test_counts[test] if generalizing else None
    shape = (len(task.kinds), len(task.windows), n_test_windows)
    true = [
        Pairings.fit(targets, train[None], test[None], problem.needs_axes)
        for targets in problem.targets
    ]
    outputs = [
        TaskScores(
            np.empty((*shape, len(test))),
            np.empty(
                (len(problem.pairings) - 1, *shape, 1 if generalizing else len(test))
            ),
            np.full(
                (*shape[:2], pairing.spaces.shape[2] if problem.per_target else 1),
                np.nan,
            ),
            problem.scoring(0 * pairing.test_targets(), pairing.test_targets())[0],
        )
        for pairing in true
    ]
    permuted_train = problem.pairings[1:, train]
    permuted_test = problem.pairings[1:, test]
    # With a fixed test set, only the test concepts are shuffled.
    same_model = (permuted_train == train).all() and np.isin(permuted_test, test).all()
    for block, solver in _solvers(problem, task, n_test_windows, true):
        block_shape = (shape[0], -1, n_test_windows, len(test))
        for targets, pairing, out in zip(problem.targets, true, outputs, strict=True):
            predictions, alphas = solver.fit_predict(pairing.train_targets()[0])
            predictions = predictions.reshape(*block_shape, predictions.shape[2])
            (truth,) = pairing.test_targets()
            out.observed[:, block] = problem.scoring(predictions, truth)
            if alphas is not None:
                out.alphas[:, block] = alphas.reshape(shape[0], -1, alphas.shape[1])
            null = out.null[:, :, block]
            if not len(null):
                continue
            if same_model:
                orders = np.searchsorted(test, permuted_test)
                for cell in np.ndindex(predictions.shape[:3]):
                    scores = problem.scoring.shuffled(predictions[cell], truth, orders)
                    null[:, *cell] = _weigh(scores, weights)
                continue
            done = 0
            for scores in _refit(
                problem, solver, targets, permuted_train, permuted_test
            ):
                scores = scores.reshape(len(scores), *block_shape)
                null[done : done + len(scores)] = _weigh(scores, weights)
                done += len(scores)
    return outputs


def _weigh(scores: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    if weights is None:
        return scores
    return np.einsum("...m,m->...", scores, weights)[..., None]


def _refit(
    problem: Problem,
    solver: RidgeSolver | RefitSolver,
    targets: ConceptTargets,
    train: np.ndarray,
    test: np.ndarray,
) -> Iterator[np.ndarray]:
    """Yield the scores of the permuted pairings, a few at a time."""
    n_concepts = len(targets.counts)
    q = targets.n_dimensions(problem.needs_axes)
    size = 6 * n_concepts**2
    if test.shape[1] > 1 or 8 * n_concepts**2 * q > _PAIRING_BYTES:
        size += 8 * n_concepts * (q + n_concepts)  # each may have its own space
    step = max(1, int(_PAIRING_BYTES / size))
    for start in range(0, len(train), step):
        some = slice(start, start + step)
        pairings = Pairings.fit(targets, train[some], test[some], problem.needs_axes)
        yield from solver.score(pairings, problem.scoring, len(train))


def window_bytes(problem: Problem, n_test_windows: int, q: int) -> float:
    """Estimate the memory that solving one window takes."""
    n = max(len(train) for train, _ in problem.splits[:10])
    m = max(len(test) for _, test in problem.splits[:10])
    n_test = m * n_test_windows
    _, n_bins, n_channels = problem.train_data.shape
    rank = min(
        n, n_channels * (n_bins if "cumulative" in problem.kinds else problem.width)
    )
    size = 24 * (rank * (n + q) + n_test * (q + n_channels))
    if problem.per_target:
        size += 8 * n * q
    if not problem.scoring.is_distance:
        size += 24 * n_test * m
    if len(problem.pairings) > 1 and problem.alphas is not None:
        size += min(form_bytes(n, n_test, len(problem.alphas)), 50 * size)
    return size


def _solvers(
    problem: Problem, task: Task, n_test_windows: int, true: list[Pairings]
) -> Iterator[tuple[slice, RidgeSolver | RefitSolver]]:
    """Yield blocks of the task's windows, each with a solver for all its kinds."""
    train, test = problem.splits[task.fold]
    width, n_bins = problem.width, task.windows.stop + problem.width - 1
    data = np.empty((len(train) + len(test), n_bins, problem.train_data.shape[2]))
    problem.train_data[:, :n_bins].take(train, 0, data[: len(train)], mode="clip")
    data[len(train) :] = problem.test_data[test, :n_bins]
    sources = {}
    if "average" in task.kinds:
        sources["average"] = FoldWindows(running_mean(data)[:, width - 1 :], len(train))
    unscaled = problem.test_data[test] if "generalizing" in task.kinds else None
    bins = FoldWindows(data, len(train), width, unscaled)
    q = max(pairing.spaces.shape[2] for pairing in true)
    size = len(task.kinds) * window_bytes(problem, n_test_windows, q)
    n_blocks = int(np.ceil(len(task.windows) * size / _BLOCK_BYTES))
    step = -(-len(task.windows) // n_blocks)
    for start in range(0, len(task.windows), step):
        block = slice(start, start + step)
        parts: list[Any] = []
        for kind in task.kinds:
            source, windows = sources.get(kind, bins), task.windows[block]
            if problem.alphas is None:
                parts += source.predictors(windows, kind == "cumulative")
            elif kind == "cumulative":
                parts += source.cumulative_ridges(windows, problem.alphas)
            else:
                parts += source.sliding_ridges(windows, problem.alphas)
        if problem.alphas is None:
            yield block, RefitSolver(problem.estimator, parts)
        else:
            yield block, RidgeSolver(parts, problem.per_target)
