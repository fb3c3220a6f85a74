"""The test cases of Knative, AIBrix and Kubernetes, run against our policies."""

import csv
import json
import math
from datetime import datetime
from statistics import fmean

import pytest

from algorithms import MeanWindow, PeakWindow, Scaler
from algorithms.policies.apa import Apa, ApaParameters, apa_units
from algorithms.policies.hpa import Hpa, HpaParameters, rate_limited
from algorithms.policies.kpa import Kpa, KpaParameters, Panic, kpa_units
from algorithms.testing import observe
from tests.support.data import SHARED_DATA, needs_shared_data, shared_files
from tests.support.fleet import INFLIGHT, settings

# By kind, or by the upstream test's name.
DEPARTURES = {
    "knative-kpa": {
        "TestTimedFloat64BucketsWindowAverage": "a gap in a window is not a zero, and time never goes back",
        "TestDescendingRecord": "time never goes back",
        "TestTimedFloat64BucketsManyReps": "a tick has one total, so samples are not added up by bucket",
        "TestTimedFloat64BucketsWindowUpdate3sGranularity": "windows hold samples, not buckets",
        "TestTimedFloat64BucketsResizeWindow": "a changed window starts afresh, with scale-down held",
        "TestTimedFloat64BucketsWeightedAverage": "the weighted average reads a young or stale window low",
        "smoothing": "part of the weighted average",
        "TestAutoscalerActivationScale": "no activation scale: waking from zero is the Scaler's rule",
        "TestAutoscalerScale/AutoscalerStableModeDecreaseNonReachable": "no routes, so always reachable",
        "TestCantCountPods": "without a list of pods there is no Observation",
    },
    "aibrix": {
        "kpa": "AIBrix's KPA divides a mean by a target and has no panic memory; ours is Knative's",
        "TestAPAAlgorithm_ComputeTargetReplicas/division_by_zero": "a target of 0 is refused",
        "TestTimeWindow/record": "samples do not overwrite each other by bucket, and expire at the window",
    },
    "k8s-hpa": {
        "cpu_utilization": "no CPU-request arithmetic; silent and starting units are the Scaler's rules",
        "total_value": "targets are always per unit",
    },
}


def load(name):
    return json.loads((SHARED_DATA / "vectors" / f"{name}.json").read_text())["cases"]


def applicable_cases():
    if not SHARED_DATA.is_dir():
        return [pytest.param(None, None, marks=needs_shared_data)]
    return [
        pytest.param(CHECKS[name, case["kind"]], case, id=f"{name}:{case['source']}")
        for name, departures in DEPARTURES.items()
        for case in load(name)
        if case["kind"] not in departures and case["source"] not in departures
    ]


def knative_decision(case):
    """The cases give window averages, so the windows are left out and the rest runs as it is."""
    config = case["config"]
    parameters = KpaParameters.model_construct(
        stable_window_seconds=config["stable_window_s"],
        panic_threshold=config["panic_threshold"],
        max_scale_up_rate=config["max_up_rate"],
        max_scale_down_rate=config["max_down_rate"],
        scale_down_delay_seconds=config["scale_down_delay_s"],
    )
    policy, panic = Kpa(parameters), Panic.at_start(0, case["initial_ready"])
    if "initial_panic" in case:
        panic = Panic(case["initial_panic"]["since"], case["initial_panic"]["peak"])
    for step in case["steps"]:
        seen = observe(time_seconds=step["t"], serving=step["ready"], targets={INFLIGHT: config["target"]})
        if step["stable"] is None:
            assert policy.recommend(seen).units is step["expect_replicas"] is None
            continue
        needs = {
            f"{window}_need": math.ceil(step[window] / config["target"]) for window in ("stable", "panic")
        }
        units = kpa_units(parameters, panic, step["t"], ready_units=step["ready"], **needs)
        assert policy._damp(seen, units, "").units == step["expect_replicas"]
        if "expect_panicking" in step:
            assert (panic.renewed_seconds is not None) == step["expect_panicking"]


def knative_startup(case):
    panic = Panic.at_start(0, case["initial_ready"])
    assert (panic.renewed_seconds is not None, panic.peak_units) == (
        case["expect_panicking"],
        case["expect_peak"],
    )


def knative_rolling_max(case):
    window = PeakWindow()
    samples = zip(case["slots"], case["values"], strict=True)
    assert [window.add(slot, value, case["size"]) for slot, value in samples] == case["expect"]


def apa_parameters(case):
    return ApaParameters(
        up_tolerance=case["up_tolerance"],
        down_tolerance=case["down_tolerance"],
        max_scale_up_rate=case["max_up_rate"],
        max_scale_down_rate=case["max_down_rate"],
    )


def aibrix_apa(case):
    parameters, current = apa_parameters(case), case["current"]
    assert apa_units(parameters, current, case["value"], case["target"]) == case["expect_replicas"]
    seen = observe({INFLIGHT: case["value"] * current}, serving=current, targets={INFLIGHT: case["target"]})
    assert Apa(parameters).recommend(seen).units == case["expect_replicas"]


def aibrix_apa_multi(case):
    totals = {str(index): sum(metric["pod_values"]) for index, metric in enumerate(case["metrics"])}
    targets = {str(index): metric["target"] for index, metric in enumerate(case["metrics"])}
    seen = observe(totals, serving=case["current"], targets=targets)
    assert Apa(apa_parameters(case)).recommend(seen).units == case["expect_replicas"]


