"""`decode_trials`: from Epochs and a target to a tested result."""

from dataclasses import replace
from typing import Any

import mne
import numpy as np
import pandas as pd
from mne.utils import logger

from ..._docs import fill_doc
from ..._options import takes_options
from ...inputs import (
    ConceptData,
    Recording,
    confound_basis,
    count_bins,
    counted,
    unique_labels,
)
from ..analysis import analyse
from ..design import Design, Plan
from ..folds import Folds
from ..results import DecodingResult
from .folds import average_rows, make_folds, pseudo_trials, trial_rows
from .permutations import expand, find_units, permute_units
from .settings import NOT_FOR_TRIALS, PerTrial, TrialSettings

# Swapping two classes changes no score, so 40 arrangements may be only 20.
_FEWEST_ARRANGEMENTS = 41


@mne.verbose
@takes_options(TrialSettings, exclude=NOT_FOR_TRIALS)
@fill_doc()
def decode_trials(
    epochs: Recording,
    target: PerTrial = None,
    *,
    n_jobs: int | None = None,
    verbose: bool | str | int | None = None,
    **options: Any,
) -> DecodingResult:
    """Decode a class or a number from single trials over time, and test the result.

    Parameters
    ----------
    epochs : mne.Epochs | iterable of mne.SourceEstimate
        The single trials.
    target : str | array-like, shape (n_trials,) | None
        A metadata column's name, one value a trial, or None for the event names. A
        list of tags, such as ``["left", "right"]``, takes each trial's class from an
        event name such as ``"auditory/left"``.
    %(options)s
    %(threads)s
    %(verbose)s

    Returns
    -------
    result : DecodingResult
        With one row of scores for each fold.

    Examples
    --------
    >>> result = decode_trials(epochs, "condition", groups="run")  # doctest: +SKIP
    >>> result["cumulative"].mean  # doctest: +SKIP
    >>> result.plot()  # doctest: +SKIP
    """
    settings = TrialSettings(target=target, **options)
    return decode_target(settings.gather(epochs), settings, n_jobs=n_jobs)


def decode_target(
    data: ConceptData, settings: TrialSettings, *, n_jobs: int | None = None
) -> DecodingResult:
    """Decode what `TrialSettings.gather` gave: the core of `decode_trials`."""
    settings = settings.settled([data])
    rows, folds, into = _plan(data, settings)
    unit = find_units(rows)
    units, unit_folds = average_rows(rows, folds, unit)
    orders, scheme, refits = _permute(units, unit_folds, settings)
    targets, estimator = settings.encode(rows.concepts)
    design = _design(rows, folds, refits)
    if rows.confounds is not None and units.confounds is not None:
        # One slope for both would take up the noise of whole groups, and put it into
        # the test trials with the wrong sign: scores would fall below chance.
        within_and_between = np.hstack([rows.confounds, units.confounds[unit]])
        design = replace(design, confounds=within_and_between)
    scored = Plan(design, [targets], expand(orders, unit))
    # The information test takes a unit as `decode` takes a concept.
    if units is not rows:
        design = _design(units, unit_folds, refits)
    tested = Plan(design, [settings.encode(units.concepts)[0]], orders)
    classes, codes = unique_labels(data.concepts)
    record = dict(
        permuted=scheme,
        n_trials=len(codes),
        n_groups=None if data.categories is None else len(np.unique(data.categories)),
        classes=classes.tolist() if settings.has_classes else None,
        class_counts=np.bincount(codes).tolist() if settings.has_classes else None,
    )
    (result,) = analyse(data, scored, tested, estimator, settings, record, n_jobs)
    return replace(
        result,
        concepts=np.arange(len(folds.splits)),
        n_trials=np.array([rows.counts[test].sum() for _, test in folds.splits]),
        target=rows.concepts,
        groups=rows.categories,
        trial_rows=np.append(into, -1)[trial_rows(data)],
    )


def check_target(data: ConceptData, settings: TrialSettings) -> None:
    """Raise now, with no fitting, what `decode_target` would about its input."""
    _plan(data, settings.settled([data]))


def _plan(
    data: ConceptData, settings: TrialSettings
) -> tuple[ConceptData, Folds, np.ndarray]:
    """Return the rows to decode, their folds, and which row each trial went into."""
    count_bins(settings.window_width, data.bin_width, len(data.times))
    folds = make_folds(data, settings)
    if data.confounds is not None:
        basis = confound_basis(data.confounds)
        columns = settings.encode(data.concepts)[0].values
        left = columns - basis @ (basis.T @ columns)
        if (left.std(axis=0) < 1e-8 * columns.std(axis=0)).all():
            raise ValueError(
                f"The confounds determine the target {settings.name('target')!r}, so "
                "nothing is left to decode. Give runs, blocks or stimuli as groups."
            )
        unit = find_units(data)
        means = pd.DataFrame(data.confounds).groupby(unit).mean().to_numpy()
        if 2 * confound_basis(means).shape[1] > len(means):
            raise ValueError(
                f"Too many confounds for {counted(len(means), 'group')} that each have "
                "one value of the target. Use fewer."
            )
    into = np.arange(len(data.concepts))
    if (size := settings.pseudo_trials or 1) > 1:
        into = pseudo_trials(data, folds.splits, size)
    return *average_rows(data, folds, into), into


def _permute(
    units: ConceptData, folds: Folds, settings: TrialSettings
) -> tuple[np.ndarray, str, bool]:
    """Return the units' orders, what they shuffle, and whether to refit under them."""
    codes = unique_labels(units.concepts)[1]

    def count_arrangements(within_folds: bool) -> int:
        sample, _ = permute_units(units, folds, within_folds, 400, 0)
        return len(np.unique(codes[sample], axis=0))

    refits = settings.refit is not False
    if settings.n_permutations:
        count = count_arrangements(refits)
        may_skip = count < _FEWEST_ARRANGEMENTS and settings.refit is None
        if may_skip and (free := count_arrangements(False)) > count:
            logger.info(
                f"The folds allow only {count} arrangements of the target, too few for "
                "the refit test. The p-values are the information test's."
            )
            refits, count = False, free
        if count < _FEWEST_ARRANGEMENTS:
            logger.warning(
                f"The design allows only {counted(count, 'arrangement')} of the "
                "target, so even a strong effect may not be significant."
            )
    drawn = permute_units(units, folds, refits, settings.n_permutations, settings.seed)
    return *drawn, refits


def _design(data: ConceptData, folds: Folds, refits: bool) -> Design:
    """Put rows in the terms of the zero-shot analysis, in which they are concepts."""
    values = np.ascontiguousarray(data.data.mT)
    before = None if data.before is None else data.before.mT
    return Design(
        concepts=data.concepts,
        categories=data.categories,
        n_trials=data.counts,
        train_data=values,
        test_data=values,
        folds=folds,
        refits=refits,
        confounds=data.confounds,
        noise=None,
        counts=data.counts,
        before=None if before is None else (before, before),
        sequence=data.sequence,
    )
