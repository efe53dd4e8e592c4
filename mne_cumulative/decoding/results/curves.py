"""Scores and statistics that carry their own permutation test."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...inputs import curve_kinds
from ...stats import correct_pvalues, permutation_pvalues
from ..engine import Scoring


class _PermutationTest:
    """P-values for a statistic and its null; NaN without permutations."""

    null: np.ndarray
    correction: str

    def _statistic(self) -> tuple[np.ndarray, int]:
        """Return the observed statistic, and the tail to test."""
        raise NotImplementedError

    @cached_property
    def pvalues(self) -> np.ndarray:
        """Uncorrected p-values, one a window (or cell); NaN without permutations."""
        observed, tail = self._statistic()
        if not len(self.null):
            return np.full(observed.shape, np.nan)
        return permutation_pvalues(observed, self.null, tail)

    @cached_property
    def pvalues_corrected(self) -> np.ndarray:
        """P-values corrected over all windows (or cells), by ``correction``."""
        observed, tail = self._statistic()
        if not len(self.null):
            return self.pvalues
        return correct_pvalues(observed, self.null, tail, self.correction)


@dataclass(frozen=True, eq=False, repr=False)
class WindowResult(_PermutationTest):
    """The scores of one window kind, and their test against chance.

    For ``"generalizing"``, each ``n_times`` below but that of ``alphas`` is
    ``n_train, n_test``.

    Attributes
    ----------
    scores : ndarray, shape (n_concepts, n_times)
        Each held-out concept's score.
    null : ndarray, shape (n_permutations, n_times)
        The mean score over concepts under each permutation.
    alphas : ndarray, shape (n_folds, n_times[, n_targets]) | None
        The chosen penalties; None for estimators other than the default kind.
    scoring : str
        The score's name.
    correction : str
        The method behind ``pvalues_corrected``.
    """

    scores: np.ndarray
    null: np.ndarray
    alphas: np.ndarray | None
    scoring: str
    correction: str

    def __repr__(self) -> str:
        return (
            f"<WindowResult | {self.scoring} scores {self.scores.shape}, "
            f"{len(self.null)} permutations>"
        )

    def _statistic(self) -> tuple[np.ndarray, int]:
        return self.mean, Scoring(self.scoring).tail

    @property
    def distances(self) -> np.ndarray:
        """``scores``, where they are distances."""
        if not Scoring(self.scoring).is_distance:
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
        if len(self.scores) < 2:
            return np.full(self.scores.shape[1:], np.nan)
        return self.scores.std(axis=0, ddof=1) / np.sqrt(len(self.scores))


@dataclass(frozen=True, eq=False, repr=False)
class Contrast(_PermutationTest):
    """The test of cumulative windows against another kind.

    It is two-sided about the mean of the observed and permuted statistics, as
    one kind can beat the other on pure noise.

    Attributes
    ----------
    t : ndarray, shape (n_times,)
        The paired t over concepts of cumulative minus the other kind's scores.
    null : ndarray, shape (n_permutations, n_times)
        The same under each permutation.
    scoring : str
        The score's name.
    correction : str
        The method behind ``pvalues_corrected``.
    """

    t: np.ndarray
    null: np.ndarray
    scoring: str
    correction: str

    def __repr__(self) -> str:
        return f"<Contrast | {len(self.t)} windows, {len(self.null)} permutations>"

    def _statistic(self) -> tuple[np.ndarray, int]:
        return self.t, 0

    @property
    def t_centered(self) -> np.ndarray:
        """``t`` less the mean of its observed and permuted values."""
        return self.t - (self.t + self.null.sum(axis=0)) / (1 + len(self.null))

    @property
    def cumulative_better(self) -> np.ndarray:
        """Whether, in each window, the difference favours cumulative windows."""
        return Scoring(self.scoring).tail * self.t_centered > 0


def significance_marks(
    windows: Mapping[str, WindowResult], contrasts: Mapping[str, Contrast], alpha: float
) -> dict[str, np.ndarray]:
    """Mark the windows where each test on the curves is significant, corrected."""
    marks = {
        f"{kind} beats chance": windows[kind].pvalues_corrected < alpha
        for kind in curve_kinds(windows)
    }
    for control, contrast in contrasts.items():
        differs = contrast.pvalues_corrected < alpha
        marks[f"cumulative beats {control}"] = differs & contrast.cumulative_better
        marks[f"{control} beats cumulative"] = differs & ~contrast.cumulative_better
    return marks