def aibrix_window(case):
    window = MeanWindow(case["window_s"])
    means = [window.add(sample["t"], fmean(sample["pod_values"])) for sample in case["samples"]]
    last = case["samples"][-1]
    assert means[-1] == (last["expect_mean"] if "expect_mean" in last else fmean(last["expect_kept"]))


def scheduled_decision(case):
    spec = settings(minReplicas=case["min"], maxReplicas=case["max"], schedules=case["schedules"])
    at = datetime.fromisoformat(case["at"]).timestamp()
    return Scaler(spec).decide(observe(serving=case.get("current", 1), unix_seconds=at))


def aibrix_schedule(case):
    expected = case["expect_min"], case["expect_max"], case["expect_active"] or ""
    assert scheduled_decision(case).bounds[:3] == expected


def aibrix_bounds(case):
    assert scheduled_decision(case).units == case["expect_replicas"]


def hpa_average(case):
    total = case["total"] if "total" in case else sum(pod["value"] for pod in case["pods"])
    seen = observe({INFLIGHT: total}, serving=case["current"], targets={INFLIGHT: case["target"]})
    assert Hpa().recommend(seen).units == case["expect_replicas"]


def hpa_rate_limit(case):
    parameters = HpaParameters.parse({"scaleUp": case["scale_up"], "scaleDown": case["scale_down"]})
    changes = [(event["age_s"], event["change"]) for event in case["events"]]
    limited = rate_limited(parameters, case["current"], case["desired"], changes)
    assert min(max(limited, case["min"]), case["max"]) == case["expect_replicas"]


def hpa_policy_limit(case):
    growing = case["direction"] == "up"
    parameters = HpaParameters.parse({"scaleUp" if growing else "scaleDown": case["rules"]})
    assert rate_limited(parameters, case["current"], 10**6 if growing else 0, []) == case["expect_limit"]


def hpa_stabilize(case):
    no_limit = [{"type": "Pods", "value": 10**6, "periodSeconds": 1}]
    windows = {
        "scaleUp": case.get("up_window_s", 0),
        "scaleDown": case.get("down_window_s", case.get("window_s")),
    }
    rules = {
        key: {"stabilizationWindowSeconds": seconds, "policies": no_limit} for key, seconds in windows.items()
    }
    policy = Hpa(HpaParameters.parse({"tolerance": 0, **rules}))
    for entry in [*case["history"], {"age_s": 0, "replicas": case["desired"]}]:
        seen = observe(
            {INFLIGHT: entry["replicas"]},
            time_seconds=-entry["age_s"],
            serving=case.get("current", 100),
            targets={INFLIGHT: 1},
        )
        units = policy.recommend(seen).units
    assert units == case["expect_replicas"]


CHECKS = {
    ("knative-kpa", "decision"): knative_decision,
    ("knative-kpa", "startup"): knative_startup,
    ("knative-kpa", "rolling_max"): knative_rolling_max,
    ("aibrix", "apa"): aibrix_apa,
    ("aibrix", "apa_multi"): aibrix_apa_multi,
    ("aibrix", "window"): aibrix_window,
    ("aibrix", "schedule"): aibrix_schedule,
    ("aibrix", "bounds"): aibrix_bounds,
    ("k8s-hpa", "pods_average"): hpa_average,
    ("k8s-hpa", "total_average"): hpa_average,
    ("k8s-hpa", "rate_limit"): hpa_rate_limit,
    ("k8s-hpa", "policy_limit"): hpa_policy_limit,
    ("k8s-hpa", "stabilize"): hpa_stabilize,
    ("k8s-hpa", "stabilize_no_behavior"): hpa_stabilize,
}


@pytest.mark.parametrize(("check", "case"), applicable_cases())
def test_an_upstream_case_gives_the_upstream_answer(check, case):
    check(case)


@needs_shared_data
@pytest.mark.parametrize("name", DEPARTURES)
def test_every_departure_names_a_real_case(name):
    assert DEPARTURES[name].keys() <= {case[key] for case in load(name) for key in ("kind", "source")}


@pytest.mark.parametrize("series", shared_files("vectors/knative-runs/*.csv"))
def test_kpa_recommends_what_real_knative_did_on_every_row(series):
    config = json.loads(series.with_suffix(".json").read_text())
    parameters = {
        "stableWindow": config["stable_window_s"],
        "panicWindow": config["panic_window_s"],
        "panicThreshold": config["panic_threshold"],
        "maxScaleUpRate": config["max_up_rate"],
        "maxScaleDownRate": config["max_down_rate"],
        "scaleDownDelay": config["scale_down_delay_s"],
    }
    scaler = Scaler(settings(target=config["target"], parameters=parameters))
    rows = [
        {key: float(value) for key, value in row.items()}
        for row in csv.DictReader(series.read_text().split())
    ]
    recommended = [
        scaler.decide(
            observe(
                {INFLIGHT: row[INFLIGHT]},
                time_seconds=row["t"],
                serving=int(row["ready"]),
                starting=int(row["replicas"] - row["ready"]),
            )
        ).recommended_units
        for row in rows
    ]
    assert recommended == [row["knative_recommends"] for row in rows]
