"""Other writers of the same count: autoscalers that declare it, and tools that undo what we write."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from autoscaler.cluster import ClusterView, JsonObject, Kind, Problem
from autoscaler.resource import KIND, TargetRef
from autoscaler.workloads.base import Fleet

_UNDONE_IS_REMEMBERED_SECONDS = 600.0


def _only_the_target(autoscaler: JsonObject) -> JsonObject:
    spec = autoscaler.get("spec") or {}
    role = (spec.get("subTargetSelector") or {}).get("roleName")
    return {
        "metadata": autoscaler["metadata"],
        "target": {**(spec.get("scaleTargetRef") or {}), "part": role},
    }


# KEDA works through an HPA, so it needs no entry.
_FOREIGN_AUTOSCALERS = {
    "HorizontalPodAutoscaler": Kind("autoscaling/v2", "horizontalpodautoscalers", trim=_only_the_target),
    "PodAutoscaler": Kind("autoscaling.aibrix.ai/v1alpha1", "podautoscalers", trim=_only_the_target),
}


class Claimant(NamedTuple):
    """A valid, unpaused UnitAutoscaler. They sort oldest first, and the oldest acts."""

    created: str
    name: str
    target: TargetRef


class Rivals(NamedTuple):
    ahead: str = ""
    """The autoscaler that we give way to."""
    behind: str = ""
    """One that gives way to us."""


def find_rivals(
    view: ClusterView, namespace: str, me: Claimant, others: Iterable[Claimant], fleet: Fleet
) -> Rivals:
    """Another project's autoscaler always wins, since it will not give way to us."""
    same = sorted(
        (other for other in others if _overlap(me.target, other.target)), key=lambda other: other[:2]
    )
    ahead = [*_foreign_rivals(view, namespace, me.target, fleet)]
    ahead += [f"{KIND}/{other.name}" for other in same if other[:2] < me[:2]]
    behind = [f"{KIND}/{other.name}" for other in same if other[:2] > me[:2]]
    return Rivals(next(iter(ahead), ""), next(iter(behind), ""))


def _overlap(ours: TargetRef, theirs: TargetRef) -> bool:
    same_object = ours.name == theirs.name and ours.kind == theirs.kind and ours.group == theirs.group
    return same_object and (ours.part == theirs.part or None in (ours.part, theirs.part))


def _foreign_rivals(view: ClusterView, namespace: str, target: TargetRef, fleet: Fleet) -> Iterator[str]:
    written = fleet.write.target  # For a Dynamo component this is its adapter, which an HPA would name.
    for kind_name, kind in _FOREIGN_AUTOSCALERS.items():
        with suppress(Problem):  # Not installed or not readable: undone writes will still show a fight.
            for autoscaler in view.list(kind, namespace):
                theirs = autoscaler["target"]
                their_object = str(theirs.get("kind")), theirs.get("name")
                names_ours = their_object == (target.kind, target.name) or (
                    their_object[1] == written.name and written.kind.plural == their_object[0].lower() + "s"
                )
                if names_ours and (target.part == theirs["part"] or None in (target.part, theirs["part"])):
                    yield f"{kind_name}/{autoscaler['metadata']['name']}"


class UndoneWrites:
    """Notices a count that goes back to what it was before we wrote, as under a GitOps sync."""

    def __init__(self) -> None:
        self._expected: int | None = None
        self._replaced: dict[int, float] = {}
        self._undone: tuple[float, str] | None = None

    def wrote(self, now_seconds: float, before: int, after: int) -> None:
        self._replaced = {
            count: seconds
            for count, seconds in {**self._replaced, before: now_seconds}.items()
            if now_seconds - seconds < _UNDONE_IS_REMEMBERED_SECONDS
        }
        self._expected = after

    def saw(self, now_seconds: float, count: int) -> str:
        """What is being undone, or an empty string."""
        if self._expected is not None and count != self._expected:
            replaced_seconds = self._replaced.get(count)
            if (
                replaced_seconds is not None
                and now_seconds - replaced_seconds < _UNDONE_IS_REMEMBERED_SECONDS
            ):
                self._undone = (
                    now_seconds,
                    f"another writer set the count from {self._expected} back to {count}",
                )
            self._expected = None
        if self._undone and now_seconds - self._undone[0] < _UNDONE_IS_REMEMBERED_SECONDS:
            return self._undone[1]
        return ""
