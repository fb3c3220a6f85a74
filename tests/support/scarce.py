"""For scenarios that run side by side in one cluster, each on nodes of its own."""

from tests.support.cluster import condition

GPU = "nvidia.com/gpu"


def add_pool(cluster, namespace, nodes, gpus, *, labels=None, taints=(), resources=None):
    """Nodes that only pods made with `in_pool` for this namespace run on."""
    return cluster.add_nodes(
        nodes,
        gpus=gpus,
        labels={"pool": namespace.name, **(labels or {})},
        taints=[{"key": "pool", "value": namespace.name, "effect": "NoSchedule"}, *taints],
        resources=resources,
    )


def pod_specs(manifest):
    if "containers" in manifest:
        yield manifest
        return
    for value in manifest.values():
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, dict):
                yield from pod_specs(item)


def in_pool(namespace, manifest):
    for spec in pod_specs(manifest):
        spec["nodeSelector"] = {"pool": namespace.name, **spec.get("nodeSelector", {})}
        spec["tolerations"] = [{"key": "pool", "value": namespace.name}, *spec.get("tolerations", ())]
    return manifest


def pending_pods(namespace):
    return [pod["metadata"]["name"] for pod in namespace.find("Pod") if not pod["spec"].get("nodeName")]


def events(namespace, reason):
    """The messages of the autoscalers' events with this reason."""
    ours = (each for each in namespace.find("Event") if each["involvedObject"]["kind"] == "UnitAutoscaler")
    return [each["message"] for each in ours if each["reason"] == reason]


def verdict(namespace, name, condition_type):
    found = condition(namespace, name, condition_type)
    return found["status"], found["reason"]


def message(namespace, name, condition_type):
    return condition(namespace, name, condition_type)["message"]
