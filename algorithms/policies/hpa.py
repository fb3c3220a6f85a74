"""Kubernetes' horizontal pod autoscaler: a ratio with a tolerance, stabilized and rate-limited."""

import math
from collections import deque
from collections.abc import Iterable
from typing import Literal

from pydantic import Field

from algorithms.inputs.quantities import Duration, Quantity
from algorithms.observation import Observation
from algorithms.policies.tracking import TargetTracking
from algorithms.policy import Parameters, Recommendation
from algorithms.windows import PeakWindow

_LONGEST_PERIOD_SECONDS = 1800


class RatePolicy(Parameters):
    type: Literal["Pods", "Percent"]
    """`Pods` counts units."""
    value: int = Field(gt=0, le=10**6)
    """The largest change within the period."""
    period_seconds: Duration = Field(gt=0, le=_LONGEST_PERIOD_SECONDS, alias="periodSeconds")
    """The period."""


class ScalingRules(Parameters):
    """Spelled as in an HPA's `behavior`, so that one can be pasted in."""

    stabilization_window_seconds: Duration | None = Field(None, le=3600, alias="stabilizationWindowSeconds")
    """A change must have been wanted for this long. By default 0 going up and 300 going down."""
    select_policy: Literal["Max", "Min", "Disabled"] = "Max"
    """Whether the policy that allows the largest or the smallest change applies."""
    policies: tuple[RatePolicy, ...] | None = Field(None, min_length=1)
    """By default 100 percent in 15 seconds, and going up at least 4 units."""
    tolerance: Quantity | None = Field(None, ge=0)
    """Replaces the common tolerance in this direction."""


class HpaParameters(Parameters):
    tolerance: Quantity = Field(0.1, ge=0)
    """No change while the load is within this share of the target."""
    scale_up: ScalingRules = Field(default_factory=ScalingRules)
    """The rules for growing."""
    scale_down: ScalingRules = Field(default_factory=ScalingRules)
    """The rules for shrinking."""


def hpa_units(parameters: HpaParameters, current_units: int, total: float, target: float) -> int:
    up, down = (
        parameters.tolerance if rules.tolerance is None else rules.tolerance
        for rules in (parameters.scale_up, parameters.scale_down)
    )
    if current_units and 1 - down <= total / (target * current_units) <= 1 + up:
        return current_units
    return math.ceil(total / target)


def rate_limited(
    parameters: HpaParameters, current_units: int, wanted_units: int, changes: Iterable[tuple[float, int]]
) -> int:
    """`changes` are earlier ones, as their age in seconds and the units added (or removed, if negative)."""
    growing = wanted_units > current_units
    rules = parameters.scale_up if growing else parameters.scale_down
    if wanted_units == current_units or rules.select_policy == "Disabled":
        return current_units
    policies = [(policy.type, policy.value, policy.period_seconds) for policy in rules.policies or ()]
    defaults = [("Percent", 100, 15.0), ("Pods", 4, 15.0)] if growing else [("Percent", 100, 15.0)]
    changes = list(changes)
    steps = []
    for kind, value, period_seconds in policies or defaults:
        base = current_units - sum(change for age_seconds, change in changes if age_seconds < period_seconds)
        if growing:
            limit = base + value if kind == "Pods" else math.ceil(base * (1 + value / 100))
        else:
            limit = base - value if kind == "Pods" else math.trunc(base * (1 - value / 100))
        steps.append(max(0, limit - current_units if growing else current_units - limit))
    step = max(steps) if rules.select_policy == "Max" else min(steps)
    return min(max(wanted_units, current_units - step), current_units + step)


class Hpa(TargetTracking):
    parameters: HpaParameters

    def __init__(self, parameters: HpaParameters | None = None) -> None:
        super().__init__(parameters)
        self._highest = PeakWindow()
        self._lowest_negated = PeakWindow()
        self._changes: deque[tuple[float, int]] = deque()
        self._last_seen: tuple[float, int] | None = None

    @property
    def window_seconds(self) -> float:
        return 0.0

    def scale_down_delay_seconds(self, observation: Observation) -> float:
        window_seconds = self.parameters.scale_down.stabilization_window_seconds
        return 300.0 if window_seconds is None else window_seconds

    def _propose(self, observation: Observation, key: str, total: float, target: float) -> tuple[int, str]:
        units = hpa_units(self.parameters, observation.working_units, total, target)
        return units, f"{key} is {total:.5g} in all, at a target of {target:g} a unit"

    def _damp(self, observation: Observation, units: int, reason: str) -> Recommendation:
        now, current_units = observation.time_seconds, observation.working_units
        up_window_seconds = self.parameters.scale_up.stabilization_window_seconds or 0.0
        lowest = -int(self._lowest_negated.add(now, -units, up_window_seconds))
        highest = int(self._highest.add(now, units, self.scale_down_delay_seconds(observation)))
        stable_units = min(max(current_units, lowest), highest)
        self._note_change(observation)
        ages = ((now - time_seconds, change) for time_seconds, change in self._changes)
        limited_units = rate_limited(self.parameters, current_units, stable_units, ages)
        if stable_units != units:
            reason += f"; stabilization makes {units} into {stable_units}"
        if limited_units != stable_units:
            reason += f"; the rate policies allow {limited_units}"
        return Recommendation(limited_units, reason)

    def _note_change(self, observation: Observation) -> None:
        """Count what was really written, which bounds or a pause may have made less than we asked."""
        if self._last_seen and self._last_seen[1] != observation.requested_units:
            decided_seconds, units_before = self._last_seen
            self._changes.append((decided_seconds, observation.requested_units - units_before))
        self._last_seen = observation.time_seconds, observation.requested_units
        while self._changes and observation.time_seconds - self._changes[0][0] >= _LONGEST_PERIOD_SECONDS:
            self._changes.popleft()
