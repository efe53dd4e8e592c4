"""The settings of a decoding analysis: their defaults, checks and record."""

import copy
import numbers
from abc import ABC, abstractmethod
from argparse import BooleanOptionalAction
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields

import numpy as np
from sklearn.base import BaseEstimator, is_classifier

from .._options import check_choice, number_or_text, option
from ..inputs import (
    DEFAULT_WINDOWS,
    WINDOW_KINDS,
    Labels,
    Selection,
    check_windows,
    unique_labels,
)
from ..stats import CORRECTIONS
from .engine import Scoring
from .engine.fold_scores import FoldScoring
from .estimators import ZeroShotRegressor
from .folds import CV

Seed = int | np.random.Generator | np.random.RandomState | None
PERMUTE = ("concepts", "within-categories")
_KINDS = "; ".join(f'``"{k.name}"``: {k.description}' for k in WINDOW_KINDS.values())


@dataclass(frozen=True, eq=False, kw_only=True)
class SharedSettings(Selection, ABC):
    """The options of both `decode` and `decode_trials`.

    A new field, here or in a subclass, is a new argument, flag and record.
    """

    # Each analysis has its own choices of these.
    estimator: BaseEstimator | None = None
    scoring: str | None = None
    cv: CV = None

    windows: Sequence[str] = option(
        DEFAULT_WINDOWS,
        "str | sequence of str",
        f"The kinds of window. {_KINDS}.",
        nargs="+",
        choices=WINDOW_KINDS,
    )
    window_width: float | None = option(
        None,
        "float | None",
        """Width of a sliding window, if more than one bin. It is a multiple of
        ``bin_width``, and windows of every kind then end from
        ``tmin + window_width`` on.""",
        type=float,
        metavar="WIDTH",
    )
    denoise: bool = option(
        False,
        "bool",
        """Filter out noise, and let neighbouring bins share weights. Both are fitted
        inside the folds, in place of z-scoring. It works best with repeated trials.""",
    )
    n_permutations: int = option(
        1000,
        "int",
        "How often the brain data are paired with random targets. 0 skips the tests.",
        type=int,
        metavar="N",
    )
    refit: bool | None = option(
        None,
        "bool | None",
        """Whether to also refit the decoder under each permutation, for the paper's
        test. None does so up to 150 concepts and 150 folds, and with a test set, where
        it is free; for single trials, unless the folds allow too few permutations.
        Without refits, ``pvalues`` are the information test's, and window kinds are
        not compared.""",
        action=BooleanOptionalAction,
    )
    correction: str = option(
        "fdr",
        '"fdr" | "max" | "cluster"',
        "How p-values are corrected for the many windows.",
        choices=CORRECTIONS,
    )
    rng: Seed = option(
        None,
        "int | numpy.random.Generator | None",
        "Seeds the permutations. The seed used is in ``result.settings``.",
        name="seed",
        type=int,
        metavar="SEED",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("correction", self.correction, CORRECTIONS)
        count = self.n_permutations
        if not isinstance(count, numbers.Integral) or count < 0:
            raise ValueError(
                f"n_permutations must be 0 or a positive integer, got {count!r}."
            )
        seed = make_seed(self.rng)
        self._set(
            windows=check_windows(self.windows),
            cv=_repeatable(self.cv, seed),
            n_permutations=int(count),
            rng=seed,
        )

    def _set(self, **normalised: object) -> None:
        for name, value in normalised.items():
            object.__setattr__(self, name, value)

    @property
    def seed(self) -> int:
        """The number from which everything random derives."""
        return make_seed(self.rng)

    @property
    @abstractmethod
    def ridge(self) -> ZeroShotRegressor | None:
        """The ridge that the engine fits in place of the estimator, if it can."""

    @property
    @abstractmethod
    def score(self) -> Scoring | FoldScoring:
        """The score."""

    @property
    @abstractmethod
    def refit_leads(self) -> bool:
        """Whether findings rest on the refit test, even beside the information test."""

    def _described(self) -> dict[str, object]:
        return super()._described() | {"windows": set(self.windows)}

    def record(self) -> dict[str, object]:
        """Return what a result keeps of the settings, as plain values."""
        plain = {
            each.name: value.item() if isinstance(value, np.generic) else value
            for each in fields(self)
            for value in [getattr(self, each.name)]
            if each.name not in _ABOUT_THE_INPUT
            and isinstance(value, str | numbers.Real | np.bool_ | None)
        }
        ridge = self.ridge
        model = self.estimator
        return plain | dict(
            estimator=None
            if model is None
            else " ".join(model.__repr__(N_CHAR_MAX=10**6).split()),
            alphas=None if ridge is None else ridge.alpha_grid().tolist(),
            alpha_per_target=ridge is not None and bool(ridge.alpha_per_target),
            seed=self.seed,
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Settings(SharedSettings):
    """All options of `decode`."""

    estimator: BaseEstimator = option(
        None,
        "scikit-learn regressor | None",
        """None is ``ZeroShotRegressor()``, which takes the fast path. Any other
        regressor is refitted on the z-scored predictors and targets of each fold,
        window and permutation.""",
    )
    scoring: str = option(
        "euclidean",
        "str",
        """The score: ``"euclidean"``, ``"cosine"`` or ``"correlation"`` distance,
        ``"rank"``, ``"2-vs-2"``, or top-k retrieval such as ``"top-5"``. The last three
        compare the concepts held out together, by cosine distance.""",
        metavar="NAME",
    )
    cv: CV = option(
        None,
        "int | str | scikit-learn splitter | iterable | None",
        """A number of random folds, ``"leave-one-out"``, ``"leave-two-out"`` or
        ``"leave-one-category-out"``. Or a splitter, whose ``y`` and ``groups`` are
        the categories, or pairs of indices into the sorted concepts. Folds hold
        concepts, never trials. None leaves one out up to 150 concepts (for rank and
        2-vs-2, two up to 80) and else makes 10 folds; for top-k it makes 2 to 10
        folds, of at least 10 and 2k concepts where there are enough.""",
        type=number_or_text,
    )
    test_set: Labels | None = option(
        None,
        "array-like | None",
        "Concepts to hold out as a fixed test set, in place of folds.",
        name="hold-out",
        nargs="+",
        metavar="CONCEPT",
    )
    permute: str = option(
        PERMUTE[0],
        '"concepts" | "within-categories"',
        "Whether to test for any information, or for more than the category.",
        choices=PERMUTE,
    )
    concept_pool: Labels | None = option(
        None,
        "array-like | None",
        """Draw the permutations over these concepts, then skip those not in the data.
        With one pool and seed, participants who lack different concepts still get
        matching permutations, which a group test needs.""",
    )
    paper: bool = option(
        False,
        "bool",
        """Rest the findings on the refit test and on the mean of the concepts'
        plateaus, as the paper did.""",
    )
    keep_predictions: bool = option(
        False,
        "bool",
        "Keep the held-out predictions, and their targets, in the result.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(estimator=_check_estimator(self.estimator))
        Scoring(self.scoring)
        check_choice("permute", self.permute, PERMUTE)

    @property
    def within_categories(self) -> bool:
        """Whether a concept is only ever paired with features of its own category."""
        return self.permute == PERMUTE[1]

    @property
    def ridge(self) -> ZeroShotRegressor | None:
        """The estimator, if the engine can stand in for it."""
        cls = type(self.estimator)
        unchanged = all(
            getattr(cls, name, None) is getattr(ZeroShotRegressor, name)
            for name in ("fit", "predict")
        )
        return self.estimator if unchanged else None

    @property
    def score(self) -> Scoring:
        """The score."""
        return Scoring(self.scoring)

    @property
    def refit_leads(self) -> bool:
        """Whether findings rest on the refit test, as the paper's did."""
        return self.paper

    def record(self) -> dict[str, object]:
        """Return what a result keeps of the settings, as plain values."""
        pool = self.concept_pool
        return super().record() | dict(
            concept_pool=None if pool is None else unique_labels(pool)[0].tolist()
        )


# A result holds what came of these: its concepts, channels, folds and seed.
_ABOUT_THE_INPUT = (
    "concepts",
    "picks",
    "categories",
    "noise_cov",
    "test_set",
    "rng",
    "confounds",
)


def make_seed(rng: Seed) -> int:
    """Return one integer that reproduces what is drawn for ``rng``."""
    if isinstance(rng, numbers.Integral):
        if int(rng) < 0:
            raise ValueError(f"The seed must not be negative, got {rng}.")
        return int(rng)
    if isinstance(rng, np.random.RandomState):
        return int(rng.randint(2**31 - 1))
    return int(np.random.default_rng(rng).integers(2**31 - 1))


def _check_estimator(estimator: BaseEstimator | None) -> BaseEstimator:
    if estimator is None:
        return ZeroShotRegressor()
    if isinstance(estimator, ZeroShotRegressor) and estimator.features is not None:
        raise ValueError(
            "The features are an argument of their own here; leave them out of the "
            "ZeroShotRegressor."
        )
    usable = isinstance(estimator, BaseEstimator) and hasattr(estimator, "predict")
    if not usable or is_classifier(estimator):
        raise TypeError(
            f"estimator must be a scikit-learn regressor, got {estimator!r}. To "
            "decode classes from single trials, use decode_trials."
        )
    return estimator


def _repeatable(cv: CV, seed: int) -> CV:
    """Make ``cv`` give every participant the same folds."""
    if isinstance(cv, Iterator):
        return list(cv)
    cv = copy.deepcopy(cv)
    if getattr(cv, "random_state", 0) is None and getattr(cv, "shuffle", True):
        vars(cv)["random_state"] = seed
    return cv
