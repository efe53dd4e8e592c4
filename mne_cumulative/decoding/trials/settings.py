"""The settings of `decode_trials`, and the reading of its target."""

import numbers
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self

import mne
import numpy as np
from mne.utils import logger
from sklearn.base import BaseEstimator, is_classifier

from ..._options import check_choice, option
from ...features.space import FeatureSpace
from ...inputs import (
    ConceptData,
    Labels,
    Recording,
    as_labels,
    is_missing,
    list_labels,
    resolve_labels,
    unique_labels,
)
from ...inputs.trials import read_trials
from ..engine.fold_scores import (
    AUC,
    BALANCED_ACCURACY,
    CORRELATION,
    FOLD_SCORINGS,
    FoldScoring,
    TrialTargets,
)
from ..estimators import ZeroShotRegressor
from ..folds import CV
from ..settings import SharedSettings
from .models import IndicatorRegressor, as_ridge

PerTrial = str | Labels | None
# A trial's target and group take the place of these.
NOT_FOR_TRIALS = ("concepts", "categories")
_SPELLINGS = {"auc": AUC, "balanced-accuracy": BALANCED_ACCURACY}
_MOST_CODES = 10  # different whole numbers that are taken for classes unless told


@dataclass(frozen=True, eq=False, kw_only=True)
class TrialSettings(SharedSettings):
    """All options of `decode_trials`.

    The data that it gathers have a row for each trial, whose ``concepts`` entry is
    its target and whose ``categories`` entry is its group.
    """

    target: PerTrial = option(
        None,
        "str | array-like, shape (n_trials,) | None",
        """The metadata column to decode from single trials. Or one value a trial, or
        None for the event names. A list of tags, such as ``["left", "right"]``, takes
        each trial's class from an event name such as ``"auditory/left"``.""",
        metavar="COLUMN",
    )
    groups: PerTrial = option(
        None,
        "str | array-like, shape (n_trials,) | None",
        """The metadata column of each trial's run, block or stimulus. Or one value a
        trial. A group is never both trained and tested on. Permutations stay within a
        group if the target varies there, and else move whole groups.""",
        metavar="COLUMN",
    )
    estimator: BaseEstimator | None = option(
        None,
        "scikit-learn classifier or regressor | None",
        """None is ``StandardScaler`` with ``RidgeClassifierCV`` or ``RidgeCV``, and 23
        alphas from 1e-7 to 1e7. These take the fast path, also with other alphas. Any
        other estimator is refitted on the z-scored predictors of each fold, window and
        permutation.""",
    )
    scoring: str | None = option(
        None,
        '"roc_auc" | "balanced_accuracy" | "correlation" | None',
        """The score, which also says if the target holds classes or numbers. None is
        the AUC for two classes, balanced accuracy for more, and correlation for
        numbers. It takes text, two values, or up to ten whole numbers for classes. The
        AUC of several classes is the mean of each against the rest.""",
        metavar="NAME",
    )
    cv: CV = option(
        5,
        "int | scikit-learn splitter | iterable",
        """The number of folds, which are random and stratified by the target. Or a
        splitter, which gets the target and the groups, or pairs of trial indices.""",
        type=int,
    )
    pseudo_trials: int | None = option(
        None,
        "int | None",
        """Average about this many trials of a class into one. Only trials of the same
        fold and group are averaged.""",
        type=int,
        metavar="N",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.target, Mapping):  # such as epochs.event_id
            self._set(target=list(self.target))
        if isinstance(self.target, FeatureSpace):
            raise TypeError(
                "The target is one value a trial; for features, use decode."
            )
        if self.scoring is not None:
            self._set(scoring=_SPELLINGS.get(self.scoring, self.scoring))
            check_choice("scoring", self.scoring, FOLD_SCORINGS)
        size, model = self.pseudo_trials, self.estimator
        if size is not None and not (isinstance(size, numbers.Integral) and size > 0):
            raise ValueError(f"pseudo_trials must be a number of trials, got {size!r}.")
        if model is not None and not (
            isinstance(model, BaseEstimator) and hasattr(model, "predict")
        ):
            raise TypeError(
                f"estimator must be a scikit-learn predictor, got {model!r}."
            )
        if isinstance(self.confounds, FeatureSpace) and self.groups is None:
            raise ValueError(
                "A feature space of confounds is looked up by each trial's stimulus, "
                "so give those as groups. Or name metadata columns as confounds."
            )

    @property
    def ridge(self) -> ZeroShotRegressor | None:
        """The ridge that the engine fits in place of the estimator, if it can."""
        return as_ridge(self.estimator)

    @property
    def score(self) -> FoldScoring:
        """The score, once it is `settled`."""
        return FoldScoring(str(self.scoring))

    @property
    def has_classes(self) -> bool:
        """Whether the target holds classes, once that is `settled`."""
        return self.scoring != CORRELATION

    @property
    def refit_leads(self) -> bool:
        """The information test is a ridge's, so it cannot speak for another model."""
        # Only the refits know of blocks that the user's own folds keep apart.
        own_folds = self.groups is None and not isinstance(self.cv, int | np.integer)
        return self.ridge is None or own_folds

    def name(self, field: str) -> str | None:
        """Return what to call the target or the groups."""
        given = getattr(self, field)
        if given is None:
            return "event" if field == "target" else None
        return (
            given
            if isinstance(given, str)
            else str(getattr(given, "name", None) or field)
        )

    def gather(
        self, inst: Recording, known: Labels = (), *, noise: bool = False
    ) -> ConceptData:
        """Bin each trial. A trial has no repeats, so ``noise`` is never estimated."""
        if isinstance(inst, Iterator) and not isinstance(inst, mne.BaseEpochs):
            inst = list(inst)  # it is read more than once
        tags = _event_tags(inst, self.target)
        labels = None if tags else self.target
        target = self._read(inst, labels, "target", tags)
        groups = None
        if self.groups is not None:
            groups = self._read(inst, self.groups, "groups")
            if isinstance(self.confounds, FeatureSpace):
                labels = self.groups
        with _speaking_of({"for the concepts": "for trials with the values"}):
            data, kept = replace(self, concepts=labels).gather_trials(inst)
        return replace(
            data,
            concepts=target[kept],
            categories=None if groups is None else groups[kept],
            excluded_concepts=(),
        )

    def _read(
        self, inst: Recording, given: PerTrial, name: str, tags: Sequence[str] = ()
    ) -> np.ndarray:
        """Return one value for each trial, or say which trials have none."""
        shape = np.asarray(given, dtype=object).shape
        if not isinstance(given, str | None) and len(shape) != 1:
            raise ValueError(
                f"{name} must be a metadata column's name or one value a trial, got "
                f"shape {shape}. To decode vectors, use decode."
            )
        with _speaking_of({"concepts": name, "concept": name}):
            values = read_trials(inst, given, self.picks).labels
        if tags:
            values = [v if v in tags else None for v in resolve_labels(values, tags)]
        missing = [is_missing(v) or v in (np.inf, -np.inf) for v in values]
        if any(missing):
            what = f"none of the tags {list_labels(tags)}" if tags else "no value"
            raise ValueError(
                f"The {name} {self.name(name)!r} is missing for {sum(missing)} of "
                f"{len(values)} trials, which have {what}: number "
                f"{list_labels(np.flatnonzero(missing))}, counting from 0. Fill it in, "
                "or drop those trials."
            )
        distinct, rows = unique_labels(as_labels(values))
        return distinct[rows]

    def settled(self, data: Sequence[ConceptData]) -> Self:
        """Choose the score, and so classes or numbers, for all the recordings."""
        values = unique_labels([v for one in data for v in one.concepts.tolist()])[0]
        name, is_text = self.name("target"), values.dtype.kind == "U"
        if len(values) < 2:
            raise ValueError(
                f"The target {name!r} is {list_labels(values)} in every trial, so "
                "there is nothing to decode."
            )
        are_codes = is_text or len(values) == 2 or (values % 1 == 0).all()
        if self.scoring is not None:
            classes = self.has_classes
        elif self.estimator is not None:
            classes = is_classifier(self.estimator)
        else:
            classes = is_text or (are_codes and len(values) <= _MOST_CODES)
            if classes and not is_text and len(values) > 2:
                logger.warning(
                    f"Taking the values {list_labels(values)} of {name!r} for classes. "
                    'For numbers, give scoring="correlation".'
                )
        if is_text and not classes:
            raise ValueError(
                f"A correlation or a regressor needs numbers, and the target {name!r} "
                f"holds text: {list_labels(values, 5)}."
            )
        default = AUC if len(values) == 2 else BALANCED_ACCURACY
        scoring = self.scoring or (default if classes else CORRELATION)
        if self.estimator is not None:
            _check_fit(self.estimator, scoring)
        if (self.pseudo_trials or 1) > 1 and not classes:
            raise ValueError(
                f"pseudo_trials averages the trials of a class, and the target "
                f"{name!r} holds numbers."
            )
        return replace(self, scoring=scoring)

    def encode(self, target: np.ndarray) -> tuple[TrialTargets, BaseEstimator | None]:
        """Return the target as the engine's columns, and what is refitted to them."""
        if not self.has_classes:
            return TrialTargets(target.astype(float)[:, None]), self.estimator
        classes = unique_labels(target)[0]
        columns = classes[1:] if len(classes) == 2 else classes
        return (
            TrialTargets((target[:, None] == columns).astype(float)),
            IndicatorRegressor(self.estimator, classes, self.scoring == AUC),
        )

    def record(self) -> dict[str, object]:
        """Return what a result keeps of the settings, as plain values."""
        record = super().record()
        if self.estimator is None:
            model = "RidgeClassifierCV" if self.has_classes else "RidgeCV"
            record["estimator"] = f"StandardScaler and {model}"
        return record | dict(
            name=self.name("target"),
            target=self.name("target"),
            target_kind="classes" if self.has_classes else "numbers",
            groups=self.name("groups"),
            paper=False,
        )


