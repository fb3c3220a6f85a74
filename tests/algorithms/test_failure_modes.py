"""Ways in which autoscalers have failed their users, under each target-tracking policy."""

import math

import pytest

from algorithms import InputError, Observation, Rule, Scaler, Unit, UnitState
from algorithms.testing import observe
from tests.support.fleet import INFLIGHT, Fleet, settings

pytestmark = pytest.mark.parametrize("policy", ["kpa", "apa", "hpa"])


def test_steady_demand_does_not_run_away_during_a_cold_start(policy):
    fleet = Fleet(settings(policy), 2, cold_start=300, tick=15)
    assert fleet.run(1800, 40) == [2, 4]


def test_a_twenty_minute_start_under_a_growing_backlog_follows_the_backlog_and_cancels_nothing(policy):
    fleet = Fleet(settings(policy), 2, cold_start=1200, tick=10)
    counts = fleet.run(1190, lambda now: 30 + now / 20)
    assert counts == sorted(counts)
    assert all(step.units <= math.ceil(step.observation.totals[INFLIGHT] / 10) for step in fleet.decisions)
    assert fleet.count >= 8
    assert fleet.last.observation.units_in(UnitState.STUCK) == 0
    fleet.run(3600, 30)
    assert fleet.count == 3
    assert fleet.last.observation.cold_start_seconds == 1200


def test_two_half_full_caches_are_not_squeezed_into_one(policy):
    fleet = Fleet(settings(policy, signal="kv_cache_usage", target=0.8), 2)
    assert fleet.run(1200, {"kv_cache_usage": 1.0}) == [2]


def test_a_rollouts_surge_never_enters_the_spec(policy):
    scaler = Scaler(settings(policy))
    units = [Unit(f"unit-{index}", UnitState.SERVING, 1e4, {INFLIGHT: 8}) for index in range(5)]
    assert {scaler.decide(Observation.of(now, 4, units)).units for now in range(0, 900, 10)} == {4}


def test_a_rollouts_dip_in_supply_causes_no_growth(policy):
    fleet = Fleet(settings(policy), 4)
    fleet.run(600, 40)
    fleet.replicas[3].state = UnitState.STARTING
    assert fleet.run(600, 40) == [4]


def test_an_outage_of_the_metrics_is_not_read_as_zero_then_or_afterwards(policy):
    fleet = Fleet(settings(policy), 8)
    fleet.run(600, 80)
    assert fleet.run(2400, None) == [8]
    assert fleet.last.rule is Rule.MISSING_DATA
    assert fleet.last.observation.units_in(UnitState.STUCK) == 0
    assert fleet.run(600, 80) == [8]


def test_one_hung_unit_does_not_delay_growth_by_a_tick(policy):
    assert Scaler(settings(policy)).decide(observe({INFLIGHT: 180}, serving=9, silent=1)).units == 18


def test_an_idle_fleet_goes_to_the_minimum_after_the_delay(policy):
    fleet = Fleet(settings(policy), 7)
    fleet.run(600, 70)
    assert fleet.run(290, 0) == [7]
    fleet.run(1200, 0)
    assert fleet.count == 1


def test_a_restart_in_a_lull_shrinks_nothing_but_may_grow_at_once(policy):
    assert Fleet(settings(policy), 10).run(298, 5) == [10]
    assert Fleet(settings(policy), 10).run(2, 150) == [10, 15]


def test_a_target_is_a_quantity_above_zero(policy):
    assert settings(policy, target="100m").metrics[0].target == 0.1
    for bad in ("0", "abc", -1, "NaN", math.inf, True):
        with pytest.raises(InputError, match=r"^metrics\[0\]\.target: "):
            settings(policy, target=bad)


def test_a_pause_writes_nothing_and_resuming_starts_from_the_count_set_by_hand(policy):
    fleet = Fleet(settings(policy, paused=True), 6)
    assert fleet.run(20, 120) == [6]
    assert (fleet.last.rule, fleet.last.wanted_units) == (Rule.PAUSED, 12)
    fleet.resize(9)
    assert fleet.run(600, 90) == [9]
    fleet.scaler.reconfigure(settings(policy))
    assert fleet.run(600, 90) == [9]


def test_a_decision_says_what_was_read_what_was_wanted_and_what_limited_it(policy):
    decision = Scaler(settings(policy, maxReplicas=6)).decide(observe({INFLIGHT: 75}, serving=5))
    assert (decision.recommended_units, decision.units, decision.rule) == (8, 6, Rule.MAX_REPLICAS)
    assert decision.reason.startswith(f"{policy} wants 8 (requests_inflight ")
    assert " 75" in decision.reason
    assert decision.reason.endswith("the maximum: 6")
