"""Scores and statistics that carry their own permutation test."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...inputs import CUMULATIVE, curve_kinds
from ...stats import correct_pvalues, permutation_pvalues, permutations_needed
from ..engine import Scoring
from ..engine.fold_scores import FoldScoring


def find_scoring(name: str, by_fold: bool) -> Scoring | FoldScoring:
    """Return the score of that name, for folds of trials or else for concepts."""
    return FoldScoring(name) if by_fold else Scoring(name)


class PermutationTest:
    """P-values for a statistic and its null; NaN without permutations."""

    null: np.ndarray
    correction: str

    def _statistic(self) -> tuple[np.ndarray, np.ndarray, int]:
        """Return the observed and the permuted statistics, and the tail to test."""
        raise NotImplementedError

    @cached_property
    def pvalues(self) -> np.ndarray:
        """Uncorrected p-values, one a window (or cell); NaN without permutations."""
        observed, null, tail = self._statistic()
        if not len(null):
            return np.full(observed.shape, np.nan)
        return permutation_pvalues(observed, null, tail)

    @cached_property
    def pvalues_corrected(self) -> np.ndarray:
        """P-values corrected over all windows (or cells), by ``correction``."""
        observed, null, tail = self._statistic()
        if not len(null):
            return self.pvalues
        return correct_pvalues(observed, null, tail, self.correction)

    def permutations_needed(self, alpha: float = 0.05) -> int:
        """Return how many permutations would settle an undecided test, or else 0.

        A test is undecided if nothing is significant at the level ``alpha``, but only
        because there were too few permutations to give a small enough p-value.
        """
        count = len(self._statistic()[1])
        if not count or (self.pvalues_corrected < alpha).any():
            return 0
        return permutations_needed(self.pvalues, count, alpha, self.correction)


@dataclass(frozen=True, eq=False, repr=False)
class InformationTest(PermutationTest):
    """The test of whether the brain data hold information about the features.

    It tunes nothing, so it finds weak effects that the decoder's own score misses.

    Attributes
    ----------
    z : ndarray, shape (n_times,)
        How well held-out predictions covary with their targets, in standard
        deviations of the permuted values. Higher is better.
    null : ndarray, shape (n_permutations, n_times)
        The same under each permutation.
    correction : str
        The method behind ``pvalues_corrected``.
    """

    z: np.ndarray
    null: np.ndarray
    correction: str

    def __repr__(self) -> str:
        return f"<InformationTest | z {self.z.shape}, {len(self.null)} permutations>"

    def _statistic(self) -> tuple[np.ndarray, np.ndarray, int]:
        return self.z, self.null, 1


@dataclass(frozen=True, eq=False, repr=False)
class WindowResult(PermutationTest):
    """The scores of one window kind, and their tests against chance.

    ``pvalues`` are those of the refit test, which compares ``mean`` with ``null``. If
    the refits were skipped, they are those of ``information``. For
    ``"generalizing"``, each ``n_times`` below but that of ``alphas`` is
    ``n_train, n_test``. For single trials, read "fold" for "concept".

    Attributes
    ----------
    scores : ndarray, shape (n_concepts, n_times)
        Each held-out concept's score.
    null : ndarray, shape (n_permutations, n_times)
        The mean score over concepts under each permutation; no rows if the refits
        were skipped.
    alphas : ndarray, shape (n_folds, n_times[, n_targets]) | None
        The chosen penalties; None for estimators other than the default kind.
    scoring : str
        The score's name.
    correction : str
        The method behind ``pvalues_corrected``.
    baseline : ndarray, shape (n_concepts,)
        Each concept's score for predicting the training mean.
    information : InformationTest | None
        The information test. None without permutations, in a result saved without
        it, and for a generalization matrix that has the refit test.
    refit_leads : bool
        Whether findings rest on the refit test even beside an information test.
    predictions : ndarray, shape (n_concepts, n_times, n_dimensions) | None
        With ``keep_predictions=True``, the held-out predictions of ``result.targets``.
    by_fold : bool
        Whether the rows are folds of single trials. Folds share their training data,
        so their spread is no measure of error, and the standard errors are NaN.
    rhos : ndarray, shape as ``alphas`` | None
        With ``denoise=True``, the chosen correlation of neighbouring bins' weights.
    """

    scores: np.ndarray
    null: np.ndarray
    alphas: np.ndarray | None
    scoring: str
    correction: str
    baseline: np.ndarray
    information: InformationTest | None = None
    refit_leads: bool = False
    predictions: np.ndarray | None = None
    by_fold: bool = False
    rhos: np.ndarray | None = None

    def __repr__(self) -> str:
        return (
            f"<WindowResult | {self.scoring} scores {self.scores.shape}, "
            f"{len(self.test.null)} permutations>"
        )

    def _statistic(self) -> tuple[np.ndarray, np.ndarray, int]:
        if not len(self.null) and self.information is not None:
            return self.information._statistic()
        return self.mean, self.null, self._score.tail

    @property
    def _score(self) -> Scoring | FoldScoring:
        return find_scoring(self.scoring, self.by_fold)

    @property
    def test(self) -> PermutationTest:
        """The test on which findings, figures' marks and plateaus rest."""
        if self.information is None or (self.refit_leads and len(self.null)):
            return self
        return self.information

    @property
    def distances(self) -> np.ndarray:
        """``scores``, where they are distances."""
        if not self._score.is_distance:
            raise AttributeError(
                f"{self.scoring} scores are no distances; use .scores."
            )
        return self.scores

    @property
    def mean(self) -> np.ndarray:
        """The mean score over concepts."""
        return self.scores.mean(axis=0)

    @property
    def sem(self) -> np.ndarray:
        """The standard error of that mean; NaN for one concept."""
        return self._standard_error(self.scores)

    @property
    def gain(self) -> np.ndarray:
        """Each concept's improvement on its baseline, in percent of the mean baseline.

        It has the shape of ``scores``, and higher is better. Unlike distances, gains
        can be compared between feature spaces. A correlation, whose baseline is 0,
        gains in percent of a perfect one.
        """
        better = self._score.tail * (self.scores.T - self.baseline).T
        return 100 * better / (self.baseline.mean() or 1)

    @property
    def gain_sem(self) -> np.ndarray:
        """The standard error of the mean gain, with each concept its own control."""
        return self._standard_error(self.gain)

    def _standard_error(self, values: np.ndarray) -> np.ndarray:
        if len(values) < 2 or self.by_fold:
            return np.full(values.shape[1:], np.nan)
        return values.std(axis=0, ddof=1) / np.sqrt(len(values))


