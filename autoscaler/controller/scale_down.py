"""The step of a tick that keeps the routing label, and lets a unit go only when that cuts nothing."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from algorithms import Decision, Rule, Unit, UnitState
from algorithms.inputs.quantities import format_duration
from algorithms.settings import Drain
from algorithms.windows import PeakWindow
from autoscaler.controller import scale_down_conditions as conditions
from autoscaler.controller.outcome import Condition, Event, Outcome
from autoscaler.controller.services import Services
from autoscaler.removal.drain import Departures, Drains, Progress
from autoscaler.removal.marks import Marker
from autoscaler.removal.routing import Router, label_marks, put_back_marks, refuse_label_in_use
from autoscaler.removal.steering import Cost, Steering, can_steer, predict
from autoscaler.resource import AutoscalerSpec
from autoscaler.sources.base import Readings
from autoscaler.workloads.base import Fleet, Member

_MEMORY_SECONDS = 600.0
"""How long the longest requests and a wrong guess stay in the status."""
_DEFAULT_DRAIN = Drain()


class _Plan(NamedTuple):
    kept: Sequence[Member] = ()
    """The units that the present count holds, in keep order."""
    going: Sequence[Member] = ()
    """Those that may go now."""
    waiting: Sequence[Member] = ()
    """Those that are to go when they are empty."""
    steered: bool = False
    timed_out: Sequence[str] = ()


class ScaleDown:
    """Marks are worked out afresh at each tick from what the objects carry, so a restart strands nothing."""

    def __init__(self, services: Services, namespace: str, name: str, spec: AutoscalerSpec) -> None:
        self.spec = spec
        self._services, self._name = services, name
        self._steering = Steering(services.cache, namespace, name)
        self._costs, self._labels = Marker(services.api, namespace), Marker(services.api, namespace)
        self._router, self._drains, self._departures = Router(), Drains(), Departures()
        self._request_seconds = PeakWindow()
        self._waited_for: set[str] = set()
        self._held_since_seconds: float | None = None
        self._surprise: tuple[float, Condition] | None = None

    def close(self) -> None:
        """Put back whatever is in mid-drain, since nobody may come after us."""
        for marker in (self._labels, self._costs):
            if marker.has_marks():
                task = asyncio.create_task(marker.take_back(self._departures.going))
                self._services.background.add(task)
                task.add_done_callback(self._services.background.discard)

    def check_label(self, fleet: Fleet) -> None:
        """Raises Problem."""
        if self.spec.routing:
            refuse_label_in_use(fleet, self.spec.routing.label)

    async def prepare(
        self, decision: Decision, fleet: Fleet, readings: Readings, outcome: Outcome
    ) -> Decision:
        now = decision.observation.time_seconds
        acts = decision.rule not in (Rule.PAUSED, Rule.CONFLICT)
        label = self.spec.routing.label if self.spec.routing and acts and fleet.replica_hosts is None else ""
        self._check_last_removal(fleet, now, outcome)
        plan = self._plan(decision, fleet, readings, label)
        if not await self._steer(plan, decision, fleet, acts) and plan.steered:
            # Other units might go than those planned, which matters only if these were drained.
            plan = (
                plan._replace(going=(), waiting=(*plan.going, *plan.waiting), timed_out=())
                if label
                else _Plan()
            )
        if plan.going:
            self._departures.expect(plan.going, plan.kept, now)
        await self._route(plan, decision, fleet, readings, label, outcome)
        if label:
            decision = self._held_for_drain(plan, decision, fleet)
        _tell_of_drains(plan, self._waited_for, decision, outcome, self._drain)
        self._waited_for = {member.name for member in plan.waiting}
        outcome.more_conditions.append(self._safety(plan, fleet, readings, now))
        return decision

    @property
    def _drain(self) -> Drain:
        return self.spec.drain or _DEFAULT_DRAIN

    def _check_last_removal(self, fleet: Fleet, now: float, outcome: Outcome) -> None:
        if surprise := self._departures.check(fleet, now):
            spared = ", ".join(surprise.spared)
            if surprise.removed:
                reason, message = "WrongGuess", f"{', '.join(surprise.removed)} went instead of {spared}"
            else:
                reason, message = "NotRemoved", f"the workload has not removed {spared}"
            message += ", which is back in service"
            self._surprise = now, Condition(conditions.SCALE_DOWN_SAFE, False, reason, message)
            outcome.events.append(Event("Warning", reason, message))

    def _plan(self, decision: Decision, fleet: Fleet, readings: Readings, label: str) -> _Plan:
        if decision.units >= fleet.requested_units or fleet.rolling_out or not fleet.removal_is_predictable:
            self._drains.clocks.clear()
            return _Plan()
        now, units = decision.observation.time_seconds, _by_name(decision)
        staying = (m for m in fleet.members if m.state is not UnitState.LEAVING)
        kept = [member for member in staying if member.name not in self._departures.going][
            : fleet.requested_units
        ]
        count = max(0, len(kept) - decision.units)
        steered = can_steer(kept) and not self._costs.is_refused(now)
        victims = (
            self._steering.choose(kept, count, units, self._drains.clocks)
            if steered
            else predict(kept, count)
        )
        if not label:
            self._drains.clocks.clear()
            return _Plan(kept, victims, (), steered) if steered else _Plan()
        progress = self._drains.follow(victims, units, readings.units, label, self._drain, now)
        if steered:
            victims.sort(key=lambda m: (m.state is UnitState.SERVING, progress[m.name] is Progress.BUSY))
        going = list(takewhile(lambda member: progress[member.name] is not Progress.BUSY, victims))
        timed_out = [member.name for member in going if progress[member.name] is Progress.TIMED_OUT]
        return _Plan(kept, going, victims[len(going) :], steered, timed_out)

    async def _steer(self, plan: _Plan, decision: Decision, fleet: Fleet, acts: bool) -> bool:
        # A stuck unit is marked at once. Only when it is next to go can the Scaler let go of its replacement.
        units = decision.observation.units if acts else ()
        costs = {unit.name: Cost.STUCK for unit in units if unit.state is UnitState.STUCK}
        costs |= dict.fromkeys(self._departures.going, Cost.GOING)
        if plan.steered:
            costs |= {member.name: Cost.DRAINING for member in plan.waiting}
            costs |= {member.name: Cost.GOING for member in plan.going}
        marks = list(self._steering.marks(fleet.members, costs, acts=acts))
        self._costs.forget_all_but(fleet.members)
        return await self._costs.write(marks, decision.observation.time_seconds)

    async def _route(
        self, plan: _Plan, decision: Decision, fleet: Fleet, readings: Readings, label: str, outcome: Outcome
    ) -> None:
        going, now = self._departures.going, decision.observation.time_seconds
        if label:
            routed = self._router.routed(fleet, decision.observation, readings.units, label)
            self._labels.owe(put_back_marks(plan.waiting, going, None))
            withheld = going | {member.name for member in plan.waiting}
            await self._labels.write(
                list(label_marks(fleet.members, label, routed, withheld, self._name)), now
            )
            condition = conditions.units_routed(fleet, label, routed - withheld, self._labels.error)
            outcome.more_conditions.append(condition)
        else:
            only_of = self._name if decision.rule in (Rule.PAUSED, Rule.CONFLICT) else None
            await self._labels.write(list(put_back_marks(fleet.members, going, only_of)), now)
            if self.spec.routing:
                condition = conditions.units_not_routed(fleet, self.spec.routing.label, decision.rule)
                outcome.more_conditions.append(condition)
        self._labels.forget_all_but(fleet.members)

    def _held_for_drain(self, plan: _Plan, decision: Decision, fleet: Fleet) -> Decision:
        held_since, self._held_since_seconds = self._held_since_seconds, None
        if decision.units >= fleet.requested_units:
            return decision
        if not fleet.removal_is_predictable:
            return decision.limited_to(
                decision.units, Rule.DRAIN_UNSUPPORTED, "draining is not supported here"
            )
        if fleet.rolling_out:
            # Bounded, as a rollout that is stuck or partitioned would hold the GPUs for ever.
            now = decision.observation.time_seconds
            self._held_since_seconds = now if held_since is None else held_since
            if now - self._held_since_seconds >= self._drain.timeout_seconds:
                why = "not drained, as a rollout has outlasted drain.timeout"
                return decision.limited_to(decision.units, Rule.DRAIN_UNSUPPORTED, why)
            why = f"no unit can be drained during a rollout: {fleet.requested_units}"
            return decision.limited_to(fleet.requested_units, Rule.DRAINING, why)
        if plan.going:
            decision = decision._replace(reason=f"{decision.reason}; drained {_names(plan.going)}")
        if not plan.waiting:
            return decision
        units = len(plan.kept) - len(plan.going)
        return decision.limited_to(
            units, Rule.DRAINING, f"waiting for {_names(plan.waiting)} to empty: {units}"
        )

    def _safety(self, plan: _Plan, fleet: Fleet, readings: Readings, now: float) -> Condition:
        request_seconds = self._request_seconds.add(now, readings.mean_request_seconds or 0, _MEMORY_SECONDS)
        if self._surprise and now - self._surprise[0] < _MEMORY_SECONDS:
            return self._surprise[1]
        if self.spec.routing and fleet.removal_is_predictable:
            condition = conditions.safe_by_draining(self._drain, request_seconds)
            if condition.holds and plan.waiting:
                return condition._replace(reason="Draining", message=f"draining {_names(plan.waiting)}")
            return condition
        by_grace = conditions.safe_by_grace(fleet, request_seconds)
        if self.spec.routing:
            return conditions.drain_unsupported(by_grace)
        if self._costs.error:
            unsteered = f"the unit that goes is the workload's choice, as {self._costs.error}"
            return by_grace._replace(message="; ".join(filter(None, (by_grace.message, unsteered))))
        return by_grace


def _tell_of_drains(
    plan: _Plan, before: set[str], decision: Decision, outcome: Outcome, drain: Drain
) -> None:
    if not (plan.waiting or plan.timed_out or before) or outcome.fleet is None:
        return
    units, waiting = _by_name(decision), {member.name for member in plan.waiting}
    if begun := [member for member in plan.waiting if member.name not in before]:
        outcome.events.append(Event("Normal", "DrainStarted", f"Took {_names(begun)} out of the routing"))
    if back := before - waiting - {member.name for member in plan.going}:
        outcome.events.append(
            Event("Normal", "DrainCancelled", f"No longer draining {', '.join(sorted(back))}")
        )
    for name in before.intersection(plan.timed_out):
        message = f"{name} goes after {format_duration(drain.timeout_seconds)} with {_in_flight(units[name])}"
        outcome.events.append(Event("Warning", "DrainTimedOut", message))
    members = (
        replace(member, message=f"draining, with {_in_flight(units[member.name])}")
        if member.name in waiting
        else member
        for member in outcome.fleet.members
    )
    outcome.fleet = replace(outcome.fleet, members=tuple(members))


def _in_flight(unit: Unit) -> str:
    requests = unit.signals.get("requests_inflight")
    return "no reading of what is in flight" if requests is None else f"{requests:g} in flight"


def _by_name(decision: Decision) -> Mapping[str, Unit]:
    return {unit.name: unit for unit in decision.observation.units}


def _names(members: Sequence[Member]) -> str:
    more = f" and {len(members) - 4} more" if len(members) > 4 else ""
    return ", ".join(member.name for member in members[:4]) + more
