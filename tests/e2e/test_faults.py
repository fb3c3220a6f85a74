"""Faults around a busy fleet: no wrong scale-down, no crash, a true status, and recovery with no restart."""

import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.cluster import assert_stays, wait_until
from tests.support.operating import NAME, BusyFleet, assert_unharmed, installed_policy, metric, probe
from tests.support.together import Together

together = Together("scene")

# Longer than the window and the scale-down delay, so a fault that was read as idleness would show.
HOLD_SECONDS = 6
YEAR_SECONDS = 365 * 86_400

CAUSES = {
    "hang": "answer",
    "drip": "answer",
    "refuse": "refused",
    "redirect": "redirected",
    "cut-off": "cut off",
    "error": "HTTP 500",
    "html": "HTML",
    "nan": "",
    "endless": "larger than",
    "bomb": "larger than",
}

RAISES = """
import os
from algorithms.policies.kpa import Kpa

class Plugin(Kpa):
    def recommend(self, observation):
        if os.path.exists(f"{os.path.dirname(__file__)}/raise"):
            raise ZeroDivisionError("the plug-in's own mistake")
        return super().recommend(observation)
"""

# Moves the wall clock of one process by the seconds in a file. The steady clock is left alone.
SHIFTED_CLOCK = """
import datetime, pathlib, time

real_time, real_datetime = time.time, datetime.datetime
time.time = lambda: real_time() + float(pathlib.Path(__file__).with_name("shift").read_text())

class AnyDatetime(type):
    def __instancecheck__(cls, value):
        return isinstance(value, real_datetime)

class Shifted(real_datetime, metaclass=AnyDatetime):
    @classmethod
    def now(cls, tz=None):
        return real_datetime.fromtimestamp(time.time(), tz)

import pydantic_core, zoneinfo  # They bind to the real class.
datetime.datetime = Shifted
"""


@pytest.fixture(scope="module")
def scene(module_cluster, tmp_path_factory):
    """One controller behind one proxy has most of the faults at once. None may disturb another's fleet."""
    directory, proxy = tmp_path_factory.mktemp("plugin"), module_cluster.start_proxy()
    names = [f"fault-{index}" for index in range(len(CAUSES) + 6)]
    environment = {
        "UNITSCALE_NAMESPACES": ",".join(names),
        "UNITSCALE_SCRAPE_TIMEOUT": "4s",
        **installed_policy(directory, "brittle", RAISES),
    }
    controller = module_cluster.start_controller(environment=environment, proxy=proxy)

    def busy_fleet(**spec):
        fleet = BusyFleet(module_cluster, name=names.pop(), **spec)
        fleet.wait_until_settled(2)
        return fleet

    return SimpleNamespace(
        cluster=module_cluster, controller=controller, proxy=proxy, directory=directory, busy_fleet=busy_fleet
    )


def assert_recovers(fleet, controller, *, units=3, writes=1):
    fleet.wait_until_settled(units)
    assert fleet.writes() == writes
    assert_unharmed(controller)


@together.each(list(CAUSES))
def test_a_fleet_whose_engines_misbehave_is_held_and_the_status_says_why(scene, fault):
    fleet = scene.busy_fleet()
    for pod in fleet.pods:
        fleet.namespace.set_fault(pod, fault)

    wait_until(lambda: fleet.condition("MetricsAvailable")["status"], "False")
    assert_stays(fleet.writes, 0, HOLD_SECONDS)
    assert fleet.condition("MetricsAvailable")["status"] == "False"
    wait_until(lambda: CAUSES[fault] in fleet.condition("MetricsAvailable")["message"])

    for pod in fleet.pods:
        fleet.namespace.set_fault(pod, "")
    fleet.wait_until_settled(2)
    fleet.namespace.pin_total(requests_inflight=12)
    assert_recovers(fleet, scene.controller)


