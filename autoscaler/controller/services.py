"""What all targets of one controller share."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from autoscaler.controller.rivals import Claimant
from autoscaler.controller.settings import ControllerSettings
from autoscaler.kube.api import Api
from autoscaler.kube.cache import Cache
from autoscaler.sources import Sources


@dataclass(slots=True)
class Services:
    settings: ControllerSettings
    api: Api
    cache: Cache
    sources: Sources
    record: Callable[[str], object] | None = None
    """Takes each line of the recording, if one is being made."""
    claimants: dict[tuple[str, str], dict[str, Claimant]] = field(default_factory=lambda: defaultdict(dict))
    """By namespace and workload name, then by the autoscaler's uid."""
