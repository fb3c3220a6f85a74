"""SLO attainment as far as engines' histograms show it."""

import math

from algorithms.observation import Observation

_MEMORY_SECONDS = 600.0


class AttainmentEstimate:
    """The share of recent requests within both limits, fading over about ten minutes.

    It is an estimate: buckets are coarse, the two limits are taken as independent, and older
    engines sample the gap of each token where the SLO is about each request's mean gap.
    """

    def __init__(self) -> None:
        self._within = [0.0, 0.0]
        self._samples = [0.0, 0.0]
        self._updated_seconds = -math.inf

    def add(self, observation: Observation) -> None:
        if observation.slo is None:
            return
        now = observation.time_seconds
        fading = math.exp((self._updated_seconds - now) / _MEMORY_SECONDS)
        self._updated_seconds = now
        latencies = (
            (observation.ttft, observation.slo.ttft_seconds),
            (observation.request_tpot or observation.tpot, observation.slo.tpot_seconds),
        )
        for index, (histogram, limit_seconds) in enumerate(latencies):
            self._within[index] *= fading
            self._samples[index] *= fading
            if histogram is not None and limit_seconds is not None:
                self._within[index] += histogram.samples_within(limit_seconds)
                self._samples[index] += histogram.samples

    @property
    def share(self) -> float | None:
        shares = [
            within / samples
            for within, samples in zip(self._within, self._samples, strict=True)
            if samples >= 1
        ]
        return math.prod(shares) if shares else None
