"""AIBrix's StormService. Its RoleSets and PodSets exist here only as labels on the pods."""

import secrets
from collections import defaultdict

from simulator.sandbox.cache import Cache
from simulator.sandbox.objects import (
    Json,
    add_environment,
    child_of,
    condition,
    dig,
    is_ready,
    is_terminating,
    labels_of,
    name_of,
    namespace_of,
    revision_hash,
)
from simulator.sandbox.operators.rollout import Revision, next_counts

PREFIX = "stormservice.orchestration.aibrix.ai/"
_INDEX = PREFIX + "role-replica-index"
_REVISION = "storm-service-revision"

Pods = list[Json]


async def reconcile(cache: Cache, service: Json) -> None:
    roles = service["spec"]["template"]["spec"]["roles"]
    revision = revision_hash(service["spec"]["template"])  # The roles' counts are part of it.
    in_place = dig(service, "spec", "updateStrategy", "type") == "InPlaceUpdate"
    role_sets: dict[str, Pods] = defaultdict(list)
    for pod in cache.owned_by(service, "Pod"):
        if not is_terminating(pod):
            role_sets[labels_of(pod)["roleset-name"]].append(pod)
    await _write_status(cache, service, role_sets)

    # The last of each list is the first to go: unready before ready, and newest first.
    names = sorted(role_sets, key=lambda name: _keep_order(role_sets[name]))
    new = [name for name in names if in_place or labels_of(role_sets[name][0])[_REVISION] == revision]
    old = [name for name in names if name not in new]
    new_count, (old_count,) = next_counts(
        dig(service, "spec", "replicas", default=0),
        Revision(len(new), sum(_all_ready(role_sets[name]) for name in new)),
        [Revision(len(old), sum(_all_ready(role_sets[name]) for name in old))],
        max_surge=dig(service, "spec", "updateStrategy", "maxSurge", default=0),
        max_unavailable=dig(service, "spec", "updateStrategy", "maxUnavailable", default=1),
    )
    for name in new[new_count:] + old[old_count:]:
        for pod in role_sets[name]:
            await cache.delete(pod)
    missing = new_count - len(new)
    new += [f"{name_of(service)}-roleset-{secrets.token_hex(3)}" for _ in range(missing)]
    for name in new[:new_count]:
        for role in roles:
            await _size_role(cache, service, name, role, role_sets.get(name, []))


def _all_ready(pods: Pods) -> bool:
    return all(map(is_ready, pods))


def _keep_order(pods: Pods) -> tuple[bool, str]:
    return not _all_ready(pods), min(pod["metadata"]["creationTimestamp"] for pod in pods)


def _role_replicas(role: Json, pods: Pods) -> dict[str, Pods]:
    replicas: dict[str, Pods] = defaultdict(list)
    for pod in pods:
        if labels_of(pod)["role-name"] == role["name"]:
            replicas[labels_of(pod).get(_INDEX, name_of(pod))].append(pod)
    return replicas


async def _size_role(cache: Cache, service: Json, role_set: str, role: Json, pods: Pods) -> None:
    wanted, size = role.get("replicas") or 0, role.get("podGroupSize") or 1
    replicas = _role_replicas(role, pods)
    template_hash = revision_hash(role["template"])
    outdated = [
        key
        for key, members in replicas.items()
        if labels_of(members[0])["role-template-hash"] != template_hash
    ]
    if role.get("stateful") or size > 1:
        unwanted = [key for key in replicas if not key.isdecimal() or int(key) >= wanted]
        taken = {name_of(pod) for pod in cache.all("Pod", namespace_of(service))}
        needed = [
            _pod(service, role_set, role, index, rank) for index in range(wanted) for rank in range(size)
        ]
        to_create = [pod for pod in needed if name_of(pod) not in taken]
    else:
        keys = sorted(replicas, key=lambda key: (key in outdated, _keep_order(replicas[key])))
        unwanted = keys[wanted:]
        to_create = [_pod(service, role_set, role, None, 0) for _ in range(wanted - len(keys))]
    current_are_ready = all(_all_ready(replicas[key]) for key in replicas if key not in outdated)
    if outdated and not unwanted and len(replicas) == wanted and current_are_ready:
        unwanted = outdated[-1:]
    for key in unwanted:
        for pod in replicas[key]:
            await cache.delete(pod)
    for pod in to_create:
        await cache.create(pod)


def _pod(service: Json, role_set: str, role: Json, index: int | None, rank: int) -> Json:
    size = role.get("podGroupSize") or 1
    name = f"{role_set}-{role['name']}-{'' if index is None else index}"
    labels = {
        "storm-service-name": name_of(service),
        "roleset-name": role_set,
        "role-name": role["name"],
        "role-template-hash": revision_hash(role["template"]),
        _REVISION: revision_hash(service["spec"]["template"]),
    }
    if index is not None:
        labels[_INDEX] = str(index)
    if size > 1:
        labels.update({PREFIX + "podset-name": name, PREFIX + "pod-group-index": str(rank)})
        name = f"{name}-{rank}"
    pod = child_of(service, "v1", "Pod", name, role["template"], labels)
    if size > 1:
        add_environment(pod, {"POD_GROUP_INDEX": rank, "POD_GROUP_SIZE": size})
    return pod


async def _write_status(cache: Cache, service: Json, role_sets: dict[str, Pods]) -> None:
    role_statuses = []
    for role in service["spec"]["template"]["spec"]["roles"]:
        replicas = [members for pods in role_sets.values() for members in _role_replicas(role, pods).values()]
        ready = sum(map(_all_ready, replicas))
        role_statuses.append({"name": role["name"], "replicas": len(replicas), "readyReplicas": ready})
    ready_sets = sum(map(_all_ready, role_sets.values()))
    is_ready_now = ready_sets >= dig(service, "spec", "replicas", default=0)
    await cache.set_status(
        service,
        {
            "replicas": len(role_sets),
            "readyReplicas": ready_sets,
            "observedGeneration": service["metadata"]["generation"],
            "scalingTargetSelector": f"storm-service-name={name_of(service)}",
            "roleStatuses": role_statuses,
            "conditions": [condition(service, "Ready", is_ready_now, "RoleSetsReady")],
        },
    )
