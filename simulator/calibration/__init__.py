"""Fits an engine profile to measurements, and checks it on the ones left out of the fit."""

from simulator.calibration.calibrating import Calibration, calibrate
from simulator.calibration.measurements import Prediction

__all__ = ["Calibration", "Prediction", "calibrate"]
