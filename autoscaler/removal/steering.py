"""Which units a smaller count removes: chosen by deletion cost where the kind reads it, else predicted."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from enum import IntEnum

from algorithms import Unit, UnitState
from autoscaler.cluster import ClusterView, NotLoadedYet, Problem
from autoscaler.removal.marks import Mark, Metadata, read_signed, signed
from autoscaler.resource import GROUP
from autoscaler.workloads.base import DELETION_COST, PODS, Member
from autoscaler.workloads.members import whole_number

STEERED = f"{GROUP}/steered"
"""On an object whose deletion cost we have set. It keeps the cost that was there before."""


class Cost(IntEnum):
    """Below any that a user would set. The lowest goes first."""

    GOING = -2_000_000_002
    STUCK = -2_000_000_001
    DRAINING = -2_000_000_000


class Steering:
    def __init__(self, view: ClusterView, namespace: str, autoscaler: str) -> None:
        self._view, self._namespace, self._autoscaler = view, namespace, autoscaler

    def choose(
        self, kept: Sequence[Member], count: int, units: Mapping[str, Unit], draining: Collection[str]
    ) -> list[Member]:
        """The `count` units to remove from those `kept`, which are in keep order."""
        # Whatever the costs, these kinds remove first what is not Ready.
        unready = [member for member in predict(kept, count) if member.state is not UnitState.SERVING]

        def worth(member: Member) -> tuple[float, ...]:
            unit = units[member.name]
            return (
                unit.state is not UnitState.STUCK,
                member.name not in draining,
                whole_number(_users_cost(self._identity(member)[1]), 0),
                unit.signals.get("requests_inflight", 0),
                unit.state is UnitState.SERVING,
            )

        ready = [member for member in reversed(kept) if member.state is UnitState.SERVING]
        return unready + sorted(ready, key=worth)[: count - len(unready)]

    def marks(self, members: Sequence[Member], costs: Mapping[str, Cost], *, acts: bool) -> Iterator[Mark]:
        """What gives these units these costs, and every other unit its own cost back."""
        for member in members:
            if member.deletion_cost_on is None or member.state is UnitState.LEAVING:
                continue
            uid, annotations = self._identity(member)
            cost = costs.get(member.name)
            if not uid or (cost is None and STEERED not in annotations):
                continue
            before = _users_cost(annotations)
            restore: Metadata = {"annotations": {DELETION_COST: before or None, STEERED: None}}
            if cost is None and (acts or read_signed(annotations[STEERED])[0] == self._autoscaler):
                yield Mark(member.name, member.deletion_cost_on, uid, restore)
            elif cost is not None and annotations.get(DELETION_COST) != str(cost.value):
                steered = {DELETION_COST: str(cost.value), STEERED: signed(self._autoscaler, before)}
                yield Mark(member.name, member.deletion_cost_on, uid, {"annotations": steered}, restore)

    def _identity(self, member: Member) -> tuple[str, Mapping[str, str]]:
        """The uid and the annotations of the object that carries its cost."""
        on = member.deletion_cost_on
        if on and on.kind == PODS:
            return member.pods[0].uid, member.pods[0].annotations
        with suppress(Problem, NotLoadedYet):
            if found := on and self._view.get(on.kind, self._namespace, on.name):
                return found["metadata"]["uid"], found["metadata"].get("annotations") or {}
        return "", {}


def predict(kept: Sequence[Member], count: int) -> list[Member]:
    """Those that the kind removes if left to itself, the first to go first."""
    return list(reversed(kept))[:count]


def can_steer(kept: Sequence[Member]) -> bool:
    return all(member.deletion_cost_on for member in kept if member.pods)


def _users_cost(annotations: Mapping[str, str]) -> str:
    cost = annotations.get(DELETION_COST, "")
    is_ours = STEERED in annotations and whole_number(cost, 0) in list(Cost)
    return read_signed(annotations[STEERED])[1] if is_ours else cost
