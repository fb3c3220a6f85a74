"""AIBrix's pod autoscaler: follow the load per unit, outside a band around the target."""

import math
from collections import defaultdict

from pydantic import Field

from algorithms.inputs.quantities import Duration
from algorithms.observation import Observation
from algorithms.policies.tracking import DelayParameters, TargetTracking, delayed
from algorithms.policy import Recommendation
from algorithms.windows import MeanWindow, PeakWindow


class ApaParameters(DelayParameters):
    window_seconds: Duration = Field(60.0, gt=0, le=3600)
    """The load is averaged over this long."""
    up_tolerance: float = Field(0.1, ge=0)
    """Grow when the load per unit is over the target by more than this share."""
    down_tolerance: float = Field(0.1, ge=0, lt=1)
    """Shrink when it is under the target by more than this share."""
    max_scale_up_rate: float = Field(2.0, gt=1, le=1e6)
    """Multiply the count by at most this in one decision."""
    max_scale_down_rate: float = Field(2.0, gt=1)
    """Divide the count by at most this in one decision."""


def apa_units(parameters: ApaParameters, current_units: int, load_per_unit: float, target: float) -> int:
    ratio = load_per_unit / target
    if ratio > 1 + parameters.up_tolerance:
        return min(math.ceil(current_units * ratio), math.ceil(parameters.max_scale_up_rate * current_units))
    if ratio < 1 - parameters.down_tolerance:
        return max(
            math.ceil(current_units * ratio), math.floor(current_units / parameters.max_scale_down_rate)
        )
    return current_units


class Apa(TargetTracking):
    parameters: ApaParameters

    def __init__(self, parameters: ApaParameters | None = None) -> None:
        super().__init__(parameters)
        self._windows: dict[str, MeanWindow] = defaultdict(lambda: MeanWindow(self.window_seconds))
        self._recent_units = PeakWindow()

    @property
    def window_seconds(self) -> float:
        return self.parameters.window_seconds

    def scale_down_delay_seconds(self, observation: Observation) -> float:
        return self.parameters.delay_seconds(observation)

    def _propose(self, observation: Observation, key: str, total: float, target: float) -> tuple[int, str]:
        # The window holds totals, and they are spread over starting units too. A mean over the
        # serving ones would stay high throughout a cold start and multiply the count at every tick.
        mean_total = self._windows[key].add(observation.time_seconds, total)
        supply_units = max(1, observation.working_units)
        load_per_unit = mean_total / supply_units
        reason = f"{key} averages {mean_total:.5g}, or {load_per_unit:.4g} a unit at a target of {target:g}"
        return apa_units(self.parameters, supply_units, load_per_unit, target), reason

    def _damp(self, observation: Observation, units: int, reason: str) -> Recommendation:
        held = self._recent_units.add(
            observation.time_seconds, units, self.scale_down_delay_seconds(observation)
        )
        return delayed(units, int(held), reason)
