"""The label that a Service or an InferencePool selects, kept on the engine pods of serving units."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from algorithms import Observation, UnitState
from autoscaler.cluster import Problem
from autoscaler.pods import Pod
from autoscaler.removal.marks import Mark, Metadata, read_signed, signed
from autoscaler.resource import GROUP
from autoscaler.sources.base import UnitReading
from autoscaler.workloads.base import PODS, Fleet, Member, ObjectRef

DRAINING = f"{GROUP}/draining"
"""On a pod whose label was taken off for a drain. It names the label, so that anyone can put it back."""

# A busy engine can take this long over its first page, as after a restart of the controller.
_FIRST_PAGE_SECONDS = 30.0
_FAIL_OPEN_SECONDS = 60.0


def refuse_label_in_use(fleet: Fleet, label: str) -> None:
    """Taking such a label off would orphan a pod, or lose what somebody else put there."""
    if label in fleet.selector_keys:
        why = "the workload selects its own pods by it, and would replace a pod that lost it"
    elif other := next(_other_values(fleet, label), None):
        why = f"pod {other[0]} already has it, with the value {other[1]!r}"
    else:
        return
    raise Problem("RoutingLabelInUse", f"spec.routing.label: {label} cannot be used, as {why}")


def _other_values(fleet: Fleet, label: str) -> Iterator[tuple[str, str]]:
    for member in fleet.members:
        for pod in member.pods:
            if pod.labels.get(label, "true") not in ("true", "false"):
                yield pod.name, pod.labels[label]


def is_labelled(member: Member, label: str) -> bool:
    return any(pod.labels.get(label) == "true" for pod in member.engine_pods)


def was_routed(member: Member, label: str) -> bool:
    return is_labelled(member, label) or any(DRAINING in pod.annotations for pod in member.engine_pods)


def is_not_listening(reading: UnitReading | None) -> bool:
    """The one kind of silence that is the pod's own answer, rather than perhaps a fault on our side."""
    return reading is not None and "connection refused" in reading.error


class Router:
    """Decides which units should get requests."""

    def __init__(self) -> None:
        self._doubted_since_seconds: dict[str, float] = {}

    def routed(
        self, fleet: Fleet, observation: Observation, readings: Mapping[str, UnitReading], label: str
    ) -> set[str]:
        now = observation.time_seconds
        routed = {unit.name for unit in observation.units if unit.state is UnitState.SERVING}
        doubted = [m for m in fleet.members if m.state is UnitState.SERVING and m.name not in routed]
        since = {member.name: self._doubted_since_seconds.get(member.name, now) for member in doubted}
        self._doubted_since_seconds = since
        # When most units look dead the fault is as likely ours, and the few others would be swamped.
        is_outage = len(doubted) > len(routed)
        for member in doubted:
            reading = readings.get(member.name)
            is_unasked = reading is None or reading.error.endswith("has not answered yet")
            patience_seconds = _FIRST_PAGE_SECONDS if is_unasked else observation.interval_seconds
            if was_routed(member, label) and (is_outage or now - since[member.name] < patience_seconds):
                routed.add(member.name)
        # An outage can outlast the pods that had the label. Readiness is then all there is to go by.
        return routed or {
            member.name
            for member in doubted
            if now - since[member.name] >= _FAIL_OPEN_SECONDS
            and not is_not_listening(readings.get(member.name))
        }


def label_marks(
    members: Sequence[Member], label: str, routed: Collection[str], withheld: Collection[str], autoscaler: str
) -> Iterator[Mark]:
    """What puts the label on the `routed` units only. Those `withheld` for a drain are marked as such."""
    for member in members:
        is_withheld = member.name in withheld
        is_routed = member.name in routed and not is_withheld
        for pod in member.pods:
            wants_label = is_routed and any(pod is each for each in member.engine_pods)
            has_label, drained_of = pod.labels.get(label) == "true", _drained_of(pod)
            change: Metadata
            undo = None
            if drained_of not in ("", label):
                change = _put_back(drained_of)
            elif wants_label and (drained_of or not has_label):
                change = _put_back(label)
            elif has_label and is_withheld:
                change = {"labels": {label: None}, "annotations": {DRAINING: signed(autoscaler, label)}}
                undo = _put_back(label)
            elif not wants_label and (has_label or (drained_of and not is_withheld and not pod.terminating)):
                change = {"labels": {label: None}, "annotations": {DRAINING: None}}
            else:
                continue
            yield Mark(member.name, ObjectRef(PODS, pod.name), pod.uid, change, undo)


def put_back_marks(
    members: Sequence[Member], going: Collection[str], autoscaler: str | None
) -> Iterator[Mark]:
    """What ends the drains of that autoscaler, or of any. All other labels stay as they are."""
    for member in members:
        for pod in member.engine_pods:
            if DRAINING in pod.annotations and member.name not in going and not pod.terminating:
                maker, label = read_signed(pod.annotations[DRAINING])
                if label and autoscaler in (None, maker):
                    yield Mark(member.name, ObjectRef(PODS, pod.name), pod.uid, _put_back(label))


def _drained_of(pod: Pod) -> str:
    return read_signed(pod.annotations[DRAINING])[1] if DRAINING in pod.annotations else ""


def _put_back(label: str) -> Metadata:
    return {"labels": {label: "true"}, "annotations": {DRAINING: None}}
