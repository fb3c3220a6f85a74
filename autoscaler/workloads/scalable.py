"""Any other kind with `/scale` and a selector: a unit is one of the pods that the selector matches."""

from autoscaler.cluster import ClusterView, Problem
from autoscaler.resource import TargetRef
from autoscaler.workloads.base import Fleet, ObjectRef, ScaleWrite
from autoscaler.workloads.members import judge_replacements, member_of, ready_and_oldest_first
from autoscaler.workloads.selectors import Selector


def describe_scalable(view: ClusterView, namespace: str, ref: TargetRef, now_unix_seconds: float) -> Fleet:
    kind = view.kind_named(ref.api_version, ref.kind)
    scale = view.scale(kind, namespace, ref.name)
    if scale is None:
        raise Problem("TargetNotFound", f"{ref} does not exist in {namespace}, or its kind has no /scale")
    try:
        selector = Selector.parse((scale.get("status") or {}).get("selector") or "")
    except ValueError as error:
        raise Problem("NoSelector", f"the /scale of {ref}: {error}") from None
    if not selector.keys:
        raise Problem(
            "NoSelector",
            f"the /scale of {ref} has no status.selector, so its pods cannot be found. "
            "Its CRD needs a labelSelectorPath, and its operator must fill that field in",
        )
    members = [
        member_of(pod.name, (pod,), now_unix_seconds)
        for pod in selector.pods(view, namespace)
        if pod.phase not in ("Failed", "Succeeded")
    ]
    return Fleet(
        uid=scale["metadata"].get("uid", ""),
        requested_units=(scale.get("spec") or {}).get("replicas", 0),  # Left out at zero.
        members=judge_replacements(sorted(members, key=ready_and_oldest_first)),
        write=ScaleWrite(ObjectRef(kind, ref.name)),
        removal_is_predictable=False,
        selector_keys=selector.keys,
    )
