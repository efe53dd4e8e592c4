"""The tests that need no refits: information in each window, and two checks."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from mne.utils import logger

from .._scaling import centre, too_weak
from ..inputs import CUMULATIVE, WINDOW_KINDS, curve_kinds
from ..inputs.confounds import remove_confounds
from .design import Design, Plan
from .engine import costs
from .engine.predictors import count_predictors
from .information import PENALTIES, Roles, information_z, order_weights, window_weights
from .permutations import restrict
from .results import BEFORE_STIMULUS, TRIAL_ORDER, InformationTest
from .settings import SharedSettings

_FEWEST_ROWS = 4  # that the statistic is defined for


def find_information(
    plan: Plan, width: int, settings: SharedSettings, n_jobs: int | None
) -> list[dict[str, InformationTest]]:
    """Return, for each feature space, the test of each kind and of each check."""
    design, targets, orders = plan.design, plan.targets, plan.orders
    if len(orders) == 1 or len(design.concepts) < _FEWEST_ROWS:
        return [{} for _ in targets]
    roles = _find_roles(design)
    train, test = _predictors(design, roles, settings.denoise)
    fitted_on = np.isin(np.arange(len(design.concepts)), roles.trained)
    vectors = [each.fit(fitted_on, axes=False) for each in targets]
    rotation = None
    if design.confounds is not None:
        rotation, kept, roles = _without_confounds(
            design, roles, plan.within_categories
        )
        if min(len(roles.tested), len(roles.trained)) < _FEWEST_ROWS:
            logger.warning("The confounds leave too few rows for the information test.")
            return [{} for _ in targets]
        vectors, orders = [rotation @ each for each in vectors], restrict(orders, kept)
    weigh = partial(window_weights, roles=roles, rotation=rotation)

    n_windows = design.train_data.shape[1] - width + 1
    tasks, shapes = [], {}
    for name in _tested_kinds(design, settings):
        kind = WINDOW_KINDS[name]
        tasks += weigh(
            train, test, kind=kind, width=width, standardize=not settings.denoise
        )
        shapes[name] = (n_windows,) * (1 + kind.generalizes)
    if design.before is not None:
        tasks += weigh(*design.before, kind=CUMULATIVE, width=design.before[0].shape[1])
        shapes[BEFORE_STIMULUS] = (1,)
    if design.sequence is not None:
        n_concepts = len(design.concepts)
        drift = partial(order_weights, design.sequence, roles, rotation, n_concepts)
        tasks.append((drift, 1))
        shapes[TRIAL_ORDER] = (1,)

    tests = []
    ends = np.cumsum([np.prod(shape) for shape in shapes.values()])
    for z in information_z(tasks, vectors, roles, orders, n_jobs) if tasks else []:
        parts = dict(zip(shapes, np.split(z, ends[:-1], axis=1), strict=True))
        parts = {name: part.reshape(-1, *shapes[name]) for name, part in parts.items()}
        tests.append(
            {
                name: InformationTest(part[0], part[1:], settings.correction)
                for name, part in parts.items()
            }
        )
    return tests or [{} for _ in targets]


def information_seconds(plan: Plan, width: int, settings: SharedSettings) -> float:
    """Estimate how long `find_information` takes."""
    (n, n_bins, n_channels), steps = plan.design.train_data.shape, []
    n_windows, n_sums = n_bins - width + 1, len(plan.permutations) * len(plan.targets)
    for name in _tested_kinds(plan.design, settings) if n_sums else ():
        kind = WINDOW_KINDS[name]
        n_tests = n_windows if kind.generalizes else 1
        for window in range(n_windows):
            size = count_predictors(kind, window, width, n_channels)
            steps.append(costs.testing(n, size, len(PENALTIES) * n_tests, n_sums))
    return costs.seconds(*steps)


def _tested_kinds(design: Design, settings: SharedSettings) -> Sequence[str]:
    # A matrix has many cells, so it gets this test only for want of the refit test.
    return curve_kinds(settings.windows) if design.refits else settings.windows


def _predictors(
    design: Design, roles: Roles, denoise: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the training and test data as the decoder would see them, but unscaled."""
    train, test = design.train_data, design.test_data
    if test is not train or roles.is_fixed:
        n = len(roles.trained)
        rows = np.concatenate([train[roles.trained], test[roles.tested]])
        scale = centre(rows.reshape(len(rows), -1), n)[1].reshape(rows.shape[1:])
        if (weak := too_weak(rows[n:] * scale, n)).any():
            train, test = train * ~weak, test * ~weak
    if not denoise:
        return train, test
    apply = design.fit_denoiser(roles.trained).apply  # it never sees the targets
    filtered = apply(train)
    return filtered, filtered if test is train else apply(test)


def _find_roles(design: Design) -> Roles:
    """Keep of the folds only what changes the question that is asked."""
    trains, tests = zip(*design.folds.splits, strict=True)
    groups = None
    if design.folds.by_category and design.categories is not None:
        names = design.categories
        sets = [np.flatnonzero(names == name) for name in np.unique(names)]
        groups = sets if len(sets) < len(names) else None
    return Roles(
        np.unique(np.concatenate(tests)), np.unique(np.concatenate(trains)), groups
    )


def _without_confounds(
    design: Design, roles: Roles, within_categories: bool
) -> tuple[np.ndarray, np.ndarray, Roles]:
    """Return the map to confound-free rows, the concept of each, and their roles."""
    confounds, everyone = np.asarray(design.confounds), np.arange(len(design.concepts))
    if within_categories or roles.groups:
        # Else what the confounds explain of the categories would spread over the rows,
        # and pass for detail, or for something that carries over between categories.
        names = np.asarray(design.categories)
        members = names[:, None] == np.unique(names)
        confounds = np.column_stack([confounds, members[:, members.sum(axis=0) > 1]])
    # Concepts mix only with others of their role, so that nothing leaks into a test.
    role = np.isin(everyone, roles.tested) + 2 * np.isin(everyone, roles.trained)
    rotation, is_kept = np.zeros((len(role), len(role))), np.zeros(len(role), bool)
    for rows in (np.flatnonzero(role == each) for each in np.unique(role)):
        part, kept = remove_confounds(confounds[rows])
        rotation[np.ix_(rows[kept], rows)], is_kept[rows[kept]] = part, True
    kept = np.flatnonzero(is_kept)

    def among_kept(rows: np.ndarray) -> np.ndarray:
        return np.flatnonzero(np.isin(kept, rows))

    groups = roles.groups and [among_kept(group) for group in roles.groups]
    roles = Roles(among_kept(roles.tested), among_kept(roles.trained), groups)
    return rotation[kept], kept, roles
