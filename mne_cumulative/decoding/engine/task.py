"""The scores of one fold and a run of windows, under every pairing."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, product

import numpy as np

from ..._progress import advance
from ...inputs import WINDOW_KINDS, WindowKind
from .costs import Cost
from .pairings import Pairer
from .predictors import FoldWindows
from .problem import Problem
from .solvers import RidgeSolver, Solver, make_solver

BLOCK_BYTES = 128e6  # what a thread holds for the windows that it solves together

Window = tuple[WindowKind, int]
Cells = tuple[slice | np.ndarray, ...]  # of a block's windows by their test windows


@dataclass(frozen=True)
class Task:
    """Some windows of one fold, of every kind."""

    fold: int
    windows: range

    def costs(self, problem: Problem) -> dict[Window, Cost]:
        """Return the cost of each window that needs a model of its own."""
        each = product(problem.costs, self.windows)
        return {(WINDOW_KINDS[kind], k): problem.costs[kind][k] for kind, k in each}


@dataclass(frozen=True)
class KindScores:
    """One feature space's scores in a task's W windows of one kind."""

    observed: np.ndarray  # (W, test windows, test concepts)
    null: np.ndarray  # (P, W, test windows, test concepts or 1)
    is_summed: bool  # over concepts; a matrix's null would else be too large
    choices: np.ndarray  # (W, 1 or targets), as a `Solver` gives them
    predictions: np.ndarray | None  # (W, test concepts, targets), if they are kept


@dataclass(frozen=True)
class TaskScores:
    """One feature space's scores."""

    kinds: dict[str, KindScores]
    baseline: np.ndarray  # (test concepts,)
    truth: np.ndarray  # (test concepts, targets)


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
    costs = task.costs(problem)
    total = sum(cost.seconds for cost in costs.values())
    for block in _blocks(costs):
        solver = make_solver(
            fold, block, problem.alphas, problem.per_target, problem.estimator
        )
        if isinstance(solver, RidgeSolver) and costs[block[0]].by_forms:
            from .spans import make_form_solver  # numba is slow to import

            examples = [scorer.true.train_targets()[0] for scorer in scorers]
            stops = [kind.bins(k, problem.width).stop for kind, k in block]
            bins = fold.rows[: len(train)]
            solver = make_form_solver(solver, examples, bins, stops, problem.scoring)
        set_up = sum(costs[window].set_up for window in block)
        advance(set_up / total)
        share = (sum(costs[window].seconds for window in block) - set_up) / total
        share /= len(scorers) * problem.n_fits
        for scorer in scorers:
            scorer.score_true_pairing(block, solver)
            advance(share)
            for n_done in scorer.score_refits(block, solver):
                advance(n_done * share)
    return [scorer.scores for scorer in scorers]


def _blocks(costs: dict[Window, Cost]) -> Iterator[list[Window]]:
    """Cut windows into equal runs of one route and shape that fit in memory."""
    for _, run in groupby(costs, lambda w: (w[0].generalizes, costs[w].by_forms)):
        windows = list(run)
        filled = np.cumsum([costs[window].n_bytes for window in windows])
        size = filled[-1] / np.ceil(filled[-1] / BLOCK_BYTES)
        start = 0
        for count in np.unique((filled - 1) // size, return_counts=True)[1]:
            yield windows[start : (start := start + count)]


class _Scorer:
    """Fills in one feature space's scores for a task, a block of windows at a time."""

    def __init__(
        self, problem: Problem, task: Task, pairer: Pairer, fixed: np.ndarray
    ) -> None:
        self.problem, self.task, self.pairer, self.fixed = problem, task, pairer, fixed
        self.split, self.orders = problem.splits[task.fold], problem.pairings[1:]
        axes = problem.needs_axes or problem.keep_predictions
        self.true = pairer.pair(problem.pairings[:1], self.split, axes, fixed)
        (truth,) = self.true.test_targets()
        self.weights = 1 / problem.test_counts[problem.scored(task.fold)]
        kinds = {kind: self._empty(WINDOW_KINDS[kind], truth) for kind in problem.kinds}
        self.scores = TaskScores(kinds, problem.scoring(0 * truth, truth), truth)

    def _empty(self, kind: WindowKind, truth: np.ndarray) -> KindScores:
        problem, n_windows = self.problem, len(self.task.windows)
        shape = n_windows, problem.n_test_windows(kind.name)
        keep = problem.keep_predictions and not kind.generalizes
        n_scored = len(self.weights)
        return KindScores(
            np.empty((*shape, n_scored)),
            np.empty((len(self.orders), *shape, 1 if kind.generalizes else n_scored)),
            kind.generalizes,
            np.zeros((n_windows, truth.shape[1] if problem.per_target else 1), int),
            np.empty((n_windows, *truth.shape)) if keep else None,
        )

    def _places(self, block: list[Window]) -> Iterator[tuple[KindScores, slice, Cells]]:
        """Yield the scores and windows that a block fills in, and from which cells."""
        start = 0
        for kind, run in groupby(block, lambda window: window[0]):
            windows = np.array([k for _, k in run])
            first = windows[0] - self.task.windows.start
            own = slice(first, first + len(windows))
            rows = slice(start, start := start + len(windows))
            yield self.scores.kinds[kind.name], own, (rows, slice(None))
            if curve := self.problem.diagonals.get(kind.name):
                diagonal = np.r_[rows][:, None], windows[:, None]
                yield self.scores.kinds[curve], own, diagonal

    def score_true_pairing(self, block: list[Window], solver: Solver) -> None:
        """Score the true pairing, and those that only reorder its test targets."""
        truth = self.scores.truth
        predictions, choices = solver.fit_predict(self.true.train_targets())
        predictions = predictions.reshape(len(block), -1, *truth.shape)
        for scores, own, cells in self._places(block):
            scores.observed[own] = self.problem.scoring(predictions[cells], truth)
            if choices is not None:
                scores.choices[own] = choices[cells[0]].reshape(-1, choices.shape[1])
            if scores.predictions is not None:
                scores.predictions[own] = predictions[cells][:, 0]
            if len(self.orders) and self.problem.n_fits == 1:
                self._reorder(predictions[cells], scores, own)

    def _reorder(self, predictions: np.ndarray, scores: KindScores, own: slice) -> None:
        position = np.empty(self.pairer.n_rows, np.intp)
        position[self.true.test[0]] = range(len(self.scores.truth))
        how = self.scores.truth, position[self.orders[:, self.split[1]]]
        for cell in np.ndindex(predictions.shape[:2]):
            advance()
            values = self.problem.scoring.shuffled(predictions[cell], *how)
            scores.null[:, own][:, *cell] = self._weigh(values, scores)

    def score_refits(self, block: list[Window], solver: Solver) -> Iterator[int]:
        """Score the pairings that need a fit, and yield how many were just done."""
        if self.problem.n_fits == 1:
            return
        places = list(self._places(block))
        for rows, pairings in self.pairer.runs(self.orders, self.split, self.fixed):
            for values in solver.score(pairings, self.problem.scoring):
                done, rows = np.split(rows, [len(values)])
                values = values.reshape(len(done), len(block), -1, len(self.weights))
                for scores, own, cells in places:
                    scores.null[done, own] = self._weigh(values[:, *cells], scores)
                yield len(done)

    def _weigh(self, values: np.ndarray, scores: KindScores) -> np.ndarray:
        """Add up the concepts' (..., m) scores, where the null keeps only their sum."""
        if scores.is_summed:
            return np.einsum("...m,m->...", values, self.weights)[..., None]
        return values
