"""A PodAutoscaler's metric sources as signals, series and engine settings."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from algorithms import InputError, Signal
from algorithms.inputs.errors import suggest
from algorithms.inputs.quantities import parse_quantity
from algorithms.signals import RATIO_SIGNALS
from autoscaler.aibrix.notes import Notes

_SOURCE_TYPES = ("pod", "resource", "custom", "external", "domain")
_SIGNALS = {
    "gpu_cache_usage_perc": Signal.KV_CACHE_USAGE,
    "kv_cache_usage_perc": Signal.KV_CACHE_USAGE,
    "token_usage": Signal.KV_CACHE_USAGE,
    "num_requests_waiting": Signal.REQUESTS_WAITING,
    "num_queue_reqs": Signal.REQUESTS_WAITING,
    "num_requests_running": Signal.REQUESTS_RUNNING,
    "num_running_reqs": Signal.REQUESTS_RUNNING,
    "avg_prompt_throughput_toks_per_s": Signal.PROMPT_TOKEN_RATE,
    "avg_generation_throughput_toks_per_s": Signal.GENERATION_TOKEN_RATE,
    "gen_throughput": Signal.GENERATION_TOKEN_RATE,
}
# AIBrix adds the engine's prefix to these by itself.
_VLLM_SERIES = (
    "num_requests_swapped",
    "cpu_cache_usage_perc",
    "prompt_tokens_total",
    "generation_tokens_total",
    "request_success_total",
    "num_preemptions_total",
)
_LATENCY = re.compile(r"latency|_seconds|ttft|tpot")
_USUAL_WAY = "`{signal: requests_inflight, target: 32}`"


def convert_sources(sources: Sequence[Mapping[str, Any]], notes: Notes) -> list[dict[str, Any]]:
    metrics: dict[str, dict[str, Any]] = {}
    for index, source in enumerate(sources):
        place = f"spec.metricsSources[{index}]"
        metric = _convert_source(source, place, notes)
        if metric is None:
            continue
        name = metric.get("signal") or metric["series"]["name"]
        if name in metrics:
            metric["target"] = min(metric["target"], metrics[name]["target"])
            notes.changes.append(
                f"{place} reads {name} again, so the lower target, {metric['target']}, stays"
            )
        metrics[name] = metric
    return list(metrics.values())


def _convert_source(source: Mapping[str, Any], place: str, notes: Notes) -> dict[str, Any] | None:
    source_type, name = str(source.get("metricSourceType") or "").lower(), source.get("targetMetric")
    if source_type not in _SOURCE_TYPES:
        raise InputError(f"{place}.metricSourceType: unknown type; {suggest(source_type, _SOURCE_TYPES)}")
    if not isinstance(name, str) or not name:
        raise InputError(f"{place}.targetMetric: this field is required")
    target = _target(source.get("targetValue"), f"{place}.targetValue")
    signal = _SIGNALS.get(re.sub(r"^(vllm|sglang)[:_]", "", name))
    if refusal := _why_no_equal(source_type, name, signal, source.get("endpoint")):
        notes.refusals.append(f"{place}: {refusal}")
        return None
    if source_type == "custom":
        notes.changes.append(f"{name} is read from the engines themselves, with no metrics adapter")
    if signal is None:
        return {"series": _series(name, notes), "target": target}
    notes.changes.append(f"{name} is now the signal {signal}, which is found under any engine's name for it")
    if signal in RATIO_SIGNALS and target > 1:
        if target > 100:
            raise InputError(f"{place}.targetValue: {name} runs from 0 to 1 and never reaches {target}")
        share = round(target / 100, 9)
        notes.mistakes.append(
            f"{name} runs from 0 to 1, so its target of {target} is never reached: {share:g} is meant"
        )
        notes.changes.append(f"the target {target} is now {share:g}, as {name} runs from 0 to 1")
        target = share
    return {"signal": signal.value, "target": target}


def _target(written: object, place: str) -> float:
    try:
        target = parse_quantity(written)
    except ValueError as error:
        raise InputError(f"{place}: {'this field is required' if written is None else error}") from None
    if target <= 0:
        raise InputError(f"{place}: must be above zero, not {written}")
    return int(target) if target.is_integer() else target


def _why_no_equal(source_type: str, name: str, signal: Signal | None, endpoint: object) -> str | None:
    if source_type == "resource" or name.lower() in ("cpu", "memory"):
        return (
            f"the resource metric {name} has no equal, as it says little about an engine on a GPU. Scale on "
            f"{_USUAL_WAY}, or keep it as a `query` over the containers' series in Prometheus"
        )
    if name.endswith("deployment_replicas"):
        return (
            f"{name} is a count worked out by AIBrix's GPU optimizer, and there is no equal. "
            "The nearest is `slo: {ttft: 1s, tpot: 100ms}`, which sizes for latency too; "
            "or have Prometheus scrape the optimizer and use a `query` with a target of 1"
        )
    if source_type in ("external", "domain") or (source_type == "custom" and signal is None):
        origin = f"the endpoint {endpoint}" if endpoint else f"the {source_type} metrics API"
        return (
            f"{name} comes from {origin}, for which there is no equal. Use a `query` for the fleet's "
            f"total in Prometheus, such as `sum({name})`, or read the engines with {_USUAL_WAY}"
        )
    if signal is None and _LATENCY.search(name):
        return (
            f"{name} is a latency, which does not divide among units and has no equal under `metrics`. "
            "State it as `slo: {ttft: 1s, tpot: 100ms}` instead"
        )
    return None


def _series(name: str, notes: Notes) -> dict[str, str]:
    series = {"name": f"vllm:{name}" if name in _VLLM_SERIES else name}
    notes.changes.append(
        f"{name} is no signal that we know, so the series {series['name']} is read from the page as it is; "
        "make sure that the engine serves it"
    )
    if name.endswith("_total"):
        series["type"] = "counter"
        notes.changes.append(f"{name} is a counter, so its target is now a rate per second")
    return series


def engine_settings(sources: Sequence[Mapping[str, Any]], notes: Notes) -> dict[str, Any]:
    """Where the pod sources say the page is. A path or a scheme that is the usual one is left out."""
    addresses = []
    for index, source in enumerate(sources):
        port = str(source.get("port") or "")
        if port and not re.fullmatch(r"[0-9]{1,5}", port):
            raise InputError(f"spec.metricsSources[{index}].port: {port!r:.80} is not a port number")
        path = "/" + str(source.get("path") or "metrics").lstrip("/")
        scheme = str(source.get("protocolType") or "http").lower()
        address = {
            **({"port": int(port)} if port else {}),
            **({"path": path} if path != "/metrics" else {}),
            **({"scheme": scheme} if scheme != "http" else {}),
        }
        if str(source["metricSourceType"]).lower() == "pod" and address not in addresses:
            addresses.append(address)
    if len(addresses) > 1:
        notes.refusals.append(
            "spec.metricsSources: the sources name different pages of a pod, and only one, the engine's, is "
            "read. Keep the sources on that page, and make each other one a `query` in Prometheus"
        )
    return addresses[0] if addresses else {}
