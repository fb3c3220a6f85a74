"""Amounts of resources, and the words for a lack of one."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from algorithms.inputs.quantities import parse_quantity
from autoscaler.pods import is_accelerator
from autoscaler.workloads.shape import VGPU_MEMORY, VGPU_NUMBER

ONE = 1000
Amounts = Mapping[str, int]
"""By resource name, in thousandths: ten requests of 0.1 cores must add up to exactly one."""

GPUS = "gpus"
"""Accelerators of every kind, as a budget counts them."""
HOST_PORT = "host port "
"""The start of the name under which a host port counts as a resource, of which each node has one."""

_GIBIBYTE = 2**30


def amounts_of(quantities: Mapping[str, object] | None) -> dict[str, int]:
    return {name: round(parse_quantity(quantity) * ONE) for name, quantity in (quantities or {}).items()}


def total_of(parts: Iterable[Amounts]) -> dict[str, int]:
    total: dict[str, int] = {}
    for part in parts:
        for name, amount in part.items():
            total[name] = total.get(name, 0) + amount
    return total


def accelerators_in(amounts: Amounts) -> int:
    return sum(amount for name, amount in amounts.items() if is_accelerator(name))


def gpus_first(names: Iterable[str]) -> list[str]:
    """When several resources are short, GPUs are the one to name."""
    return sorted(names, key=lambda name: (not is_accelerator(name), name))


class Shortage(NamedTuple):
    reason: str
    """In one word, for a condition."""
    resource: str
    required: int
    available: int
    place: str
    detail: str = ""

    def against(self, whole: Amounts) -> "Shortage":
        """Restated for a whole of which the rest is in place already."""
        in_place = max(0, whole.get(self.resource, 0) - self.required)
        return self._replace(required=self.required + in_place, available=self.available + in_place)

    def in_words(self, each: bool = False) -> str:
        """Such as `16 GPUs each required, 8 available in queue model-deploy`."""
        noun, divisor, suffix = _noun(self.resource, plural=self.required != ONE)
        required, available = (
            f"{round(max(0, amount) / ONE / divisor, 3):.12g}{suffix}"
            for amount in (self.required, self.available)
        )
        verb = "each required" if each else "required"
        return f"{required} {noun} {verb}, {available} available in {self.place}{self.detail}"


def _noun(resource: str, plural: bool) -> tuple[str, int, str]:
    """What to call it, what to divide its amounts by, and their unit."""
    ending = "s" if plural else ""
    if resource == GPUS or resource.endswith("/gpu"):
        return f"GPU{ending}", 1, ""
    if resource.endswith(("memory", "storage")) and resource != VGPU_MEMORY:
        return f"of {resource}", _GIBIBYTE, " GiB"
    known = {
        "cpu": (f"CPU{ending}", 1, ""),
        "pods": (f"pod{ending}", 1, ""),
        VGPU_NUMBER: (f"vGPU slice{ending}", 1, ""),
        VGPU_MEMORY: ("of vGPU memory", 1, " MiB"),
    }
    return known.get(resource, (resource, 1, ""))
