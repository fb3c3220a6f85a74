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

    In a pipeline, the most overloaded stage is the one that limits throughput. What a claim cannot
    use, since its unit is too large, goes to the next.
    """
    granted = {claim.name: min(claim.held_units, claim.wanted_units) for claim in claims}
    growing = [claim for claim in claims if claim.wanted_units > claim.held_units]
    begun = {claim.pipeline for claim in claims if claim.pipeline and granted[claim.name]}
    while growing:
        first = min(growing, key=lambda claim: _urgency(claim, granted[claim.name], claim.pipeline in begun))
        stages = [claim for claim in growing if first.pipeline and claim.pipeline == first.pipeline]
        absent_stages = [claim for claim in stages if not granted[claim.name]]
        together = absent_stages or [first]
        if take(together):
            granted.update((claim.name, granted[claim.name] + 1) for claim in together)
            finished = [claim for claim in together if granted[claim.name] == claim.wanted_units]
        else:
            # With a stage missing the pipeline serves nothing, so its other stages have no use for more.
            finished = stages if absent_stages else together
        for claim in finished:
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


def _urgency(claim: Claim, units: int, pipeline_has_begun: bool) -> tuple[bool, bool, int, float, str]:
    """Smaller is more urgent. The name breaks ties, so that the same claims always get the same answer.

    Of all minimums, a missing stage comes first: the GPUs of its pipeline are idle until it is there.
    """
    above_minimum = units >= max(1 if claim.pipeline else 0, claim.min_units)
    completes_a_pipeline = pipeline_has_begun and units == 0
    share_supplied = units / max(claim.wanted_units, claim.needed_units or 0)
    return above_minimum, not completes_a_pipeline, -claim.priority, share_supplied, claim.name
