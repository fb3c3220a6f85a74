"""kpa, apa and hpa on their own, at the edges where a slip changes the count."""

import pytest

from algorithms.policies.apa import Apa
from algorithms.policies.hpa import Hpa
from algorithms.policies.kpa import Kpa
from algorithms.testing import observe
from tests.support.fleet import INFLIGHT

AT_ONCE = {"stabilizationWindowSeconds": 0}


def recommendations(policy_class, parameters, *ticks):
    """For ticks of (time, serving units, total), at a target of 10."""
    policy = policy_class(policy_class.parameters_model().parse(parameters))
    return [
        policy.recommend(observe({INFLIGHT: total}, time_seconds=now, serving=units, targets={INFLIGHT: 10}))
        for now, units, total in ticks
    ]


def counts(*arguments):
    return [each.units for each in recommendations(*arguments)]


@pytest.mark.parametrize("policy_class", [Kpa, Apa, Hpa])
def test_without_a_reading_a_policy_cannot_tell_and_names_the_metric(policy_class):
    assert policy_class().recommend(observe(targets={INFLIGHT: 10})) == (None, f"no reading of {INFLIGHT}")


def test_kpa_panics_at_the_threshold_and_keeps_its_peak_for_a_whole_stable_window():
    ticks = (0, 1, 0), (10, 1, 20), (20, 1, 0), (70, 1, 0), (71, 1, 0)
    assert counts(Kpa, {"scaleDownDelay": 0}, *ticks) == [0, 2, 2, 2, 0]


def test_kpa_starts_in_panic_when_it_finds_several_units():
    assert counts(Kpa, {"scaleDownDelay": 0}, (100, 8, 0), (160, 8, 0), (161, 8, 0)) == [8, 8, 4]


@pytest.mark.parametrize(("stable_window", "gap", "units"), [(60, 5.9, 5), (60, 6, 10), (4, 1, 10)])
def test_the_panic_window_is_a_tenth_of_the_stable_one_and_at_least_a_second(stable_window, gap, units):
    assert counts(Kpa, {"stableWindow": stable_window}, (0, 1, 0), (gap, 1, 100))[-1] == units


@pytest.mark.parametrize(("total", "units"), [(10.0000004, 1), (10.0000006, 2)])
def test_kpa_rounds_a_window_to_six_decimals(total, units):
    assert counts(Kpa, {}, (0, 1, total)) == [units]


def test_kpa_holds_a_peak_in_slots_of_two_seconds():
    parameters = {"stableWindow": 1, "scaleDownDelay": 10}
    assert counts(Kpa, parameters, (1, 1, 10), (9, 1, 0), (10, 1, 0)) == [1, 1, 0]


def test_kpa_says_why_it_departs_from_the_average():
    ticks = (0, 1, 10), (100, 8, 10), (200, 1, 50), (300, 1, 10)
    reasons = [each.reason for each in recommendations(Kpa, {"maxScaleUpRate": 3}, *ticks)]
    assert reasons == [
        "requests_inflight averages 10 in all, at a target of 10 a unit",
        "requests_inflight averages 10 in all, at a target of 10 a unit, rate-limited",
        "requests_inflight averages 50 in all, at a target of 10 a unit, in panic (lately 50); "
        "the scale-down delay holds 4",
        "requests_inflight averages 10 in all, at a target of 10 a unit; the scale-down delay holds 4",
    ]


@pytest.mark.parametrize(
    ("policy_class", "parameters"),
    [
        (Apa, {"upTolerance": 0.5, "downTolerance": 0.25}),
        (Hpa, {"scaleUp": {"tolerance": 0.5}, "scaleDown": {"tolerance": "250m"}}),
    ],
)
@pytest.mark.parametrize(("total", "units"), [(59, 6), (60, 8), (120, 8), (121, 13)])
def test_each_direction_has_its_own_tolerance_and_its_edge_is_inside(policy_class, parameters, total, units):
    assert counts(policy_class, parameters, (0, 8, total)) == [units]


def test_hpa_grows_by_four_units_or_doubles_every_fifteen_seconds():
    ticks = [(now, units, 1000) for now, units in ((50, 1), (52, 5), (64, 5), (65, 5), (79, 10), (80, 10))]
    assert counts(Hpa, {}, *ticks) == [5, 5, 5, 10, 10, 20]


def test_hpa_may_drop_every_unit_in_one_step_after_five_minutes():
    assert counts(Hpa, {}, (0, 40, 400), (299, 40, 0), (300, 40, 0)) == [40, 40, 0]


def test_hpa_counts_only_the_changes_that_were_made_against_its_rate():
    parameters = {"scaleUp": {"policies": [{"type": "Pods", "value": 4, "periodSeconds": 1800}]}}
    ticks = [(now, units, 1000) for now, units in ((2000, 2), (2002, 3), (3799, 3), (3800, 3))]
    assert counts(Hpa, parameters, *ticks) == [6, 6, 6, 7]


def test_hpa_shrinks_by_its_percentage_a_period():
    rules = AT_ONCE | {"policies": [{"type": "Percent", "value": 50, "periodSeconds": 60}]}
    assert counts(Hpa, {"scaleDown": rules}, (0, 400, 0), (59, 200, 0), (60, 200, 0)) == [200, 200, 100]


@pytest.mark.parametrize(("disabled", "expected"), [("scaleUp", [4, 1]), ("scaleDown", [8, 4])])
def test_a_disabled_direction_leaves_the_other_alone(disabled, expected):
    parameters = {"scaleDown": AT_ONCE, disabled: AT_ONCE | {"selectPolicy": "Disabled"}}
    assert counts(Hpa, parameters, (0, 4, 80), (0.5, 4, 10)) == expected


def test_hpa_says_whether_stabilization_or_the_rate_held_it():
    ticks = (0, 2, 20), (0.5, 2, 90), (20, 2, 10)
    assert [each.reason for each in recommendations(Hpa, {}, *ticks)] == [
        "requests_inflight is 20 in all, at a target of 10 a unit",
        "requests_inflight is 90 in all, at a target of 10 a unit; the rate policies allow 6",
        "requests_inflight is 10 in all, at a target of 10 a unit; stabilization makes 1 into 2",
    ]