def _check_fit(estimator: BaseEstimator, scoring: str) -> None:
    """Refuse an estimator whose output cannot be scored so."""
    if is_classifier(estimator) == (scoring == CORRELATION):
        needed = "regressor" if scoring == CORRELATION else "classifier"
        raise ValueError(f"scoring={scoring!r} needs a {needed}, got {estimator!r}.")
    methods = ("decision_function", "predict_proba")
    if scoring == AUC and not any(hasattr(estimator, name) for name in methods):
        raise ValueError(
            f"The AUC needs an estimator with {' or '.join(methods)}. Use "
            f"scoring={BALANCED_ACCURACY!r}."
        )


def _event_tags(inst: Recording, target: PerTrial) -> list[str]:
    """Return ``target`` if it lists event names or their tags, and not the trials."""
    if not isinstance(inst, mne.BaseEpochs) or not isinstance(target, list | tuple):
        return []
    known = {tag for name in inst.event_id for tag in [name, *name.split("/")]}
    are_known = all(isinstance(tag, str) and tag in known for tag in target)
    is_list = are_known and len(set(target)) == len(target) != len(inst.events)
    return list(map(str, target)) if is_list else []


@contextmanager
def _speaking_of(words: Mapping[str, str]) -> Iterator[None]:
    """Reword the errors of the readers, which call any label of a trial a concept."""
    try:
        yield
    except ValueError as error:
        message = str(error)
        for theirs, ours in words.items():
            message = message.replace(theirs, ours)
        raise ValueError(message) from None
