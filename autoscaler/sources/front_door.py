"""The queue in front of the units, which is all there is to read when they are at zero."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from algorithms.settings import WakeOn
from autoscaler.engines.base import Series
from autoscaler.engines.layout import Selection, Tracker
from autoscaler.engines.page import Keys, Scanner, require_whole_page
from autoscaler.launch import find_engine
from autoscaler.launch.command import read_container
from autoscaler.launch.find import USUAL_PORT
from autoscaler.pods import Pod
from autoscaler.resource import AutoscalerSpec
from autoscaler.sources.connections import Connections
from autoscaler.sources.http import pod_url
from autoscaler.sources.polling import Poll
from autoscaler.sources.probes import Freshness, Probe, Probes


class _Door(NamedTuple):
    queue: tuple[str, ...]
    is_up: tuple[str, ...]
    """Series that it has before its first request."""
    was_used: tuple[str, ...]
    """Series that it has from its first request on, as it then has the queue's."""
    counts_engine_queues: bool = False
    advice: str = ""


_DOORS = (
    _Door(
        queue=("dynamo_frontend_queued_requests",),
        is_up=("dynamo_frontend_disconnected_clients", "dynamo_frontend_model_context_length"),
        was_used=("dynamo_frontend_requests_total",),
        counts_engine_queues=True,  # Queued there means that no first token has come yet.
    ),
    _Door(
        queue=("ray_serve_deployment_queued_queries",),
        is_up=("ray_serve_num_ongoing_http_requests",),
        was_used=("ray_serve_deployment_request_counter_total",),
    ),
    _Door(
        queue=("llm_d_epp_flow_control_queue_size", "inference_extension_flow_control_queue_size"),
        is_up=("inference_pool_ready_pods", "inference_extension_info"),
        was_used=("inference_objective_request_total", "inference_model_request_total"),
        advice="turn on the endpoint picker's flowControl feature gate",
    ),
)


def _door_selection(wake_on: WakeOn) -> Selection:
    labels = tuple(wake_on.labels.items())
    if own := wake_on.series:
        figure = "own_total" if own.type == "counter" else "own"
        return Selection(((figure, (Series(own.name, (*own.labels.items(), *labels)),)),))
    figures = []
    for number, door in enumerate(_DOORS):
        figures.append((f"queue {number}", tuple(Series(name, labels) for name in door.queue)))
        figures.append((f"used {number}", tuple(map(Series, door.was_used + door.queue))))
        figures.append((f"up {number}", tuple(map(Series, door.is_up))))
    return Selection(tuple(figures))


def _door_port(pod: Pod, wake_on: WakeOn) -> int:
    ports = [port for container in pod.containers for port in container.ports]
    flagged = (read_container(container).flags.integer("metrics-port") for container in pod.containers)
    candidates = [
        wake_on.port,
        *(port.number for port in ports if port.name in ("metrics", "http-metrics")),
        *flagged,
        find_engine(pod).port,
        *(port.number for port in ports),
    ]
    return next((port for port in candidates if port and 0 < port < 65536), USUAL_PORT)


class DoorReader:
    """One per pod of the front door."""

    version: str | None = None
    wants_version = False
    page_waits_for_batch = False

    def __init__(self, selection: Selection) -> None:
        self.waiting: float | None = None
        self.counts_engine_queues = False
        self.advice = ""
        self._scanner = Scanner(selection.names)
        self._tracker = Tracker(selection)

    def read_page(self, page: bytes, time_seconds: float) -> None:
        require_whole_page(page)
        self.read_samples(*self._scanner.scan(page), time_seconds)

    def read_samples(self, keys: Keys, values: Sequence[float], time_seconds: float) -> None:
        self._tracker.advance(keys, values, time_seconds)
        ranks, found = self._tracker.figures().values(), self._tracker.layout.found

        def total(*names: str) -> float | None:
            parts = [figures[name] for figures in ranks for name in names if name in figures]
            return sum(parts) if parts else None

        self.waiting, self.advice = total("own", "own_total"), ""
        for number, door in enumerate(_DOORS):
            if f"queue {number}" in found:
                self.waiting, self.counts_engine_queues = total(f"queue {number}"), door.counts_engine_queues
                return
            if f"used {number}" in found:
                # Reading this as an empty queue would send the fleet to zero with no way back.
                self.advice = door.advice
            elif f"up {number}" in found:
                self.waiting = 0.0

    def explain_status(self, status: int) -> str:
        if status in (401, 403):
            return "no token is sent to pods: set --metrics-endpoint-auth=false, or read it from Prometheus"
        return ""


def _door_waiting(
    readers: Iterable[DoorReader], engines_waiting: float, *, all_answered: bool
) -> float | None:
    """The requests that only the front door holds. Zero takes the word of all its pods."""
    known = [reader for reader in readers if reader.waiting is not None]
    waiting = sum(reader.waiting or 0.0 for reader in known)
    if not known or not (waiting or all_answered):
        return None
    return (
        max(0.0, waiting - engines_waiting) if any(each.counts_engine_queues for each in known) else waiting
    )


def _door_names(wake_on: WakeOn) -> str:
    names = [wake_on.series.name] if wake_on.series else [name for door in _DOORS for name in door.queue]
    labels = ", ".join(f'{label}="{value}"' for label, value in wake_on.labels.items())
    return " or ".join(names) + (f" with {labels}" if labels else "")


class FrontDoor:
    def __init__(self, shared: Connections, namespace: str, spec: AutoscalerSpec, wake_on: WakeOn) -> None:
        self._shared = shared
        self._wake_on = wake_on
        self._interval_seconds = spec.interval_seconds
        self._selection = _door_selection(wake_on)
        self._probes = Probes(self._probe)
        self._query = (
            shared.user_query(wake_on.query, "spec.scaleToZero.wakeOn.query") if wake_on.query else None
        )
        uses_feed = spec.source == "prometheus" and not wake_on.query
        self._feed = shared.feed(namespace, self._selection.names) if uses_feed else None

    def follow(self, pods: Sequence[Pod]) -> None:
        self._probes.follow(pods)
        if self._feed:
            self._feed.probes = list(self._probes)

    def polls(self) -> list[Poll]:
        through_prometheus = self._query or self._feed
        return [through_prometheus] if through_prometheus else list(self._probes)

    def waiting(self, now: float, engines_waiting: float) -> tuple[float | None, str]:
        """The queue's length, and why it is unknown if it is."""
        if self._query:
            return self._query.total(self._interval_seconds), self._query.trouble()
        fresh: list[DoorReader] = []
        trouble = ""
        for probe in self._probes:
            if probe.freshness(now, self._interval_seconds) is Freshness.FRESH:
                fresh.append(probe.reader)
            elif probe.pod.ready and not probe.pod.terminating:
                trouble = f"{probe.pod.name}: {(self._feed and self._feed.error) or probe.trouble()}"
        waiting = _door_waiting(fresh, engines_waiting, all_answered=not trouble)
        if waiting is not None or trouble:
            return waiting, trouble
        if not fresh:
            return None, "no Ready pod matches the selector"
        advice = "".join({f"; {reader.advice}" for reader in fresh if reader.advice})
        return None, f"looked for {_door_names(self._wake_on)}{advice}"

    def _probe(self, pod: Pod) -> Probe[DoorReader]:
        url = pod_url("http", pod.ip or "", _door_port(pod, self._wake_on), self._wake_on.path)
        return Probe(pod, DoorReader(self._selection), url, self._shared.fetcher, self._shared.clock)
