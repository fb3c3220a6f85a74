"""The search for the cheapest settings that meet an SLO."""

from simulator.tuning.tuner import Trial, Tuning, tune

__all__ = ["Trial", "Tuning", "tune"]
