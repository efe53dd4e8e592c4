"""The planted truth: five stages of processing, one for each feature space."""

from typing import NamedTuple

import numpy as np

SCENARIOS = ("accumulation", "maintenance", "none")
N_FACTORS = 8  # independent pieces of information in each feature space
PATCH_RADIUS = 0.018  # m
RISE = 0.03  # s, from a factor's arrival to its full strength
END = 0.85  # s, when all information has faded


class Stage(NamedTuple):
    """Where and when the cortex carries one feature space."""

    centre: tuple[float, float, float]  # m, in the right hemisphere's MRI coordinates
    onset: float  # s
    complete: float  # s, under accumulation
    category_share: float  # of the factors' variance


STAGES = {
    "V1": Stage((0.010, -0.094, 0.002), 0.05, 0.26, 0.05),
    "V2": Stage((0.022, -0.088, 0.020), 0.06, 0.31, 0.10),
    "V4": Stage((0.032, -0.080, -0.012), 0.07, 0.36, 0.15),
    "IT": Stage((0.046, -0.058, -0.014), 0.08, 0.42, 0.25),
    "semantic": Stage((0.044, -0.072, 0.012), 0.10, 0.44, 0.35),
}


def arrival_times(stage: Stage, scenario: str) -> np.ndarray:
    """Give the time at which each of a stage's factors arrives (NaN: never)."""
    if scenario == "accumulation":
        return np.linspace(stage.onset, stage.complete - RISE, N_FACTORS)
    return np.full(N_FACTORS, stage.onset if scenario == "maintenance" else np.nan)
