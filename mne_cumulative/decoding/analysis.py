"""From data, feature spaces and settings to tested results."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TypeVar

import numpy as np
from mne.utils import logger
from sklearn.base import BaseEstimator

from .._progress import bar, part, shares
from .._provenance import versions
from ..features.space import FeatureSpace
from ..inputs import ConceptData, count_bins, counted
from .design import Plan, make_design
from .engine import Problem, prepare, solve
from .evidence import find_information, information_seconds
from .permutations import draw_permutations
from .results import Contrast, DecodingResult, WindowResult
from .settings import Settings, SharedSettings

Name = TypeVar("Name")


def decode_concepts(
    data: ConceptData,
    spaces: Mapping[Name, FeatureSpace],
    settings: Settings,
    *,
    test: ConceptData | None = None,
    transfer: bool = False,
    n_jobs: int | None = None,
) -> dict[Name, DecodingResult]:
    """Decode each feature space: the core of `decode`, studies and the commands.

    ``test`` is a second recording with the same channels: a fixed test set of other
    concepts or, with ``transfer``, what the folds' held-out concepts are taken from.
    """
    plan, scheme = _plan(data, spaces, settings, test, transfer)
    record = dict(
        transfer=transfer,
        permuted=scheme,
        n_concepts=len(plan.design.concepts),
        excluded_concepts=list(data.excluded_concepts),
        excluded_test_trials=[] if test is None else list(test.excluded_trials),
    )
    results = analyse(data, plan, plan, settings.estimator, settings, record, n_jobs)
    return {
        name: replace(
            result,
            settings=dict(
                result.settings,
                name=None if name is None else str(name),
                n_features=space.vectors.shape[1],
                n_components=space.n_components,
                standardize=space.standardize,
                origin=dict(space.origin or {}),
            ),
        )
        for (name, space), result in zip(spaces.items(), results, strict=True)
    }


def _plan(
    data: ConceptData,
    spaces: Mapping[Name, FeatureSpace],
    settings: Settings,
    test: ConceptData | None = None,
    transfer: bool = False,
) -> tuple[Plan, str]:
    """Return the plan, and what its permutations shuffle."""
    design = make_design(data, test, transfer, list(spaces.values()), settings)
    permutations, scheme = draw_permutations(design, settings)
    targets = [space.targets(design.concepts) for space in spaces.values()]
    how = settings.within_categories, settings.keep_predictions
    return Plan(design, targets, permutations, *how), scheme


def _pose(
    data: ConceptData,
    plan: Plan,
    estimator: BaseEstimator | None,
    settings: SharedSettings,
) -> Problem:
    design, ridge = plan.design, settings.ridge
    return Problem(
        design.train_data,
        design.test_data,
        count_bins(settings.window_width, data.bin_width, len(data.times)),
        tuple(settings.windows),
        design.folds.splits,
        plan.orders if design.refits else plan.orders[:1],
        plan.targets,
        settings.score,
        None if ridge is None else ridge.alpha_grid(),
        ridge is not None and bool(ridge.alpha_per_target),
        estimator,
        denoise=design.fit_denoiser if settings.denoise else None,
        confounds=design.confounds,
        keep_predictions=plan.keep_predictions,
    )


def analyse(
    data: ConceptData,
    scored: Plan,
    tested: Plan,
    estimator: BaseEstimator | None,
    settings: SharedSettings,
    record: Mapping[str, object],
    n_jobs: int | None,
) -> list[DecodingResult]:
    """Run the decoder on one plan and the information test on the other.

    Returns a result for each set of targets, with ``record`` among its settings.
    """
    design, ridge, score = scored.design, settings.ridge, settings.score
    problem = _pose(data, scored, estimator, settings)
    width = problem.width
    n_tested = len(design.n_trials)
    logger.info(
        f"Decoding {counted(n_tested, 'trial' if score.by_fold else 'concept')} from "
        f"{counted(len(data.ch_names), 'channel')} in "
        f"{counted(problem.n_windows, 'window')} ({design.folds.name}, "
        f"{counted(len(scored.permutations), 'permutation')})"
    )
    if ridge is None:
        logger.warning(
            f"{type(settings.estimator).__name__} has its own fit or predict, so it is "
            "refitted for each fold, window and permutation, which is slow."
        )
    record = settings.record() | dict(
        record,
        tmin=round(float(data.times[0] - data.bin_width), 12),
        tmax=float(data.times[-1]),
        bin_width=float(data.bin_width),
        window_width=round(float(width * data.bin_width), 12),
        whitened=data.whitened,
        cv=design.folds.name,
        holds_out_groups=design.folds.by_category,
        filtered=settings.denoise and design.noise is not None,
        refit=design.refits,
        pvalues="refit test" if design.refits else "information test",
        confounds=list(dict.fromkeys(n.partition("=")[0] for n in data.confound_names)),
        excluded_trials=list(data.excluded_trials),
        versions=versions(),
    )
    how = score.name, settings.correction
    with part(0):  # a study has done it already
        prepare(problem, n_jobs)
    solving, testing = shares(
        [problem.seconds, information_seconds(tested, width, settings)]
    )
    with bar("Decoding"):
        with part(solving):
            solved = solve(problem, n_jobs)
        with part(testing):
            evidence = find_information(tested, width, settings, n_jobs)
    return [
        DecodingResult(
            windows={
                kind: WindowResult(
                    scores.observed[kind],
                    scores.null[kind],
                    None if ridge is None else scores.alphas[kind],
                    *how,
                    scores.baseline,
                    tests.get(kind),
                    settings.refit_leads,
                    scores.predictions.get(kind),
                    score.by_fold,
                    scores.rhos.get(kind),
                )
                for kind in settings.windows
            },
            contrasts={
                control: Contrast(t[0], t[1:], *how, score.by_fold)
                for control, t in scores.t_values.items()
            },
            concepts=design.concepts[:n_tested],
            times=data.times[width - 1 :],
            baseline=scores.baseline,
            permutations=scored.permutations,
            folds=[held_out for _, held_out in design.folds.splits],
            n_trials=design.n_trials,
            ch_names=data.ch_names,
            settings=dict(record),
            checks={k: test for k, test in tests.items() if k not in settings.windows},
            targets=scores.truth,
        )
        for scores, tests in zip(solved, evidence, strict=True)
    ]


def check_decoding(
    data: ConceptData, spaces: Mapping[Name, FeatureSpace], settings: Settings
) -> float:
    """Raise now what `decode_concepts` would about its input; estimate its seconds."""
    plan, _ = _plan(data, spaces, settings)
    problem = _pose(data, plan, settings.estimator, settings)
    return problem.seconds + information_seconds(plan, problem.width, settings)


def prepare_decoding(
    data: ConceptData, spaces: Mapping[Name, FeatureSpace], settings: Settings
) -> None:
    """Fit the folds' target spaces, which serve all data on the same concepts."""
    plan, _ = _plan(data, spaces, replace(settings, n_permutations=0))
    prepare(_pose(data, plan, settings.estimator, settings), None)


def warn_about_alphas(settings: Settings, results: Iterable[DecodingResult]) -> None:
    """Warn, once for all the results, if the user's grid of alphas is too narrow."""
    if settings.ridge is not None:
        windows = [window for result in results for window in result.values()]
        chosen = np.concatenate([np.array(window.alphas).ravel() for window in windows])
        settings.ridge.check_chosen(chosen[~np.isnan(chosen)])
