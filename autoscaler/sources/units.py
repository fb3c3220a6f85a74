"""From pods' readings to units'. A workload lists only pods that are distinct engines, so they add up."""

from collections.abc import Collection, Mapping, Sequence

from autoscaler.engines import base
from autoscaler.engines.layout import Figures, Rank, add_ranks
from autoscaler.engines.reader import EngineReader


def unit_figures(readers: Sequence[EngineReader]) -> Figures:
    ranks = [figures for reader in readers for figures in reader.ranks.values()]
    return ranks[0] if len(ranks) == 1 else add_ranks(ranks)


def serve_replicas(reader: EngineReader, models: Collection[str] = ()) -> Mapping[str, Figures]:
    """The Ray Serve replicas on one node's page."""
    replicas: dict[str, list[Figures]] = {}
    for rank, figures in reader.ranks.items():
        labels = dict(rank)
        name = labels.get("ReplicaId") or labels.get("WorkerId")
        if name and is_of(models, rank):
            replicas.setdefault(name, []).append(figures)
    return {name: add_ranks(ranks) for name, ranks in replicas.items()}


def is_of(models: Collection[str], rank: Rank) -> bool:
    """Other models may share a Ray cluster's nodes."""
    return not models or dict(rank).get("model_name") in models


def has_work(figures: Figures) -> bool:
    return any(figures.get(level) for level in (base.RUNNING, base.WAITING, base.INFLIGHT))
