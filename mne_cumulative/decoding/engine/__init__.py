"""Scores of held-out rows under many permutations, with arrays in and out.

``doc/engine.rst`` gives the equations, and says which file does what.
"""

from .denoise import fit_denoiser
from .pairings import Split
from .problem import Problem
from .schedule import prepare, solve
from .scores import Scoring
from .solvers import fitted_values
from .totals import Scores

__all__ = [
    "Problem",
    "Scores",
    "Scoring",
    "Split",
    "fit_denoiser",
    "fitted_values",
    "prepare",
    "solve",
]
