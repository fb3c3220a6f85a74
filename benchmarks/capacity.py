"""CPU time of the capacity and scale-down steps: at rest beside the decision itself, and in a shortage.

python benchmarks/capacity.py
"""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

from algorithms import Observation, Scaler, Unit
from autoscaler.capacity.inventory import NODES, OCCUPANTS
from autoscaler.capacity.ledger import Ledger
from autoscaler.cluster import JsonObject, Kind
from autoscaler.controller.outcome import Outcome
from autoscaler.controller.scale_down import ScaleDown
from autoscaler.controller.share import Share
from autoscaler.pods import Pod
from autoscaler.resource import AutoscalerSpec
from autoscaler.sources.base import Readings, UnitReading
from autoscaler.workloads.base import PODS, Fleet, ObjectRef, ScaleWrite
from autoscaler.workloads.deployment import replica_set_members
from autoscaler.workloads.shape import PodShape, UnitShape

AUTOSCALERS, UNITS_EACH, NODE_COUNT, OTHER_PODS, ROUNDS = 100, 10, 500, 9_000, 5
INTERVAL_SECONDS = 2
GPU_SPEC = {"containers": [{"name": "engine", "resources": {"limits": {"nvidia.com/gpu": 4, "cpu": 8}}}]}
CPU_SPEC = {"containers": [{"name": "other", "resources": {"limits": {"cpu": "100m"}}}]}


def pod(name: str, number: int, spec: JsonObject) -> JsonObject:
    labels = {"unitscale.dev/serving": "true", "pod-template-hash": "a"}
    return {
        "metadata": {"name": name, "namespace": "default", "uid": name, "labels": labels},
        "spec": {**spec, "nodeName": f"node-{number % NODE_COUNT}"},
        "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
    }


class FullCluster:
    """Every GPU is taken."""

    def __init__(self) -> None:
        assert NODES.trim and OCCUPANTS.trim
        self.engines = [pod(f"engine-{n}", n, GPU_SPEC) for n in range(AUTOSCALERS * UNITS_EACH)]
        others = [pod(f"other-{n}", n, CPU_SPEC) for n in range(OTHER_PODS)]
        status = {"allocatable": {"nvidia.com/gpu": 8, "cpu": 64, "pods": 110}}
        nodes = [{"metadata": {"name": f"node-{n}"}, "status": status} for n in range(NODE_COUNT)]
        self._objects = {
            NODES: [NODES.trim(each) for each in nodes],
            OCCUPANTS: [OCCUPANTS.trim(each) for each in (*self.engines, *others)],
        }

    def list(self, kind: Kind, namespace: str, labels: Mapping[str, str] | None = None) -> Sequence[Any]:
        return self._objects.get(kind, [])

    async def once_loaded(self, read: Callable[[], Any]) -> Any:
        return read()


class Workload:
    def __init__(self, services: Any, index: int) -> None:
        name = f"llm-{index}"
        spec = AutoscalerSpec.parse(
            {
                "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name},
                "minReplicas": UNITS_EACH,
                "maxReplicas": 20,
                "metrics": [{"signal": "requests_inflight", "target": 10}],
                "routing": {},
                "capacity": {"mode": "fixed"},
            }
        )
        pods = [Pod.from_json(each) for each in services.cache.engines[index::AUTOSCALERS]]
        members = tuple(replica_set_members(pods, time.time(), "pod-template-hash"))
        shape = UnitShape((PodShape("pod", 1, {"spec": {**GPU_SPEC, "hostname": name}}),))
        self._fleet = Fleet(name, UNITS_EACH, members, ScaleWrite(ObjectRef(PODS, name)), shape=shape)
        self._scaler = Scaler(spec)
        self._share = Share(services, "default", name, spec, lambda: self._fleet)
        self._scale_down = ScaleDown(services, "default", name, spec)

    async def tick(self, load: float) -> tuple[float, float]:
        """CPU seconds for the decision, and for the two steps."""
        fleet, signals, outcome = self._fleet, {"requests_inflight": load}, Outcome()
        units = [Unit(member.name, member.state, signals=signals) for member in fleet.members]
        readings = Readings({unit.name: UnitReading(signals, True) for unit in units})
        observation = Observation.of(time.monotonic(), UNITS_EACH, units)
        began = time.process_time()
        decision = self._scaler.decide(observation)
        decided = time.process_time()
        self._scale_down.check_label(fleet)
        decision = await self._share.limit(decision, fleet, outcome)
        decision = await self._scale_down.prepare(decision, fleet, readings, outcome)
        assert decision.units == UNITS_EACH
        return decided - began, time.process_time() - decided


async def main() -> None:
    cluster: Any = FullCluster()
    resources: dict[tuple[str, str], JsonObject] = {("default", f"llm-{n}"): {} for n in range(AUTOSCALERS)}
    services = SimpleNamespace(api=None, cache=cluster, ledger=Ledger(cluster, lambda _: resources, (), None))
    workloads = [Workload(services, index) for index in range(AUTOSCALERS)]
    print(f"{AUTOSCALERS} autoscalers of {UNITS_EACH} units, {NODE_COUNT} nodes, {OTHER_PODS} other pods")
    for title, load in (("at rest", 10), ("all short of GPUs", 1000)):
        times = []
        for _ in range(ROUNDS + 1):
            for workload in workloads:
                times.append(await workload.tick(load))
                await asyncio.sleep(INTERVAL_SECONDS / AUTOSCALERS)
        deciding, steps = (sum(column) for column in zip(*times[AUTOSCALERS:], strict=True))
        share = steps / (ROUNDS * INTERVAL_SECONDS)
        print(f"{title}: {share:.2%} of a core, {steps / deciding:.1f} times the decision's own cost")
        print(f"  the first tick of all, once: {sum(steps for _, steps in times[:AUTOSCALERS]):.2f} s")


if __name__ == "__main__":
    asyncio.run(main())
