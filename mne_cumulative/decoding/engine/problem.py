"""What the engine is asked, and what each of its windows will cost."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn.base import BaseEstimator

from ...features.targets import ConceptTargets
from ...inputs import WINDOW_KINDS
from .costs import Cost, window_cost
from .predictors import count_predictors
from .scores import Scoring

Split = tuple[np.ndarray, np.ndarray]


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
    estimator: BaseEstimator | None = None

    @property
    def n_windows(self) -> int:
        """The number of windows of each kind."""
        return self.train_data.shape[1] - self.width + 1

    def n_test_windows(self, kind: str) -> int:
        """Return on how many windows each of a kind's models is tested."""
        return self.n_windows if WINDOW_KINDS[kind].generalizes else 1

    @property
    def needs_axes(self) -> bool:
        """Whether the model would notice a rotation of the target space."""
        return self.per_target or self.alphas is None

    @cached_property
    def test_counts(self) -> np.ndarray:
        """How many folds test each tested concept."""
        return np.bincount(np.concatenate([test for _, test in self.splits]))

    @cached_property
    def n_fits(self) -> int:
        """How many pairings need a fit: one, if the others only reorder a test set."""
        reorder = all(
            (self.pairings[:, train] == train).all()
            and np.isin(self.pairings[:, test], test).all()
            for train, test in self.splits
        )
        return 1 if reorder else len(self.pairings)

    @cached_property
    def costs(self) -> dict[str, list[Cost]]:
        """The cost and route of each kind's windows, in the largest fold."""
        n, n_test = np.max([list(map(len, split)) for split in self.splits], axis=0)
        n_channels = self.train_data.shape[2]
        return {
            kind: [
                window_cost(
                    int(n),
                    count_predictors(WINDOW_KINDS[kind], k, self.width, n_channels),
                    int(n_test) * self.n_test_windows(kind),
                    0 if self.scoring.is_distance else int(n_test),
                    0 if self.alphas is None else len(self.alphas),
                    tuple(each.n_dimensions(self.needs_axes) for each in self.targets),
                    self.n_fits,
                    self.per_target,
                )
                for k in range(self.n_windows)
            ]
            for kind in self.kinds
        }
