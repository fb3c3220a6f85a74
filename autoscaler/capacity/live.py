"""What fits in the cluster that KUBECONFIG names, for `unitscale check`."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from algorithms import InputError
from algorithms.settings import MAX_UNITS
from autoscaler import workloads
from autoscaler.capacity.inventory import Inventory
from autoscaler.capacity.needs import UNKNOWN_UNIT, totals_of, unit_needs
from autoscaler.capacity.promises import Promise, admitted_tolerations, count_staying, promises_of
from autoscaler.capacity.room import Room
from autoscaler.capacity.stake import shortage_in_words
from autoscaler.cluster import ClusterView, Problem
from autoscaler.kube.api import Api, ApiError, current_namespace
from autoscaler.kube.cache import Cache
from autoscaler.resource import AutoscalerSpec, TargetRef
from autoscaler.workloads.base import Fleet
from autoscaler.workloads.shape import UnitShape

__all__ = ["Fit", "Wish", "fit_in_cluster"]


class Wish(NamedTuple):
    namespace: str
    """Empty for the kubeconfig's own."""
    shape: UnitShape
    units: int
    target: TargetRef | None = None
    """If this workload runs already, the units that it has placed count as fitting."""


class Fit(NamedTuple):
    units: int
    shortage: str = ""
    """Why not all fit, in numbers."""
    unknown: str = ""
    """What could not be taken into account."""


def fit_in_cluster(wishes: Sequence[Wish]) -> list[Fit]:
    """The wishes are placed in order, and share the room. Raises InputError without a cluster."""
    return asyncio.run(_fit_in_cluster(wishes))


async def _fit_in_cluster(wishes: Sequence[Wish]) -> list[Fit]:
    async with Api() as api:
        try:
            await api.get("/api")
        except ApiError as error:
            raise InputError(f"the cluster cannot be read: {error}") from None
        placed = [wish._replace(namespace=wish.namespace or current_namespace()) for wish in wishes]
        cache = Cache(api)
        try:
            return await cache.once_loaded(lambda: fit_in(cache, placed))
        finally:
            cache.close()


def fit_in(view: ClusterView, wishes: Sequence[Wish]) -> list[Fit]:
    """Raises NotLoadedYet."""
    inventory = Inventory(view)
    room = Room(view, inventory, careful_placements=MAX_UNITS)
    return [_fit(room, inventory, wish, _running(view, wish)) for wish in wishes]


def _fit(room: Room, inventory: Inventory, wish: Wish, fleet: Fleet | None) -> Fit:
    unit = unit_needs(
        wish.namespace, wish.shape, (admitted_tolerations(fleet, inventory) if fleet else None) or ()
    )
    if not unit:
        return Fit(wish.units, unknown=UNKNOWN_UNIT)
    begun = promises_of(fleet, 0, unit, inventory) if fleet else []
    fitting_units = count_staying(fleet) - len(begun) if fleet else 0
    while fitting_units < wish.units:
        if shortage := room.take(*(begun.pop(0) if begun else Promise(unit, unit))):
            words = shortage_in_words(wish.units, fitting_units, shortage.against(totals_of(unit)))
            return Fit(fitting_units, words, room.unknown_for(unit))
        fitting_units += 1
    return Fit(wish.units, "", room.unknown_for(unit))


def _running(view: ClusterView, wish: Wish) -> Fleet | None:
    if wish.target:
        with suppress(Problem):
            spec = AutoscalerSpec.model_construct(scale_target_ref=wish.target, max_replicas=1)
            return workloads.describe(view, wish.namespace, spec, time.time())
    return None
