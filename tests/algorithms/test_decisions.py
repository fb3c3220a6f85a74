"""What a policy is shown, and what a Decision says."""

import math

import pytest

from algorithms import Histogram, Observation, Policy, Recommendation, Rule, Scaler, Slo, Unit, UnitState
from algorithms.testing import observe
from tests.support.fleet import INFLIGHT, settings

TO_ZERO = {"minReplicas": 0, "scaleToZero": {"wakeOn": {"selector": {"app": "gateway"}}}}
ALL_DAY = {"name": "launch", "startTime": "00:00", "endTime": "24:00", "minReplicas": 3}
SERVING = Unit("a", UnitState.SERVING, 1e4, {INFLIGHT: 5})
BROKEN = Unit("b", UnitState.STUCK, replaceable=True)


def test_a_policy_is_shown_what_was_read_and_what_was_asked_for():
    ttft, tpot, request_tpot = (Histogram((math.inf,), (1,), seconds) for seconds in (1, 2, 3))
    given = {"ttft": ttft, "tpot": tpot, "request_tpot": request_tpot, "unix_seconds": 7, "conflict": "HPA/a"}
    spec = settings(
        slo={"ttft": "1s", "tpot": "50ms", "attainment": 0.9},
        pipeline={"name": "chat", "role": "decode"},
        interval="5s",
    )
    shown = []
    Scaler(spec, lambda seen: shown.append(seen)).decide(Observation.of(0, 1, [SERVING], **given))
    [seen] = shown
    assert {name: getattr(seen, name) for name in given} == given
    assert (seen.slo, seen.role, seen.interval_seconds) == (Slo(1, 0.05, 0.9), "decode", 5)
    assert seen.targets == {INFLIGHT: 10}


@pytest.mark.parametrize(
    ("fleet", "waiting", "total"),
    [
        ({"serving": 0}, 0, 0),  # With no engine up, the front door is the whole demand.
        ({"serving": 0, "starting": 1}, 3, 3),
        ({"serving": 0, "silent": 1}, 1, 1),
        ({"serving": 0, "silent": 1}, 0, None),
        ({"serving": 0}, None, None),
    ],
)
def test_the_front_door_gives_a_total_unless_it_is_empty_and_engines_are_unread(fleet, waiting, total):
    totals = observe(**fleet, front_door_waiting=waiting).totals
    assert (totals.get(INFLIGHT), totals.get("requests_waiting")) == (total, total)


@pytest.mark.parametrize("waiting", [math.nan, math.inf, -1])
def test_a_nonsensical_queue_is_an_unread_front_door(waiting):
    seen = observe({INFLIGHT: 5}, front_door_waiting=waiting)
    assert (seen.front_door_waiting, seen.totals) == (None, {INFLIGHT: 5})


