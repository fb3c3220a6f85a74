"""A scratch copy of what is free, from which whole units are taken one by one."""

import copy
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice
from types import MappingProxyType

from autoscaler.capacity.amounts import Amounts, Shortage, gpus_first, total_of
from autoscaler.capacity.ceilings import Ceiling, Ceilings
from autoscaler.capacity.eligibility import NOT_SELECTED
from autoscaler.capacity.inventory import Inventory, NodeRoom
from autoscaler.capacity.needs import PodNeed
from autoscaler.capacity.slices import VGPU_PREFIX
from autoscaler.cluster import ClusterView

_CLAIMS_ARE_UNKNOWN = "its devices come through resource claims, which are not counted"
# The scheduler too scores only a sample of a large cluster. Which node a pod gets changes the count only
# where pods differ in size, so with hundreds to place a small sample keeps the other ticks on time.
_NODES_SCORED, _CAREFUL_PLACEMENTS, _NODES_SCORED_IN_A_SURGE = 50, 32, 2
_TIE_POINTS = 1.5
_CeilingKey = tuple[str, str]


class Room:
    """Methods raise NotLoadedYet while a quota or a queue has yet to be listed."""

    def __init__(
        self,
        view: ClusterView,
        inventory: Inventory,
        known_queues: Mapping[str, str] = MappingProxyType({}),
        careful_placements: int = _CAREFUL_PLACEMENTS,
    ) -> None:
        self._inventory = inventory
        self._ceilings = Ceilings(view, inventory, known_queues)
        self._nodes = dict(inventory.rooms)
        self._taken: dict[_CeilingKey, Amounts] = {}
        self._nowhere: frozenset[PodNeed] = frozenset()
        self._stocked: dict[tuple[bytes, str, int], list[str]] = {}
        self._placements, self._careful_placements = 0, careful_placements

    def copy(self) -> "Room":
        twin = copy.copy(self)
        twin._nodes, twin._taken = dict(self._nodes), dict(self._taken)
        return twin

    def unknown_for(self, pods: Sequence[PodNeed]) -> str:
        """What could not be taken into account."""
        gaps = [self._inventory.unknown]
        for need in dict.fromkeys(pods):
            gaps += [_CLAIMS_ARE_UNKNOWN if _has_only_claims(need) else "", *self._ceilings.unknown_for(need)]
        return "; ".join(dict.fromkeys(filter(None, gaps)))

    def take(self, pods: Sequence[PodNeed], uncreated: Sequence[PodNeed] | None = None) -> Shortage | None:
        """Take room for all of these pods, or for none and say why.

        `uncreated` are those that quotas have yet to count, if not all.
        """
        charges = self._charges(pods, pods if uncreated is None else uncreated)
        if shortage := self._ceiling_in_the_way(charges):
            return shortage
        trial: dict[str, NodeRoom] = {}
        for need in pods:
            if not self._place(need, trial):
                return self._node_shortage(need, pods, trial)
        self._nodes.update(trial)
        self._charge(charges)
        return None

    def take_what_fits(self, pods: Sequence[PodNeed], uncreated: Sequence[PodNeed]) -> None:
        """For a unit that is asked for whether or not it fits: its pods take what they can get."""
        self._charge(self._charges(pods, uncreated))
        for need, count in Counter(pods).items():
            while count and need not in self._nowhere and self._place(need, self._nodes):
                count -= 1
            if count:
                self._nowhere |= {need}

    def _charges(
        self, pods: Sequence[PodNeed], uncreated: Sequence[PodNeed]
    ) -> dict[_CeilingKey, tuple[Ceiling, Amounts]]:
        entries = [(c, need.in_queue) for need in pods for c in self._ceilings.over(need) if not c.is_quota]
        entries += [(c, need.in_quota) for need in uncreated for c in self._ceilings.over(need) if c.is_quota]
        charges: dict[_CeilingKey, tuple[Ceiling, Amounts]] = {}
        for ceiling, amounts in entries:
            key = ceiling.namespace, ceiling.place
            charges[key] = ceiling, total_of([charges[key][1], amounts]) if key in charges else amounts
        return charges

    def _ceiling_in_the_way(self, charges: Mapping[_CeilingKey, tuple[Ceiling, Amounts]]) -> Shortage | None:
        for key, (ceiling, amounts) in charges.items():
            for name in gpus_first(amounts.keys() & ceiling.left.keys()):
                left = max(0, ceiling.left[name] - self._taken.get(key, {}).get(name, 0))
                if amounts[name] > left:
                    reason = "QuotaFull" if ceiling.is_quota else "QueueFull"
                    return Shortage(reason, name, amounts[name], left, ceiling.place, ceiling.detail)
        return None

    def _charge(self, charges: Mapping[_CeilingKey, tuple[Ceiling, Amounts]]) -> None:
        for key, (_, amounts) in charges.items():
            self._taken[key] = total_of([self._taken.get(key, {}), amounts])

    def _place(self, need: PodNeed, trial: dict[str, NodeRoom]) -> bool:
        """`trial` holds the nodes that differ from this room's, and takes the one chosen."""
        if self._inventory.unknown or _has_only_claims(need):
            return True
        sample_size = (
            _NODES_SCORED if self._placements < self._careful_placements else _NODES_SCORED_IN_A_SURGE
        )
        self._placements += 1
        candidates = self._candidates(need, trial, start=self._placements * sample_size)
        able = dict(islice(((name, room) for name, room in candidates if not room.lacks(need)), sample_size))
        if not able:
            return False
        shunned = self._inventory.access_of(need).shunned
        preferred = [name for name in able if name not in shunned] or able
        scores = {name: _score(able[name], need) for name in preferred}
        # The scheduler settles a tie at random. Taking the node with most GPUs free promises the least.
        enough = max(scores.values()) - _TIE_POINTS
        tied = (name for name, score in scores.items() if score >= enough)
        chosen = max(tied, key=lambda name: able[name].left_of(need.main_resource))
        trial[chosen] = able[chosen].less(need)
        return True

    def _candidates(
        self, need: PodNeed, trial: Mapping[str, NodeRoom], start: int = 0
    ) -> Iterator[tuple[str, NodeRoom]]:
        """The eligible nodes with enough of its accelerator, in turn from any `start`."""
        # For slices the cards decide, not the node's totals.
        resource = need.main_resource
        amount = need.requests[resource] if need.gpus and not need.slices else 0
        key = need.constraints, resource, amount
        if key not in self._stocked:
            eligible = self._inventory.access_of(need).eligible
            self._stocked[key] = sorted(
                eligible & self._inventory.nodes_with(resource, amount) if amount else eligible
            )
        names = self._stocked[key]
        start %= len(names) or 1
        for name in names[start:] + names[:start]:
            room = trial.get(name) or self._nodes[name]
            if not amount or room.free[resource] >= amount:
                yield name, room

    def _node_shortage(
        self, need: PodNeed, pods: Sequence[PodNeed], trial: Mapping[str, NodeRoom]
    ) -> Shortage:
        lacks = [room.lacks(need) for _, room in self._candidates(need, trial)]
        resource = _scarcest(need, lacks)
        users = [each for each in pods if resource in each.requests]
        stocked, access = self._inventory.nodes_with(resource, 1), self._inventory.access_of(need)
        usable = {name for each in set(users) for name in self._inventory.access_of(each).eligible & stocked}
        required = sum(each.requests[resource] for each in users)
        available = sum(max(0, self._nodes[name].left_of(resource)) for name in usable)
        detail = ""
        if available >= required:
            whole = "card for each slice" if resource.startswith(VGPU_PREFIX) else "node for each pod"
            detail = f", but not with enough on one {whole}"
        barred = Counter(
            access.barred[name]
            for name in sorted(stocked & access.barred.keys())
            if (access.barred[name] != NOT_SELECTED or not access.eligible)
            and self._nodes[name].left_of(resource) > 0
        )
        if barred:
            left_out = ", ".join(f"{count} {why}" for why, count in barred.most_common(3))
            detail += f" (nodes left out: {left_out})"
        return Shortage("NodesFull", resource, required, available, "the cluster", detail)


def _has_only_claims(need: PodNeed) -> bool:
    return bool(need.spec.get("resourceClaims")) and not need.gpus


def _score(node: NodeRoom, need: PodNeed) -> float:
    """As the scheduler scores by default, out of 200. It does not pack, and it does not look at GPUs."""
    cpu_left, memory_left = (
        (node.left_of(name) - need.requests.get(name, 0)) / (node.allocatable.get(name) or 1)
        for name in ("cpu", "memory")
    )
    return 100 * (cpu_left + memory_left) / 2 + 100 * (1 - abs(cpu_left - memory_left) / 2)


def _scarcest(need: PodNeed, lacks: Collection[Sequence[str]]) -> str:
    """GPUs, unless some node has them and lacks something else. Then whatever such nodes lack most often."""
    first = need.main_resource if need.gpus else ""
    others = Counter(name for names in lacks if first not in names for name in names)
    return others.most_common(1)[0][0] if others else first or "pods"
