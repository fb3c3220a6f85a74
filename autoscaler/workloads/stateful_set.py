"""StatefulSet: a unit is one pod, and the highest ordinal goes first."""

from collections.abc import Sequence
from dataclasses import replace

from autoscaler.cluster import JsonObject, Kind
from autoscaler.pod_faults import Fault, refusal, unix_seconds
from autoscaler.pods import Pod
from autoscaler.workloads.base import Fleet, Member, ScaleWrite, Target, Workload
from autoscaler.workloads.deployment import single_pod_layouts
from autoscaler.workloads.members import in_index_order, judge_replacements, member_of, mixes_revisions
from autoscaler.workloads.selectors import Selector

_REVISION = "controller-revision-hash"
# The StatefulSet controller's longest pause between two tries is under 17 minutes.
_EVENT_LIFE_SECONDS = 20 * 60


def _trim_event(event: JsonObject) -> JsonObject:
    kept = ("metadata", "involvedObject", "message", "lastTimestamp")
    return {key: event[key] for key in kept if key in event}


FAILED_CREATIONS = Kind("v1", "events", trim=_trim_event, field_selector="reason=FailedCreate")


def refused_creation(target: Target, stateful_set: str, its_pods: Sequence[Pod]) -> Fault | None:
    """A StatefulSet reports a refused pod only as an event. One older than its newest pod is history."""
    oldest_unix_seconds = max(
        [target.now_unix_seconds - _EVENT_LIFE_SECONDS, *(pod.created_unix_seconds for pod in its_pods)]
    )
    events = [
        (unix_seconds(event.get("lastTimestamp")), event.get("message", ""))
        for event in target.list_if_at_hand(FAILED_CREATIONS)
        if event["involvedObject"].get("name") == stateful_set
        and event["involvedObject"].get("kind") in ("StatefulSet", "LeaderWorkerSet")
    ]
    when_unix_seconds, message = max(events, default=(0.0, ""))
    return refusal(message) if when_unix_seconds >= oldest_unix_seconds else None


def _describe(target: Target) -> Fleet:
    (layout,) = single_pod_layouts(target.manifest)
    name, spec, status, now = target.ref.name, target.spec, target.status, target.now_unix_seconds
    first_ordinal = (spec.get("ordinals") or {}).get("start", 0)
    selector = Selector.from_json(spec.get("selector"))
    pods = {
        int(ordinal) - first_ordinal: pod
        for pod in selector.pods(target.view, target.namespace)
        if (ordinal := pod.name.removeprefix(f"{name}-")).isdigit()
    }
    refused = refused_creation(target, name, list(pods.values())) if len(pods) < layout.replicas else None

    def vacancy(index: int) -> Member:
        return member_of(f"{name}-{first_ordinal + index}", (), now, refused=refused)

    indexed = [
        (index, member_of(pod.name, (pod,), now, revision=pod.labels.get(_REVISION, "")))
        for index, pod in pods.items()
    ]
    members = judge_replacements(in_index_order(indexed, layout.replicas, vacancy))
    if spec.get("podManagementPolicy") != "Parallel":
        # No pod is created while a lower one is not Ready, so a replacement would never start.
        members = tuple(replace(m, replaceable=False) if m.replaceable else m for m in members)
    return Fleet(
        uid=target.uid,
        requested_units=layout.replicas,
        members=members,
        write=ScaleWrite(target.itself),
        rolling_out=mixes_revisions(members) or status.get("currentRevision") != status.get("updateRevision"),
        selector_keys=selector.keys | {_REVISION},
        shape=layout.shape,
    )


STATEFUL_SET = Workload("apps", "StatefulSet", "statefulsets", _describe, single_pod_layouts)
