"""Whether what the files ask for fits in a stated number of GPUs, and in the queues and quotas among them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from algorithms.inputs.quantities import parse_quantity
from autoscaler.check.autoscalers import FileAutoscaler
from autoscaler.check.files import may_share, namespace_of
from autoscaler.check.findings import Finding, error, gpus_text, warning
from autoscaler.check.targets import FileTarget
from autoscaler.manifest_files import Manifest
from autoscaler.pods import is_accelerator
from autoscaler.workloads.ray_cluster import node_groups
from autoscaler.workloads.ray_service import cluster_config
from autoscaler.workloads.shape import UnitShape
from autoscaler.workloads.storm_service import role_set_shape

_UNIT_DIVISORS = {"memory": (2**30, "Gi of memory"), "ephemeral-storage": (2**30, "Gi of ephemeral-storage")}


class Demand(NamedTuple):
    """Units of one shape: how many must run from the start, and how many an autoscaler may ask for."""

    title: str
    namespace: str
    shape: UnitShape
    units: int
    most_units: int
    ref: dict[str, str | None] | None = None
    """As a scaleTargetRef, where these are the units that an autoscaler would count."""


def demands_of(parts: Sequence[FileTarget], autoscalers: Sequence[FileAutoscaler]) -> Iterator[Demand]:
    """`parts` are the targets within one object."""
    first, content = parts[0], parts[0].manifest.content
    acting = [each for each in autoscalers if not each.spec.paused]

    def demand(target: FileTarget, title: str, part: str | None, shape: UnitShape, units: int) -> Demand:
        specs = [each.spec for each in acting if target in each.targets]
        units = max([units, *(spec.min_replicas for spec in specs)])
        ref = {"apiVersion": content["apiVersion"], "kind": target.kind, "name": target.name, "part": part}
        most_units = max([units, *(spec.max_replicas for spec in specs)])
        return Demand(title, target.namespace, shape, units, most_units, ref)

    title = f"{first.kind} {first.name}"
    by_role = any(each.spec.scale_target_ref.part for each in acting if any(t in each.targets for t in parts))
    if first.kind in ("RayService", "RayCluster"):
        for group in node_groups(cluster_config(content) or content["spec"]):
            shape = UnitShape((group.pods._replace(replicas=group.hosts),), first.layout.shape.named_queue)
            yield Demand(f"{title}/{group.name}", first.namespace, shape, group.replicas, group.replicas)
    elif first.kind == "StormService" and not by_role:
        yield demand(first, title, None, role_set_shape([each.layout for each in parts]), first.layout.copies)
    else:
        for target in parts:
            layout = target.layout
            yield demand(target, target.title, layout.part, layout.shape, layout.replicas * layout.copies)


def gpu_shortage(gpus_by_title: Iterable[tuple[str, float, float]], available: int) -> Iterator[Finding]:
    """Each entry has the GPUs needed from the start, and at the autoscalers' maximum."""
    entries = [entry for entry in gpus_by_title if entry[2]]
    required, most = sum(entry[1] for entry in entries), sum(entry[2] for entry in entries)
    if required > available:
        parts = ", ".join(f"{title}: {gpus:g}" for title, gpus, _ in entries if gpus)
        yield error(f"{gpus_text(required)} required, {available} available ({parts})")
    elif most > available:
        yield warning(f"{gpus_text(most)} required at maxReplicas, {available} available")


def is_ceiling(manifest: Manifest) -> bool:
    api_version, kind = str(manifest.content.get("apiVersion")), manifest.content.get("kind")
    return (api_version.partition("/")[0], kind) in (
        ("scheduling.volcano.sh", "Queue"),
        ("v1", "ResourceQuota"),
    )


def ceiling_shortages(manifest: Manifest, demands: Sequence[Demand]) -> Iterator[Finding]:
    """Against one Volcano Queue or ResourceQuota."""
    spec, name = manifest.content.get("spec") or {}, (manifest.content.get("metadata") or {}).get("name")
    limits: Mapping[str, object]
    if manifest.content["kind"] == "Queue":
        where, limits = f"queue {name}", spec.get("capability") or {}
        under = [demand for demand in demands if demand.shape.queue == name]
    elif spec.get("scopes") or spec.get("scopeSelector"):
        return
    else:
        where = f"ResourceQuota {name}"
        limits = {key.removeprefix("requests."): amount for key, amount in (spec.get("hard") or {}).items()}
        under = [demand for demand in demands if may_share(demand.namespace, namespace_of(manifest))]
    requests = [(demand, demand.shape.requests | {"pods": demand.shape.pod_count}) for demand in under]
    for resource, written in limits.items():
        limit = parse_quantity(written)
        required = round(sum(amounts.get(resource, 0) * each.units for each, amounts in requests), 6)
        most = round(sum(amounts.get(resource, 0) * each.most_units for each, amounts in requests), 6)
        divisor, unit = _UNIT_DIVISORS.get(resource, (1, f" {resource}"))
        unit = f" GPUs ({resource})" if is_accelerator(resource) else unit
        available = f"{limit / divisor:.10g} available in {where}"
        if required > limit:
            yield error(f"{required / divisor:.10g}{unit} required, {available}", manifest.source)
        elif most > limit:
            yield warning(
                f"{most / divisor:.10g}{unit} required at maxReplicas, {available}", manifest.source
            )
