"""The arithmetic of a rolling update in whole units, after the Deployment model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Revision:
    units: int
    ready_units: int


def absolute(limit: int | str, total: int, *, round_up: bool) -> int:
    """A count, or a percentage of the total."""
    if isinstance(limit, int) or not limit.endswith("%"):
        return int(limit)
    share = total * int(limit[:-1]) / 100
    return math.ceil(share) if round_up else math.floor(share)


def next_counts(
    wanted: int,
    new: Revision,
    old: Sequence[Revision],
    *,
    max_surge: int | str,
    max_unavailable: int | str,
) -> tuple[int, list[int]]:
    """How many units the new revision and each old one should have next."""
    surge = absolute(max_surge, wanted, round_up=True)
    unavailable = absolute(max_unavailable, wanted, round_up=False) or (0 if surge else 1)
    old_units = sum(revision.units for revision in old)
    new_units = min(wanted, max(new.units, wanted + surge - old_units))

    # Old units may go for as long as enough ready ones remain. Unready ones cost nothing.
    ready_units = min(new.ready_units, new_units) + sum(min(r.ready_units, r.units) for r in old)
    spare = max(0, ready_units - (wanted - unavailable))
    removable = max(0, old_units + min(new.ready_units, new_units) - (wanted - unavailable))
    counts = []
    for revision in old:
        unready = max(0, revision.units - revision.ready_units)
        ready_removed = min(spare, revision.units - unready)
        removed = min(removable, unready + ready_removed)
        spare -= max(0, removed - unready)
        removable -= removed
        counts.append(revision.units - removed)
    return new_units, counts
