"""Units in virtual time: asked for, starting, serving, leaving, gone, and paid for throughout."""

import math
from dataclasses import dataclass
from random import Random

from simulator.conditions import Conditions, UnitDeath
from simulator.model import state
from simulator.model.pool import EnginePool


@dataclass(slots=True, eq=False)
class FleetUnit:
    name: str
    asked_seconds: float
    engine: int | None = None
    """Its index in the pool. None while it starts."""
    due_seconds: float = math.inf
    """When it will have started or, if it is leaving, when its requests will be cut."""
    leaving_since_seconds: float = math.inf
    # What the scraper remembers of it.
    read_seconds: float | None = None
    waiting_when_read: float = 0.0


class Fleet:
    """Stands for the workload's operator. Time is the pool's, which the caller advances."""

    def __init__(
        self, pool: EnginePool, conditions: Conditions, random: Random, *, units: int, drain_seconds: float
    ) -> None:
        self.pool = pool
        self.kept: list[FleetUnit] = []
        """In keep order: serving ones from the oldest, and then starting ones."""
        self.leaving: list[FleetUnit] = []
        self.next_event_seconds = math.inf
        self._conditions = conditions
        self._random = random
        self._drain_seconds = drain_seconds
        self._deaths = sorted(fault.at_seconds for fault in conditions.faults if isinstance(fault, UnitDeath))
        self._units_made = 0
        self._gone_unit_seconds = 0.0
        for _ in range(units):
            unit = self._new_unit()
            unit.engine, unit.read_seconds = pool.add_engine(), 0.0
        self._settle()

    @property
    def starting_units(self) -> int:
        return [unit.engine for unit in self.kept].count(None)

    def unit_seconds(self, until_seconds: float) -> float:
        """What has been paid for."""
        present = self.kept + self.leaving
        return self._gone_unit_seconds + sum(max(0.0, until_seconds - unit.asked_seconds) for unit in present)

    def scale_to(self, units: int) -> None:
        while len(self.kept) > units:
            self._dismiss(self.kept.pop())
        while len(self.kept) < units:
            if not self._recall_draining_unit():
                self._start(self._new_unit())
        self.release_drained_units()
        self._settle()

    def handle_due_events(self) -> None:
        """Call when the pool has reached `next_event_seconds`."""
        now = self.pool.now
        self.release_drained_units()
        for unit in self.kept:
            if unit.due_seconds <= now:
                unit.engine, unit.due_seconds = self.pool.add_engine(), math.inf
        for unit in [unit for unit in self.leaving if unit.due_seconds <= now]:
            self._retire(unit, now)
        while self._deaths and self._deaths[0] <= now:
            del self._deaths[0]
            if serving := [unit for unit in self.kept if unit.engine is not None]:
                victim = self._random.choice(serving)
                self._stop_engine(victim, state.LOST)
                self._start(victim)
        self._settle()

    def release_drained_units(self) -> None:
        """A leaving unit exits with its last request, and is paid for until just then."""
        for unit in self.leaving[:]:
            idle_since = self.pool.now if unit.engine is None else self.pool.idle_since(unit.engine)
            if idle_since is not None:
                self._retire(unit, max(idle_since, unit.leaving_since_seconds))

    def _new_unit(self) -> FleetUnit:
        self.kept.append(FleetUnit(f"unit-{self._units_made}", self.pool.now))
        self._units_made += 1
        return self.kept[-1]

    def _start(self, unit: FleetUnit) -> None:
        spread = self._conditions.cold_start_spread * self._random.uniform(-1, 1)
        unit.due_seconds = self.pool.now + self._conditions.cold_start_seconds * (1 + spread)

    def _dismiss(self, unit: FleetUnit) -> None:
        unit.leaving_since_seconds = self.pool.now
        unit.due_seconds = self.pool.now + self._drain_seconds + self._conditions.grace_seconds
        self.leaving.append(unit)
        if unit.engine is not None:
            self.pool.route_to(unit.engine, False)

    def _recall_draining_unit(self) -> bool:
        """Until the controller's own drain is over, it has only taken the unit out of the routing."""
        unit = self.leaving[-1] if self.leaving else None
        if (
            not unit
            or unit.engine is None
            or self.pool.now >= unit.leaving_since_seconds + self._drain_seconds
        ):
            return False
        unit.leaving_since_seconds = unit.due_seconds = math.inf
        self.pool.route_to(unit.engine, True)
        self.kept.append(self.leaving.pop())
        return True

    def _retire(self, unit: FleetUnit, gone_seconds: float) -> None:
        self._stop_engine(unit, state.CUT)
        self.leaving.remove(unit)
        self._gone_unit_seconds += gone_seconds - unit.asked_seconds

    def _stop_engine(self, unit: FleetUnit, outcome: int) -> None:
        if unit.engine is not None:
            self.pool.remove_engine(unit.engine, outcome)
        unit.engine, unit.read_seconds = None, None

    def _settle(self) -> None:
        self.kept.sort(key=lambda unit: (unit.engine is None, unit.asked_seconds))
        due = [unit.due_seconds for unit in self.kept + self.leaving]
        self.next_event_seconds = min(due + self._deaths[:1], default=math.inf)
