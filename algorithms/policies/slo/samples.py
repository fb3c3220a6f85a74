"""Ticks are gathered into samples of a few seconds, so that the interval changes neither cost nor result."""

import math
from dataclasses import dataclass

from algorithms.histogram import Histogram
from algorithms.observation import Observation, Slo, UnitState, is_reading


@dataclass(slots=True)
class Sample:
    """What the fleet did in `seconds`. Gauges are integrals over that time, so that samples add up."""

    seconds: float = 0.0
    unit_seconds: float = 0.0
    busy_seconds: float = 0.0
    running_seconds: float = 0.0
    kv_seconds: float = 0.0
    arrivals: float = 0.0
    first_tokens: float = 0.0
    finished: float = 0.0
    prompt_tokens: float = 0.0
    generated_tokens: float = 0.0
    gaps: float = 0.0
    gap_seconds: float = 0.0
    late_first_tokens: float = 0.0
    slow_requests: float = 0.0
    cut_requests: float = 0.0

    def blend(self, newer: "Sample", memory_seconds: float) -> None:
        """Add a newer sample, and let what is here fade."""
        kept = math.exp(-newer.seconds / memory_seconds)
        for name in self.__slots__:
            setattr(self, name, getattr(self, name) * kept + getattr(newer, name))

    @property
    def misses(self) -> float:
        """Requests over either limit, with the two taken as independent."""
        late, slow = self.late_first_tokens, self.slow_requests
        return late + slow - late * slow / max(self.first_tokens, late, slow, 1e-9)


def missing_signals(observation: Observation, slo: Slo) -> list[str]:
    needed = ("request_rate", "requests_running", "requests_waiting")
    missing = [name for name in needed if name not in observation.totals]
    if slo.ttft_seconds and observation.ttft is None:
        missing.append("the ttft histogram")
    if slo.tpot_seconds and observation.tpot is None and observation.request_tpot is None:
        missing.append("the tpot histogram")
    return missing


class Sampler:
    def __init__(self) -> None:
        self._sample = Sample()
        self._time_seconds: float | None = None
        self._inflight: float | None = None
        self._leaving: dict[str, float] = {}

    def add(self, observation: Observation, slo: Slo, sample_seconds: float) -> Sample | None:
        """Returns the sample that this tick completes, if it does."""
        now, totals, sample = observation.time_seconds, observation.totals, self._sample
        seconds = observation.interval_seconds if self._time_seconds is None else now - self._time_seconds
        seconds = min(seconds, 3 * observation.interval_seconds)
        self._time_seconds = now
        if seconds <= 0:
            return None
        leaving = {}
        for unit in observation.units:
            running = unit.signals.get("requests_running", -1.0)
            if not is_reading(running):
                continue
            if unit.state is UnitState.LEAVING:
                leaving[unit.name] = running
            elif "request_rate" in unit.signals:
                sample.unit_seconds += seconds
                sample.busy_seconds += seconds * (running > 0)
        sample.cut_requests += sum(count for name, count in self._leaving.items() if name not in leaving)
        self._leaving = leaving

        arrivals = totals["request_rate"] * seconds
        inflight = totals["requests_running"] + totals["requests_waiting"]
        sample.seconds += seconds
        sample.arrivals += arrivals
        sample.finished += arrivals - (0.0 if self._inflight is None else inflight - self._inflight)
        self._inflight = inflight
        sample.running_seconds += totals["requests_running"] * seconds
        sample.kv_seconds += totals.get("kv_cache_usage", 0.0) * seconds
        sample.prompt_tokens += totals.get("prompt_token_rate", 0.0) * seconds
        sample.generated_tokens += totals.get("generation_token_rate", 0.0) * seconds
        ttft, tpot = observation.ttft, observation.tpot
        sample.first_tokens += ttft.samples if ttft else arrivals
        sample.late_first_tokens += _over(ttft, slo.ttft_seconds)
        if tpot:
            sample.gaps += tpot.samples
            sample.gap_seconds += tpot.sum_seconds
        if observation.request_tpot:
            sample.slow_requests += _over(observation.request_tpot, slo.tpot_seconds)
        elif tpot and slo.tpot_seconds and (tpot.mean_seconds or 0) > slo.tpot_seconds:
            sample.slow_requests += arrivals
        if sample.seconds < sample_seconds - observation.interval_seconds / 2:
            return None
        self._sample = Sample()
        return sample


def _over(histogram: Histogram | None, limit_seconds: float | None) -> float:
    if histogram is None or limit_seconds is None:
        return 0.0
    return max(0.0, histogram.samples - histogram.samples_within(limit_seconds))
