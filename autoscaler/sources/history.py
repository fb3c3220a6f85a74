"""A workload's past, from Prometheus, through the same readers and corrections as its present."""

import csv
import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from algorithms import Signal
from autoscaler.engines import base
from autoscaler.engines.layout import Figures
from autoscaler.engines.page import Keys
from autoscaler.engines.reader import EngineReader, Wants, every_name
from autoscaler.engines.signals import ENGINE_SIGNALS, signals_from
from autoscaler.launch import EngineLaunch
from autoscaler.resource import EngineSettings
from autoscaler.sources.prometheus import MAX_SAMPLE_AGE_SECONDS
from autoscaler.sources.promql import (
    JsonSeries,
    PodLabels,
    Prometheus,
    by_pod_and_target,
    names_matcher,
    pages_by_time,
    quoted,
)
from autoscaler.sources.units import serve_replicas, unit_figures

MAX_ROWS = 200_000
_STEPS_A_QUERY = 360
_COLUMNS = ("timestamp", "rate_rps", "mean_input_tokens", "mean_output_tokens", "replicas", "ready")
_ARRIVALS = Signal.REQUEST_RATE.value


class Scope(NamedTuple):
    """Which engines' series. What is None does not narrow it."""

    namespace: str | None = None
    pods_regex: str | None = None
    model: str | None = None
    labels: PodLabels = PodLabels()

    def matchers(self) -> list[str]:
        matchers = [f"{self.labels.namespace}={quoted(self.namespace)}"] if self.namespace else []
        return matchers + ([f"{self.labels.pod}=~{quoted(self.pods_regex)}"] if self.pods_regex else [])


@dataclass
class History:
    units_by_time: dict[int, int] = field(default_factory=dict)
    totals_by_time: dict[int, dict[str, float]] = field(default_factory=dict)
    """Signals added up over the units, and the rate of requests that reached an engine."""
    pods: set[str] = field(default_factory=set)
    models: set[str] = field(default_factory=set)
    corrections: set[str] = field(default_factory=set)

    def add(self, when: int, figures: Figures) -> None:
        self.units_by_time[when] = self.units_by_time.get(when, 0) + 1
        totals = self.totals_by_time.setdefault(when, {})
        values = signals_from(figures, {})
        values["served"] = figures.get(base.FIRST_TOKENS, figures.get(base.FINISHED, 0.0))
        for name, value in values.items():
            totals[name] = totals.get(name, 0.0) + value

    @property
    def has_arrivals(self) -> bool:
        return any(_ARRIVALS in totals for totals in self.totals_by_time.values())

    def times(self) -> list[int]:
        """Without the first, which has no rates."""
        return sorted(self.totals_by_time)[1:]

    def as_csv(self) -> str:
        """One file that `simulate` reads as a trace and `replay` as a series."""
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow([*_COLUMNS, *ENGINE_SIGNALS])
        inputs, outputs = _MeanLength(Signal.PROMPT_TOKEN_RATE), _MeanLength(Signal.GENERATION_TOKEN_RATE)
        for when in self.times():
            totals, units = self.totals_by_time[when], self.units_by_time[when]
            cells = [totals.get(_ARRIVALS), inputs.next(totals), outputs.next(totals), units, units]
            cells += map(totals.get, ENGINE_SIGNALS)
            writer.writerow([when, *("" if cell is None else f"{cell:.6g}" for cell in cells)])
        return text.getvalue()


class _MeanLength:
    """Tokens made in a row without new requests count toward the next row that has some."""

    def __init__(self, signal: str) -> None:
        self._signal = signal
        self._carried = 0.0

    def next(self, totals: Mapping[str, float]) -> float | None:
        self._carried += totals.get(self._signal, 0.0)
        if not (totals["served"] and self._carried):
            return None
        mean, self._carried = self._carried / totals["served"], 0.0
        return max(mean, 1.0)


def read_history(
    prometheus: Prometheus,
    scope: Scope,
    times: range,
    launch: EngineLaunch,
    version: str | None,
    progress: Callable[[float], object] = lambda share: None,
) -> History:
    """`times` are Unix seconds. Raises PageError."""
    history = History()
    readers: dict[tuple[str, str], EngineReader] = {}
    model = [f"model_name={quoted(scope.model)}"] if scope.model else []
    selector = f"{{{','.join([names_matcher(every_name(Wants())), *scope.matchers(), *model])}}}"
    for first in range(0, len(times), _STEPS_A_QUERY):
        part = times[first : first + _STEPS_A_QUERY]
        series = prometheus.query_range(selector, part[0], part[-1], times.step)
        # A range query moves each sample to its step. `up` keeps the time of the scrape itself.
        scrapes = prometheus.query_range(
            f"timestamp(up{{{','.join(scope.matchers())}}})", part[0], part[-1], times.step
        )
        history.models.update(filter(None, (each["metric"].get("model_name") for each in series)))
        scrapes_by_pod = _by_pod(scrapes, scope.labels)
        for pod, targets in _by_pod(series, scope.labels).items():
            if pod not in readers:
                readers[pod] = EngineReader(launch, EngineSettings(), Wants())
                readers[pod].version = version
            _read_pod(history, readers[pod], _pages(targets, scrapes_by_pod.get(pod, {})))
            history.pods.add(pod[1])
        progress((first + len(part)) / len(times))
    return history


_Targets = Mapping[tuple[str, ...], list[JsonSeries]]


def _by_pod(series: Sequence[JsonSeries], labels: PodLabels) -> dict[tuple[str, str], _Targets]:
    """Without a pod label, as outside Kubernetes, each instance counts as a pod."""
    pods: dict[tuple[str, str], list[JsonSeries]] = {}
    for each in series:
        metric = each["metric"]
        name = metric.get(labels.pod) or metric.get("instance", "")
        pods.setdefault((metric.get(labels.namespace, ""), name), []).append(each)
    return {pod: by_pod_and_target(found, "")[""] for pod, found in pods.items()}


def _pages(targets: _Targets, scrapes: _Targets) -> Iterator[tuple[int, float, Keys, list[float]]]:
    """(step, time of the scrape, keys, values): one page a step, however many jobs scraped the pod."""
    pages: dict[int, tuple[int, float, Keys, list[float]]] = {}
    for target, series in sorted(targets.items()):
        scraped_at = {when: float(text) for each in scrapes.get(target, ()) for when, text in each["values"]}
        for when, keys, values in pages_by_time(series):
            if when - scraped_at.get(when, when) <= MAX_SAMPLE_AGE_SECONDS:
                pages.setdefault(round(when), (round(when), scraped_at.get(when, when), keys, values))
    return (pages[when] for when in sorted(pages))


def _read_pod(
    history: History, reader: EngineReader, pages: Iterator[tuple[int, float, Keys, list[float]]]
) -> None:
    for when, scraped_at, keys, values in pages:
        # With steps shorter than the scrapes' spacing, the last rate stands until the next scrape.
        if scraped_at != reader.tracker.time_seconds:
            reader.read_samples(keys, values, scraped_at)
        for figures in serve_replicas(reader).values() or [unit_figures([reader])]:
            history.add(when, figures)
    if reader.skew:
        history.corrections.add(str(reader.skew))
