"""The scale-down step on a virtual clock, over objects that its patches really change."""

import asyncio
from types import SimpleNamespace

import pytest

from algorithms import Decision, Observation, Rule, Unit, UnitState
from algorithms.schedules import Bounds
from autoscaler.cluster import Problem
from autoscaler.controller.outcome import Outcome
from autoscaler.controller.scale_down import ScaleDown
from autoscaler.kube.api import ApiError
from autoscaler.resource import AutoscalerSpec
from autoscaler.sources.base import Readings, UnitReading
from autoscaler.workloads import describe
from tests.support.objects import NOW, ListedCluster, autoscaler, pod, template, workload

LABEL = "unitscale.dev/serving"
COST = "controller.kubernetes.io/pod-deletion-cost"
ALL = [0, 1, 2, 3]


class Scene:
    """Four units, llm-0 to llm-3. `loads` are their requests in flight, or the error of a silent one."""

    def __init__(self, kind, loads=(5, 5, 5, 5), **spec):
        owner, labels = ("llm-abc", {"pod-template-hash": "abc"}) if kind == "Deployment" else ("llm", {})
        self.pods = [pod(f"llm-{i}", {"app": "llm", **labels}, owner=owner, annotations={}) for i in ALL]
        selector = {"matchLabels": {"app": "llm"}}
        self.workload = workload(kind, {"replicas": 4, "selector": selector, "template": template()})
        self.spec = AutoscalerSpec.parse(autoscaler(self.workload, **{"routing": {}, **spec})["spec"])
        self.view = ListedCluster([self.workload, *self.pods])
        self.loads, self.stuck, self.now, self.reading_age = dict(enumerate(loads)), set(), 0.0, 0.0
        self.events, self.patches, self.refusal, self.request_seconds = [], 0, None, None
        self.restart()
        self.tick(4)

    def restart(self, name="scaler"):
        services = SimpleNamespace(api=self, cache=self.view, background=set())
        self.step = ScaleDown(services, "default", name, self.spec)

    async def write(self, method, path, body, content_type):
        self.patches += 1
        if self.refusal:
            raise self.refusal
        metadata = self.pods[int(path[-1])]["metadata"]
        for section in body["metadata"].keys() - {"uid"}:
            merged = metadata[section] | body["metadata"][section]
            metadata[section] = {key: value for key, value in merged.items() if value is not None}

    def tick(self, wanted, times=1, rule=Rule.POLICY):
        """Returns the count, after `times` ticks of two seconds."""
        for _ in range(times):
            self.now += 2
            fleet = describe(self.view, "default", self.spec, NOW)
            readings = {member.name: self._reading(int(member.name[-1])) for member in fleet.members}
            units = [self._unit(member, readings[member.name]) for member in fleet.members]
            observation = Observation.of(self.now, fleet.requested_units, units)
            decision = Decision(observation, wanted, wanted, wanted, rule, "", Bounds(1, 8))
            outcome = Outcome(fleet=fleet)
            self.step.check_label(fleet)
            seen = Readings(readings, mean_request_seconds=self.request_seconds)
            self.workload["spec"]["replicas"] = asyncio.run(
                self.step.prepare(decision, fleet, seen, outcome)
            ).units
            self.conditions = {condition.type: condition for condition in outcome.more_conditions}
            self.events += [event.reason for event in outcome.events]
        return self.workload["spec"]["replicas"]

    def _reading(self, index):
        if isinstance(load := self.loads[index], str):
            return UnitReading({}, answered=False, error=load)
        return UnitReading({"requests_inflight": load}, True, self.reading_age)

    def _unit(self, member, reading):
        state = (
            UnitState.SILENT if member.state is UnitState.SERVING and not reading.answered else member.state
        )
        return Unit(
            member.name, UnitState.STUCK if int(member.name[-1]) in self.stuck else state, 0, reading.signals
        )

    def remove(self, index):
        self.pods[index]["metadata"]["deletionTimestamp"] = "2027-01-01T00:00:00Z"

    @property
    def labelled(self):
        return [index for index in ALL if LABEL in self.pods[index]["metadata"]["labels"]]

    @property
    def annotations(self):
        return {index: found for index in ALL if (found := self.pods[index]["metadata"]["annotations"])}

    @property
    def next_to_go(self):
        return int(describe(self.view, "default", self.spec, NOW).members[-1].name[-1])


