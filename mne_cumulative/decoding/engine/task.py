"""The scores of one fold and a run of windows, under every pairing."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, product

import numpy as np

from ..._progress import advance
from ...inputs import WINDOW_KINDS
from .costs import Cost
from .pairings import Pairer
from .predictors import FoldWindows
from .problem import Problem
from .solvers import RidgeSolver, Solver, make_solver

BLOCK_BYTES = 128e6  # what a thread holds for the windows that it solves together


@dataclass(frozen=True)
class Task:
    """Some windows of one fold. Either all the kinds generalize, or none does."""

    fold: int
    kinds: tuple[str, ...]
    windows: range

    @property
    def generalizes(self) -> bool:
        """Whether each window's model is tested on all windows."""
        return WINDOW_KINDS[self.kinds[0]].generalizes

    def costs(self, problem: Problem) -> list[Cost]:
        """Return the cost of each window of each kind."""
        return [problem.costs[kind][k] for kind, k in product(self.kinds, self.windows)]


@dataclass(frozen=True)
class TaskScores:
    """One feature space's scores; W runs over kinds and then windows."""

    observed: np.ndarray  # (W, test windows, test concepts)
    null: np.ndarray  # (P, W, test windows, test concepts), or their weighted sum
    choices: np.ndarray  # (W, 1 or targets), as a `Solver` gives them
    baseline: np.ndarray  # (test concepts,)
    truth: np.ndarray  # (test concepts, targets)
    predictions: np.ndarray | None  # (W, test concepts, targets), if they are kept


def solve_task(problem: Problem, pairers: list[Pairer], task: Task) -> list[TaskScores]:
    """Score ``task`` for each feature space."""
    train, test = problem.splits[task.fold]
    rows = np.concatenate([train, test])
    data = problem.train_data[rows]
    if problem.other_recording is not None:
        data[len(train) :] = problem.test_data[test]
    fold = FoldWindows(
        data,
        len(train),
        problem.width,
        problem.other_recording,
        None if problem.confounds is None else problem.confounds[rows],
        problem.denoise(train) if problem.denoise else None,
    )
    scorers = [_Scorer(problem, task, each, fold.fixed) for each in pairers]
    windows = list(product([WINDOW_KINDS[kind] for kind in task.kinds], task.windows))
    costs = task.costs(problem)
    seconds, set_up = np.array([(cost.seconds, cost.set_up) for cost in costs]).T
    for block in _blocks(costs):
        solver = make_solver(
            fold, windows[block], problem.alphas, problem.per_target, problem.estimator
        )
        if isinstance(solver, RidgeSolver) and costs[block.start].by_forms:
            from .spans import make_form_solver  # numba is slow to import

            examples = [scorer.true.train_targets()[0] for scorer in scorers]
            stops = [kind.bins(k, problem.width).stop for kind, k in windows[block]]
            bins = fold.rows[: len(train)]
            solver = make_form_solver(solver, examples, bins, stops, problem.scoring)
        advance(set_up[block].sum() / seconds.sum())
        share = (seconds - set_up)[block].sum() / seconds.sum()
        share /= len(scorers) * problem.n_fits
        for scorer in scorers:
            scorer.score_true_pairing(block, solver)
            advance(share)
            for n_done in scorer.score_refits(block, solver):
                advance(n_done * share)
    return [scorer.scores for scorer in scorers]


def _blocks(costs: list[Cost]) -> Iterator[slice]:
    """Cut windows into equal runs that take one route and fit in memory."""
    start = 0
    for _, run in groupby(costs, lambda cost: cost.by_forms):
        filled = np.cumsum([cost.n_bytes for cost in run])
        size = filled[-1] / np.ceil(filled[-1] / BLOCK_BYTES)
        for count in np.unique((filled - 1) // size, return_counts=True)[1]:
            yield slice(start, start := start + count)


class _Scorer:
    """Fills in one feature space's scores for a task, a block of windows at a time."""

    def __init__(
        self, problem: Problem, task: Task, pairer: Pairer, fixed: np.ndarray
    ) -> None:
        self.split, self.orders = problem.splits[task.fold], problem.pairings[1:]
        self.pairer, self.fixed = pairer, fixed
        self.scoring, self.refits = problem.scoring, problem.n_fits > 1
        keep = problem.keep_predictions and not task.generalizes
        axes = problem.needs_axes or problem.keep_predictions
        self.true = pairer.pair(problem.pairings[:1], self.split, axes, fixed)
        (self.truth,) = self.true.test_targets()
        counts = problem.test_counts[problem.scored(task.fold)]
        # A matrix's null is summed over concepts at once; it would be too large.
        self.weights = 1 / counts if task.generalizes else None
        n_windows = len(task.kinds) * len(task.windows)
        shape = n_windows, problem.n_test_windows(task.kinds[0])
        n_choices = self.true.n_targets if problem.per_target else 1
        self.scores = TaskScores(
            np.empty((*shape, len(counts))),
            np.empty(
                (len(self.orders), *shape, 1 if task.generalizes else len(counts))
            ),
            np.zeros((n_windows, n_choices), int),
            self.scoring(0 * self.truth, self.truth),
            self.truth,
            np.empty((n_windows, *self.truth.shape)) if keep else None,
        )

    def score_true_pairing(self, block: slice, solver: Solver) -> None:
        """Score the true pairing, and those that only reorder its test targets."""
        observed, null = self.scores.observed[block], self.scores.null[:, block]
        predictions, choices = solver.fit_predict(self.true.train_targets())
        predictions = predictions.reshape(*observed.shape[:2], *self.truth.shape)
        observed[:] = self.scoring(predictions, self.truth)
        if choices is not None:
            self.scores.choices[block] = choices
        if self.scores.predictions is not None:
            self.scores.predictions[block] = predictions[:, 0]
        if len(null) and not self.refits:
            position = np.empty(self.pairer.n_rows, np.intp)
            position[self.true.test[0]] = range(len(self.truth))
            orders = position[self.orders[:, self.split[1]]]
            for cell in np.ndindex(observed.shape[:2]):
                advance()
                scores = self.scoring.shuffled(predictions[cell], self.truth, orders)
                null[:, *cell] = self._weigh(scores)

    def score_refits(self, block: slice, solver: Solver) -> Iterator[int]:
        """Score the pairings that need a fit, and yield how many were just done."""
        shape = self.scores.observed[block].shape
        if not self.refits:
            return
        for rows, pairings in self.pairer.runs(self.orders, self.split, self.fixed):
            for scores in solver.score(pairings, self.scoring):
                done, rows = np.split(rows, [len(scores)])
                self.scores.null[done, block] = self._weigh(scores.reshape(-1, *shape))
                yield len(done)

    def _weigh(self, scores: np.ndarray) -> np.ndarray:
        if self.weights is None:
            return scores
        return np.einsum("...m,m->...", scores, self.weights)[..., None]
