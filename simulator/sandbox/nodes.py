"""Stand-in nodes: Node objects with room on them, which is all that the scheduler looks at."""

from collections.abc import Mapping, Sequence

from simulator.sandbox.objects import Json, condition

# Plenty of everything but GPUs, so that real manifests fit and GPUs are what runs out.
_ROOM = {
    "cpu": "256",
    "memory": "4Ti",
    "ephemeral-storage": "16Ti",
    "pods": "250",
    "rdma/ib": "64",
    "rdma/hca": "64",
    "vke.volcengine.com/rdma": "64",
}


def volcano_slices(gpus: int) -> dict[str, int]:
    """What Volcano's vGPU plugin offers on a node with this many cards of 80 GiB."""
    per_card = {"number": 10, "memory": 81_920, "cores": 100}
    return {f"volcano.sh/vgpu-{name}": amount * gpus for name, amount in per_card.items()}


def node_object(
    name: str,
    *,
    gpus: int,
    labels: Mapping[str, str],
    taints: Sequence[Json],
    resources: Mapping[str, object],
) -> Json:
    room = {**_ROOM, "nvidia.com/gpu": str(gpus), **{k: str(v) for k, v in resources.items()}}
    well_known = {
        "kubernetes.io/hostname": name,
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": "amd64",
    }
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {**well_known, **labels}},
        "spec": {"taints": list(taints)},
        "status": {
            "capacity": room,
            "allocatable": room,
            "conditions": [condition({}, "Ready", True, "KubeletReady")],
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "nodeInfo": {"kubeletVersion": "stand-in"},
        },
    }
