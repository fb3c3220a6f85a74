import time
from enum import Enum
from typing import Literal

import pytest
from pydantic import Field

from algorithms import Duration, Parameters, Slo
from simulator import Trace, Workload, compare, open_trace, simulate, tune
from simulator.tuning.space import Space
from simulator.workers import local_workers
from tests.support.planning import RAMP, SMALL_UNIT, settings

QUICK = {"profile": SMALL_UNIT, "cold_start_seconds": 30}
TRACE = open_trace("daily:rate=2,peak=12,period=15m,duration=30m")


def test_tuning_comes_near_the_best_target_of_an_exhaustive_scan():
    scan = [simulate(settings(target), TRACE, **QUICK) for target in range(2, 20)]
    cheapest = min(result.gpu_hours for result in scan if result.slo_attainment >= 0.99)
    tuning = tune(settings(3), TRACE, search={"target": None}, runs=14, holdout=0, margin=0, jobs=1, **QUICK)
    assert tuning.meets_slo
    assert len(tuning.trials) <= 14
    assert tuning.tuned.result.gpu_hours < 1.03 * cheapest < 0.7 * tuning.given.result.gpu_hours


def test_the_result_does_not_depend_on_the_number_of_cores():
    alone, together = (tune(settings(), open_trace(RAMP), runs=12, jobs=jobs, **QUICK) for jobs in (1, 3))
    assert alone.to_json() == together.to_json()
    assert alone.best.result.gpu_hours < alone.trials[0].result.gpu_hours


def test_a_surge_in_the_held_out_part_does_not_steer_the_search_and_fails_the_check():
    calm = [tick / 2 for tick in range(2400)]
    surge = [1000 + tick / 100 for tick in range(2000)]
    traces = (Trace.from_arrays(times, 500, 100, duration_seconds=1200) for times in (calm, calm + surge))
    without, with_surge = (tune(settings(), trace, runs=8, jobs=1, **QUICK) for trace in traces)
    assert [trial.to_json() for trial in without.trials] == [trial.to_json() for trial in with_surge.trials]
    assert without.best.result.requests + without.holdout.result.requests == 2400
    assert without.meets_slo
    assert with_surge.found and not with_surge.meets_slo


class Mood(Enum):
    CALM = "calm"
    EAGER = "eager"


class Knobs(Parameters):
    units: int = Field(12, ge=1, le=20)
    share: float = Field(0.0, ge=0, lt=1)
    hold_seconds: Duration | None = Field(None, le=600)
    wasteful: bool = True
    style: Literal["a", "b"] = "a"
    mood: Mood = Mood.CALM
    label: str = "not tunable"


def by_knobs(observation, parameters: Knobs):
    return parameters.units + 5 * parameters.wasteful


def test_each_parameters_type_and_bounds_say_what_to_try():
    ladders = {d.name: d.values for d in Space(settings(), by_knobs, None).dimensions}
    assert list(ladders) == ["requests_inflight", "units", "share", "hold", "wasteful", "style", "mood"]
    assert (min(ladders["units"]), max(ladders["units"])) == (4, 20)
    assert ladders["share"][0] == 0 and 0.9 < ladders["share"][-1] < 1
    assert None in ladders["hold"] and ladders["hold"][-1] == 600
    assert (ladders["wasteful"], ladders["style"], ladders["mood"]) == (
        (False, True),
        ("a", "b"),
        ("calm", "eager"),
    )


def test_a_plug_ins_parameters_are_tuned_and_those_without_effect_are_left_alone():
    search = dict.fromkeys(["units", "wasteful", "style", "share"])
    tuning = tune(
        settings(), open_trace(RAMP), policy_class=by_knobs, search=search, runs=30, jobs=1, **QUICK
    )
    assert tuning.best.changes == {"units": 4, "wasteful": False}


def test_nested_parameters_and_only_the_values_asked_for_are_tried():
    name = "scaleDown.stabilizationWindowSeconds"
    search = {name: "1m,10m", "minReplicas": [2]}
    tuning = tune(settings(policy={"name": "hpa"}), open_trace(RAMP), search=search, jobs=1, **QUICK)
    tried = sorted((trial.changes for trial in tuning.trials[1:]), key=str)
    assert tried == [{name: "10m", "minReplicas": 2}, {name: "1m", "minReplicas": 2}]


def test_compare_holds_all_to_one_slo_and_finds_the_smallest_fixed_fleet():
    slo, trace = Slo(0.5, None, 0.95), open_trace(RAMP)
    candidates = {
        "lax": settings(slo={"ttft": "1h"}),
        "own": Workload(settings(), SMALL_UNIT, lambda seen: 9),
    }
    lax, own, fixed = compare(candidates, trace, slo=slo, fixed_up_to=20, **QUICK).runs
    assert lax.result.slo_ttft_seconds == 0.5
    assert own.result.peak_units == 9
    assert fixed.meets_slo
    assert simulate(fixed.settings - 1, trace, slo=slo, **QUICK).slo_attainment < 0.95


def test_an_interruption_does_not_wait_for_the_runs_under_way():
    with pytest.raises(KeyboardInterrupt), local_workers(time.sleep, 2) as run_all:
        next(run_all([0, 3600, 3600]))
        raise KeyboardInterrupt
