"""How well fitted profiles predict GPU measurements that they were not fitted to.

python -m benchmarks.fidelity
"""

import sys
from itertools import groupby

from simulator.calibration import calibrate
from tests.support.data import MISSING_REASON, SHARED_DATA

PERF = SHARED_DATA / "perf"
H100_MODELS = ("Llama-2-7b", "CodeLlama-34b", "Mixtral-8x7B", "Llama-2-70b")
MEASURES = ("mean TTFT", "mean TPOT", "mean end-to-end", "p90 TTFT")


def errors_by_data(calibration):
    for data, rows in groupby(calibration.held_out, lambda row: row.data):
        yield data, {row.measure: row.error for row in rows}


def print_header(*labels):
    print("\n| " + " | ".join((*labels, *MEASURES)) + " |\n" + "|---" * (len(labels) + len(MEASURES)) + "|")


def print_row(name, data, errors):
    print("| " + " | ".join((name, data, *(f"{errors[measure]:+,.1%}" for measure in MEASURES))) + " |")


def main():
    if not PERF.is_dir():
        sys.exit(f"This benchmark {MISSING_REASON}.")
    worst = 0.0
    print_header("Run", "Left out")
    for run in sorted((PERF / "vllm_requests").iterdir()):
        for data, errors in errors_by_data(calibrate(run)):
            print_row(run.name, data, errors)
            worst = max(worst, *(abs(errors[measure]) for measure in MEASURES[:3]))

    steady = []
    print_header("Model", "Stage left out")
    for model in H100_MODELS:
        for data, errors in errors_by_data(calibrate(PERF / "vllm_h100", select={"model": f"/{model}"})):
            print_row(model, data, errors)
            if "overloaded" not in data:
                steady.append(abs(errors["mean end-to-end"]) <= 0.15)

    print(f"\nPer-request timings: the worst mean is {worst:.1%} off (the goal is 10%).")
    print(f"Rate sweep: {sum(steady)} of {len(steady)} steady stages are within 15% (the goal is 10 of 12).")
    sys.exit(int(worst > 0.1 or sum(steady) < 10))


if __name__ == "__main__":
    main()