def test_at_rest_nothing_is_written():
    scene = Scene("Deployment")
    assert (scene.labelled, scene.patches) == (ALL, 4)
    scene.tick(4, times=5)
    assert scene.patches == 4


def test_where_the_kind_cannot_be_steered_the_unit_that_will_go_is_drained_however_busy():
    scene = Scene("StatefulSet", (0, 0, 0, 9))
    assert (scene.tick(3, times=20), scene.labelled) == (4, [0, 1, 2])
    scene.loads[3] = 0
    assert scene.tick(3) == 3


def test_an_empty_reading_counts_only_if_it_was_taken_after_the_routers_had_time():
    scene = Scene("StatefulSet", (5, 5, 5, 0), drain={"settle": "5s"})
    assert [scene.tick(3) for _ in range(5)] == [4, 4, 4, 4, 3]
    scene = Scene("StatefulSet", (5, 5, 5, 0), drain={"settle": "5s"})
    scene.reading_age = 30
    assert scene.tick(3, times=15) == 4


def test_a_unit_that_falls_silent_in_mid_drain_is_not_taken_for_empty():
    scene = Scene("StatefulSet", drain={"timeout": "1m"})
    scene.tick(3)
    scene.loads[3] = "connection refused on port 8000"
    assert (scene.tick(3, times=29), scene.tick(3)) == (4, 3)
    assert scene.events == ["DrainStarted", "DrainTimedOut"]


def test_each_unit_goes_as_it_empties_where_the_order_allows():
    steered, ordered = Scene("Deployment", (1, 2, 8, 9)), Scene("StatefulSet")
    steered.tick(2, times=5)
    steered.loads |= {1: 0, 2: 0}  # A drain that has begun is not moved to a unit that has become emptier.
    assert (steered.tick(2), steered.next_to_go, steered.labelled) == (3, 1, [2, 3])
    ordered.loads[2] = 0
    assert ordered.tick(2, times=9) == 4


def test_a_stuck_unit_goes_first_and_is_not_waited_for():
    scene = Scene("Deployment", (0, 9, 0, 0))
    scene.stuck = {1}
    scene.tick(4)
    assert (scene.next_to_go, scene.tick(3)) == (1, 3)


def test_a_users_own_deletion_cost_is_respected_and_given_back():
    scene = Scene("Deployment", (0, 5, 9, 9))
    for index, cost in enumerate(("100", "7", "7", "7")):
        scene.pods[index]["metadata"]["annotations"] = {COST: cost}
    before = scene.annotations
    scene.tick(3, times=2)
    assert (scene.next_to_go, scene.labelled) == (1, [0, 2, 3])
    scene.restart()
    scene.tick(4)
    assert (scene.annotations, scene.labelled) == (before, ALL)


def test_a_wrong_guess_is_undone_and_said():
    scene = Scene("Deployment", (5, 0, 5, 5))
    assert (scene.tick(3, times=6), scene.labelled) == (3, [0, 2, 3])
    scene.remove(2)
    scene.tick(3)
    assert (scene.labelled, scene.annotations) == ([0, 1, 3], {})
    assert (
        scene.conditions["ScaleDownSafe"].message == "llm-2 went instead of llm-1, which is back in service"
    )
    assert scene.events == ["DrainStarted", "WrongGuess"]


def test_a_unit_that_the_workload_never_removes_goes_back_into_service():
    scene = Scene("StatefulSet", (5, 5, 5, 0))
    assert (scene.tick(3, times=20), scene.labelled) == (3, [0, 1, 2])
    scene.tick(3, times=20)
    assert (scene.labelled, scene.events) == (ALL, ["DrainStarted", "NotRemoved"])


