"""How predictions are compared with the targets of held-out concepts."""

import re
from dataclasses import dataclass
from functools import reduce
from typing import ClassVar, Protocol

import numpy as np
from scipy.stats import rankdata

SCORINGS = ("euclidean", "cosine", "correlation", "rank", "top-k", "2-vs-2")

TIE_DECIMALS = 10  # equal vectors must tie, whatever rounding did to them


def _squared_norms(vectors: np.ndarray) -> np.ndarray:
    return np.einsum("...q,...q->...", vectors, vectors)


class AnyScoring(Protocol):
    """A score for each held-out row or, ``by_fold``, one for them all."""

    by_fold: ClassVar[bool]

    @property
    def is_distance(self) -> bool:
        """Whether a row is scored without the other held-out rows."""

    def __call__(self, predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return the (..., m or 1) scores of centred (..., m, q) predictions."""

    def shuffled(
        self, predictions: np.ndarray, targets: np.ndarray, orders: np.ndarray
    ) -> np.ndarray:
        """Score (m, q) predictions against each ``targets[order]``."""


@dataclass(frozen=True)
class Scoring:
    """A score for each held-out concept.

    Predictions and targets are (..., m, q), centred on the training concepts.
    """

    name: str
    by_fold: ClassVar[bool] = False

    def __post_init__(self) -> None:
        fixed = self.name in SCORINGS and self.name != "top-k"
        if not fixed and not re.fullmatch(r"top-[1-9][0-9]*", str(self.name)):
            raise ValueError(
                f"scoring must be one of {SCORINGS}, with a number for k as in "
                f"'top-5', got {self.name!r}."
            )

    @property
    def k(self) -> int | None:
        """The k of top-k retrieval."""
        return int(self.name[4:]) if self.name.startswith("top-") else None

    @property
    def is_distance(self) -> bool:
        """Whether a concept is scored without the other held-out concepts."""
        return self.name in ("euclidean", "cosine", "correlation")

    @property
    def needs_axes(self) -> bool:
        """Whether the score would notice a rotation of the target space."""
        return self.name == "correlation"

    @property
    def tail(self) -> int:
        """-1 if lower is better, else 1."""
        return -1 if self.is_distance or self.name == "rank" else 1

    @property
    def min_candidates(self) -> int:
        """The fewest concepts that a fold must hold out."""
        return 1 if self.is_distance else (self.k or 1) + 1

    @property
    def label(self) -> str:
        """The score's name on an axis."""
        return {
            "euclidean": "Euclidean distance (z units)",
            "cosine": "Cosine distance",
            "correlation": "Correlation distance (1 - r)",
            "rank": "Rank (0 best, 1 worst)",
        }.get(self.name, f"{self.name.capitalize()} accuracy")

    def check(self, n_features: int) -> None:
        """Refuse a space in which this score would see nothing but a sign."""
        fewest = 1 if self.name == "euclidean" else 2 + self.needs_axes
        if n_features < fewest:
            raise ValueError(
                f"scoring={self.name!r} compares the directions of vectors, which "
                f"takes at least {fewest} features, and the space has {n_features}. "
                "Use scoring='euclidean'."
            )

    def prepare(self, *vectors: np.ndarray) -> tuple[np.ndarray, ...]:
        """Centre (..., rows, q) arrays over features if a cosine is to be Pearson's r.

        Features that are 0 throughout were constant in training, and do not count.
        """
        if not self.needs_axes:
            return vectors
        used = reduce(np.logical_or, [v.any(axis=-2, keepdims=True) for v in vectors])
        weights = used / np.maximum(used.sum(axis=-1, keepdims=True), 1)
        return tuple(v - v.sum(axis=-1, keepdims=True) * weights for v in vectors)

    def __call__(self, predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return the (..., m) scores."""
        predictions, targets = self.prepare(predictions, targets)
        if self.name == "euclidean":  # exact even for a near-perfect prediction
            return np.sqrt(_squared_norms(predictions - targets))
        if self.is_distance:
            products = np.einsum("...q,...q->...", predictions, targets)[..., None]
        else:
            products = predictions @ targets.mT
        return self.from_products(_squared_norms(predictions), products, targets)

    def from_products(
        self, squares: np.ndarray, products: np.ndarray, targets: np.ndarray
    ) -> np.ndarray:
        """Score from the predictions' squared lengths and products with targets.

        A distance takes the (..., m, 1) products with each one's own target, and the
        other scores all (..., m, m).
        """
        own = _squared_norms(targets)
        if self.is_distance:
            return self._distances(squares, products[..., 0], own)
        table = self._distances(squares[..., None], products, own[..., None, :])
        if self.name == "2-vs-2":
            return _two_vs_two(table)
        own = np.einsum("...ii->...i", table)[..., None]
        closer, as_close = (table < own).sum(axis=-1), (table <= own).sum(axis=-1)
        return self._from_ranks(closer, as_close, table.shape[-1])

    def table(self, predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return the distance from each of (m, q) predictions (row) to each target."""
        predictions, targets = self.prepare(predictions, targets)
        squares = _squared_norms(predictions)[:, None]
        return self._distances(
            squares, predictions @ targets.T, _squared_norms(targets)
        )

    def _distances(self, pp: np.ndarray, py: np.ndarray, yy: np.ndarray) -> np.ndarray:
        """Return distances from the inner products of predictions p and targets y."""
        if self.name == "euclidean":
            squares = -2 * py
            squares += pp
            squares += yy
            return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)
        p, y = (np.where(squares > 0, squares, 1) ** -0.5 for squares in (pp, yy))
        distances = 1 - py * p * y
        return distances if self.is_distance else distances.round(TIE_DECIMALS)

    def shuffled(
        self, predictions: np.ndarray, targets: np.ndarray, orders: np.ndarray
    ) -> np.ndarray:
        """Score (m, q) predictions against each ``targets[order]``: (P, m)."""
        table = self.table(predictions, targets)
        if self.name == "2-vs-2":
            return np.array([_two_vs_two(table[:, order]) for order in orders])
        if not self.is_distance:
            closer = rankdata(table, "min", axis=1) - 1
            table = self._from_ranks(closer, rankdata(table, "max", axis=1), len(table))
        return table[np.arange(len(table)), orders]

    def _from_ranks(
        self, closer: np.ndarray, as_close: np.ndarray, n_candidates: int
    ) -> np.ndarray:
        """Score ties as if they were broken at random; ``as_close`` counts oneself."""
        if self.k is None:
            return (closer + as_close - 1) / (2 * (n_candidates - 1))
        return np.clip((self.k - closer) / (as_close - closer), 0, 1)


def _two_vs_two(table: np.ndarray) -> np.ndarray:
    """Return each concept's share of pairs whose true match beats the swap."""
    excess = table - np.einsum("...ii->...i", table)[..., None]
    wins = np.sign((excess + excess.mT).round(TIE_DECIMALS - 1))
    return 0.5 + 0.5 * wins.sum(axis=-1) / (table.shape[-1] - 1)
