"""Small profiles, traces and policies whose outcome can be worked out by hand."""

import numpy as np

from algorithms import ScalingSettings
from simulator import EngineProfile, Trace


def profile(*, step=None, **fields):
    """By default every step takes 10 ms, whatever it holds."""
    step = {"baseMs": 10, "prefillTokenUs": 0, **(step or {})}
    return EngineProfile.parse({"kvCacheTokens": 10**6, **fields, "step": step})


def settings(**fields):
    metrics = [{"signal": "requests_inflight", "target": 10}]
    return ScalingSettings.parse({"maxReplicas": 20, "interval": "10s", "metrics": metrics, **fields})


def even_trace(rate_rps, seconds, input_tokens=100, output_tokens=100):
    # Off the ticks and the steps, so that no outcome hangs on a tie.
    arrivals = np.arange(0.0012, seconds, 1 / rate_rps)
    return Trace.from_arrays(arrivals, input_tokens, output_tokens, duration_seconds=seconds)


def poisson_trace(rate_rps, requests, input_tokens, output_tokens, seed=0):
    arrivals = np.random.default_rng(seed).exponential(1 / rate_rps, requests).cumsum()
    return Trace.from_arrays(arrivals, input_tokens, output_tokens)


def scripted(units_from, seen=None):
    """A policy that wants `units_from[t]` from time t on, and keeps its observations in `seen`."""

    def script(observation):
        if seen is not None:
            seen.append(observation)
        return units_from[max(time for time in units_from if time <= observation.time_seconds)]

    return script
