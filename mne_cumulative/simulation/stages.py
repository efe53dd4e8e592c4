"""The planted truth: five stages of processing, one for each feature space."""

from typing import NamedTuple

import numpy as np

N_FACTORS = 5  # independent pieces of information in each feature space
PATCH_RADIUS = 0.02  # m
RISE = 0.06  # s, from a factor's arrival to its full strength
END = 0.85  # s, when all information has faded


class Stage(NamedTuple):
    """Where and when the cortex carries one feature space."""

    centre: tuple[float, float, float]  # m, in the right hemisphere's MRI coordinates
    onset: float  # s
    complete: float  # s, under accumulation
    lingering: float  # the level to which a factor falls, relative to its peak
    category_share: float  # of the factors' variance


STAGES = {
    "V1": Stage((0.008, -0.096, 0.000), 0.05, 0.335, 0.11, 0.05),
    "V2": Stage((0.012, -0.080, 0.036), 0.06, 0.36, 0.12, 0.10),
    "V4": Stage((0.028, -0.068, -0.014), 0.07, 0.375, 0.115, 0.15),
    "IT": Stage((0.056, -0.040, -0.020), 0.08, 0.395, 0.125, 0.3),
    "semantic": Stage((0.042, -0.078, 0.014), 0.085, 0.40, 0.10, 0.4),
}


class Scenario(NamedTuple):
    """How the factors of every stage come and go."""

    peak: float | np.ndarray  # amplitude, for all factors or (N_FACTORS, 1) for each
    in_turn: bool = False  # whether they arrive one after another, or all at once
    changing: bool = False  # whether their patterns change over time
    rise: float = RISE  # s
    decay: float | np.ndarray | None = None  # s, to the lingering level; None holds


_HELD = 0.35  # holding this level gives about the total energy of a burst
BURSTS = Scenario(1.0, in_turn=True, changing=True, decay=0.04)
SCENARIOS = {
    "accumulation": BURSTS,
    "held_accumulation": Scenario(_HELD, in_turn=True),
    "maintenance": Scenario(0.13),
    "changing": Scenario(_HELD, changing=True),
    "unequal": Scenario(_HELD * np.geomspace(1.5, 0.5, N_FACTORS)[:, None]),
    "growing": Scenario(_HELD, rise=0.3),
    "fading": Scenario(0.5, decay=np.geomspace(0.06, 0.6, N_FACTORS)[:, None]),
    "none": Scenario(0.0),
}


def arrival_times(stage: Stage, scenario: Scenario) -> np.ndarray:
    """Give the time at which each of a stage's factors starts to rise."""
    if scenario.in_turn:
        # Most arrive early, so that decoding improves steeply and then levels off.
        return np.geomspace(stage.onset, stage.complete - RISE, N_FACTORS)
    return np.full(N_FACTORS, stage.onset)
