"""KubeRay's RayCluster: one head, and groups of workers."""

from simulator.sandbox.cache import Cache
from simulator.sandbox.errors import ApiError
from simulator.sandbox.objects import (
    Json,
    child_of,
    condition,
    dig,
    has_condition,
    is_ready,
    is_terminating,
    labels_of,
    name_of,
)

HEAD_GROUP = "headgroup"
EXPORTER_PORT = 8080


def worker_pods(group: Json) -> int:
    """The pods of a worker group. Its count is clamped to its bounds without a word."""
    replicas = max(group.get("replicas", 0), group.get("minReplicas", 0))
    return int(min(replicas, group.get("maxReplicas", replicas)) * group.get("numOfHosts", 1))


def worker_groups(cluster: Json) -> list[Json]:
    return list(dig(cluster, "spec", "workerGroupSpecs", default=[]))


def is_cluster_ready(cluster: Json) -> bool:
    status = cluster.get("status") or {}
    return (
        has_condition(cluster, "RayClusterProvisioned")
        and has_condition(cluster, "HeadPodReady")
        and status.get("readyWorkerReplicas", 0) == status.get("desiredWorkerReplicas", 0)
    )


async def reconcile(cache: Cache, cluster: Json) -> None:
    refusal = None
    try:
        await _size_group(cache, cluster, HEAD_GROUP, cluster["spec"]["headGroupSpec"], 1)
        for group in worker_groups(cluster):
            await _size_group(cache, cluster, group["groupName"], group, worker_pods(group))
    except ApiError as error:
        if error.status not in (403, 422):
            raise
        refusal = error
    await _write_status(cache, cluster, refusal)
    if refusal:
        raise refusal


async def _size_group(cache: Cache, cluster: Json, name: str, group: Json, wanted: int) -> None:
    unwanted = dig(group, "scaleStrategy", "workersToDelete", default=[])
    pods = []
    for pod in cache.owned_by(cluster, "Pod"):
        if labels_of(pod)["ray.io/group"] != name or is_terminating(pod):
            continue
        if name_of(pod) in unwanted:
            await cache.delete(pod)
        else:
            pods.append(pod)
    # Under Ray's autoscaler a lower count removes nothing: it must name the workers.
    if not cluster["spec"].get("enableInTreeAutoscaling"):
        for pod in sorted(pods, key=name_of)[wanted:]:
            await cache.delete(pod)
    for _ in range(wanted - len(pods)):
        await cache.create(_pod(cluster, name, group["template"]))


def _pod(cluster: Json, group_name: str, template: Json) -> Json:
    node_type = "head" if group_name == HEAD_GROUP else "worker"
    labels = {
        "ray.io/cluster": name_of(cluster),
        "ray.io/node-type": node_type,
        "ray.io/group": group_name,
        "ray.io/is-ray-node": "yes",
        "ray.io/identifier": f"{name_of(cluster)}-{node_type}"[-63:].lstrip("-"),
    }
    if labels_of(cluster).get("ray.io/originated-from-crd") == "RayService":
        labels["ray.io/serve"] = "true"
    role = "head" if node_type == "head" else f"{group_name}-worker"
    pod = child_of(cluster, "v1", "Pod", f"{name_of(cluster)}-{role}-", template, labels)
    for container in (pod["spec"].get("containers") or [])[:1]:
        ports = container["ports"] = container.get("ports") or []
        if not any(port.get("name") == "metrics" for port in ports):
            ports.append({"name": "metrics", "containerPort": EXPORTER_PORT})
    return pod


async def _write_status(cache: Cache, cluster: Json, refusal: ApiError | None) -> None:
    pods = filter(is_ready, cache.owned_by(cluster, "Pod"))
    ready = [labels_of(pod)["ray.io/node-type"] for pod in pods]
    head_ready, ready_workers = "head" in ready, ready.count("worker")
    wanted_workers = sum(map(worker_pods, worker_groups(cluster)))
    provisioned = has_condition(cluster, "RayClusterProvisioned") or (
        head_ready and ready_workers >= wanted_workers
    )
    conditions = [
        condition(cluster, "HeadPodReady", head_ready, "HeadPodRunningAndReady"),
        condition(cluster, "RayClusterProvisioned", provisioned, "RayClusterPodsProvisioning"),
    ]
    if refusal:
        # The refused pod's name is random, so a fresh message each time would never settle.
        earlier = [
            entry
            for entry in dig(cluster, "status", "conditions", default=[])
            if entry["type"] == "ReplicaFailure"
        ]
        conditions += earlier or [
            condition(cluster, "ReplicaFailure", True, "FailedCreateWorkerPod", str(refusal))
        ]
    await cache.set_status(
        cluster,
        {
            "state": "ready" if provisioned else None,
            "desiredWorkerReplicas": wanted_workers or None,
            "readyWorkerReplicas": ready_workers or None,
            "availableWorkerReplicas": ready_workers or None,
            "conditions": conditions,
        },
    )
