"""Volcano's vGPU slices. A node's totals say too little, since each slice must fit on one card."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from algorithms.inputs.quantities import parse_quantity
from autoscaler.workloads.shape import VGPU_MEMORY, VGPU_NUMBER

CARDS_ANNOTATION = "volcano.sh/node-vgpu-register"
ASSIGNMENT_ANNOTATION = "volcano.sh/vgpu-ids-new"
VGPU_PREFIX = "volcano.sh/vgpu-"
VGPU_CORES = f"{VGPU_PREFIX}cores"
_WHOLE_PERCENT = 100


class Slices(NamedTuple):
    """What one container asks for: a slice on each of `cards` different cards."""

    cards: int
    memory_mib: int
    memory_percent: int
    cores_percent: int


class Assignment(NamedTuple):
    card: str
    memory_mib: int
    cores_percent: int


class Card(NamedTuple):
    uuid: str
    memory_mib: int
    free_slots: int
    free_memory_mib: int
    free_cores_percent: int = _WHOLE_PERCENT
    in_use: bool = False

    def less(self, memory_mib: int, cores_percent: int) -> "Card":
        return self._replace(
            free_slots=self.free_slots - 1,
            free_memory_mib=self.free_memory_mib - memory_mib,
            free_cores_percent=self.free_cores_percent - cores_percent,
            in_use=True,
        )

    def memory_for(self, slices: Slices) -> int:
        return slices.memory_mib or self.memory_mib * slices.memory_percent // _WHOLE_PERCENT

    def takes(self, slices: Slices) -> bool:
        wants_it_alone = slices.cores_percent >= _WHOLE_PERCENT
        return (
            self.free_slots > 0
            and self.free_memory_mib >= self.memory_for(slices)
            and self.free_cores_percent >= max(1, slices.cores_percent)
            and not (wants_it_alone and self.in_use)
        )


def slices_of(pod_spec: Mapping[str, Any]) -> tuple[Slices, ...]:
    """Volcano reads the limits of ordinary containers only."""
    found = []
    for container in pod_spec.get("containers") or ():
        limits = (container.get("resources") or {}).get("limits") or {}
        asked = {name: int(parse_quantity(limits[name])) for name in limits if name.startswith(VGPU_PREFIX)}
        if asked and (cards := asked.get(VGPU_NUMBER, 1)):
            percent = asked.get(f"{VGPU_MEMORY}-percentage", _WHOLE_PERCENT)
            found.append(Slices(cards, asked.get(VGPU_MEMORY, 0), percent, asked.get(VGPU_CORES, 0)))
    return tuple(found)


def parse_cards(annotation: str) -> tuple[Card, ...]:
    """The healthy ones. An entry is `UUID,slots,memory,model,healthy,mode`."""
    return tuple(
        Card(fields[0], int(fields[2]), int(fields[1]), int(fields[2]))
        for fields in _entries(annotation)
        if len(fields) >= 5 and fields[1].isdecimal() and fields[2].isdecimal() and fields[4] == "true"
    )


def parse_assignments(annotation: str) -> tuple[Assignment, ...]:
    """An entry is `UUID,type,memory,cores`."""
    return tuple(
        Assignment(fields[0], int(fields[2]), int(fields[3]))
        for fields in _entries(annotation)
        if len(fields) >= 4 and fields[2].isdecimal() and fields[3].isdecimal()
    )


def _entries(annotation: str) -> list[list[str]]:
    return [entry.split(",") for entry in annotation.replace(";", ":").split(":") if entry]


def with_assigned(cards: Sequence[Card], assignments: Iterable[Assignment]) -> tuple[Card, ...]:
    by_uuid = {card.uuid: card for card in cards}
    for uuid, memory_mib, cores_percent in assignments:
        if uuid in by_uuid:
            by_uuid[uuid] = by_uuid[uuid].less(memory_mib, cores_percent)
    return tuple(by_uuid.values())


def with_slices(cards: Sequence[Card], wanted: Iterable[Slices]) -> tuple[Card, ...] | None:
    """The cards after a pod has taken its slices, or None if they do not fit."""
    after = list(cards)
    for slices in wanted:
        able = [index for index, card in enumerate(after) if card.takes(slices)]
        if len(able) < slices.cards:
            return None
        for index in able[: slices.cards]:
            after[index] = after[index].less(after[index].memory_for(slices), slices.cores_percent)
    return tuple(after)
