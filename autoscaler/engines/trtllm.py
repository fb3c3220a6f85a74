"""TensorRT-LLM served by `trtllm-serve`, whose `/metrics` is JSON."""

from autoscaler.engines import base
from autoscaler.engines.base import Engine, names, sum_and_count

_GAUGES = {
    base.RUNNING: names("trtllm_", "num_requests_running"),
    base.WAITING: names("trtllm_", "num_requests_waiting"),
    base.KV_USAGE: names("trtllm_", "kv_cache_utilization"),
}
_COUNTERS = {
    base.PROMPT_TOKENS: names("trtllm_", "prompt_tokens_total"),
    base.GENERATION_TOKENS: names("trtllm_", "generation_tokens_total"),
    base.FINISHED: names("trtllm_", "request_success_total"),
    base.FIRST_TOKENS: names("trtllm_", "time_to_first_token_seconds_count"),
    **sum_and_count(base.TPOT_SECONDS, base.TPOT_SAMPLES, "trtllm_time_per_output_token_seconds"),
    **sum_and_count(base.E2E_SECONDS, base.E2E_SAMPLES, "trtllm_e2e_request_latency_seconds"),
}

TRTLLM = Engine(
    name="trtllm",
    prefixes=("trtllm_",),
    figures=_GAUGES | _COUNTERS,
    histograms={
        base.TTFT: names("trtllm_", "time_to_first_token_seconds"),
        base.REQUEST_TPOT: names("trtllm_", "time_per_output_token_seconds"),
    },
    advice=dict.fromkeys(_GAUGES, "set enable_iter_perf_stats: true in the LLM API options")
    | dict.fromkeys(_COUNTERS, "set return_perf_metrics: true in the LLM API options"),
    command=r"trtllm-serve|tensorrt_llm\.commands\.serve",
    image=r"tensorrt-llm",
    port=8000,
    path="/prometheus/metrics",
)
