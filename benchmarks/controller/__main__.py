"""python -m benchmarks.controller [cost] [latency] [churn]

A hundred autoscalers and a thousand two-pod units on a real API server. Prints JSON, and exits 1 if a
goal is missed. With no part named it runs `cost` and `latency`, in about ten minutes.
`churn` takes half an hour.
"""

import argparse
import json

import uvloop

from benchmarks.controller import MODELS, SHARED_DATA, measures
from benchmarks.controller.cluster import running_cluster
from benchmarks.controller.measures import progress

PARTS = ("cost", "latency", "churn")
HEARTBEAT_SECONDS = 120
GOALS = {
    ("ratios", "cpu_to_prometheus"): 0.6,
    ("ratios", "memory_to_prometheus"): 0.25,
    ("ratios", "cpu_a_unit_to_that_at_100"): 1,
    ("1,000 units", "missed_ticks"): 0,
    ("1,000 units", "writes_an_autoscaler_a_minute"): 1,
    ("surge", "p99_ms"): 100,
    ("surge", "missed_ticks"): 0,
    ("surge, a tenth hanging", "p99_ms"): 100,
    ("surge, a tenth hanging", "missed_ticks"): 0,
    ("churn", "later_half_mb_a_minute"): 0.2,
}
"""The most that each figure may be."""


async def run(options):
    results = {}

    def note(name, figures):
        results[name] = figures
        progress(f"{name}: {json.dumps(figures)}")

    async def give_autoscalers(models, policy="kpa"):
        for model in models:
            await cluster.replace_autoscaler(model, policy)

    few, rest = range(MODELS // 10), range(MODELS // 10, MODELS)
    async with running_cluster() as cluster:
        await cluster.add_workloads(few)
        await give_autoscalers(few)
        if "cost" in options.parts:
            async with cluster.controller() as controller:
                note("100 units", await measures.controller_at_rest(cluster, controller, options.seconds))
        await cluster.add_workloads(rest)
        await give_autoscalers(rest)
        if "cost" in options.parts:
            note("prometheus", await measures.prometheus(cluster, options.seconds))
            note("bare client", await measures.bare_client(cluster, options.seconds))
        async with cluster.controller() as controller:
            progress(f"the controller is process {controller.pid}")
            if "cost" in options.parts:
                # Long enough to hold every status's heartbeat.
                note("1,000 units", await measures.controller_at_rest(cluster, controller, HEARTBEAT_SECONDS))
                await give_autoscalers(range(MODELS), "slo")
                note(
                    "1,000 units, slo",
                    await measures.controller_at_rest(cluster, controller, options.seconds),
                )
                await give_autoscalers(range(MODELS))
                note("ratios", _ratios(results))
            if "latency" in options.parts:
                for name, hanging in (("surge", False), ("surge, a tenth hanging", True)):
                    note(name, await measures.surges(cluster, controller, options.rounds, hanging))
            if "churn" in options.parts:
                note("churn", await measures.churn(cluster, controller, options.minutes))
            note("unwanted imports", measures.unwanted_imports(controller))
    return results


def _ratios(results):
    def ratio(figure, other):
        return round(results["1,000 units"][figure] / results[other][figure], 2)

    return {
        "cpu_to_prometheus": ratio("cpu_ms_a_page", "prometheus"),
        "memory_to_prometheus": ratio("memory_mb", "prometheus"),
        "cpu_to_bare_client": ratio("cpu_ms_a_page", "bare client"),
        "cpu_a_unit_to_that_at_100": ratio("cpu_ms_a_page", "100 units"),
    }


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS[:2])
    parser.add_argument("--seconds", type=float, default=30, help="of each cost measurement")
    parser.add_argument("--rounds", type=int, default=3, help="of a hundred surges")
    parser.add_argument("--minutes", type=int, default=30, help="of churn")
    options = parser.parse_args()
    if not set(options.parts) <= set(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}")
    if not SHARED_DATA.is_dir():
        parser.error("this needs the real pages and CRDs in ../shared/data")
    results = uvloop.run(run(options))
    print(json.dumps(results, indent=2))
    misses = [f"imports {name}" for name in results["unwanted imports"]] + [
        f"{part}: {figure} is {results[part][figure]}, over {most}"
        for (part, figure), most in GOALS.items()
        if part in results and results[part][figure] > most
    ]
    if misses:
        raise SystemExit("\n".join(["Missed:", *misses]))


if __name__ == "__main__":
    main()
