"""Limits on the sum over many pods: ResourceQuotas and Volcano Queues."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from autoscaler.capacity.amounts import Amounts, amounts_of, total_of
from autoscaler.capacity.inventory import Inventory
from autoscaler.capacity.needs import PodNeed
from autoscaler.cluster import ClusterView, JsonObject, Kind, Problem
from autoscaler.workloads.selectors import Selector

QUOTAS = Kind("v1", "resourcequotas")
QUEUES = Kind("scheduling.volcano.sh/v1beta1", "queues", namespaced=False)


class Ceiling(NamedTuple):
    place: str
    namespace: str
    """Empty for a queue."""
    left: Amounts
    """A resource that it does not list has no limit."""
    detail: str = ""

    @property
    def is_quota(self) -> bool:
        """A quota counts a pod from its creation, and a queue from when it has a node."""
        return bool(self.namespace)


class Ceilings:
    """Their own counts of use lag behind the pods, so each is taken as no less than the pods show."""

    def __init__(self, view: ClusterView, inventory: Inventory, known_queues: Mapping[str, str]) -> None:
        self._view, self._inventory, self._known_queues = view, inventory, known_queues
        self._found: dict[PodNeed, tuple[list[Ceiling], list[str]]] = {}
        self._created: dict[str, Amounts] = {}
        self._placed: Mapping[str, Amounts] | None = None

    def over(self, need: PodNeed) -> list[Ceiling]:
        """Raises NotLoadedYet."""
        return self._look_up(need)[0]

    def unknown_for(self, need: PodNeed) -> list[str]:
        return self._look_up(need)[1]

    def _look_up(self, need: PodNeed) -> tuple[list[Ceiling], list[str]]:
        if need not in self._found:
            ceilings: list[Ceiling] = []
            unknown = []
            for subject, find in ((f"queue {need.queue} is", self._queues), ("quotas are", self._quotas)):
                try:
                    ceilings += find(need)
                except Problem as problem:
                    unknown.append(f"{subject} unknown, as {problem.message}")
            self._found[need] = ceilings, unknown
        return self._found[need]

    def _quotas(self, need: PodNeed) -> Iterator[Ceiling]:
        for quota in self._view.list(QUOTAS, need.namespace):
            spec, status = quota.get("spec") or {}, quota.get("status") or {}
            scopes = [{"scopeName": name, "operator": "Exists"} for name in spec.get("scopes") or ()]
            scopes += (spec.get("scopeSelector") or {}).get("matchExpressions") or ()
            if not all(_in_scope(need, scope) for scope in scopes):
                continue
            if need.namespace not in self._created:
                self._created[need.namespace] = self._inventory.created_in(need.namespace)
            used, seen = amounts_of(status.get("used")), {} if scopes else self._created[need.namespace]
            left: dict[str, int] = {}
            for key, hard in amounts_of(status.get("hard") or spec.get("hard")).items():
                if resource := _resource_of(key):
                    headroom = hard - max(used.get(key, 0), seen.get(resource, 0))
                    left[resource] = min(headroom, left.get(resource, headroom))
            yield Ceiling(f"quota {quota['metadata']['name']}", need.namespace, left)

    def _queues(self, need: PodNeed) -> Iterator[Ceiling]:
        if need.queue is None:
            return
        queues = {queue["metadata"]["name"]: queue for queue in self._view.list(QUEUES, "")}
        if need.queue not in queues:
            raise Problem("QueueNotFound", "the cluster has no such queue")
        if self._placed is None:
            self._placed = self._inventory.placed_by_queue(self._known_queues)
        for name in _lineage(need.queue, queues):
            spec, status = queues[name].get("spec") or {}, queues[name].get("status") or {}
            allocated = amounts_of(status.get("allocated"))
            seen = total_of(each for queue, each in self._placed.items() if name in _lineage(queue, queues))
            left = {
                resource: most - max(allocated.get(resource, 0), seen.get(resource, 0))
                for resource, most in amounts_of(spec.get("capability")).items()
                if most or resource not in ("cpu", "memory")  # For these two, Volcano reads 0 as unset.
            }
            if (state := status.get("state") or "Open") == "Open":
                yield Ceiling(f"queue {name}", "", left)
            else:
                yield Ceiling(f"queue {name}", "", dict.fromkeys(need.in_queue, 0), f", which is {state}")


def _lineage(name: str, queues: Mapping[str, JsonObject]) -> list[str]:
    names: list[str] = []
    while name in queues and name not in names:
        names.append(name)
        name = (queues[name].get("spec") or {}).get("parent", "")
    return names


def _resource_of(quota_key: str) -> str:
    """Empty for a key that says nothing about pods. Extended resources count only as `requests.`."""
    if quota_key in ("pods", "count/pods"):
        return "pods"
    if quota_key.startswith("requests."):
        return quota_key.removeprefix("requests.")
    return "" if "/" in quota_key else quota_key


def _in_scope(need: PodNeed, scope: JsonObject) -> bool:
    if scope["scopeName"] == "PriorityClass":
        name = need.spec.get("priorityClassName")
        selector = Selector.from_json({"matchExpressions": [{**scope, "key": "class"}]})
        return selector.matches({"class": name} if name else {})
    terminating = need.spec.get("activeDeadlineSeconds") is not None
    best_effort = not need.requests.keys() & {"cpu", "memory"}
    held = (
        "Terminating" if terminating else "NotTerminating",
        "BestEffort" if best_effort else "NotBestEffort",
    )
    return scope["scopeName"] in held
