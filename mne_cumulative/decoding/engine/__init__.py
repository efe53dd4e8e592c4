"""Scores of held-out rows under many permutations, with arrays in and out."""

from .fitted import fitted_values
from .fold import Problem, Split
from .schedule import Scores, solve
from .scores import Scoring

__all__ = ["Problem", "Scores", "Scoring", "Split", "fitted_values", "solve"]
