"""Adding up the tasks' scores over folds."""

from dataclasses import dataclass, field

import numpy as np

from ...inputs.windows import CUMULATIVE, WINDOW_KINDS, curve_kinds
from .denoise import RHOS
from .pairings import Targets
from .problem import Problem
from .scores import TIE_DECIMALS
from .task import Task, TaskScores


@dataclass
class Scores:
    """One feature space's scores over all folds, by window kind."""

    baseline: np.ndarray
    observed: dict[str, np.ndarray] = field(default_factory=dict)
    null: dict[str, np.ndarray] = field(default_factory=dict)
    alphas: dict[str, np.ndarray] = field(default_factory=dict)
    rhos: dict[str, np.ndarray] = field(default_factory=dict)  # if denoised
    # Cumulative against each control: (1 + n_permutations, n_windows)
    t_values: dict[str, np.ndarray] = field(default_factory=dict)
    # If kept: each curve's (concepts, windows, q) predictions and the (concepts, q)
    # targets, each concept's in the centred space of the first fold that tested it.
    predictions: dict[str, np.ndarray] = field(default_factory=dict)
    truth: np.ndarray | None = None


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
        sd = np.sqrt(np.maximum(squares - total**2 / n, 0) / max(n - 1, 1))
        # Equal models, as in the first window, differ by rounding alone.
        differ = sd > 10.0**-TIE_DECIMALS
        return np.divide(total, sd * n**0.5, out=np.zeros_like(total), where=differ)


class Totals:
    """Adds up the tasks' scores for one feature space."""

    def __init__(self, problem: Problem, targets: Targets) -> None:
        self.problem, self.counts = problem, problem.test_counts
        n_windows, n_pairings = problem.n_windows, len(problem.pairings)
        self.scores = scores = Scores(np.zeros(len(self.counts)))
        q = targets.n_dimensions(True) if problem.per_target else 1
        self.choices = {
            kind: np.full((len(problem.splits), n_windows, q), -1)
            for kind in problem.kinds
        }
        for kind in problem.kinds:
            cells = n_windows, problem.n_test_windows(kind)
            scores.observed[kind] = np.zeros((len(self.counts), *cells))
            scores.null[kind] = np.zeros((n_pairings - 1, *cells))
        # Folds may differ in their number of principal components.
        self.n_columns, most = 1, targets.n_dimensions(True)
        if problem.keep_predictions:
            tested = np.hstack([test for _, test in problem.splits])
            folds = np.repeat(
                range(len(problem.splits)), [len(t) for _, t in problem.splits]
            )
            self.first_fold = folds[np.unique(tested, return_index=True)[1]]
            scores.truth = np.zeros((len(self.first_fold), most))
            for kind in curve_kinds(problem.kinds):
                scores.predictions[kind] = np.zeros(
                    (len(scores.truth), n_windows, most)
                )
        self.contrasts = {
            name: _PairedT(n_pairings, n_windows, self.counts)
            for name, kind in WINDOW_KINDS.items()
            if kind.is_control and {name, CUMULATIVE.name} <= set(problem.kinds)
        }

    def add(self, task: Task, part: TaskScores) -> None:
        """Add one task's scores; a concept's are its mean over the folds it is in."""
        scores, test = self.scores, self.problem.scored(task.fold)
        weights = 1 / self.counts[test]
        windows = slice(task.windows.start, task.windows.stop)
        if windows.start == 0:
            scores.baseline[test] += part.baseline * weights
        self.n_columns = max(self.n_columns, q := part.truth.shape[1])
        for kind, own in part.kinds.items():
            observed = np.moveaxis(own.observed * weights, 2, 0)
            scores.observed[kind][test, windows] += observed
            scores.null[kind][:, windows] += (
                own.null[..., 0]
                if own.is_summed
                else np.einsum("...m,m->...", own.null, weights)
            )
            self.choices[kind][task.fold, windows, :q] = own.choices
        if scores.truth is not None:
            tested = self.problem.splits[task.fold][1]
            first = self.first_fold[tested] == task.fold
            scores.truth[tested[first], :q] = part.truth[first]
            for kind, own in part.kinds.items():
                if own.predictions is not None:
                    predictions = own.predictions.swapaxes(0, 1)[first]
                    scores.predictions[kind][tested[first], windows, :q] = predictions
        for control, contrast in self.contrasts.items():
            ours, theirs = part.kinds[CUMULATIVE.name], part.kinds[control]
            differences = [
                (ours.observed - theirs.observed)[None],
                ours.null - theirs.null,
            ]
            contrast.add(np.concatenate(differences)[:, :, 0], windows, test)

    def finish(self) -> Scores:
        """Return the scores, without the axes that a kind or model does not have."""
        scores, columns = self.scores, slice(self.n_columns)
        for kind in self.problem.kinds:
            scores.null[kind] /= len(self.counts)
            if not WINDOW_KINDS[kind].generalizes:
                scores.observed[kind] = scores.observed[kind][..., 0]
                scores.null[kind] = scores.null[kind][..., 0]
            if (alphas := self.problem.alphas) is not None:
                choices = self.choices[kind][
                    ..., columns if self.problem.per_target else 0
                ]
                rho, alpha = np.divmod(choices, len(alphas))
                scores.alphas[kind] = np.where(choices < 0, np.nan, alphas[alpha])
                if self.problem.denoise:
                    scores.rhos[kind] = np.where(
                        choices < 0, np.nan, np.take(RHOS, rho)
                    )
        if scores.truth is not None:
            scores.truth = scores.truth[:, columns]
            scores.predictions = {
                k: v[..., columns] for k, v in scores.predictions.items()
            }
        for control, contrast in self.contrasts.items():
            scores.t_values[control] = contrast.finish()
        return scores
