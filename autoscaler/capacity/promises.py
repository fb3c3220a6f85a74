"""Units that have been asked for and whose pods do not all have a node. Their room is spoken for."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from algorithms import UnitState
from algorithms.settings import MAX_UNITS
from autoscaler.capacity.inventory import Inventory
from autoscaler.capacity.needs import PodNeed
from autoscaler.cluster import JsonObject
from autoscaler.pods import Pod
from autoscaler.workloads.base import Fleet
from autoscaler.workloads.ray_cluster import NODE_TYPE_LABEL


class Promise(NamedTuple):
    """What one unit still lacks."""

    unplaced: Sequence[PodNeed]
    uncreated: Sequence[PodNeed]


class _UnitPods(NamedTuple):
    pods: Sequence[Pod]
    size: int


def _staying_units(fleet: Fleet) -> list[_UnitPods]:
    size = fleet.shape.pod_count if fleet.shape else 1
    if fleet.replica_hosts is not None:  # Serve replicas have a shape only if each has its own workers.
        workers = [pod for pod in fleet.replica_hosts if pod.labels.get(NODE_TYPE_LABEL) != "head"]
        return [_UnitPods(workers[start : start + size], size) for start in range(0, len(workers), size)]
    return [
        # One that serves is whole, even if the template has grown since.
        _UnitPods(member.pods, len(member.pods) if member.state is UnitState.SERVING else size)
        for member in fleet.members
        if member.state is not UnitState.LEAVING
    ]


def pods_in(fleet: Fleet) -> Iterator[Pod]:
    yield from fleet.replica_hosts or ()
    for member in fleet.members:
        yield from member.pods


def admitted_tolerations(fleet: Fleet, inventory: Inventory) -> Sequence[JsonObject] | None:
    """Those of one of its GPU pods, if it has any."""
    occupants = filter(None, (inventory.occupants.get(pod.uid) for pod in pods_in(fleet)))
    return next((each.footprint.tolerations for each in occupants if each.footprint.gpus), None)


def count_staying(fleet: Fleet) -> int:
    return len(_staying_units(fleet))


def count_placed(fleet: Fleet) -> int:
    """How many units have a node for every pod."""
    if all(member.state is UnitState.SERVING for member in fleet.members):
        return len(fleet.members)
    return sum(
        sum(pod.node is not None and not pod.terminating for pod in pods) >= size
        for pods, size in _staying_units(fleet)
    )


def count_holding_gpus(fleet: Fleet, held_units: int) -> int:
    """Every unit asked for, a rollout's surge, and units that have yet to go."""
    leaving_units = sum(member.state is UnitState.LEAVING for member in fleet.members)
    return max(held_units, count_staying(fleet)) + leaving_units


def promises_of(
    fleet: Fleet, held_units: int, unit: Sequence[PodNeed], inventory: Inventory
) -> list[Promise]:
    """A pod is placed only if the inventory says so. However far the two watches drift apart, its
    GPUs are then taken on a node or promised here, and never neither."""
    promises = []
    staying = _staying_units(fleet)
    for pods, size in staying:
        created = [pod for pod in pods if not pod.terminating]
        if inventory.unknown:
            placed = [pod for pod in created if pod.node]
        else:
            created = [pod for pod in created if pod.uid in inventory.occupants]
            placed = [pod for pod in created if inventory.occupants[pod.uid].node]
        if len(placed) < size:
            promises.append(Promise(_lacking(unit, placed, inventory), _lacking(unit, created, inventory)))
    return promises + [Promise(unit, unit)] * (min(held_units, MAX_UNITS) - len(staying))


def _lacking(unit: Sequence[PodNeed], present: Iterable[Pod], inventory: Inventory) -> list[PodNeed]:
    """Pods are matched to templates by their GPUs. In doubt, the smallest is taken to be there."""
    lacking = list(unit)
    for pod in present:
        occupant = inventory.occupants.get(pod.uid)
        gpus = occupant.footprint.gpus if occupant else None
        if lacking:
            lacking.remove(min(lacking, key=lambda need: (need.gpus != gpus, need.gpus)))
    return lacking
