"""How fast a large, unsorted request log is read, and in how much memory.

    python benchmarks/trace_reading.py [--megabytes 1000]

The file is generated in the format of Azure's 2024 trace. The yardstick is a bare loop over the csv module
that converts the same three cells and keeps nothing.
"""

import argparse
import csv
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime
from itertools import islice
from pathlib import Path

import numpy as np

from simulator import open_trace

BYTES_A_ROW = 42
ROWS_AT_ONCE = 200_000


def write_log(path: Path, rows: int) -> None:
    random = np.random.default_rng(0)
    with path.open("w") as file:
        file.write("TIMESTAMP,ContextTokens,GeneratedTokens\n")
        for _ in range(rows // ROWS_AT_ONCE):
            moments = np.datetime64("2024-05-10", "us") + random.integers(
                7 * 86_400 * 10**6, size=ROWS_AT_ONCE
            )
            inputs, outputs = random.integers(1, (8000, 600), (ROWS_AT_ONCE, 2)).T.tolist()
            lines = map("{}+00:00,{},{}\n".format, np.datetime_as_string(moments).tolist(), inputs, outputs)
            file.write("".join(lines).replace("T", " "))


def plain_loop_rate(path: Path) -> float:
    started = time.process_time()
    with path.open(newline="") as file:
        rows = [
            None
            for moment, inputs, outputs in islice(csv.reader(file), 1, 1_000_001)
            if (datetime.fromisoformat(moment).timestamp(), int(inputs), int(outputs))
        ]
    return len(rows) / (time.process_time() - started)


def read(path: Path) -> str:
    started = time.process_time()
    trace = open_trace(path)
    opened = time.process_time()
    requests, latest = 0, 0.0
    for arrivals, _, _ in trace.batches():
        assert arrivals[0] >= latest and (np.diff(arrivals) >= 0).all()
        requests, latest = requests + len(arrivals), arrivals[-1]
    passed = time.process_time()
    peak_megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    rate = requests / (opened - started)
    return (
        f"{path.stat().st_size / 1e6:6,.0f} MB, {requests:>10,} rows: "
        f"read and sorted at {rate:,.0f} a CPU second "
        f"({rate / plain_loop_rate(path):.2f} of the bare loop), each later pass at "
        f"{requests / (passed - opened):,.0f}, peak {peak_megabytes:.0f} MB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000)
    largest = parser.parse_args().megabytes
    # A fresh process for each step, so that the peak is that of reading alone.
    pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    with pool, tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        for megabytes in (largest // 10, largest):
            pool.submit(write_log, path, max(megabytes * 10**6 // BYTES_A_ROW, ROWS_AT_ONCE)).result()
            print(pool.submit(read, path).result(), flush=True)


if __name__ == "__main__":
    main()
