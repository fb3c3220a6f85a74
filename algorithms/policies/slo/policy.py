"""Sizes the fleet for the work that arrives, with a margin that follows the misses."""

import math

from pydantic import Field

from algorithms.inputs.quantities import Duration, format_duration
from algorithms.observation import Observation
from algorithms.policies.slo.samples import Sample, Sampler, missing_signals
from algorithms.policy import Parameters, Policy, Recommendation
from algorithms.windows import PeakWindow


class SloParameters(Parameters):
    cold_start_seconds: Duration = Field(300.0, gt=0, le=86400)
    """How long a unit is taken to need to start, until a start has been measured."""


class SloPolicy(Policy):
    parameters: SloParameters
    reads_slo = True

    def __init__(self, parameters: SloParameters | None = None) -> None:
        super().__init__(parameters)
        self._sampler = Sampler()
        self._recent = Sample()
        self._peak = PeakWindow()
        self._capacity_rps: float | None = None
        self._latest = Recommendation.cannot_tell("the first sample is not complete")

    def scale_down_delay_seconds(self, observation: Observation) -> float:
        return observation.cold_start_seconds or self.parameters.cold_start_seconds

    def recommend(self, observation: Observation) -> Recommendation:
        slo = observation.slo
        if slo is None:
            return Recommendation.cannot_tell("there is no SLO")
        if missing := missing_signals(observation, slo):
            return Recommendation.cannot_tell(f"no reading of {', '.join(missing)}")
        sample = self._sampler.add(observation, slo, 10.0)
        if sample is None or not sample.unit_seconds:
            return self._latest
        recent = self._recent
        recent.blend(sample, 30.0)
        served_rps = recent.first_tokens / recent.unit_seconds
        if recent.misses > 5 * (1 - slo.attainment) * recent.first_tokens:
            self._capacity_rps = max(0.85 * served_rps, 1e-6)
        elif served_rps > 0:
            self._capacity_rps = max(self._capacity_rps or 1.3 * served_rps, served_rps) * 1.0005
        horizon_seconds = self.scale_down_delay_seconds(observation)
        rate = recent.arrivals / recent.seconds
        demand = self._peak.add(observation.time_seconds, rate, horizon_seconds)
        capacity = self._capacity_rps or 1.0
        self._latest = Recommendation(
            math.ceil(1.25 * demand / capacity),
            f"demand {demand:.3g} req/s, capacity {capacity:.3g} req/s a unit, "
            f"horizon {format_duration(round(horizon_seconds))}, margin 25%",
        )
        return self._latest
