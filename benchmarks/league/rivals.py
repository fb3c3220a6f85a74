"""Other autoscalers as plug-ins. These are our re-implementations, not their makers' code."""

import math
from collections import defaultdict
from statistics import fmean

from pydantic import Field

from algorithms import Duration, MeanWindow, Observation, Parameters, PeakWindow, Policy, Recommendation
from algorithms import UnitState as State
from algorithms.policies.hpa import Hpa
from simulator.profiles import EngineProfile


class Every:
    """For a rival that decides less often than it is asked."""

    def __init__(self, period_seconds: float) -> None:
        self._period_seconds = period_seconds
        self._period = 0

    def is_due(self, observation: Observation) -> bool:
        before, self._period = self._period, int(observation.time_seconds // self._period_seconds)
        return self._period != before


def unchanged(observation: Observation) -> Recommendation:
    return Recommendation(observation.working_units, "no change is due")


class Keda(Hpa):
    """KEDA hands its threshold to an HPA, which looks every 15 seconds."""

    def __init__(self, parameters=None) -> None:
        super().__init__(parameters)
        self._every = Every(15)

    def recommend(self, observation: Observation) -> Recommendation:
        return super().recommend(observation) if self._every.is_due(observation) else unchanged(observation)


class RayServeParameters(Parameters):
    look_back_seconds: Duration = 30.0
    upscale_delay_seconds: Duration = 30.0
    downscale_delay_seconds: Duration = 600.0


class RayServe(Policy):
    """Ongoing requests over a target. A change must be wanted without a break; then the latest applies."""

    parameters: RayServeParameters
    reads_targets = True

    def __init__(self, parameters=None) -> None:
        super().__init__(parameters)
        self._ongoing = MeanWindow(self.parameters.look_back_seconds)
        self._direction, self._since_seconds = 0, 0.0

    def recommend(self, observation: Observation) -> Recommendation:
        now, current = observation.time_seconds, observation.working_units
        ongoing = self._ongoing.add(now, observation.totals["requests_inflight"])
        wanted = math.ceil(ongoing / observation.targets["requests_inflight"])
        direction = (wanted > current) - (wanted < current)
        if direction != self._direction:
            self._direction, self._since_seconds = direction, now
        settings = self.parameters
        delay_seconds = settings.upscale_delay_seconds if direction > 0 else settings.downscale_delay_seconds
        if now - self._since_seconds < delay_seconds:
            return unchanged(observation)
        self._direction = 0
        return Recommendation(wanted, f"{ongoing:.4g} ongoing requests")


class SaturationParameters(Parameters):
    kv_threshold: float = 0.8
    queue_threshold: float = 5.0
    kv_spare: float = 0.1
    queue_spare: float = 3.0
    stabilization_seconds: Duration = 240.0


class LlmdSaturation(Policy):
    """llm-d's saturation analyser: one unit up or down by spare KV cache and queue, through an HPA."""

    parameters: SaturationParameters

    def __init__(self, parameters=None) -> None:
        super().__init__(parameters)
        self._every = Every(30)
        self._peaks = defaultdict(PeakWindow)
        self._highest, self._lowest_negated = PeakWindow(), PeakWindow()

    def recommend(self, observation: Observation) -> Recommendation:
        now, current = observation.time_seconds, observation.working_units
        loads = [
            [
                self._peaks[unit.name, signal].add(now, unit.signals[signal], 60)
                for signal in ("kv_cache_usage", "requests_waiting")
            ]
            for unit in observation.units
            if unit.state is State.SERVING
        ]
        if not self._every.is_due(observation):
            return unchanged(observation)
        wanted = current if len(loads) < current else current + self._step(loads)
        highest = self._highest.add(now, wanted, self.parameters.stabilization_seconds)
        lowest = -self._lowest_negated.add(now, -wanted, self.parameters.stabilization_seconds)
        return Recommendation(int(min(max(current, lowest), highest)), f"the analyser wants {wanted}")

    def _step(self, loads: list[list[float]]) -> int:
        limits = self.parameters
        free = [
            (kv, queue) for kv, queue in loads if kv < limits.kv_threshold and queue < limits.queue_threshold
        ]
        if not free:
            return 1
        kv, queue = map(fmean, zip(*free, strict=True))

        def has_spare(growth: float) -> bool:
            return (
                limits.kv_threshold - kv * growth >= limits.kv_spare
                and limits.queue_threshold - queue * growth >= limits.queue_spare
            )

        if not has_spare(1):
            return 1
        return -1 if len(free) > 1 and has_spare(len(free) / (len(free) - 1)) else 0


class PlannerParameters(Parameters):
    profile: EngineProfile
    adjustment_interval_seconds: Duration = Field(180.0, gt=0)


class DynamoPlanner(Policy):
    """Dynamo's classic SLA planner, given the true profile, with its last-value predictor.

    It sizes prefill and decode pools apart. A unit here does both, so the two shares are added.
    """

    parameters: PlannerParameters
    reads_slo = True

    def __init__(self, parameters=None) -> None:
        super().__init__(parameters)
        self._every = Every(self.parameters.adjustment_interval_seconds)
        self._sums = defaultdict(float)

    def recommend(self, observation: Observation) -> Recommendation:
        sums = self._sums
        if observation.ttft and observation.tpot:
            for key, value in observation.totals.items():
                sums[key] += value
            sums["ticks"] += 1
            sums["units"] += observation.serving_units
            sums["first_tokens"] += observation.ttft.samples
            sums["ttft_seconds"] += observation.ttft.sum_seconds
            sums["gaps"] += observation.tpot.samples
            sums["gap_seconds"] += observation.tpot.sum_seconds
        if not self._every.is_due(observation):
            return unchanged(observation)
        self._sums = defaultdict(float)
        if not (sums["first_tokens"] and sums["gaps"]):
            return unchanged(observation)
        rate = sums["request_rate"] / sums["ticks"]
        inputs = sums["prompt_token_rate"] * observation.interval_seconds / sums["first_tokens"]
        outputs = sums["generation_token_rate"] * observation.interval_seconds / sums["first_tokens"]
        prefill = rate * min(self._prefill_seconds(inputs), sums["ttft_seconds"] / sums["first_tokens"])
        context = inputs + outputs / 2
        profiled_gap_seconds = self._gap_seconds(sums["requests_running"] / sums["units"], context)
        correction = sums["gap_seconds"] / sums["gaps"] / profiled_gap_seconds
        decode = rate * outputs / self._best_token_rate(observation.slo.tpot_seconds / correction, context)
        return Recommendation(math.ceil(prefill + decode), f"prefill {prefill:.3g}, decode {decode:.3g}")

    def _prefill_seconds(self, inputs: float) -> float:
        profile = self.parameters.profile
        step = profile.step
        return (
            step.base_ms * 1e-3 * math.ceil(inputs / profile.max_batched_tokens)
            + step.prefill_token_us * 1e-6 * inputs
            + step.attention_pair_ns * 1e-9 * inputs**2 / 2
        )

    def _gap_seconds(self, batch: float, context: float) -> float:
        step = self.parameters.profile.step
        return step.base_ms * 1e-3 + batch * (step.sequence_us * 1e-6 + step.kv_token_ns * 1e-9 * context)

    def _best_token_rate(self, limit_seconds: float, context: float) -> float:
        profile = self.parameters.profile
        batches = range(1, min(profile.max_sequences, int(profile.kv_cache_tokens / context)) + 1)
        batch = max(
            (size for size in batches if self._gap_seconds(size, context) <= limit_seconds), default=1
        )
        return batch / self._gap_seconds(batch, context)
