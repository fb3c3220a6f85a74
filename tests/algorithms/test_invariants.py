import pytest
from hypothesis import given
from hypothesis import strategies as st

from algorithms import Observation, Rule, Scaler, Unit, UnitState
from algorithms.testing import observe
from tests.support.fleet import INFLIGHT, Fleet, settings

pytestmark = pytest.mark.parametrize("policy", ["kpa", "apa", "hpa"])

loads = st.floats(0, 600)
any_units = st.lists(
    st.builds(
        Unit,
        name=st.sampled_from("abcdefgh"),
        state=st.sampled_from(UnitState),
        age_seconds=st.floats(),
        signals=st.dictionaries(st.sampled_from([INFLIGHT, "generation_token_rate"]), st.floats()),
        replaceable=st.booleans(),
    ),
    max_size=6,
)


@given(
    low=st.integers(1, 4),
    span=st.integers(0, 6),
    target=st.floats(1e-9, 1e300),
    ticks=st.lists(
        st.tuples(st.floats(0, 500), st.integers(1, 20), any_units, st.none() | st.floats()), max_size=4
    ),
)
def test_any_floats_in_any_fleet_give_a_count_within_bounds(policy, low, span, target, ticks):
    scaler, now = Scaler(settings(policy, target=target, minReplicas=low, maxReplicas=low + span)), 0
    for gap, requested, units, waiting in ticks:
        now += gap
        decision = scaler.decide(Observation.of(now, requested, units, front_door_waiting=waiting))
        assert low <= decision.units <= low + span
        assert not decision.policy_error


@given(start=st.integers(1, 50), load=loads, cold_start=st.sampled_from([0, 90, 400]))
def test_constant_load_ends_in_a_constant_count_that_carries_it(policy, start, load, cold_start):
    fleet = Fleet(settings(policy, maxReplicas=100), start, cold_start=cold_start, tick=60)
    fleet.run(4200, load)
    assert len(fleet.run(1200, load)) == 1
    assert load / 10 / 1.1 - 1e-6 <= fleet.count <= load / 10 / 0.9 + 1


@given(units=st.integers(1, 30), history=st.lists(st.tuples(loads, loads), min_size=1, max_size=12))
def test_more_load_never_means_fewer_units(policy, units, history):
    lighter, heavier = Scaler(settings(policy)), Scaler(settings(policy))
    for tick, (load, extra) in enumerate(history):
        fleet = {"serving": units, "time_seconds": tick * 45}
        fewer = lighter.decide(observe({INFLIGHT: load}, **fleet)).units
        assert heavier.decide(observe({INFLIGHT: load + extra}, **fleet)).units >= fewer


@given(
    history=st.lists(loads, max_size=5),
    units=st.integers(1, 30),
    unknown=st.sampled_from([{}, {INFLIGHT: float("nan")}, {INFLIGHT: -1}, {INFLIGHT: float("inf")}]),
)
def test_unknown_data_never_shrinks_the_fleet(policy, history, units, unknown):
    scaler = Scaler(settings(policy))
    for tick, load in enumerate(history):
        scaler.decide(observe({INFLIGHT: load}, serving=units, time_seconds=tick * 400))
    for now in range(2000, 6000, 400):
        decision = scaler.decide(observe(unknown, serving=units, time_seconds=now))
        assert (decision.units, decision.rule) == (units, Rule.MISSING_DATA)


@pytest.mark.parametrize(("before", "load"), [(500, 0.1), (0, 300), (333.3, 70), (41, 599)])
def test_intervals_of_one_two_and_ten_seconds_agree(policy, load, before):
    parameters = {"kpa": {}, "apa": {"upTolerance": 0, "downTolerance": 0}, "hpa": {"tolerance": 0}}[policy]
    counts = set()
    for tick in (1, 2, 10):
        scaler = Scaler(
            settings(policy, parameters=parameters | ({} if policy == "hpa" else {"scaleDownDelay": 0}))
        )
        for now in range(-20, 80, tick):
            decision = scaler.decide(
                observe({INFLIGHT: before if now < 0 else load}, serving=40, time_seconds=now)
            )
        counts.add(decision.recommended_units)
    assert len(counts) == 1
