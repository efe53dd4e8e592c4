"""The targets of single trials, and scores of all those that a fold holds out."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.stats import rankdata

AUC, BALANCED_ACCURACY, CORRELATION = "roc_auc", "balanced_accuracy", "correlation"
FOLD_SCORINGS = {
    AUC: "Area under the ROC curve",
    BALANCED_ACCURACY: "Balanced accuracy",
    CORRELATION: "Correlation (r)",
}


@dataclass(frozen=True)
class TrialTargets:
    """Targets that need no fitting: a number, or 0/1 indicators of the classes.

    Two classes have one column, which marks the second.
    """

    values: np.ndarray  # (n_trials, q)

    def n_dimensions(self, axes: bool) -> int:
        """Return q."""
        return self.values.shape[1]

    def fit(self, train: np.ndarray, axes: bool = True) -> np.ndarray:
        """Return the values, which do not depend on the training trials."""
        return self.values


@dataclass(frozen=True)
class FoldScoring:
    """One score for the m trials of a fold.

    Predictions and targets are (..., m, q), centred on the training trials. So an
    indicator is positive just where a trial is of its class.
    """

    name: str
    tail: ClassVar[int] = 1
    is_distance: ClassVar[bool] = False
    by_fold: ClassVar[bool] = True

    @property
    def label(self) -> str:
        """The score's name on an axis."""
        return FOLD_SCORINGS[self.name]

    def __call__(self, predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return the (..., 1) scores."""
        score = {AUC: _auc, BALANCED_ACCURACY: _accuracy, CORRELATION: _correlation}
        return score[self.name](predictions.mT, targets.mT)[..., None]

    def shuffled(
        self, predictions: np.ndarray, targets: np.ndarray, orders: np.ndarray
    ) -> np.ndarray:
        """Score (m, q) predictions against each ``targets[order]``: (P, 1)."""
        return self(predictions, targets[orders])


def _auc(predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the mean AUC of each class against the rest, from (..., q, m).

    It is the Mann-Whitney U, scaled: the sum of a class's centred ranks, over the
    number of pairs. Without any pair it is one half.
    """
    members = (targets > 0).astype(float)
    counts = members.sum(axis=-1)
    pairs = np.maximum(counts * (members.shape[-1] - counts), 1)
    return 0.5 + (np.vecdot(_centred_ranks(predictions), members) / pairs).mean(axis=-1)


def _centred_ranks(values: np.ndarray) -> np.ndarray:
    """Rank along the last axis. Ties are rare, and only they need the slower way."""
    values = np.ascontiguousarray(values)
    m, order = values.shape[-1], values.argsort(axis=-1)
    ranks = np.empty(values.shape)
    np.put_along_axis(ranks, order, np.arange(1.0, m + 1), axis=-1)
    if (tied := (np.diff(np.sort(values, axis=-1)) == 0).any(axis=-1)).any():
        ranks[tied] = rankdata(values[tied], axis=-1)
    return ranks - (m + 1) / 2


def _accuracy(predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the mean recall of the classes that are there, from (..., q, m)."""
    members = targets > 0
    # The intercept is what centring took off: each class's share of training trials.
    outputs = predictions + (members - targets)[..., :1]
    if members.shape[-2] == 1:
        members = np.concatenate([~members, members], axis=-2)
        outputs = np.concatenate([1 - outputs, outputs], axis=-2)
    classes = np.arange(members.shape[-2])[:, None]
    hits = ((outputs.argmax(axis=-2, keepdims=True) == classes) & members).sum(axis=-1)
    counts = members.sum(axis=-1)
    return (hits / np.maximum(counts, 1)).sum(axis=-1) / (counts > 0).sum(axis=-1)


def _correlation(predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return Pearson's r from (..., 1, m), or 0 where a side is constant."""
    return np.vecdot(_unit(predictions), _unit(targets))[..., 0]


def _unit(values: np.ndarray) -> np.ndarray:
    values = values - values[..., :1]  # so that a constant becomes exactly 0
    values -= values.mean(axis=-1, keepdims=True)
    lengths = np.linalg.norm(values, axis=-1, keepdims=True)
    return values / np.where(lengths > 0, lengths, 1)
