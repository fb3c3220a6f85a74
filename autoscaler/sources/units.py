"""Reduces the readings of a unit's pods to one, counting each engine rank once."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence

from algorithms import Histogram
from autoscaler.engines import base
from autoscaler.engines.layout import Figures, Rank, add_ranks
from autoscaler.engines.reader import EngineReader
from autoscaler.sources.probes import Probe

EngineProbe = Probe[EngineReader]

_STORM_POD_SET = "stormservice.orchestration.aibrix.ai/podset-name"


def unit_figures(probes: Sequence[EngineProbe]) -> Figures:
    if len(probes) == 1 and len(ranks := probes[0].reader.ranks) == 1:
        return next(iter(ranks.values()))
    distinct: dict[Hashable, Figures] = {}
    for probe in probes:
        server = _server(probe)
        for rank, figures in probe.reader.ranks.items():
            kept = distinct.setdefault((server, rank), {})
            for figure, value in figures.items():
                # A shard that does no scheduling reports zeros, which must not dilute the rest.
                if figure not in kept or abs(value) > abs(kept[figure]):
                    kept[figure] = value
    return add_ranks(list(distinct.values()))


def unit_histograms(
    probes: Iterable[EngineProbe], models: Collection[str]
) -> Iterable[tuple[str, Histogram]]:
    distinct: dict[tuple[str, str, Rank], Histogram] = {}
    for probe in probes:
        for (name, rank), histogram in probe.reader.take_histograms().items():
            key = name, _server(probe), rank
            if key not in distinct or histogram.samples > distinct[key].samples:
                distinct[key] = histogram
    return [(name, histogram) for (name, _, rank), histogram in distinct.items() if _is_of(models, rank)]


def serve_replicas(probe: EngineProbe, models: Collection[str]) -> Mapping[str, Figures]:
    """The Ray Serve replicas on one node's page."""
    replicas: dict[str, list[Figures]] = {}
    for rank, figures in probe.reader.ranks.items():
        labels = dict(rank)
        name = labels.get("ReplicaId") or labels.get("WorkerId")
        if name and _is_of(models, rank):
            replicas.setdefault(name, []).append(figures)
    return {name: add_ranks(ranks) for name, ranks in replicas.items()}


def has_work(figures: Figures) -> bool:
    return any(figures.get(level) for level in (base.RUNNING, base.WAITING, base.INFLIGHT))


def _is_of(models: Collection[str], rank: Rank) -> bool:
    """Other models may share a Ray cluster's nodes."""
    return not models or dict(rank).get("model_name") in models


def _server(probe: EngineProbe) -> str:
    """The same for pods that are shards of one engine, whose equal ranks repeat each other."""
    pod = probe.pod
    if probe.reader.launch.serves_own_ranks:
        return pod.name
    if "roleset-name" in pod.labels:  # A whole StormService RoleSet holds many engines.
        return pod.labels.get(_STORM_POD_SET, pod.name)
    return ""