def test_a_rollout_ends_a_drain_and_holds_the_count_for_at_most_the_timeout():
    scene = Scene("StatefulSet", drain={"timeout": "1m"})
    scene.tick(3)
    scene.workload["status"] = {"currentRevision": "a", "updateRevision": "b"}
    assert (scene.tick(3, times=30), scene.labelled) == (4, ALL)
    assert scene.tick(3) == 3


def test_an_autoscaler_that_stands_aside_leaves_the_drain_of_the_one_in_charge_alone():
    scene = Scene("Deployment", (5, 1, 5, 5))
    scene.tick(3)
    marks = scene.annotations
    scene.restart("shadow")
    scene.tick(4, rule=Rule.PAUSED)
    assert (scene.annotations, scene.labelled) == (marks, [0, 2, 3])
    scene.restart("scaler")
    scene.tick(4, rule=Rule.PAUSED)
    assert (scene.annotations, scene.labelled) == ({}, ALL)


@pytest.mark.parametrize(
    ("silent", "labelled"), [([0], [1, 2, 3]), ([0, 1], [2, 3]), ([0, 1, 2], ALL), (ALL, ALL)]
)
def test_silent_units_lose_the_label_unless_they_are_the_majority(silent, labelled):
    scene = Scene("Deployment")
    scene.loads |= dict.fromkeys(silent, "timed out")
    scene.tick(4, times=50)
    assert scene.labelled == labelled


def test_a_restart_unlabels_no_unit_whose_first_page_is_slow():
    scene = Scene("Deployment")
    scene.restart()
    scene.loads[0] = "llm-0: has not answered yet"
    scene.tick(4, times=13)
    assert scene.labelled == ALL


def test_when_an_outage_outlasts_every_labelled_pod_ready_ones_are_labelled_unless_they_do_not_listen():
    scene = Scene("Deployment", ["timed out"] * 3 + ["connection refused on port 8000"])
    scene.tick(4, times=20)
    assert scene.labelled == []
    scene.tick(4, times=20)
    assert scene.labelled == [0, 1, 2]


def test_without_the_right_to_steer_it_scales_down_at_once_says_so_and_does_not_keep_trying():
    scene = Scene("Deployment", routing=None)
    scene.refusal = ApiError(403, "pods is forbidden")
    assert (scene.tick(3), scene.tick(2), scene.patches) == (3, 2, 1)
    assert "the workload's choice, as pods is forbidden" in scene.conditions["ScaleDownSafe"].message


def test_a_label_that_means_something_else_is_refused():
    with pytest.raises(Problem, match="selects its own pods"):
        Scene("Deployment", routing={"label": "pod-template-hash"})
    scene = Scene("Deployment")
    scene.pods[0]["metadata"]["labels"][LABEL] = "blue"
    with pytest.raises(Problem, match="llm-0 already has it"):
        scene.tick(4)


def test_the_shortest_grace_of_any_pod_is_held_against_the_requests_observed():
    scene = Scene("Deployment", routing=None)
    scene.request_seconds = 20
    scene.tick(4)
    assert scene.conditions["ScaleDownSafe"].holds
    scene.pods[2]["spec"]["terminationGracePeriodSeconds"] = 5
    scene.tick(4)
    assert "take 20s on average, and pod llm-2 has 5s of grace" in scene.conditions["ScaleDownSafe"].message


def test_drain_alone_drains_as_routing_alone_does():
    scene = Scene("StatefulSet", routing=None, drain={"timeout": "1m"})
    assert (scene.tick(3), scene.labelled) == (4, [0, 1, 2])
    assert "routing" not in scene.spec.as_written()


def test_routing_alone_gives_the_simulator_the_drain_that_the_controller_uses():
    assert Scene("StatefulSet").spec.drain.timeout_seconds == 600
