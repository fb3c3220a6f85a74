"""Scores ended requests, in memory that does not grow with their number."""

import numpy as np

from simulator.model.compiled import entry_point, inner
from simulator.model.state import COMPLETED, HANDED_OVER, Floats, Record, Records, record_type

# Percentiles come from buckets named by a float's leading bits: 128 buckets to each doubling,
# from a microsecond to twelve days.
_DROPPED_BITS = 52 - 7
_FIRST_BUCKET = int(np.float64(2.0**-20).view(np.int64)) >> _DROPPED_BITS
_BUCKETS = 40 * 128

TTFT, TPOT, E2E = range(3)

TALLY = record_type(
    ttft_limit="f8",
    tpot_limit="f8",
    overhead_seconds="f8",
    interval_seconds="f8",
    met="i8",
    missed="i8",
    last_end="f8",
    outcomes=("i8", HANDED_OVER),
    sums=("f8", 3),
    counts=("i8", (3, _BUCKETS)),
)

# The requests that arrived in one tick.
COHORT = record_type(
    met="i4",
    ttft_count="i4",
    tpot_count="i4",
    ttft_sum="f8",
    ttft_max="f8",
    tpot_sum="f8",
    tpot_max="f8",
)


def bucket_middles() -> Floats:
    """The value that stands for each of a tally's buckets."""
    edges = (np.arange(_FIRST_BUCKET, _FIRST_BUCKET + _BUCKETS + 1) << _DROPPED_BITS).view(float)
    return np.asarray((edges[:-1] + edges[1:]) / 2)


@entry_point
def score(tallies: Records, cohorts: Records, ended: Records) -> int:
    """Add ended requests to the tally and to their cohorts. Returns the misses so far."""
    tally = tallies[0]
    for index in range(len(ended)):
        request = ended[index]
        if request.outcome == HANDED_OVER:
            continue
        tally.outcomes[request.outcome] += 1
        tally.last_end = max(tally.last_end, request.last_token)
        cohort = cohorts[min(int(request.arrived / tally.interval_seconds), len(cohorts) - 1)]
        if request.outcome == COMPLETED and _add_completed(tally, cohort, request):
            tally.met += 1
            cohort.met += 1
        else:
            tally.missed += 1
    missed: int = tally.missed
    return missed


@inner
def _add_completed(tally: Record, cohort: Record, request: Record) -> bool:
    """Returns whether the request met the SLO."""
    ttft = request.first_token - request.arrived + tally.overhead_seconds
    decode_seconds = request.last_token - request.first_token
    _add_sample(tally, TTFT, ttft)
    _add_sample(tally, E2E, ttft + decode_seconds)
    cohort.ttft_count += 1
    cohort.ttft_sum += ttft
    cohort.ttft_max = max(cohort.ttft_max, ttft)
    tpot = 0.0
    if request.output_tokens > 1:
        tpot = decode_seconds / (request.output_tokens - 1)
        _add_sample(tally, TPOT, tpot)
        cohort.tpot_count += 1
        cohort.tpot_sum += tpot
        cohort.tpot_max = max(cohort.tpot_max, tpot)
    met: bool = ttft <= tally.ttft_limit and tpot <= tally.tpot_limit
    return met


@inner
def _add_sample(tally: Record, measure: int, seconds: float) -> None:
    bucket = int(np.float64(seconds).view(np.int64) >> _DROPPED_BITS) - _FIRST_BUCKET
    tally.counts[measure, min(max(bucket, 0), _BUCKETS - 1)] += 1
    tally.sums[measure] += seconds
