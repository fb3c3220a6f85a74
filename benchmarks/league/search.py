"""Tuning in hindsight: the cheapest settings that met the attainment on this very course."""

import math
from dataclasses import replace
from typing import NamedTuple

from benchmarks.league.oracle import work_by_slot
from benchmarks.league.runs import Entry, Results, Score
from benchmarks.league.scenarios import ATTAINMENTS, MAX_UNITS, Course

RUNS = 44
_ROOMY_UTILIZATION = 0.3
_VARIATIONS = {
    "kpa": [{"panicThreshold": 10}, {"maxScaleUpRate": 1.5}, {"stableWindow": "3m"}, {"stableWindow": "30s"}],
    "apa": [{"upTolerance": 0.02, "downTolerance": 0.02}, {"window": "3m"}, {"window": "30s"}],
    "keda": [{"tolerance": 0.25}, {"tolerance": 0.02}, {"growth": 1}, {"growth": 2, "scaleUpDelay": "30s"}],
}
TUNED = tuple(_VARIATIONS)


class Best(NamedTuple):
    entry: Entry | None
    score: Score | None
    """None where no run met the attainment."""
    runs: int


class Search:
    """A higher target is cheaper and misses more, so each family of settings has an edge to find."""

    def __init__(self, results: Results) -> None:
        self._results = results
        self.tried: dict[str, tuple[Entry, Score]] = {}

    def best(self, attainment: float) -> Best:
        met = [pair for pair in self.tried.values() if pair[1].attainment >= attainment]
        entry, score = min(met, key=lambda pair: pair[1].gpu_hours, default=(None, None))
        return Best(entry, score, len(self.tried))

    def leader(self, attainment: float) -> Entry:
        return self.best(attainment).entry or max(self.tried.values(), key=lambda pair: pair[1].attainment)[0]

    def close_in(self, start: Entry, attainment: float, runs: int, stride: float) -> None:
        """Stride from `start` until the edge of its family is bracketed, and then halve the bracket."""
        for _ in range(runs):
            family = [pair for pair in self.tried.values() if replace(pair[0], target=start.target) == start]
            met = max((entry.target for entry, score in family if score.attainment >= attainment), default=0)
            missed = min((entry.target for entry, _ in family if entry.target > met), default=0)
            if met and missed:
                target = math.sqrt(met * missed)
            else:
                target = met * stride or missed / stride or start.target
            self.run(replace(start, target=target))

    def run(self, entry: Entry) -> None:
        entry = replace(entry, target=float(f"{entry.target:.4g}"))
        self.tried[str(entry)] = entry, self._results.score(entry)


def tune(course: Course, policy: str) -> dict[float, Best]:
    """At least `RUNS` runs: one setting after another is changed, and the target is found anew."""
    start = Entry(policy, "requests_running", course.load.running_guess, {"scaleDownDelay": "5m"})
    search = Search(Results(course, start))

    def vary(attainment: float, change: dict[str, object], runs: int, stride: float) -> None:
        entry = search.leader(attainment)
        search.close_in(replace(entry, parameters=entry.parameters | change), attainment, runs, stride)

    for attainment in ATTAINMENTS:
        search.close_in(start, attainment, runs=4, stride=1.6)
    for attainment in ATTAINMENTS:
        vary(attainment, {"scaleDownDelay": "15m"}, runs=3, stride=1.25)
        longer_is_better = search.leader(attainment).parameters["scaleDownDelay"] == "15m"
        vary(attainment, {"scaleDownDelay": "45m" if longer_is_better else "1m"}, runs=3, stride=1.25)
    for change in _VARIATIONS[policy]:
        for attainment in ATTAINMENTS:
            vary(attainment, change, runs=2, stride=1.15)
    for attainment in ATTAINMENTS:
        if policy != "keda":
            search.close_in(
                replace(search.leader(attainment), signal="requests_inflight"), attainment, 2, 1.15
            )
        vary(attainment, {}, runs=2, stride=1.12)
    # Attainment is ragged near the edge, so a luckier target may lie just past one that missed.
    step = 0
    while step < 2 or len(search.tried) < RUNS:
        entry = search.leader(ATTAINMENTS[step % len(ATTAINMENTS)])
        search.run(replace(entry, target=entry.target * (1.03 + 0.01 * step)))
        step += 1
    return {attainment: search.best(attainment) for attainment in ATTAINMENTS}


def tune_oracle(course: Course) -> dict[float, Best]:
    starts = [Entry("oracle", None, 0.7, {"smoothing": seconds}) for seconds in (60, 300)]
    search = Search(Results(course, starts[0]))
    for attainment in ATTAINMENTS:
        search.close_in(starts[0], attainment, runs=5, stride=1.3)
        search.close_in(replace(starts[1], target=search.leader(attainment).target), attainment, 3, 1.08)
        # A need for so much room means that its removals are cutting off replies.
        if search.leader(attainment).target < _ROOMY_UTILIZATION:
            search.close_in(
                replace(starts[1], parameters={"smoothing": 300, "patience": 1800}), attainment, 5, 1.15
            )
    return {attainment: search.best(attainment) for attainment in ATTAINMENTS}


def smallest_fixed_fleet(course: Course) -> dict[float, Best]:
    results = Results(course, Entry("fixed", None, MAX_UNITS))
    smallest = {}
    for attainment in ATTAINMENTS:
        too_few, enough, best = int(work_by_slot(course.load).mean() / 2), MAX_UNITS + 1, Best(None, None, 0)
        while enough - too_few > 1:
            entry = Entry("fixed", None, (too_few + enough) // 2)
            if (score := results.score(entry)).attainment >= attainment:
                enough, best = entry.target, Best(entry, score, 0)
            else:
                too_few = entry.target
        smallest[attainment] = best
    return smallest
