"""Sharing out scarce GPUs. It hands out growth only, and never takes a unit away."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple


class Claim(NamedTuple):
    name: str
    held_units: int
    """What it has asked for already. Their GPUs are not free, whether or not they are placed yet."""
    wanted_units: int
    min_units: int = 1
    priority: int = 0
    needed_units: float | None = None
    """Its demand before the maximum cut it short, if that is more than `wanted_units`."""
    pipeline: str = ""
    """Stages of one pipeline get their first units together or not at all."""
    gpus_per_unit: float = 0.0


Take = Callable[[Sequence[Claim]], bool]
"""Reserve room for one more unit of each claim given, for all or for none, and say which."""


def share_growth(claims: Sequence[Claim], take: Take) -> dict[str, int]:
    """The count that each claim may have: minimums first, then by priority, then to the most overloaded.

    In a pipeline, the most overloaded stage is the one that limits throughput.
    """
    granted = {claim.name: min(claim.held_units, claim.wanted_units) for claim in claims}
    growing = [claim for claim in claims if claim.wanted_units > claim.held_units]
    while growing:
        first = min(growing, key=lambda claim: _urgency(claim, granted[claim.name]))
        together = [first]
        if first.pipeline and granted[first.name] == 0:
            together = [
                claim for claim in growing if claim.pipeline == first.pipeline and not granted[claim.name]
            ]
        fits = take(together)
        for claim in together:
            granted[claim.name] += fits
            if not fits or granted[claim.name] == claim.wanted_units:
                growing.remove(claim)
    return granted


def share_gpus(claims: Sequence[Claim], budget_gpus: float, also_held_gpus: float = 0.0) -> Mapping[str, int]:
    """Share one budget. `also_held_gpus` are those of units that are leaving but not yet gone."""
    free_gpus = budget_gpus - also_held_gpus - sum(claim.held_units * claim.gpus_per_unit for claim in claims)

    def take(together: Sequence[Claim]) -> bool:
        nonlocal free_gpus
        gpus = sum(claim.gpus_per_unit for claim in together)
        if gpus > max(0.0, free_gpus):
            return False
        free_gpus -= gpus
        return True

    return share_growth(claims, take)


def _urgency(claim: Claim, units: int) -> tuple[bool, int, float, str]:
    """Smaller is more urgent. The name breaks ties, so that the same claims always get the same answer."""
    above_minimum = units >= max(1 if claim.pipeline else 0, claim.min_units)
    share_supplied = units / max(claim.wanted_units, claim.needed_units or 0)
    return above_minimum, -claim.priority, share_supplied, claim.name
