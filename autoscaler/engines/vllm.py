"""vLLM from 0.5 on, served alone, under Ray's exporter or inside a Dynamo worker."""

from autoscaler.engines import base
from autoscaler.engines.base import Engine, names

_TPOT = ("inter_token_latency_seconds", "time_per_output_token_seconds")

VLLM = Engine(
    name="vllm",
    prefixes=("vllm:",),
    figures={
        base.RUNNING: names("vllm:", "num_requests_running"),
        base.WAITING: names("vllm:", "num_requests_waiting"),
        base.PARKED: names("vllm:", "num_requests_swapped"),
        base.KV_USAGE: names("vllm:", "kv_cache_usage_perc", "gpu_cache_usage_perc"),
        # Ray exports a counter twice, once as a gauge without the suffix.
        base.PROMPT_TOKENS: names("vllm:prompt_tokens", "_total", ""),
        base.GENERATION_TOKENS: names("vllm:generation_tokens", "_total", ""),
        base.PREEMPTIONS: names("vllm:num_preemptions", "_total", ""),
        base.FINISHED: names("vllm:request_success", "_total", ""),
        base.FIRST_TOKENS: names("vllm:", "time_to_first_token_seconds_count"),
        base.TPOT_SAMPLES: names("vllm:", *(f"{name}_count" for name in _TPOT)),
        base.TPOT_SECONDS: names("vllm:", *(f"{name}_sum" for name in _TPOT)),
    },
    histograms={
        base.TTFT: names("vllm:", "time_to_first_token_seconds"),
        base.TPOT: names("vllm:", *_TPOT),
    },
    zero_until_used=frozenset(
        {base.FIRST_TOKENS, base.PROMPT_TOKENS, base.GENERATION_TOKENS, base.PREEMPTIONS}
    ),
    counts_every_step=True,
    advice=dict.fromkeys(
        (base.RUNNING, base.WAITING, base.KV_USAGE),
        "remove --disable-log-stats, or under Ray Serve set log_engine_metrics",
    ),
    command=r"vllm serve|vllm\.entrypoints\.[\w.]+|api_server\.py",
    image=r"vllm|llm-d-(?:cuda|cpu|xpu|rocm|hpu|aws)",
    port=8000,
)
