"""What all targets of one controller share."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from autoscaler.capacity.ledger import Key, Ledger
from autoscaler.cluster import JsonObject
from autoscaler.controller.reporter import AUTOSCALERS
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
    claimants: dict[str, dict[str, Claimant]] = field(default_factory=lambda: defaultdict(dict))
    """By namespace, then by the autoscaler's uid."""
    background: set[asyncio.Task[None]] = field(default_factory=set)
    """Clearing up after loops that have stopped."""
    ledger: Ledger = field(init=False)

    def __post_init__(self) -> None:
        self.ledger = Ledger(
            self.cache, self._autoscalers_in, self.settings.namespaces, self.settings.gpu_budget
        )

    def _autoscalers_in(self, namespace: str) -> Mapping[Key, JsonObject]:
        return self.cache.watched(AUTOSCALERS, namespace).objects
