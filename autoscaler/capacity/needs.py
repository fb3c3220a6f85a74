"""What a pod asks of a node, a quota and a queue, read from its spec or its template's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import orjson

from autoscaler.capacity.amounts import (
    GPUS,
    HOST_PORT,
    ONE,
    Amounts,
    accelerators_in,
    amounts_of,
    gpus_first,
    total_of,
)
from autoscaler.capacity.slices import VGPU_CORES, Slices, slices_of
from autoscaler.cluster import JsonObject
from autoscaler.workloads.shape import VGPU_MEMORY, UnitShape, effective_requests

UNKNOWN_UNIT = "what one more unit needs is unknown"
_MOST_PODS_IN_A_UNIT = 1024


@dataclass(frozen=True, eq=False)
class PodNeed:
    """Compared by identity, so that what is worked out for one serves all pods of its template."""

    namespace: str
    queue: str | None
    spec: JsonObject

    @cached_property
    def requests(self) -> Amounts:
        return requests_of(self.spec)

    @cached_property
    def slices(self) -> tuple[Slices, ...]:
        return slices_of(self.spec)

    @cached_property
    def gpus(self) -> int:
        return accelerators_in(self.requests) // ONE

    @cached_property
    def main_resource(self) -> str:
        """Its accelerator, if it has one."""
        return gpus_first(self.requests)[0]

    @cached_property
    def constraints(self) -> bytes:
        """Equal for pods that may run on the same nodes."""
        return orjson.dumps(
            [self.spec.get(key) for key in ("nodeName", "nodeSelector", "affinity", "tolerations")]
        )

    @cached_property
    def in_queue(self) -> Amounts:
        return queue_charge(self.requests, self.slices)

    @cached_property
    def in_quota(self) -> Amounts:
        only_limits = {
            key: [_limits_only(container) for container in self.spec.get(key) or ()]
            for key in ("containers", "initContainers")
        }
        limits = amounts_of(effective_requests(only_limits))
        return {**self.requests, **{f"limits.{name}": amount for name, amount in limits.items()}}


def _need_of(namespace: str, queue: str | None, spec: Mapping[str, Any]) -> PodNeed:
    """The same object for the same template, from one count to the next."""
    return _parsed_need(namespace, queue, orjson.dumps(spec, default=str, option=orjson.OPT_NON_STR_KEYS))


@lru_cache(maxsize=1024)
def _parsed_need(namespace: str, queue: str | None, spec_text: bytes) -> PodNeed:
    return PodNeed(namespace, queue, orjson.loads(spec_text))


def is_countable(shape: UnitShape) -> bool:
    """One autoscaler's absurd template must not stop the count for all the others."""
    try:
        for pods in shape.pods:
            need = _need_of("", None, pods.spec)
            _ = need.in_quota, need.in_queue
    except (ValueError, TypeError, LookupError, AttributeError):
        return False
    return shape.pod_count <= _MOST_PODS_IN_A_UNIT


def unit_needs(namespace: str, shape: UnitShape, tolerations: Sequence[JsonObject] = ()) -> list[PodNeed]:
    """One for each pod of a unit, in the order of their creation.

    Each gets those `tolerations` that are named after a resource that it requests, as at admission.
    There are none for a unit that cannot be counted.
    """
    if not is_countable(shape):
        return []
    needs = []
    for pods in shape.pods:
        added = [each for each in tolerations if each.get("key") in _need_of("", None, pods.spec).requests]
        spec = {**pods.spec, "tolerations": [*(pods.spec.get("tolerations") or ()), *added]}
        needs += [_need_of(namespace, shape.queue, spec)] * pods.replicas
    return needs


def totals_of(needs: Sequence[PodNeed]) -> Amounts:
    total = total_of({**need.in_quota, **need.in_queue} for need in needs)
    return {**total, GPUS: ONE * sum(need.gpus for need in needs)}


def requests_of(pod_spec: Mapping[str, Any]) -> dict[str, int]:
    """All that the scheduler sets aside on a node: the requests, one pod, and its host ports."""
    requests = {name: round(amount * ONE) for name, amount in effective_requests(pod_spec).items() if amount}
    for container in pod_spec.get("containers") or ():
        for port in container.get("ports") or ():
            if number := port.get("hostPort") or (pod_spec.get("hostNetwork") and port.get("containerPort")):
                requests[f"{HOST_PORT}{number}/{port.get('protocol') or 'TCP'}"] = ONE
    return {**requests, "pods": ONE}


def queue_charge(requests: Amounts, slices: Sequence[Slices]) -> Amounts:
    """A request states vGPU memory and cores for each slice, and a queue counts them for all."""
    if not slices:
        return requests
    return {
        **requests,
        VGPU_MEMORY: ONE * sum(each.cards * each.memory_mib for each in slices),
        VGPU_CORES: ONE * sum(each.cards * each.cores_percent for each in slices),
    }


def _limits_only(container: JsonObject) -> JsonObject:
    return {**container, "resources": {"limits": (container.get("resources") or {}).get("limits")}}
