"""Waiting for units to empty, and checking afterwards that those were the ones to go."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from algorithms import Unit, UnitState
from algorithms.settings import Drain
from autoscaler.removal.routing import is_labelled, is_not_listening, was_routed
from autoscaler.sources.base import UnitReading
from autoscaler.workloads.base import Fleet, Member

_LONGEST_DEPARTURE_SECONDS = 60.0


class Progress(Enum):
    BUSY = auto()
    EMPTY = auto()
    TIMED_OUT = auto()


@dataclass(slots=True)
class _Clock:
    began_seconds: float
    unlabelled_seconds: float | None = None
    """When it was first seen without the label, which is later than the write that took it off."""


class Drains:
    def __init__(self) -> None:
        self.clocks: dict[str, _Clock] = {}
        """By unit."""

    def follow(
        self,
        victims: Sequence[Member],
        units: Mapping[str, Unit],
        readings: Mapping[str, UnitReading],
        label: str,
        settings: Drain,
        now_seconds: float,
    ) -> dict[str, Progress]:
        """How far each victim has come. A unit that is no longer one loses its clock."""
        self.clocks = {victim.name: self.clocks.get(victim.name) or _Clock(now_seconds) for victim in victims}
        progress = {}
        for victim in victims:
            clock, reading = self.clocks[victim.name], readings.get(victim.name)
            if is_labelled(victim, label):
                clock.unlabelled_seconds = None
            elif clock.unlabelled_seconds is None:
                clock.unlabelled_seconds = now_seconds
            # Only a reading from after the routers have caught up shows that no more requests will come.
            has_emptied = (
                reading is not None
                and reading.answered
                and reading.signals.get("requests_inflight") == 0
                and clock.unlabelled_seconds is not None
                and now_seconds - reading.age_seconds >= clock.unlabelled_seconds + settings.settle_seconds
            )
            if has_emptied or _has_nothing_to_finish(victim, units[victim.name], reading, label):
                progress[victim.name] = Progress.EMPTY
            else:
                is_late = now_seconds - clock.began_seconds >= settings.timeout_seconds
                progress[victim.name] = Progress.TIMED_OUT if is_late else Progress.BUSY
        return progress


def _has_nothing_to_finish(member: Member, unit: Unit, reading: UnitReading | None, label: str) -> bool:
    if unit.state is UnitState.STUCK:
        return True
    if unit.signals.get("requests_inflight") or was_routed(member, label):
        return False
    return unit.state is UnitState.STARTING or is_not_listening(reading)


class Surprise(NamedTuple):
    spared: Sequence[str]
    """Units that were expected to go, and have not."""
    removed: Sequence[str]
    """Those that went instead, if any did."""


class Departures:
    """Units that a written count should remove. They stay out of the routing until they are gone."""

    def __init__(self) -> None:
        self.going: set[str] = set()
        self._staying: set[str] = set()
        self._written_seconds = 0.0

    def expect(self, going: Sequence[Member], kept: Sequence[Member], now_seconds: float) -> None:
        self.going |= {member.name for member in going}
        self._staying = {member.name for member in kept} - self.going
        self._written_seconds = now_seconds

    def check(self, fleet: Fleet, now_seconds: float) -> Surprise | None:
        if not self.going:
            return None
        present = {member.name for member in fleet.members if member.state is not UnitState.LEAVING}
        self.going &= present
        has_more_to_remove = len(self.going) + len(self._staying & present) > fleet.requested_units
        if has_more_to_remove and now_seconds - self._written_seconds < _LONGEST_DEPARTURE_SECONDS:
            return None
        spared, removed, self.going = sorted(self.going), sorted(self._staying - present), set()
        # Otherwise the count was never written, or has been raised again.
        return Surprise(spared, removed) if spared and (removed or has_more_to_remove) else None
