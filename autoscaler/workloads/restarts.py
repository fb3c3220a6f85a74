"""Crash loops that no pod shows: a LeaderWorkerSet answers a crash by making the whole group anew."""

from dataclasses import replace
from typing import NamedTuple

from algorithms import UnitState
from autoscaler.pod_faults import Cause
from autoscaler.workloads.base import Fleet, Member
from autoscaler.workloads.members import SUCCESSOR_SUFFIX, judge_replacements

_RECREATIONS_OF_A_LOOP = 2
_MOST_REMEMBERED = 1000


class _Life(NamedTuple):
    pod_uid: str
    revision: str
    recreations: int


class RestartHistory:
    """One for each target. It counts how often a unit's pods were replaced since it last served."""

    def __init__(self) -> None:
        self._lives: dict[str, _Life] = {}

    def review(self, fleet: Fleet) -> Fleet:
        """The fleet, with units that keep being made anew marked as stuck."""
        # While units are missing, one of them may be between two lives.
        if len(fleet.members) >= fleet.requested_units or len(self._lives) > _MOST_REMEMBERED:
            names = {member.name for member in fleet.members}
            self._lives = {name: life for name, life in self._lives.items() if name in names}
        members = [self._reviewed(member) for member in fleet.members]
        if all(new is old for new, old in zip(members, fleet.members, strict=True)):
            return fleet
        return replace(fleet, members=judge_replacements(members))

    def _reviewed(self, member: Member) -> Member:
        if member.state is UnitState.SERVING:
            self._lives.pop(member.name, None)
            return member
        life = self._lives.get(member.name.removesuffix(SUCCESSOR_SUFFIX))
        if member.pods and member.state is not UnitState.LEAVING:
            if life is None or life.revision != member.revision:
                life = _Life(member.pods[0].uid, member.revision, 0)
            elif life.pod_uid not in [pod.uid for pod in member.pods]:
                life = _Life(member.pods[0].uid, member.revision, life.recreations + 1)
            self._lives[member.name] = life
        if member.state is not UnitState.STARTING or not life or life.recreations < _RECREATIONS_OF_A_LOOP:
            return member
        return replace(
            member,
            state=UnitState.STUCK,
            revision=life.revision,
            reason=Cause.CRASH_LOOP.value,
            message=f"its pods were made anew {life.recreations} times without becoming Ready",
        )
