"""Dynamo's newer API. Its CRDs replace the older ones of the same names, so it has a sandbox of its own."""

import sys

import pytest
import yaml

from simulator.sandbox import Sandbox
from tests.support.cluster import quick_autoscaler, status, wait_until
from tests.support.data import REPOSITORY


@pytest.fixture
def beta_sandbox(shared_data):
    command = [sys.executable, "-m", "autoscaler", "run"]
    manifests = REPOSITORY / "manifests"
    with Sandbox(
        crds=shared_data / "crds/dynamo-v1beta1", controller_command=command, start_seconds=0.5
    ) as box:
        box.install(
            manifests / "crd.yaml", manifests / "rbac.yaml", *sorted(manifests.glob("features/*.yaml"))
        )
        box.add_nodes(2, gpus=64)
        box.start_controller()
        yield box


def test_multinode_components_scale_through_an_adapter_and_without_one(beta_sandbox, shared_data):
    path = shared_data / "manifests/workloads/dynamo-sglang-disagg-multinode-v1beta1.yaml"
    graph = yaml.safe_load(path.read_text())
    _, decode, prefill = graph["spec"]["components"]
    decode["scalingAdapter"] = {}
    prefill["podTemplate"]["spec"]["containers"][0]["args"].append("--enable-metrics")
    name = graph["metadata"]["name"]
    refs = {
        "decode": {"kind": "DynamoGraphDeploymentScalingAdapter", "name": f"{name}-decode"},
        "prefill": {"part": "prefill"},
    }
    namespace = beta_sandbox.namespace()
    namespace.apply(graph)
    for part, ref in refs.items():
        autoscaler = quick_autoscaler(graph)
        autoscaler["metadata"]["name"] = part
        autoscaler["spec"]["scaleTargetRef"] |= ref
        namespace.apply(autoscaler)

    def seen(part):
        pods = namespace.find("Pod", f"nvidia.com/dynamo-component={part}")
        return [unit["state"] for unit in status(namespace, part)["units"]], len(pods)

    for counts in ({"decode": 3, "prefill": 2}, {"decode": 1, "prefill": 1}):
        for part, count in counts.items():
            namespace.pin_total(f"nvidia.com/dynamo-component={part}", requests_inflight=10 * count - 5)
        for part, count in counts.items():
            wait_until(lambda part=part: seen(part), (["serving"] * count, 2 * count))
        components = namespace.get("DynamoGraphDeployment", name)["spec"]["components"]
        assert {each["name"]: each["replicas"] for each in components} == {"Frontend": 1, **counts}
        assert namespace.replicas(refs["decode"]["kind"], f"{name}-decode") == counts["decode"]
