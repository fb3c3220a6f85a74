"""Knative's pod autoscaler, fed with fleet totals: a stable window, and a short one that panics."""

import math
from dataclasses import dataclass
from typing import Self

from pydantic import Field, model_validator

from algorithms.inputs.model import FieldError
from algorithms.inputs.quantities import Duration
from algorithms.observation import Observation
from algorithms.policies.tracking import DelayParameters, TargetTracking, delayed
from algorithms.policy import Recommendation
from algorithms.windows import MeanWindow, PeakWindow

_DELAY_SLOT_SECONDS = 2


class KpaParameters(DelayParameters):
    stable_window_seconds: Duration = Field(60.0, gt=0, le=3600)
    """The window that normally decides, and how long a panic lasts."""
    panic_window_seconds: Duration | None = Field(None, gt=0)
    """The window that notices a surge. By default a tenth of the stable one."""
    panic_threshold: float = Field(2.0, gt=1)
    """Panic when the short window needs this many times the ready units."""
    max_scale_up_rate: float = Field(1000.0, gt=1, le=1e6)
    """Ask for at most this many times the ready units."""
    max_scale_down_rate: float = Field(2.0, gt=1)
    """Keep at least the ready units divided by this."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.panic_window_seconds or 0) > self.stable_window_seconds:
            raise FieldError("panicWindow", "must not be longer than stableWindow")
        return self


@dataclass
class Panic:
    """While it lasts, the count only rises."""

    renewed_seconds: float | None = None
    peak_units: int = 0

    @classmethod
    def at_start(cls, now_seconds: float, ready_units: int) -> "Panic":
        # With no history, a running service is assumed to need what it has.
        return cls(now_seconds if ready_units > 1 else None, ready_units)


def kpa_units(
    parameters: KpaParameters,
    panic: Panic,
    now_seconds: float,
    *,
    ready_units: int,
    stable_need: int,
    panic_need: int,
) -> int:
    """One decision from what each window needs. Updates `panic`."""
    ready_units = max(1, ready_units)
    most = math.ceil(parameters.max_scale_up_rate * ready_units)
    fewest = math.floor(ready_units / parameters.max_scale_down_rate)
    stable_units = min(max(stable_need, fewest), most)
    if panic_need / ready_units >= parameters.panic_threshold:
        panic.renewed_seconds = now_seconds
    elif panic.renewed_seconds is None:
        return stable_units
    elif now_seconds > panic.renewed_seconds + parameters.stable_window_seconds:
        panic.renewed_seconds, panic.peak_units = None, 0
        return stable_units
    panic.peak_units = max(panic.peak_units, stable_units, min(panic_need, most))
    return panic.peak_units


class Kpa(TargetTracking):
    parameters: KpaParameters

    def __init__(self, parameters: KpaParameters | None = None) -> None:
        super().__init__(parameters)
        self._by_metric: dict[str, tuple[MeanWindow, MeanWindow, Panic]] = {}
        self._recent_units = PeakWindow()

    @property
    def window_seconds(self) -> float:
        return self.parameters.stable_window_seconds

    def scale_down_delay_seconds(self, observation: Observation) -> float:
        return self.parameters.delay_seconds(observation)

    def _propose(self, observation: Observation, key: str, total: float, target: float) -> tuple[int, str]:
        now = observation.time_seconds
        # A rollout's surge is Ready too, and would otherwise become a floor under the count.
        ready_units = min(observation.ready_units, observation.requested_units)
        if key not in self._by_metric:
            short_seconds = self.parameters.panic_window_seconds or max(1, round(self.window_seconds / 10))
            windows = MeanWindow(self.window_seconds), MeanWindow(short_seconds)
            self._by_metric[key] = (*windows, Panic.at_start(now, ready_units))
        stable_window, panic_window, panic = self._by_metric[key]
        stable = _to_six_decimals(stable_window.add(now, total))
        recent = _to_six_decimals(panic_window.add(now, total))
        stable_need = math.ceil(stable / target)
        units = kpa_units(
            self.parameters,
            panic,
            now,
            ready_units=ready_units,
            stable_need=stable_need,
            panic_need=math.ceil(recent / target),
        )
        reason = f"{key} averages {stable:.5g} in all, at a target of {target:g} a unit"
        if units != stable_need:
            in_panic = panic.renewed_seconds is not None
            reason += f", in panic (lately {recent:.5g})" if in_panic else ", rate-limited"
        return units, reason

    def _damp(self, observation: Observation, units: int, reason: str) -> Recommendation:
        slot_seconds = observation.time_seconds // _DELAY_SLOT_SECONDS * _DELAY_SLOT_SECONDS
        held = self._recent_units.add(slot_seconds, units, self.scale_down_delay_seconds(observation))
        return delayed(units, int(held), reason)


def _to_six_decimals(mean: float) -> float:
    """As Knative rounds a window: halves go up, unlike with Python's round."""
    return math.floor(mean * 1e6 + 0.5) / 1e6
