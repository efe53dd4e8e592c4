"""Simulated Vectorview studies with a known ground truth."""

from .study import SimulatedStudy, simulate_study

__all__ = ["SimulatedStudy", "simulate_study"]
