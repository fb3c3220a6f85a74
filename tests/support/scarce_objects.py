"""Nodes, quotas and queues written by hand."""

from tests.support.scarce import GPU


def node(name, gpus=8, *, labels=None, annotations=None, ready=True, room=None, **spec):
    allocatable = {"cpu": "64", "memory": "512Gi", "pods": "110", GPU: gpus, **(room or {})}
    status = {"allocatable": allocatable, "conditions": [{"type": "Ready", "status": str(ready)}]}
    metadata = {"name": name, "labels": labels or {}, "annotations": annotations or {}}
    return {"kind": "Node", "metadata": metadata, "spec": spec, "status": status}


def spec_of(limits, **spec):
    return {"containers": [{"name": "main", "resources": {"limits": limits}}], **spec}


def tenant(name, node_name, limits, annotations=None):
    metadata = {"name": name, "namespace": "default", "uid": name, "annotations": annotations or {}}
    return {"kind": "Pod", "metadata": metadata, "spec": spec_of(limits, nodeName=node_name)}


def quota(hard, used=None, name="team", **spec):
    status = {"hard": hard, "used": used or {}}
    return {"kind": "ResourceQuota", "metadata": {"name": name}, "spec": spec, "status": status}


def queue(name, capability=None, allocated=None, state="Open", **spec):
    status = {"allocated": allocated or {}, "state": state}
    return {
        "kind": "Queue",
        "metadata": {"name": name},
        "spec": {"capability": capability, **spec},
        "status": status,
    }
