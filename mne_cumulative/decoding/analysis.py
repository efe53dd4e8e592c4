"""From data, feature spaces and settings to tested results."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TypeVar

import numpy as np
from mne.utils import logger

from .._provenance import versions
from ..features.space import FeatureSpace
from ..inputs import ConceptData, count_bins, counted
from .design import make_design
from .engine import Problem, Scoring, solve
from .evidence import find_information
from .permutations import draw_permutations
from .results import Contrast, DecodingResult, WindowResult
from .settings import Settings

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
    width = count_bins(settings.window_width, data.bin_width, len(data.times))
    design = make_design(data, test, transfer, list(spaces.values()), settings)
    n_tested, n_concepts = len(design.n_trials), len(design.concepts)
    permutations, scheme = draw_permutations(design, settings)
    orders = np.tile(np.arange(n_concepts), (1 + len(permutations), 1))
    orders[1:, :n_tested] = permutations
    ridge = settings.ridge
    targets = [space.targets(design.concepts) for space in spaces.values()]
    problem = Problem(
        design.train_data,
        design.test_data,
        width,
        tuple(settings.windows),
        design.folds.splits,
        orders if design.refits else orders[:1],
        targets,
        Scoring(settings.scoring),
        None if ridge is None else ridge.alpha_grid(),
        ridge is not None and bool(ridge.alpha_per_target),
        settings.estimator,
    )
    logger.info(
        f"Decoding {n_tested} concepts from {counted(len(data.ch_names), 'channel')} "
        f"in {counted(problem.n_windows, 'window')} ({design.folds.name}, "
        f"{counted(len(permutations), 'permutation')})"
    )
    if ridge is None:
        logger.warning(
            f"{type(settings.estimator).__name__} has its own fit or predict, so it is "
            "refitted for each fold, window and permutation, which is slow."
        )
    record = settings.record() | dict(
        tmin=round(float(data.times[0] - data.bin_width), 12),
        tmax=float(data.times[-1]),
        bin_width=float(data.bin_width),
        window_width=round(float(width * data.bin_width), 12),
        whitened=data.whitened,
        cv=design.folds.name,
        transfer=transfer,
        permuted=scheme,
        refit=design.refits,
        pvalues="refit test" if design.refits else "information test",
        confounds=list(dict.fromkeys(n.partition("=")[0] for n in data.confound_names)),
        n_concepts=n_concepts,
        excluded_trials=list(data.excluded_trials),
        excluded_concepts=list(data.excluded_concepts),
        excluded_test_trials=[] if test is None else list(test.excluded_trials),
        versions=versions(),
    )
    how = settings.scoring, settings.correction
    results = {}
    solved = solve(problem, n_jobs)
    evidence = find_information(design, targets, width, orders, settings, n_jobs)
    for (name, space), scores, tests in zip(
        spaces.items(), solved, evidence, strict=True
    ):
        results[name] = DecodingResult(
            windows={
                kind: WindowResult(
                    scores.observed[kind],
                    scores.null[kind],
                    None if ridge is None else scores.alphas[kind],
                    *how,
                    scores.baseline,
                    tests.get(kind),
                    settings.paper,
                )
                for kind in settings.windows
            },
            contrasts={
                control: Contrast(t[0], t[1:], *how)
                for control, t in scores.t_values.items()
            },
            concepts=design.concepts[:n_tested],
            times=data.times[width - 1 :],
            baseline=scores.baseline,
            permutations=permutations,
            folds=[held_out for _, held_out in design.folds.splits],
            n_trials=design.n_trials,
            ch_names=data.ch_names,
            settings=dict(
                record,
                name=None if name is None else str(name),
                n_features=space.vectors.shape[1],
                n_components=space.n_components,
                standardize=space.standardize,
                origin=dict(space.origin or {}),
            ),
            checks={k: test for k, test in tests.items() if k not in settings.windows},
        )
    return results


def check_decoding(
    data: ConceptData, spaces: Mapping[Name, FeatureSpace], settings: Settings
) -> None:
    """Raise now, with no fitting, what `decode_concepts` would about its input."""
    count_bins(settings.window_width, data.bin_width, len(data.times))
    design = make_design(data, None, False, list(spaces.values()), settings)
    draw_permutations(design, replace(settings, n_permutations=0))


def warn_about_alphas(settings: Settings, results: Iterable[DecodingResult]) -> None:
    """Warn, once for all the results, if the user's grid of alphas is too narrow."""
    if settings.ridge is not None:
        windows = [window for result in results for window in result.values()]
        chosen = np.concatenate([np.array(window.alphas).ravel() for window in windows])
        settings.ridge.check_chosen(chosen[~np.isnan(chosen)])
