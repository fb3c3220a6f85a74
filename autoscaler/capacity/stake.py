"""What one autoscaler holds and wants, as of its last tick."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from autoscaler.capacity.amounts import Shortage
from autoscaler.cluster import JsonObject
from autoscaler.resource import AutoscalerSpec
from autoscaler.workloads.base import Fleet


@dataclass(slots=True, eq=False)
class Stake:
    namespace: str
    name: str
    spec: AutoscalerSpec
    look: Callable[[], Fleet]
    """The target as it is now. Raises Problem or NotLoadedYet."""
    has_ticked: bool = False
    fleet: Fleet | None = None
    granted_units: int = 0
    """A count that it has been allowed to write, and that `fleet` may not show yet."""
    wanted_units: int = 0
    min_units: int = 0
    needed_units: int | None = None
    awake: bool = False
    acts: bool = False
    """False while it is paused, gives way, is switched off or cannot tick."""
    tolerations: Sequence[JsonObject] = ()
    """Those of its pods. Admission often adds one for the GPU taint, which the template lacks."""

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def held_units(self) -> int:
        return max(self.granted_units, self.fleet.requested_units if self.fleet else 0)

    @property
    def pipeline(self) -> str:
        return f"{self.namespace}/{self.spec.pipeline.name}" if self.spec.pipeline else ""

    @property
    def smallest_units(self) -> int:
        """Its part in the smallest form of its pipeline."""
        return max(1, self.min_units)

    @property
    def asks_only_for_what_fits(self) -> bool:
        return self.spec.capacity.mode == "fixed"


class Allotment(NamedTuple):
    allowed_units: int
    """The most that it may ask for."""
    fitting_units: int
    shortage: Shortage | None = None
    """Why one more does not fit."""
    unknown: str = ""
    """What could not be taken into account."""
    waits_for: str = ""
    """The stages of its pipeline that it is held back by, if the shortage is theirs."""
    pipeline_shortage: Shortage | None = None
    """Why the smallest form of its pipeline does not fit."""
    half_placed_gpus: int = 0
    """Those held by its units of which only some pods have a node."""


def shortage_in_words(wanted_units: int, fitting_units: int, shortage: Shortage) -> str:
    fitting = {0: "none fits", 1: "1 fits"}.get(fitting_units, f"{fitting_units} fit")
    return f"wants {wanted_units} unit{'s' * (wanted_units != 1)}; {shortage.in_words(each=True)}; {fitting}"
