"""What every workload kind tells the controller about a target."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from algorithms import UnitState
from autoscaler.cluster import ClusterView, JsonObject, Kind
from autoscaler.pods import Pod
from autoscaler.resource import AutoscalerSpec


class ObjectRef(NamedTuple):
    kind: Kind
    name: str


@dataclass(frozen=True, slots=True)
class Member:
    """One unit, as far as its pods show it."""

    name: str
    state: UnitState
    """SERVING here only means that all its pods are Ready. The readings decide whether it is silent."""
    pods: tuple[Pod, ...]
    engine_pods: tuple[Pod, ...]
    """The pods to scrape."""
    created_unix_seconds: float
    revision: str = ""
    reason: str = ""
    """If stuck, the cause in one word."""
    message: str = ""
    """If stuck or starting, the detail in the cluster's own words."""
    replaceable: bool = False
    deletion_cost_on: ObjectRef | None = None
    """The object whose deletion-cost annotation steers this unit's removal, where the kind has one."""


@dataclass(frozen=True, slots=True)
class ScaleWrite:
    """The count is written through this object's `/scale`."""

    target: ObjectRef


@dataclass(frozen=True, slots=True)
class PatchWrite:
    """The count lives inside this object, out of reach of `/scale`."""

    target: ObjectRef
    count_in: Callable[[JsonObject], int]
    patch_to: Callable[[JsonObject, int], list[JsonObject]]
    """JSON Patch operations for a fresh copy of the object, with `test` guards first."""


@dataclass(frozen=True, slots=True)
class Fleet:
    """A target at one moment."""

    uid: str
    requested_units: int
    members: tuple[Member, ...]
    """In keep order: the kind removes the last one first. Surge units come after the requested ones."""
    write: ScaleWrite | PatchWrite
    rolling_out: bool = False
    removal_is_predictable: bool = True
    selector_keys: frozenset[str] = frozenset()
    """Label keys that the workload itself selects by, and that routing must leave alone."""
    ceiling: tuple[int, str] | None = None
    """The most units that the kind itself can hold, and why."""
    replica_hosts: tuple[Pod, ...] | None = None
    """For kinds whose units are not pods (Serve replicas): the pods whose pages list the units."""


Describe = Callable[[ClusterView, str, AutoscalerSpec, float], Fleet]
"""`(view, namespace, spec, now_unix_seconds)`. Raises Problem for a target that is absent or refused."""