@dataclass(frozen=True, eq=False, repr=False)
class Contrast(PermutationTest):
    """The test of cumulative windows against another kind.

    It is two-sided about the mean of the observed and permuted statistics, as
    one kind can beat the other on pure noise.

    Attributes
    ----------
    t : ndarray, shape (n_times,)
        The paired t over concepts of cumulative minus the other kind's scores.
    null : ndarray, shape (n_permutations, n_times)
        The same under each permutation; no rows if the refits were skipped.
    scoring : str
        The score's name.
    correction : str
        The method behind ``pvalues_corrected``.
    by_fold : bool
        Whether ``t`` is over folds of single trials instead.
    """

    t: np.ndarray
    null: np.ndarray
    scoring: str
    correction: str
    by_fold: bool = False

    def __repr__(self) -> str:
        return f"<Contrast | {len(self.t)} windows, {len(self.null)} permutations>"

    def _statistic(self) -> tuple[np.ndarray, np.ndarray, int]:
        return self.t, self.null, 0

    @property
    def t_centered(self) -> np.ndarray:
        """``t`` less the mean of its observed and permuted values."""
        return self.t - (self.t + self.null.sum(axis=0)) / (1 + len(self.null))

    @property
    def cumulative_better(self) -> np.ndarray:
        """Whether, in each window, the difference favours cumulative windows."""
        return find_scoring(self.scoring, self.by_fold).tail * self.t_centered > 0


def significance_marks(
    windows: Mapping[str, WindowResult], contrasts: Mapping[str, Contrast], alpha: float
) -> tuple[dict[str, np.ndarray], dict[str, int]]:
    """Return, for each claim about the curves, where it holds after correction.

    Also returns the permutations that each needs if it is undecided, or else 0.
    """
    claims: dict[str, tuple[PermutationTest, np.ndarray | bool]] = {
        f"{kind} beats chance": (windows[kind].test, True)
        for kind in curve_kinds(windows)
    }
    for control, contrast in contrasts.items():
        if len(contrast.null):
            better = contrast.cumulative_better
            claims[f"{CUMULATIVE.name} beats {control}"] = contrast, better
            claims[f"{control} beats {CUMULATIVE.name}"] = contrast, ~better
    return (
        {
            c: (test.pvalues_corrected < alpha) & side
            for c, (test, side) in claims.items()
        },
        {c: test.permutations_needed(alpha) for c, (test, _) in claims.items()},
    )
