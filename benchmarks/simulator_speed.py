"""Requests simulated per CPU second, beside the plain reference model, and how that scales.

python -m benchmarks.simulator_speed
"""

import multiprocessing
import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import chain

from algorithms import ScalingSettings
from simulator import load_profile, open_trace, simulate
from tests.support.data import MISSING_REASON, SHARED_DATA
from tests.support.reference_model import run_reference

AZURE_DAY = SHARED_DATA / "traces" / "azure2024" / "code_2024-05-14_per_minute.csv"
REASONING_DAY = SHARED_DATA / "traces" / "servegen" / "deepseek-r1_10min.csv"


def azure_day(rate_scale=1.0):
    return open_trace(AZURE_DAY, input_tokens=2500, output_tokens=23, rate_scale=rate_scale)


def kpa(target, most_units):
    metrics = [{"signal": "requests_inflight", "target": target}]
    return ScalingSettings.parse({"maxReplicas": most_units, "interval": "10s", "metrics": metrics})


def timed(function, *arguments, **options):
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


def first_run_seconds():
    return timed(simulate, 1, open_trace("steady:rate=1,duration=1m"))[1]


def whole_day(name, rate_scale):
    """Generating the requests is part of the time. Loading the compiled model is not."""
    trace, settings = (
        (azure_day(rate_scale), kpa(8, 40 * rate_scale))
        if name == "azure"
        else (open_trace(REASONING_DAY), kpa(64, 40))
    )
    first_run_seconds()
    runs = [timed(simulate, settings, trace) for _ in range(3 if rate_scale == 1 else 1)]
    result, seconds = sorted(runs, key=lambda run: run[1])[len(runs) // 2]
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        2**20 if sys.platform == "darwin" else 2**10
    )
    return result.requests, seconds, megabytes, result.peak_units, result.slo_attainment


def beside_the_reference():
    """Ten busy minutes on a fixed fleet, through both models."""
    trace, profile, units = azure_day().between(15 * 3600, 15 * 3600 + 600), load_profile(), 16
    rows = list(
        chain.from_iterable(zip(*(part.tolist() for part in batch), strict=True) for batch in trace.batches())
    )
    first_run_seconds()
    (requests, _), slow_seconds = timed(run_reference, profile, rows, units=units)
    result, fast_seconds = timed(simulate, units, trace, profile=profile)
    e2e = (
        sum(request.last_token - request.arrived for request in requests) / len(rows)
        + profile.overhead_ms / 1e3
    )
    return len(rows) / slow_seconds, len(rows) / fast_seconds, abs(result.e2e_seconds.mean / e2e - 1)


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        return executor.submit(function, *arguments).result()


def main():
    if not AZURE_DAY.is_file():
        sys.exit(f"This benchmark {MISSING_REASON}.")
    with tempfile.TemporaryDirectory() as cache:
        os.environ["NUMBA_CACHE_DIR"] = cache
        compiling, cached = in_new_process(first_run_seconds), in_new_process(first_run_seconds)
        days = {
            "Azure 2024 code": in_new_process(whole_day, "azure", 1),
            "The same, ten times the rate": in_new_process(whole_day, "azure", 10),
            "deepseek-r1 (1,500 output tokens)": in_new_process(whole_day, "reasoning", 1),
        }
        slow, fast, difference = in_new_process(beside_the_reference)

    print(
        "| Day | Requests | CPU seconds | Requests per CPU second | Peak memory | Peak units | Attainment |"
    )
    print("|---" * 7 + "|")
    for name, (requests, seconds, megabytes, units, attainment) in days.items():
        cells = f"{requests:,} | {seconds:.2f} | {requests / seconds:,.0f} | {megabytes:.0f} MB | {units}"
        print(f"| {name} | {cells} | {attainment:.1%} |")
    (requests, seconds, *_), (_, tenfold_seconds, megabytes, *_), _ = days.values()
    print(f"\nTen times the requests take {tenfold_seconds / seconds:.1f} times as long.")
    print(
        f"On one fixed fleet the reference model does {slow:,.0f} a second and the compiled one {fast:,.0f}"
    )
    print(f"({fast / slow:.0f} times). Their mean end-to-end times differ by {difference:.1e}.")
    print(
        f"A process's first run takes {compiling:.1f} CPU seconds to compile, or {cached:.1f} from the cache."
    )
    met = (
        requests / seconds >= 500_000
        and tenfold_seconds <= 11 * seconds
        and megabytes < 500
        and difference < 1e-3
    )
    sys.exit(int(not met))


if __name__ == "__main__":
    main()