@pytest.mark.parametrize(
    ("fields", "seen", "wanted", "rule", "story"),
    [
        ({}, observe({INFLIGHT: 5}), 2, Rule.POLICY, ""),
        ({}, observe({INFLIGHT: 5}), 0, Rule.MIN_REPLICAS, "the minimum: 1"),
        ({"schedules": [ALL_DAY]}, observe(), 1, Rule.MIN_REPLICAS, "the minimum under schedule launch: 3"),
        ({}, observe({INFLIGHT: 5}), 99, Rule.MAX_REPLICAS, "the maximum: 50"),
        ({"paused": True}, observe(), 2, Rule.PAUSED, "paused, so nothing is written"),
        ({}, observe(serving=0), 1, Rule.SWITCHED_OFF, "someone set the workload to 0, where it stays: 0"),
        ({}, observe(serving=2), 1, Rule.MISSING_DATA, f"no shrinking while {INFLIGHT} is missing: 2"),
        (
            {"metrics": [], "slo": {"ttft": 1}},
            observe(serving=2),
            1,
            Rule.MISSING_DATA,
            "no shrinking without any reading: 2",
        ),
        (
            {},
            observe({INFLIGHT: 5}, serving=2),
            1,
            Rule.WARMING_UP,
            "no shrinking until 1m of history is in: 2",
        ),
        (
            {},
            observe({INFLIGHT: 5}, serving=2, silent=1),
            2,
            Rule.SILENT_UNITS,
            "1 unread lately, taken to be on target: 3",
        ),
        ({}, Observation.of(0, 2, [SERVING, BROKEN]), 2, Rule.STUCK_UNITS, "with stuck units replaced: 3"),
        (
            {},
            Observation.of(0, 2, [BROKEN, SERVING]),
            1,
            Rule.REMOVAL_ORDER,
            "the workload would remove a working unit before a broken one: 2",
        ),
        (
            TO_ZERO,
            observe(serving=0, front_door_waiting=1),
            0,
            Rule.WAKE,
            "requests wait at the front door: 1",
        ),
        (TO_ZERO, observe(front_door_waiting=0), 0, Rule.NOT_IDLE, "not idle for long enough: 1"),
        (
            TO_ZERO,
            observe(serving=0, pipeline_awake=True),
            0,
            Rule.WAKE,
            "another stage of the pipeline has work: 1",
        ),
    ],
)
def test_a_decision_names_the_rule_that_changed_the_count(fields, seen, wanted, rule, story):
    decision = Scaler(settings(**fields), lambda observation: Recommendation(wanted, "so")).decide(seen)
    assert (decision.rule, decision.recommended_units, decision.policy_error) == (rule, wanted, "")
    assert decision.reason == "; ".join(filter(None, [f"kpa wants {wanted} (so)", story]))


def test_a_workload_that_cannot_go_to_zero_keeps_its_pipeline_awake():
    assert Scaler(settings()).decide(observe({INFLIGHT: 0})).awake is True


def test_a_policy_that_cannot_tell_says_why():
    assert Scaler(settings()).decide(observe()).reason == f"kpa cannot tell: no reading of {INFLIGHT}"


class Careless(Policy):
    def recommend(self, observation):
        return 3

    def snapshot(self):
        raise KeyError


def test_the_author_of_a_policy_is_told_what_was_wrong_with_its_answer():
    assert "returned 3, not a Recommendation" in Scaler(settings(), Careless).decide(observe()).policy_error
    error = Scaler(settings(), lambda observation: 2.5).decide(observe()).policy_error
    assert "recommended 2.5 units, not a whole number" in error


def test_a_failed_policy_holds_the_count_while_units_are_unread_too():
    scaler = Scaler(settings(), Careless)
    for now, silent in ((0, 1), (2, 0)):
        seen = observe({INFLIGHT: 5}, time_seconds=now, serving=4 - silent, silent=silent)
        assert scaler.decide(seen).units == 4


def test_a_vast_answer_is_cut_to_what_the_status_can_hold():
    decision = Scaler(settings(), lambda observation: Recommendation(10**30, "x" * 9999)).decide(observe())
    assert (decision.recommended_units, decision.units) == (2**31 - 1, 50)
    assert len(decision.reason) < 1000


def test_a_policy_that_cannot_be_saved_does_not_lose_the_cold_starts():
    scaler = Scaler(settings(), Careless)
    assert scaler.restore({"version": 1, "coldStartSeconds": [90.26], "policy": "kpa"})
    assert scaler.snapshot() == {"version": 1, "coldStartSeconds": [90.3], "policy": "kpa"}


@pytest.mark.parametrize("snapshot", [{}, {"version": 2, "coldStartSeconds": [], "policy": "kpa"}])
def test_a_snapshot_that_is_damaged_or_from_a_later_version_is_reported_as_skipped(snapshot):
    assert Scaler(settings()).restore(snapshot) is False


def test_a_failed_policy_is_named_as_the_rule_whatever_the_removal_order():
    decision = Scaler(settings(), Careless).decide(Observation.of(0, 2, [BROKEN, SERVING]))
    assert (decision.units, decision.rule) == (2, Rule.POLICY_FAILED)
