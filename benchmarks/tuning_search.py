"""What `tune` finds, beside the same number of runs at random and on a grid.

    python benchmarks/tuning_search.py [--runs 60]

Each figure is the GPU-hours of the cheapest settings that meet the SLO, over those of the best method.
"""

import argparse
import math
from itertools import product
from statistics import geometric_mean

import numpy as np

from algorithms import ScalingSettings
from simulator import open_trace, simulate, tune
from simulator.tuning.space import Space
from simulator.workers import local_workers

TRACES = (
    "daily:rate=2,peak=20,period=1h,duration=1h",
    "spike:rate=6,peak=20,at=20m,length=10m,duration=1h",
    "ramp:rate=2,peak=25,duration=1h",
)
OPTIONS = {"profile": "llama-70b", "cold_start_seconds": 120}


def starting_settings(policy):
    metrics = [{"signal": "requests_inflight", "target": 32}]
    return ScalingSettings.parse(
        {"maxReplicas": 40, "metrics": metrics, "policy": {"name": policy}, "interval": "10s"}
    )


def cheapest(space, points, trace):
    def cost(point):
        result = simulate(
            space.settings(point), trace, keep_series=False, stop_below_attainment=0.99, **OPTIONS
        )
        return result.gpu_hours if result.slo_attainment >= 0.99 and not result.stopped_early else math.inf

    with local_workers(cost, None) as run_all:
        return min(run_all(points))


def at_random(settings, trace, runs):
    space, random = Space(settings, None, None), np.random.default_rng(0)
    draws = random.integers(
        [len(d.values) for d in space.dimensions], size=(20 * runs, len(space.dimensions))
    )
    return cheapest(
        space, [point for point in map(tuple, draws.tolist()) if space.settings(point)][:runs], trace
    )


def on_a_grid(settings, trace, runs):
    """Over the target and the scale-down delay, as one would tune by hand."""
    targets, delays = np.geomspace(8, 128, runs // 4).round(1).tolist(), ["30s", "2m", "5m", "15m"]
    space = Space(settings, None, {"target": targets, "scaleDownDelay": delays})
    points = product(*(range(len(dimension.values)) for dimension in space.dimensions))
    return cheapest(space, [point for point in points if space.settings(point)], trace)


def tuned(settings, trace, runs):
    tuning = tune(settings, trace, runs=runs, holdout=0, margin=0, **OPTIONS)
    return tuning.best.result.gpu_hours if tuning.found else math.inf


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=60)
    runs = parser.parse_args().runs
    print(f"{'':12}{'tune':>8}{'random':>8}{'grid':>8}")
    ratios = []
    for shape, policy in product(TRACES, ("kpa", "apa")):
        trace = open_trace(shape, burstiness=1.5)
        costs = [method(starting_settings(policy), trace, runs) for method in (tuned, at_random, on_a_grid)]
        ratios.append([cost / min(costs) for cost in costs])
        print(f"{shape.partition(':')[0]:6}{policy:6}" + "".join(f"{r:8.3f}" for r in ratios[-1]), flush=True)
    print(
        f"{'geomean':12}" + "".join(f"{geometric_mean(column):8.3f}" for column in zip(*ratios, strict=True))
    )


if __name__ == "__main__":
    main()
