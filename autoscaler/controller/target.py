"""One UnitAutoscaler over its life: edits, mistakes, and starting its loop afresh when history is lost."""

import asyncio
import logging
import time
from collections.abc import Mapping
from typing import Any

from algorithms import InputError
from autoscaler.cluster import JsonObject, Problem
from autoscaler.controller.loop import ControlLoop
from autoscaler.controller.outcome import Outcome
from autoscaler.controller.reporter import Reporter
from autoscaler.controller.rivals import Claimant
from autoscaler.controller.services import Services
from autoscaler.resource import API_VERSION, AutoscalerSpec, UnitAutoscaler

log = logging.getLogger(__name__)

TICK_DEADLINE_SECONDS = 45.0
_INTERVAL_WHILE_INVALID_SECONDS = 2.0
_GAP_THAT_LOSES_HISTORY_SECONDS = 30.0


class Target:
    def __init__(self, services: Services, resource: JsonObject) -> None:
        self._services = services
        self._resource = resource
        self.namespace: str = resource["metadata"]["namespace"]
        self.name: str = resource["metadata"]["name"]
        self._uid: str = resource["metadata"]["uid"]
        self.outcome = Outcome()
        """Of the last finished tick."""
        self._reporter = Reporter(services.api, resource)
        self._state: Mapping[str, Any] = (resource.get("status") or {}).get("state") or {}
        self._spec: AutoscalerSpec | Problem = Problem("InvalidSpec", "not read yet")
        self._loop: ControlLoop | None = None
        self._loop_spec: AutoscalerSpec | None = None
        self._workload_uid = ""
        self._decided_seconds = time.monotonic()
        self._running_tick: asyncio.Task[Any] | None = None
        self._read_spec()

    @property
    def interval_seconds(self) -> float:
        return (
            _INTERVAL_WHILE_INVALID_SECONDS
            if isinstance(self._spec, Problem)
            else self._spec.interval_seconds
        )

    def update(self, resource: JsonObject) -> bool:
        """Returns whether the spec was edited. The edit takes effect on the next tick."""
        edited: bool = resource["metadata"]["generation"] != self._resource["metadata"]["generation"]
        self._resource = resource
        if edited:
            self._read_spec()
        return edited

    def close(self) -> None:
        if self._running_tick:
            self._running_tick.cancel()
        self._reporter.close()
        self._withdraw_claim()
        self._stop_loop()

    async def tick(self) -> None:
        """Never raises, so that no target disturbs another."""
        self._running_tick = asyncio.current_task()
        resource, outcome = self._resource, Outcome()
        try:
            try:
                async with asyncio.timeout(TICK_DEADLINE_SECONDS):
                    await self._current_loop().tick(outcome)
            except Problem as problem:
                outcome.problem = problem
            except TimeoutError:
                outcome.problem = Problem(
                    "TickTimedOut", f"a tick took over {TICK_DEADLINE_SECONDS:g} seconds"
                )
            except Exception as error:
                outcome.problem = Problem("InternalError", f"{type(error).__name__}: {error}")
                if not self.outcome.problem or self.outcome.problem.reason != "InternalError":
                    log.exception("the tick of %s/%s failed", self.namespace, self.name)
            self._note(outcome)
            self._reporter.report(resource, outcome, self._snapshot)
        except asyncio.CancelledError:
            pass  # Deleted, or shutting down. The scheduler would log it as a failure.
        finally:
            self._running_tick = None

    def _read_spec(self) -> None:
        self._withdraw_claim()
        manifest = {"apiVersion": API_VERSION} | {
            key: self._resource.get(key) for key in ("metadata", "spec")
        }
        try:
            self._spec = UnitAutoscaler.parse(manifest).spec
        except InputError as error:
            self._spec = Problem("InvalidSpec", str(error))
            return
        except Exception as error:  # One resource must not be able to stop the controller of all the others.
            log.exception("the spec of %s/%s could not be read", self.namespace, self.name)
            self._spec = Problem("InvalidSpec", f"it could not be read: {error!r}")
            return
        if not self._spec.paused:
            self._services.claimants[self.namespace][self._uid] = self._claimant(self._spec)

    def _claimant(self, spec: AutoscalerSpec) -> Claimant:
        return Claimant(self._resource["metadata"]["creationTimestamp"], self.name, spec)

    def _withdraw_claim(self) -> None:
        claimants = self._services.claimants
        claimants[self.namespace].pop(self._uid, None)
        if not claimants[self.namespace]:
            del claimants[self.namespace]

    def _current_loop(self) -> ControlLoop:
        spec, before = self._spec, self._loop_spec
        if isinstance(spec, Problem):
            raise Problem(spec.reason, spec.message)
        if before and before.scale_target_ref != spec.scale_target_ref:
            self._stop_loop()
            self._state = {}
        if time.monotonic() - self._decided_seconds > max(
            _GAP_THAT_LOSES_HISTORY_SECONDS, 3 * spec.interval_seconds
        ):
            self._stop_loop()  # The process was frozen, and its windows have a hole in them.
        if self._loop is None:
            self._loop = ControlLoop(self._services, self.namespace, self._claimant(spec), spec, self._state)
        elif spec is not before:
            self._loop.reconfigure(spec)
        self._loop_spec = spec
        return self._loop

    def _note(self, outcome: Outcome) -> None:
        self.outcome, self._decided_seconds = outcome, time.monotonic()
        uid = outcome.fleet.uid if outcome.fleet else ""
        # A new loop holds the fleet until it has history again, as after a restart.
        if outcome.decision is None or self._workload_uid not in ("", uid):
            self._stop_loop()
        self._workload_uid = uid

    def _stop_loop(self) -> None:
        if self._loop:
            self._state = self._snapshot()
            self._loop.close()
            self._loop = None

    def _snapshot(self) -> Mapping[str, Any]:
        return self._loop.scaler.snapshot() if self._loop else self._state
