"""The step of a tick that holds growth to this autoscaler's share of the GPUs, and says what is short."""

import asyncio
import time
from collections.abc import Callable, Sequence

from algorithms import Decision, Rule
from autoscaler.capacity.ledger import NotAllHeard
from autoscaler.capacity.promises import count_placed
from autoscaler.capacity.stake import Allotment, Stake, shortage_in_words
from autoscaler.controller.outcome import Condition, Outcome
from autoscaler.controller.services import Services
from autoscaler.resource import AutoscalerSpec
from autoscaler.workloads.base import Fleet

CAPACITY_AVAILABLE = "CapacityAvailable"
PIPELINE_FITS = "PipelineFits"

_NO_SHORTAGE = Condition(CAPACITY_AVAILABLE, True, "NoShortage")
_STANDING_ASIDE = (Rule.PAUSED, Rule.CONFLICT, Rule.SWITCHED_OFF)
_LISTING_WAIT_SECONDS = 3.0
_BRIEF_WAIT_SECONDS = 0.2
_ROLES = ("encode", "prefill", "decode")


class Share:
    def __init__(
        self, services: Services, namespace: str, name: str, spec: AutoscalerSpec, look: Callable[[], Fleet]
    ) -> None:
        self._ledger, self._cache = services.ledger, services.cache
        self._stake = Stake(namespace, name, spec, look)
        self._had_unplaced_units = False
        self._conditions: Sequence[Condition] = (_NO_SHORTAGE,)
        self._ledger.enter(self._stake)

    def reconfigure(self, spec: AutoscalerSpec) -> None:
        self._stake.spec = spec

    def close(self) -> None:
        self._ledger.rest(self._stake)

    def pipeline_awake(self) -> bool:
        return any(stage.awake for stage in self._ledger.stages_of(self._stake) if stage is not self._stake)

    async def limit(self, decision: Decision, fleet: Fleet, outcome: Outcome) -> Decision:
        stake, stages = self._stake, self._note(decision, fleet)
        # Every new pod is unplaced for a moment, which is no reason to list the whole cluster.
        was_unplaced, self._had_unplaced_units = self._had_unplaced_units, self._has_unplaced_units(stages)
        is_unplaced = was_unplaced and self._had_unplaced_units
        is_rationed = stake.asks_only_for_what_fits or self._ledger.budget_gpus is not None
        needs_leave = is_rationed and decision.units > fleet.requested_units
        allotment = None
        try:
            if needs_leave or is_unplaced:
                # A large cluster's pods take a while to list. Only growth that needs leave waits for that.
                async with asyncio.timeout(_LISTING_WAIT_SECONDS if needs_leave else _BRIEF_WAIT_SECONDS):
                    allotment = await self._cache.once_loaded(
                        lambda: (
                            self._ledger.allot(stake, time.monotonic(), has_unplaced_units=is_unplaced)
                            if needs_leave
                            else self._ledger.report(stake, time.monotonic())
                        )
                    )
            self._conditions = _conditions(stake, stages, allotment)
        except (TimeoutError, NotAllHeard):
            if needs_leave:
                decision = decision.limited_to(
                    fleet.requested_units, Rule.CAPACITY, "still counting what fits"
                )
        if allotment and needs_leave and allotment.allowed_units < decision.units:
            units = max(allotment.allowed_units, fleet.requested_units)
            decision = decision.limited_to(units, Rule.CAPACITY, self._conditions[0].message)
        stake.granted_units = decision.units
        outcome.more_conditions += self._conditions
        return decision

    def _note(self, decision: Decision, fleet: Fleet) -> list[Stake]:
        stake = self._stake
        stake.has_ticked, stake.fleet, stake.granted_units = True, fleet, 0
        stake.wanted_units, stake.needed_units = decision.units, decision.recommended_units
        stake.min_units = decision.bounds.min_units
        stake.acts = decision.rule not in _STANDING_ASIDE
        stake.awake = decision.awake and decision.rule is not Rule.SWITCHED_OFF
        return self._ledger.stages_of(stake)

    def _has_unplaced_units(self, stages: Sequence[Stake]) -> bool:
        """Its own, or any of the smallest form of its pipeline, while that has work."""
        stake = self._stake
        assert stake.fleet is not None
        if count_placed(stake.fleet) < stake.held_units:
            return True
        return any(stage.awake for stage in stages) and any(
            count_placed(stage.fleet) < stage.smallest_units for stage in stages if stage.fleet
        )


def _conditions(stake: Stake, stages: Sequence[Stake], allotment: Allotment | None) -> list[Condition]:
    capacity = _capacity_available(stake, allotment) if allotment else _NO_SHORTAGE
    return [capacity, _pipeline_fits(stages, allotment)] if stages else [capacity]


def _capacity_available(stake: Stake, allotment: Allotment) -> Condition:
    shortage, wanted_units = allotment.shortage, stake.wanted_units
    if shortage is None or allotment.fitting_units >= wanted_units:
        if allotment.unknown:
            return Condition(CAPACITY_AVAILABLE, None, "Unknown", f"{allotment.unknown}; that blocks nothing")
        return _NO_SHORTAGE
    if allotment.waits_for:
        message = f"wants {wanted_units}, but first {allotment.waits_for} must start: {shortage.in_words()}"
    else:
        message = shortage_in_words(wanted_units, allotment.fitting_units, shortage)
    if allotment.half_placed_gpus and allotment.fitting_units < stake.held_units:
        message += f"; GPUs idle in half-placed units: {allotment.half_placed_gpus}"
    return Condition(CAPACITY_AVAILABLE, False, shortage.reason, message, is_trouble=True)


def _pipeline_fits(stages: Sequence[Stake], allotment: Allotment | None) -> Condition:
    roles = sorted(
        ((stage.spec.pipeline.role, stage) for stage in stages if stage.spec.pipeline),
        key=lambda pair: _ROLES.index(pair[0]),
    )
    form = ", ".join(f"{stage.smallest_units} {role}" for role, stage in roles)
    if allotment and allotment.pipeline_shortage:
        message = (
            f"the pipeline's smallest form ({form}) does not fit: {allotment.pipeline_shortage.in_words()}"
        )
        for role, stage in roles:
            if (spare_units := stage.held_units - stage.smallest_units) > 0:
                message += f"; {role} holds {spare_units} more than its minimum"
        return Condition(PIPELINE_FITS, False, "SmallestFormDoesNotFit", message, is_trouble=True)
    if not any(stage.awake or stage.held_units for stage in stages):
        return Condition(PIPELINE_FITS, None, "Asleep")
    if allotment and allotment.unknown:
        return Condition(PIPELINE_FITS, None, "Unknown")
    return Condition(PIPELINE_FITS, True, "SmallestFormFits", f"the smallest form is {form}")
