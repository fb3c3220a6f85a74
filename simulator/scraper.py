"""Builds the controller's Observation from what a scrape of the simulated engines would show."""

import math
from collections.abc import Mapping

import numpy as np

from algorithms import Histogram, Observation, ScalingSettings, Signal, Unit, UnitState
from simulator.conditions import Conditions, ScrapeOutage
from simulator.fleet import Fleet, FleetUnit
from simulator.model.state import TPOT_EDGES, TTFT_EDGES, Floats

_GPU_SIGNALS = (Signal.GPU_UTILIZATION.value, Signal.SM_ACTIVE.value)
_SERVING, _STARTING, _SILENT = UnitState.SERVING, UnitState.STARTING, UnitState.SILENT


class Scraper:
    def __init__(
        self,
        fleet: Fleet,
        settings: ScalingSettings,
        conditions: Conditions,
        *,
        kv_cache_tokens: int,
        start_unix_seconds: float,
    ) -> None:
        self._fleet = fleet
        self._outages = [fault for fault in conditions.faults if isinstance(fault, ScrapeOutage)]
        self._kv_cache_tokens = kv_cache_tokens
        self._start_unix_seconds = start_unix_seconds
        self._reads_front_door = settings.scale_to_zero is not None
        self._gpu_signals = [metric.key for metric in settings.metrics if metric.key in _GPU_SIGNALS]

    def observe(self, *, pipeline_awake: bool = False) -> Observation:
        fleet, pool = self._fleet, self._fleet.pool
        now = pool.now
        readable = [unit for unit in fleet.kept + fleet.leaving if unit.engine is not None]
        if self._outages:
            readable = readable[math.ceil(self._unreadable_share(now) * len(readable)) :]
        signals: dict[FleetUnit, Mapping[str, float]] = {}
        # As live, an engine's first reading gives no rates and no histograms.
        known = [unit for unit in readable if unit.read_seconds is not None]
        if len(known) < len(readable):
            self._read([unit for unit in readable if unit.read_seconds is None], signals)
        ttft, tpot, request_tpot = _histograms(self._read(known, signals)) if known else (None, None, None)

        units = [
            Unit(unit.name, _SERVING, now - unit.asked_seconds, signals[unit], "", "", False, True)
            if unit in signals
            else Unit(unit.name, _STARTING if unit.engine is None else _SILENT, now - unit.asked_seconds)
            for unit in fleet.kept
        ]
        for unit in fleet.leaving:
            units.append(Unit(unit.name, UnitState.LEAVING, now - unit.asked_seconds, signals.get(unit, {})))
        return Observation.of(
            now,
            len(fleet.kept),
            units,
            ttft=ttft,
            tpot=tpot,
            request_tpot=request_tpot,
            front_door_waiting=pool.at_front_door if self._reads_front_door else None,
            unix_seconds=self._start_unix_seconds + now,
            pipeline_awake=pipeline_awake,
        )

    def _unreadable_share(self, now: float) -> float:
        shares = [
            outage.share for outage in self._outages if outage.start_seconds <= now < outage.end_seconds
        ]
        return max(shares, default=0.0)

    def _read(self, units: list[FleetUnit], into: dict[FleetUnit, Mapping[str, float]]) -> Floats:
        """Put each unit's signals `into` the mapping, and return their latency histograms."""
        pool = self._fleet.pool
        now, kv_cache_tokens = pool.now, self._kv_cache_tokens
        readings, latency = pool.scrape(np.array([unit.engine for unit in units], np.int32))
        for unit, reading in zip(units, readings.tolist(), strict=True):
            running, waiting, kv_tokens, first_tokens, prompt, generated, preempted, busy_seconds = reading
            signals = into[unit] = {
                "requests_running": running,
                "requests_waiting": waiting,
                "requests_inflight": running + waiting,
                "kv_cache_usage": kv_tokens / kv_cache_tokens,
            }
            if unit.read_seconds is not None:
                seconds = now - unit.read_seconds
                arrivals = first_tokens + waiting - unit.waiting_when_read
                signals["request_rate"] = arrivals / seconds if arrivals > 0 else 0.0
                signals["prompt_token_rate"] = prompt / seconds
                signals["generation_token_rate"] = generated / seconds
                signals["preemption_rate"] = preempted / seconds
                for name in self._gpu_signals:
                    signals[name] = min(busy_seconds / seconds, 1.0)
            unit.read_seconds, unit.waiting_when_read = now, waiting
        return latency


def _histograms(latency: Floats) -> tuple[Histogram, Histogram, Histogram]:
    ttft, tpot, request_tpot = latency.tolist()
    return (
        Histogram(TTFT_EDGES, tuple(ttft[: len(TTFT_EDGES)]), ttft[-1]),
        Histogram(TPOT_EDGES, tuple(tpot[: len(TPOT_EDGES)]), tpot[-1]),
        Histogram(TPOT_EDGES, tuple(request_tpot[: len(TPOT_EDGES)]), request_tpot[-1]),
    )