@together.each([409, 429, 500])
def test_a_refused_write_is_reported_and_made_later(scene, code):
    fleet = scene.busy_fleet()
    here = f"/namespaces/{fleet.namespace.name}/"
    scene.proxy.refuse_writes(code, f"{here}deployments", times=40 if code == 409 else 5)
    scene.proxy.refuse_writes(code, f"{here}unitautoscalers", times=1)
    scene.proxy.refuse_writes(code, f"{here}events", times=1)

    fleet.add_load()
    wait_until(lambda: fleet.condition()["reason"], "ScaleFailed")

    assert_recovers(fleet, scene.controller)
    assert [entry["toUnits"] for entry in fleet.status()["history"]] == [3]


@together
def test_a_target_that_is_deleted_and_made_again_is_picked_up(scene):
    fleet = scene.busy_fleet()
    fleet.namespace.delete("Deployment", NAME)
    wait_until(lambda: fleet.condition()["reason"], "TargetNotFound")
    assert "desiredUnits" not in fleet.status()

    fleet.namespace.pin_total(requests_inflight=12)
    fleet.namespace.apply(fleet.workload)
    assert_recovers(fleet, scene.controller)


@together
def test_a_policy_that_raises_holds_its_own_fleet_and_no_other(scene):
    fleet, neighbour = scene.busy_fleet(policy={"name": "brittle"}), scene.busy_fleet()
    (scene.directory / "raise").touch()
    wait_until(lambda: "the plug-in's own mistake" in fleet.condition()["message"])

    fleet.add_load(2)
    neighbour.add_load()
    assert_recovers(neighbour, scene.controller)
    assert (fleet.writes(), fleet.condition()["reason"]) == (0, "PolicyFailed")

    (scene.directory / "raise").unlink()
    wait_until(lambda: fleet.replicas() > 2 and fleet.condition()["status"] == "True")


@together
def test_watches_that_expire_or_die_in_silence_are_replaced(scene):
    fleet, proxy = BusyFleet(scene.cluster), scene.cluster.start_proxy()
    environment = {"UNITSCALE_WATCH_TIMEOUT": "4s", **fleet.only_here}
    controller = scene.cluster.start_controller(environment=environment, proxy=proxy)
    fleet.wait_until_settled(2)

    def harm_three_watches_at_once(harm):
        for _ in range(10):
            if harm() >= 3:
                return
            time.sleep(1.3)  # They were caught between two renewals.
        pytest.fail("there were never three watches open")

    harm_three_watches_at_once(proxy.expire_watches)
    fleet.add_load()
    assert_recovers(fleet, controller)

    harm_three_watches_at_once(proxy.freeze_watches)
    fleet.add_load()
    assert_recovers(fleet, controller, units=4, writes=2)


@together
def test_the_wall_clock_jumping_a_year_either_way_stops_nothing(scene):
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)

        def shift(seconds):
            (directory / "next").write_text(str(seconds))
            (directory / "next").replace(directory / "shift")

        shift(0)
        (directory / "sitecustomize.py").write_text(SHIFTED_CLOCK)
        fleet = BusyFleet(scene.cluster)
        environment = {"PYTHONPATH": name, "UNITSCALE_LEADER_ELECTION": "true", **fleet.only_here}
        controller = scene.cluster.start_controller(environment=environment)
        fleet.wait_until_settled(2)

        for writes, seconds in enumerate((YEAR_SECONDS, -YEAR_SECONDS), start=1):
            shift(seconds)
            fleet.add_load()
            assert_recovers(fleet, controller, units=2 + writes, writes=writes)

        assert controller.log().count("the wall clock jumped") == 2
        assert "no longer leading" not in controller.log()
        assert fleet.condition("UnitsHealthy")["status"] == "True"
        controller.stop()


def test_the_api_server_being_killed_holds_the_fleet_until_it_is_back(cluster):
    fleet = BusyFleet(cluster)
    environment = {"UNITSCALE_LEADER_ELECTION": "true", "UNITSCALE_LEASE_DURATION": "6s", **fleet.only_here}
    controller = cluster.start_controller(environment=environment)
    fleet.wait_until_settled(2)

    with cluster.api_server_killed():
        fleet.add_load()
        wait_until(lambda: metric(controller, "unitscale_leader"), 0)
        assert "no answer from the API server" in probe(controller, "/readyz")[1]
        assert_unharmed(controller)

    assert_recovers(fleet, controller)
    assert probe(controller, "/readyz")[0] == 200
