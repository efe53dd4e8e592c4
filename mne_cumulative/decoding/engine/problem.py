"""What the engine is asked, and what each of its windows will cost."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from sklearn.base import BaseEstimator

from ...inputs import WINDOW_KINDS
from .costs import Cost, window_cost
from .denoise import RHOS, Denoiser
from .pairings import Pairer, Split, Targets, all_training_sets
from .predictors import count_predictors
from .scores import AnyScoring, Scoring


@dataclass(frozen=True)
class Problem:
    """Everything that `decode` computes from, as arrays over concepts.

    The tested concepts come first; the others are only ever trained on. With a
    score ``by_fold``, the rows are trials in any order, whose targets are only centred.
    """

    train_data: np.ndarray  # (n_concepts, n_bins, n_channels)
    test_data: np.ndarray  # the same array, unless the model is transferred
    width: int  # bins in a sliding window
    kinds: tuple[str, ...]
    splits: list[Split]
    pairings: np.ndarray  # (1 + n_permutations, n_concepts), the true one first
    targets: Sequence[Targets]
    scoring: AnyScoring
    alphas: np.ndarray | None  # None refits ``estimator``
    per_target: bool = False
    estimator: BaseEstimator | None = None
    confounds: np.ndarray | None = None  # (n_concepts, k)
    denoise: Callable[[np.ndarray], Denoiser] | None = None  # given the training rows
    keep_predictions: bool = False

    @property
    def n_windows(self) -> int:
        """The number of windows of each kind."""
        return self.train_data.shape[1] - self.width + 1

    def n_test_windows(self, kind: str) -> int:
        """Return on how many windows each of a kind's models is tested."""
        return self.n_windows if WINDOW_KINDS[kind].generalizes else 1

    @property
    def needs_axes(self) -> bool:
        """Whether the model or the score would notice a rotation of the targets."""
        by_axes = isinstance(self.scoring, Scoring) and self.scoring.needs_axes
        return by_axes or self.per_target or self.alphas is None

    def scored(self, fold: int) -> np.ndarray:
        """Return what a fold gives scores to: its test concepts, or itself."""
        return np.array([fold]) if self.scoring.by_fold else self.splits[fold][1]

    @cached_property
    def test_counts(self) -> np.ndarray:
        """How many folds score each of those."""
        return np.bincount(np.hstack(list(map(self.scored, range(len(self.splits))))))

    @cached_property
    def other_recording(self) -> np.ndarray | None:
        """All the rows that are tested, if they are not from the training data."""
        if self.test_data is self.train_data:
            return None
        return self.test_data[np.unique(np.hstack([test for _, test in self.splits]))]

    @cached_property
    def training_sets(self) -> np.ndarray:
        """Masks of the concepts that some fold and pairing fit a target space on."""
        if self.scoring.by_fold:
            return np.empty((0, len(self.train_data)), bool)
        return all_training_sets(self.pairings, self.splits)

    def pairers(self) -> list[Pairer]:
        """Return what pairs the rows with each feature space."""
        sets = self.training_sets if self.n_fits > 1 else self.training_sets[:0]
        how = sets, self.needs_axes, self.confounds, self.scoring.by_fold
        return [Pairer(targets, *how) for targets in self.targets]

    @cached_property
    def n_fits(self) -> int:
        """How many pairings need a fit: one, if the others only reorder a test set."""
        reorder = all(
            (self.pairings[:, train] == train).all()
            and np.isin(self.pairings[:, test], test).all()
            for train, test in self.splits
        )
        return 1 if reorder else len(self.pairings)

    @property
    def seconds(self) -> float:
        """An estimate of the time that one core takes to solve it."""
        in_a_fold = sum(cost.seconds for each in self.costs.values() for cost in each)
        return len(self.splits) * in_a_fold

    @cached_property
    def diagonals(self) -> dict[str, str]:
        """For a matrix, the curve that is its diagonal and so needs no models."""
        kinds = [WINDOW_KINDS[name] for name in self.kinds]
        return {
            matrix.name: curve.name
            for matrix, curve in product(kinds, kinds)
            if matrix.generalizes
            and not curve.generalizes
            and (matrix.start, matrix.averages) == (curve.start, curve.averages)
        }

    @cached_property
    def costs(self) -> dict[str, list[Cost]]:
        """The cost and route of the windows to fit, by kind, in the largest fold."""
        n, n_test = np.max([list(map(len, split)) for split in self.splits], axis=0)
        n_channels, by_row = self.train_data.shape[2], not self.scoring.by_fold

        def cost(kind: str, window: int) -> Cost:
            size = count_predictors(WINDOW_KINDS[kind], window, self.width, n_channels)
            return window_cost(
                int(n),
                size,
                int(n_test) * self.n_test_windows(kind),
                int(n_test) if by_row and not self.scoring.is_distance else 0,
                0 if self.alphas is None else len(self.alphas),
                tuple(each.n_dimensions(self.needs_axes) for each in self.targets),
                self.n_fits,
                self.per_target,
                len(RHOS) if self.denoise and size > n_channels else 1,
                by_row,
            )

        kinds = [kind for kind in self.kinds if kind not in self.diagonals.values()]
        return {kind: [cost(kind, k) for k in range(self.n_windows)] for kind in kinds}
