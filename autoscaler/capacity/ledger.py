"""The stakes of all autoscalers, which tick at different moments and must not be promised the same GPU.

Nothing here waits, so a count and the grant that follows from it are one step for every other tick.
"""

from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress

from autoscaler.capacity.ceilings import QUOTAS
from autoscaler.capacity.inventory import NODES, OCCUPANTS, Inventory
from autoscaler.capacity.promises import count_placed
from autoscaler.capacity.recount import Recount
from autoscaler.capacity.stake import Allotment, Stake
from autoscaler.cluster import ClusterView, JsonObject, Problem

Key = tuple[str, str]
"""An autoscaler's namespace and name."""

_INVENTORY_LIFE_SECONDS = 0.5
_REFUSAL_LIFE_SECONDS = 1.0
_REPORT_LIFE_SECONDS_A_STAKE = 0.04
_LONGEST_WAIT_FOR_A_FIRST_TICK_SECONDS = 15.0


class NotAllHeard(Exception):
    """Some autoscaler has yet to say what it holds and wants."""


class Ledger:
    def __init__(
        self,
        view: ClusterView,
        autoscalers_in: Callable[[str], Mapping[Key, JsonObject]],
        namespaces: tuple[str, ...],
        budget_gpus: int | None,
    ) -> None:
        """`autoscalers_in` gives the resources of one of `namespaces`, or of all for an empty string."""
        self.budget_gpus = budget_gpus
        self._view, self._autoscalers_in, self._namespaces = view, autoscalers_in, namespaces
        self._stakes: dict[Key, Stake] = {}
        self._awaited_since_seconds: dict[Key, float] = {}
        self._inventory: tuple[float, Inventory] | None = None
        self._last: tuple[float, Recount] | None = None
        self._last_with_nodes: tuple[float, Recount] | None = None

    def enter(self, stake: Stake) -> None:
        """A stake lasts as long as its resource: a workload holds its GPUs while its autoscaler is broken."""
        if before := self._stakes.get((stake.namespace, stake.name)):
            stake.fleet, stake.awake, stake.tolerations = before.fleet, before.awake, before.tolerations
            stake.has_ticked = before.has_ticked
        self._stakes[stake.namespace, stake.name] = stake

    def rest(self, stake: Stake) -> None:
        """It has stopped ticking, for a while or for good."""
        stake.has_ticked, stake.acts, stake.granted_units = True, False, 0
        self._stakes = {key: each for key, each in self._stakes.items() if self._exists(each)}

    def stages_of(self, stake: Stake) -> list[Stake]:
        """All stages of its pipeline, itself included."""
        pipeline = stake.spec.pipeline
        if pipeline is None:
            return []
        return [
            other
            for other in self._stakes.values()
            if other.spec.pipeline
            and other.spec.pipeline.name == pipeline.name
            and other.namespace == stake.namespace
            and other.fleet
            and self._exists(other)
        ]

    def report(self, stake: Stake, now_seconds: float) -> Allotment:
        """Like `allot`, for one whose unplaced units only need explaining.

        A count takes longer the more autoscalers there are, so they share one for longer.
        """
        counted_seconds, last = self._last_with_nodes or (now_seconds, None)
        if last and now_seconds - counted_seconds < _REPORT_LIFE_SECONDS_A_STAKE * len(self._stakes):
            if not last.has_counted(stake):
                raise NotAllHeard
            return last.allotment(stake)
        return self.allot(stake, now_seconds, has_unplaced_units=True)

    def allot(self, stake: Stake, now_seconds: float, *, has_unplaced_units: bool) -> Allotment:
        """What it may ask for now, which is then held for it. Raises NotLoadedYet or NotAllHeard."""
        # A long shortage would have every autoscaler recount at every tick. A grant is never reused.
        counted_seconds, last = self._last or (now_seconds, None)
        if last and now_seconds - counted_seconds < _REFUSAL_LIFE_SECONDS and last.would_refuse_again(stake):
            return last.allotment(stake)
        self._await_first_ticks(now_seconds)
        if has_unplaced_units or stake.asks_only_for_what_fits:
            self._require_lists()
        stakes = self._distinct_stakes(stake)
        needs_the_cluster = has_unplaced_units or any(
            each.acts and each.asks_only_for_what_fits and each.wanted_units > each.held_units
            for each in stakes
        )
        inventory = self._recent_inventory(now_seconds) if needs_the_cluster else None
        recount = Recount(self._view, inventory, stakes, self.budget_gpus)
        allotment = recount.allotment(stake)
        self._last = now_seconds, recount
        if inventory:
            self._last_with_nodes = self._last
        if stake.acts:
            stake.granted_units = allotment.allowed_units
        return allotment

    def _require_lists(self) -> None:
        """A count that stops half-way for a list is wasted, and every autoscaler would try it again."""
        quotas = [(QUOTAS, namespace) for namespace in {namespace for namespace, _ in self._stakes}]
        for kind, namespace in ((NODES, ""), (OCCUPANTS, ""), *quotas):
            with suppress(Problem):
                self._view.list(kind, namespace)

    def _exists(self, stake: Stake) -> bool:
        return (stake.namespace, stake.name) in self._autoscalers_in(
            stake.namespace if self._namespaces else ""
        )

    def _await_first_ticks(self, now_seconds: float) -> None:
        """After a restart, the first to tick would otherwise find that nobody holds or wants anything."""
        unheard = [
            key
            for namespace in self._namespaces or ("",)
            for key, resource in self._autoscalers_in(namespace).items()
            if not (key in self._stakes and self._stakes[key].has_ticked) and not _is_invalid(resource)
        ]
        awaited = self._awaited_since_seconds
        self._awaited_since_seconds = {key: awaited.get(key, now_seconds) for key in unheard}
        since_seconds = max(self._awaited_since_seconds.values(), default=None)
        if since_seconds is not None and now_seconds - since_seconds < _LONGEST_WAIT_FOR_A_FIRST_TICK_SECONDS:
            raise NotAllHeard

    def _distinct_stakes(self, asking: Stake) -> list[Stake]:
        """One for each workload, since a paused or a newer autoscaler may name the same as another."""
        self._stakes = {
            key: each for key, each in self._stakes.items() if each is asking or self._exists(each)
        }
        distinct: dict[Hashable, Stake] = {}
        for stake in sorted(self._stakes.values(), key=lambda stake: (stake is asking, stake.acts)):
            _refresh(stake, may_vanish=stake is not asking)
            if stake.fleet:
                distinct[stake.namespace, stake.fleet.write.target, stake.fleet.part] = stake
        return list(distinct.values())

    def _recent_inventory(self, now_seconds: float) -> Inventory:
        if self._inventory is None or now_seconds - self._inventory[0] >= _INVENTORY_LIFE_SECONDS:
            self._inventory = (
                now_seconds,
                Inventory(self._view, self._inventory[1] if self._inventory else None),
            )
        return self._inventory[1]


def _refresh(stake: Stake, may_vanish: bool) -> None:
    """Pods that have appeared since its tick would count twice: on their nodes, and as promised."""
    fleet = stake.fleet
    if fleet and stake.acts and count_placed(fleet) >= stake.held_units:
        return
    with suppress(Exception):  # Whatever is wrong with that target, its own tick says so.
        try:
            stake.fleet = stake.look()
        except Problem as problem:
            if may_vanish and problem.reason == "TargetNotFound":
                stake.fleet = None


def _is_invalid(resource: JsonObject) -> bool:
    """Such a one never ticks."""
    conditions = (resource.get("status") or {}).get("conditions") or ()
    return any(entry["type"] == "Ready" and entry["reason"] == "InvalidSpec" for entry in conditions)
