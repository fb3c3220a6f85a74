"""One count of everything: what is free, less what is promised, shared among those who want more."""

from collections.abc import Sequence

from algorithms.settings import MAX_UNITS
from algorithms.sharing import Claim, share_growth
from autoscaler.capacity.amounts import GPUS, ONE, Shortage
from autoscaler.capacity.inventory import Inventory
from autoscaler.capacity.needs import UNKNOWN_UNIT, PodNeed, totals_of, unit_needs
from autoscaler.capacity.promises import (
    Promise,
    admitted_tolerations,
    count_holding_gpus,
    count_staying,
    pods_in,
    promises_of,
)
from autoscaler.capacity.room import Room
from autoscaler.capacity.stake import Allotment, Stake
from autoscaler.cluster import ClusterView


class Recount:
    """Of distinct workloads. Without an inventory, only the budget counts. Raises NotLoadedYet."""

    def __init__(
        self, view: ClusterView, inventory: Inventory | None, stakes: Sequence[Stake], budget_gpus: int | None
    ) -> None:
        self._stakes = {stake.key: stake for stake in stakes}
        self._budget_gpus = budget_gpus
        self._room = Room(view, inventory, _queues_by_pod(stakes)) if inventory else None
        self._units = {stake.key: _unit_of(stake, inventory) for stake in stakes}
        self._held_gpus = sum(
            count_holding_gpus(stake.fleet, stake.held_units) * _gpus_of(self._units[stake.key])
            for stake in stakes
            if stake.fleet
        )
        self._fitting = {stake.key: stake.held_units for stake in stakes}
        self._shortages: dict[str, Shortage] = {}
        self._waits_for: dict[str, str] = {}
        self._promises: dict[str, list[Promise]] = {
            stake.key: promises_of(stake.fleet, stake.held_units, self._units[stake.key], inventory)
            for stake in stakes
            if inventory and stake.fleet and self._units[stake.key]
        }
        self._pipeline_shortages: dict[str, Shortage | None] = {}
        for pipeline in {stake.pipeline for stake in stakes if stake.pipeline}:
            stages = [stake for stake in stakes if stake.pipeline == pipeline]
            self._pipeline_shortages[pipeline] = self._try_smallest_form(stages)
        for stake in sorted(stakes, key=lambda stake: (-stake.spec.priority, stake.key)):
            self._keep_promises(stake)
        awake = {stake.pipeline for stake in stakes if stake.pipeline and stake.awake}
        self._claims = {stake.key: _claim(stake, stake.pipeline in awake) for stake in stakes}
        self._granted = share_growth(list(self._claims.values()), self._take)

    def has_counted(self, stake: Stake) -> bool:
        """Whether it took in that stake at its present size."""
        return self._stakes.get(stake.key) is stake and self._claims[stake.key].held_units == stake.held_units

    def would_refuse_again(self, stake: Stake) -> bool:
        """Whether it was found short and got nothing, and is asking no more urgently now."""
        claim = self._claims.get(stake.key)
        return (
            claim is not None
            and self._stakes[stake.key] is stake
            and stake.key in self._shortages
            and self._granted[stake.key] <= claim.held_units == stake.held_units
            and (claim.wanted_units > claim.held_units or stake.wanted_units <= stake.held_units)
        )

    def allotment(self, stake: Stake) -> Allotment:
        key = stake.key
        unit = self._units[key]
        unknown = (self._room.unknown_for(unit) if self._room else "") if unit else UNKNOWN_UNIT
        return Allotment(
            self._granted[key],
            self._fitting[key],
            self._shortages.get(key),
            unknown,
            self._waits_for.get(key, ""),
            self._pipeline_shortages.get(stake.pipeline),
            sum(_gpus_of(unit) - _gpus_of(promise.unplaced) for promise in self._promises.get(key, ())),
        )

    def _try_smallest_form(self, stages: Sequence[Stake]) -> Shortage | None:
        """Whether the stages could all come up to their minimums, were it for nobody else."""
        whole: list[PodNeed] = []
        lacking: list[Promise] = []
        unasked: list[PodNeed] = []
        for stage in stages:
            unit, promises = self._units[stage.key], self._promises.get(stage.key, [])
            whole += unit * stage.smallest_units
            unasked += unit * (stage.smallest_units - stage.held_units)
            placed_units = max(0, stage.held_units - len(promises))
            lacking += promises[: max(0, stage.smallest_units - placed_units)]
        shortage = self._over_budget(unasked)
        unplaced = [need for promise in lacking for need in promise.unplaced] + unasked
        if self._room and unplaced and not shortage:
            uncreated = [need for promise in lacking for need in promise.uncreated] + unasked
            shortage = self._room.copy().take(unplaced, uncreated)
        return shortage and shortage.against(totals_of(whole))

    def _keep_promises(self, stake: Stake) -> None:
        """Those beyond the count asked for are a rollout's surge: they take room, but are no shortage."""
        if self._room is None:
            return
        promises = self._promises.get(stake.key, [])
        for index, promise in enumerate(promises):
            if stake.key in self._shortages:
                self._room.take_what_fits(*promise)
            elif shortage := self._room.take(*promise):
                self._room.take_what_fits(*promise)
                assert stake.fleet is not None
                whole_units = (
                    max(min(stake.held_units, MAX_UNITS), count_staying(stake.fleet)) - len(promises) + index
                )
                if whole_units < stake.held_units:
                    self._fitting[stake.key] = whole_units
                    self._shortages[stake.key] = shortage.against(totals_of(self._units[stake.key]))

    def _take(self, claims: Sequence[Claim]) -> bool:
        stakes = [self._stakes[claim.name] for claim in claims]
        pods = [need for stake in stakes for need in self._units[stake.key]]
        over_budget = self._over_budget(pods)
        shortage = over_budget or (self._room.take(pods) if self._room and pods else None)
        refused = bool(over_budget or (shortage and any(stake.asks_only_for_what_fits for stake in stakes)))
        for stake in stakes:
            if shortage is None:
                self._fitting[stake.key] += stake.key not in self._shortages
            elif len(stakes) == 1 and (over_budget or stake.key not in self._shortages):
                self._shortages[stake.key] = shortage
        if shortage and stakes[0].pipeline and not all(self._fitting[stake.key] for stake in stakes):
            self._hold_back_pipeline(stakes, shortage, refused)
        if refused:
            return False
        if shortage and self._room:
            self._room.take_what_fits(pods, pods)
        self._held_gpus += _gpus_of(pods)
        return True

    def _hold_back_pipeline(self, absent: Sequence[Stake], shortage: Shortage, refused: bool) -> None:
        roles = " and ".join(stake.spec.pipeline.role for stake in absent if stake.spec.pipeline)
        others = [stake for stake in self._stakes.values() if stake.pipeline == absent[0].pipeline]
        for stake in others if refused and not any(stake.held_units for stake in absent) else absent:
            if stake.key not in self._shortages:
                self._shortages[stake.key], self._waits_for[stake.key] = shortage, roles

    def _over_budget(self, pods: Sequence[PodNeed]) -> Shortage | None:
        if self._budget_gpus is None:
            return None
        gpus, left_gpus = _gpus_of(pods), max(0, self._budget_gpus - self._held_gpus)
        if gpus <= left_gpus:
            return None
        return Shortage(
            "BudgetSpent", GPUS, gpus * ONE, left_gpus * ONE, f"the budget of {self._budget_gpus}"
        )


def _gpus_of(pods: Sequence[PodNeed]) -> int:
    return sum(need.gpus for need in pods)


def _claim(stake: Stake, pipeline_awake: bool) -> Claim:
    # A sleeping stage will want its first unit at its next tick, and its room must still be there.
    wanted_units = max(stake.wanted_units, int(pipeline_awake)) if stake.acts else stake.held_units
    priority = stake.spec.priority
    return Claim(
        stake.key,
        stake.held_units,
        wanted_units,
        stake.min_units,
        priority,
        stake.needed_units,
        stake.pipeline,
    )


def _unit_of(stake: Stake, inventory: Inventory | None) -> list[PodNeed]:
    fleet = stake.fleet
    if fleet is None or fleet.shape is None:
        return []
    if inventory and (tolerations := admitted_tolerations(fleet, inventory)) is not None:
        stake.tolerations = tolerations
    return unit_needs(stake.namespace, fleet.shape, stake.tolerations)


def _queues_by_pod(stakes: Sequence[Stake]) -> dict[str, str]:
    return {
        pod.uid: queue
        for stake in stakes
        if stake.fleet and stake.fleet.shape and (queue := stake.fleet.shape.queue)
        for pod in pods_in(stake.fleet)
    }
