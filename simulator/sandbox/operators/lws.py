"""LeaderWorkerSet. Pods are made directly, where the real operator goes through StatefulSets."""

from dataclasses import dataclass

from simulator.sandbox.cache import Cache
from simulator.sandbox.errors import ApiError
from simulator.sandbox.objects import (
    Json,
    add_environment,
    child_of,
    condition,
    dig,
    has_condition,
    is_ready,
    is_terminating,
    labels_of,
    name_of,
    namespace_of,
    revision_hash,
    timestamp,
)
from simulator.sandbox.operators.rollout import absolute

PREFIX = "leaderworkerset.sigs.k8s.io/"


@dataclass(frozen=True)
class Group:
    leader: Json
    workers: list[Json]

    @property
    def revision(self) -> str:
        return labels_of(self.leader)[PREFIX + "template-revision-hash"]

    @property
    def size(self) -> int:
        return int(self.leader["metadata"]["annotations"][PREFIX + "size"])

    @property
    def ready(self) -> bool:
        return sum(map(is_ready, [self.leader, *self.workers])) == self.size

    @property
    def was_disturbed(self) -> bool:
        """A worker is going, or a container has had its first restart."""
        return any(map(is_terminating, self.workers)) or any(
            container["restartCount"] == 1
            for pod in [self.leader, *self.workers]
            for container in dig(pod, "status", "containerStatuses", default=[])
        )


async def reconcile(cache: Cache, lws: Json) -> None:
    template = lws["spec"]["leaderWorkerTemplate"]
    revision = revision_hash(template)
    groups = {
        int(labels_of(leader)[PREFIX + "group-index"]): Group(leader, cache.owned_by(leader, "Pod"))
        for leader in cache.owned_by(lws, "Pod")
    }
    await _write_status(cache, lws, groups, revision)
    count, to_update = _plan(lws, groups, revision)
    for index in sorted(groups, reverse=True):
        if index >= count or index in to_update:
            await cache.delete(groups[index].leader)  # The garbage collector takes the workers.
    for index in range(count):
        if index not in groups:
            await _create(cache, lws, _pod(lws, lws, index, 0, revision))
        elif not is_terminating(groups[index].leader) and groups[index].revision == revision:
            await _keep_whole(cache, lws, index, groups[index])


def _plan(lws: Json, groups: dict[int, Group], revision: str) -> tuple[int, list[int]]:
    """How many groups there should be, surge included, and which to replace now."""
    wanted = dig(lws, "spec", "replicas", default=1)
    rolling = dig(lws, "spec", "rolloutStrategy", "rollingUpdateConfiguration", default={})
    outdated = [
        index
        for index in range(rolling.get("partition", 0), wanted)
        if index in groups and groups[index].revision != revision
    ]
    surge = min(wanted, absolute(rolling.get("maxSurge", 0), wanted, round_up=True))
    # Surge groups stay until the last replaced group is ready.
    finishing = has_condition(lws, "UpdateInProgress")
    unready = sum(index not in groups or not groups[index].ready for index in range(wanted))
    if not outdated:
        return wanted + (min(surge, unready) if finishing else 0), []
    unavailable = absolute(rolling.get("maxUnavailable", 1), wanted, round_up=False)
    ready = sum(group.ready for index, group in groups.items() if index < wanted + surge)
    spare = ready - wanted + (unavailable or (0 if surge else 1))
    to_update = []
    for index in reversed(outdated):
        spare -= groups[index].ready
        if spare < 0:
            break
        to_update.append(index)
    return wanted + surge, to_update


async def _keep_whole(cache: Cache, lws: Json, index: int, group: Group) -> None:
    policy = lws["spec"]["leaderWorkerTemplate"].get("restartPolicy", "RecreateGroupOnPodRestart")
    if policy == "RecreateGroupOnPodRestart" and group.was_disturbed:
        await cache.delete(group.leader)
        return
    if lws["spec"].get("startupPolicy") == "LeaderReady" and not is_ready(group.leader):
        return
    # A worker of the group's previous life may still hold the name.
    taken = {name_of(pod) for pod in cache.all("Pod", namespace_of(lws))}
    for worker_index in range(1, group.size):
        if f"{name_of(group.leader)}-{worker_index}" not in taken:
            await _create(cache, lws, _pod(lws, group.leader, index, worker_index, group.revision))


def _pod(lws: Json, owner: Json, index: int, worker_index: int, revision: str) -> Json:
    templates = lws["spec"]["leaderWorkerTemplate"]
    size = templates.get("size", 1)
    leader_name = f"{name_of(lws)}-{index}"
    template = templates["workerTemplate"]
    if worker_index == 0:
        template = templates.get("leaderTemplate") or template
    labels = {
        PREFIX + "name": name_of(lws),
        PREFIX + "group-index": str(index),
        PREFIX + "worker-index": str(worker_index),
        PREFIX + "group-key": revision_hash([namespace_of(lws), leader_name]),
        PREFIX + "template-revision-hash": revision,
    }
    name = f"{leader_name}-{worker_index}" if worker_index else leader_name
    pod = child_of(owner, "v1", "Pod", name, template, labels)
    pod["metadata"]["annotations"][PREFIX + "size"] = str(size)
    if worker_index:
        pod["metadata"]["annotations"][PREFIX + "leader-name"] = leader_name
    add_environment(
        pod,
        {
            "LWS_LEADER_ADDRESS": f"{leader_name}.{name_of(lws)}.{namespace_of(lws)}",
            "LWS_GROUP_SIZE": size,
            "LWS_WORKER_INDEX": worker_index,
        },
    )
    return pod


async def _create(cache: Cache, lws: Json, pod: Json) -> None:
    """Create a pod. A refusal shows only as an event, as it does on the real StatefulSet."""
    try:
        await cache.create(pod)
    except ApiError as error:
        if error.status in (403, 422):
            stateful_set = name_of(pod).rpartition("-")[0]
            namespace = namespace_of(lws)
            event = {
                "apiVersion": "v1",
                "kind": "Event",
                "metadata": {"name": f"{name_of(pod)}.failed-create", "namespace": namespace},
                "involvedObject": {
                    "apiVersion": "apps/v1",
                    "kind": "StatefulSet",
                    "name": stateful_set,
                    "namespace": namespace,
                },
                "type": "Warning",
                "reason": "FailedCreate",
                "message": f"create Pod {name_of(pod)} in StatefulSet {stateful_set} failed error: {error}",
                "lastTimestamp": timestamp(),
            }
            await cache.api.apply(event, namespace)
        raise


async def _write_status(cache: Cache, lws: Json, groups: dict[int, Group], revision: str) -> None:
    wanted = dig(lws, "spec", "replicas", default=1)
    updated = sum(group.revision == revision for group in groups.values())
    available = all(index in groups and groups[index].ready for index in range(wanted))
    was_updating = has_condition(lws, "UpdateInProgress")
    updating = updated < len(groups) or (was_updating and not available)
    await cache.set_status(
        lws,
        {
            "replicas": len(groups),
            "readyReplicas": sum(group.ready for group in groups.values()),
            "updatedReplicas": updated,
            "observedGeneration": lws["metadata"]["generation"],
            "hpaPodSelector": f"{PREFIX}name={name_of(lws)},{PREFIX}worker-index=0",
            "conditions": [
                condition(lws, "Available", available and not updating, "AllGroupsReady"),
                condition(lws, "Progressing", updating or not available, "GroupsProgressing"),
                condition(lws, "UpdateInProgress", updating, "GroupsUpdating"),
            ],
        },
    )
