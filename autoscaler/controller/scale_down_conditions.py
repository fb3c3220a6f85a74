"""The conditions that say whether routing is kept up, and whether a scale-down would cut requests."""

from collections.abc import Collection

from algorithms.inputs.quantities import format_duration
from algorithms.settings import Drain
from autoscaler.controller.outcome import Condition
from autoscaler.removal.routing import is_labelled
from autoscaler.workloads.base import Fleet

UNITS_ROUTED = "UnitsRouted"
SCALE_DOWN_SAFE = "ScaleDownSafe"


def unsafe(reason: str, message: str) -> Condition:
    return Condition(SCALE_DOWN_SAFE, False, reason, message, is_trouble=True)


def units_routed(fleet: Fleet, label: str, routed: Collection[str], error: str) -> Condition:
    if error:
        return Condition(
            UNITS_ROUTED, False, "CannotLabel", f"{label} is not kept up: {error}", is_trouble=True
        )
    return Condition(
        UNITS_ROUTED, True, "Labelled", f"{len(routed)} of {len(fleet.members)} units have {label}"
    )


def units_not_routed(fleet: Fleet, label: str, rule: str) -> Condition:
    """For an autoscaler that has `routing` and may not, or cannot, act on it."""
    if fleet.replica_hosts is not None:
        message = "its units are not pods, so there is nothing to label; remove spec.routing and spec.drain"
        return Condition(UNITS_ROUTED, False, "RoutingUnsupported", message, is_trouble=True)
    labelled = sum(is_labelled(member, label) for member in fleet.members)
    message = (
        f"{label} is not kept up while nothing is written; {labelled} of {len(fleet.members)} units have it"
    )
    return Condition(UNITS_ROUTED, None, rule, message)


def safe_by_draining(settings: Drain, request_seconds: float) -> Condition:
    if settings.timeout_seconds >= request_seconds:
        return Condition(SCALE_DOWN_SAFE, True, "Drains")
    return unsafe(
        "DrainTimeoutTooShort",
        f"requests take {_about(request_seconds)} on average, and drain.timeout is "
        f"{format_duration(settings.timeout_seconds)}",
    )


def safe_by_grace(fleet: Fleet, request_seconds: float) -> Condition:
    """An engine spans its unit, so the first pod to stop ends the requests of all."""
    pods = [pod for member in fleet.members for pod in member.pods] if request_seconds else []
    if not pods:
        return Condition(SCALE_DOWN_SAFE, None, "NoRequestsSeen")
    first = min(pods, key=lambda pod: pod.grace_seconds)
    if first.grace_seconds >= request_seconds:
        return Condition(SCALE_DOWN_SAFE, True, "GraceCoversRequests")
    remedy = ", or set spec.routing to drain units first" if fleet.removal_is_predictable else ""
    return unsafe(
        "GraceTooShort",
        f"requests take {_about(request_seconds)} on average, and pod {first.name} has "
        f"{format_duration(first.grace_seconds)} of grace, so a scale-down cuts them; give every pod "
        f"a longer terminationGracePeriodSeconds and a preStop hook that waits{remedy}",
    )


def drain_unsupported(by_grace: Condition) -> Condition:
    message = "draining is not supported, as which unit this workload removes cannot be known"
    return unsafe("DrainUnsupported", "; ".join(filter(None, (message, by_grace.message))))


def _about(seconds: float) -> str:
    return format_duration(round(seconds) if seconds >= 10 else round(seconds, 1))
