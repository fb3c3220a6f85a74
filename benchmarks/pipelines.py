"""Prefill and decode on one GPU budget: sized together, each on its own, and at a fixed ratio.

python -m benchmarks.pipelines

One model serves two real load shapes at once, code completion (long prompts) and reasoning (long
outputs), so the mix of prefill and decode work shifts over the day. Every arrangement has the same
kpa targets. The rivals get their best split or ratio in hindsight.
"""

import math
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache

import numpy as np

from algorithms import Recommendation, ScalingSettings
from algorithms.policies.kpa import Kpa
from simulator import Conditions, Service, Trace, Workload, open_trace, simulate_together
from tests.support.data import MISSING_REASON, SHARED_DATA

TRACES = SHARED_DATA / "traces"
BUDGETS = (12, 16)
RATIOS = ((1, 3), (1, 2), (1, 1), (2, 1))
# Prefill at half of what it can do, and decode at 60% of its 128 sequences. The queue is the
# second metric of prefill, since a token rate stops rising under overload.
METRICS = {
    "prefill": [
        {"signal": "prompt_token_rate", "target": 11_000},
        {"signal": "requests_inflight", "target": 8},
    ],
    "decode": [{"signal": "requests_inflight", "target": 77}],
}
CONDITIONS = Conditions(cold_start_seconds=120, grace_seconds=600)


@cache
def mixed_day():
    code = open_trace(
        TRACES / "azure2024" / "code_2024-05-14_per_minute.csv",
        input_tokens=2500,
        output_tokens=23,
        rate_scale=0.3,
    )
    reasoning = open_trace(TRACES / "servegen" / "deepseek-r1_10min.csv", rate_scale=0.5)
    columns = zip(*code.batches(), *reasoning.batches(), strict=True)
    return Trace.from_arrays(*map(np.concatenate, columns), duration_seconds=86_400)


def stage(role, most_units, policy_class=None):
    fields = {"maxReplicas": most_units, "interval": "10s", "metrics": METRICS[role]}
    return Workload(
        ScalingSettings.parse(fields), policy_class=policy_class, initial_units=min(3, most_units)
    )


def together(budget):
    return stage("prefill", budget), stage("decode", budget)


def own_shares(budget, prefill_units):
    return stage("prefill", prefill_units), stage("decode", budget - prefill_units)


def fixed_fleet(budget, prefill_units):
    return Workload(prefill_units), Workload(budget - prefill_units)


def fixed_ratio(budget, ratio):
    """Whole sets of prefill and decode units, as many as the needier stage asks for."""
    sets_needed = {}

    def in_sets(role, units_per_set):
        class InSets(Kpa):
            def recommend(self, observation):
                units, reason = super().recommend(observation)
                sets_needed[role] = math.ceil((units or 1) / units_per_set)
                return Recommendation(max(sets_needed.values()) * units_per_set, reason)

        return stage(role, budget // sum(ratio) * units_per_set, InSets)

    return in_sets("prefill", ratio[0]), in_sets("decode", ratio[1])


def run(job):
    arrange, budget, *choice = job
    prefill, decode = arrange(budget, *choice)
    service = Service(mixed_day(), decode, prefill=prefill, conditions=CONDITIONS)
    (result,) = simulate_together([service], gpu_budget=budget, keep_series=False)
    return result.slo_attainment, result.gpu_hours


def main():
    if not TRACES.is_dir():
        sys.exit(f"This benchmark {MISSING_REASON}.")
    print("| GPUs | Arrangement | Prefill : decode | Attainment | GPU-hours |\n" + "|---" * 5 + "|")
    with ProcessPoolExecutor() as executor:
        for budget in BUDGETS:
            splits = {f"{n} : {budget - n}": (n,) for n in range(budget // 3, budget // 2 + 2)}
            arrangements = {
                "Sized together": (together, {"": ()}),
                "Independent, each within its own share": (own_shares, splits),
                "Scaled at a fixed ratio": (fixed_ratio, {f"{p} : {d}": ((p, d),) for p, d in RATIOS}),
                "A fixed fleet": (fixed_fleet, splits),
            }
            for name, (arrange, choices) in arrangements.items():
                scores = executor.map(run, [(arrange, budget, *choice) for choice in choices.values()])
                # The most requests within the SLO, to a tenth of a point, and then the cheapest.
                (attainment, gpu_hours), label = max(
                    zip(scores, choices, strict=True), key=lambda pair: (round(pair[0][0], 3), -pair[0][1])
                )
                print(f"| {budget} | {name} | {label} | {attainment:.1%} | {gpu_hours:.0f} |", flush=True)


if __name__ == "__main__":
    main()
