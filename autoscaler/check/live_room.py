"""Whether what the files ask for fits in the cluster that KUBECONFIG names."""

from collections.abc import Iterator, Sequence

from autoscaler.capacity.live import Fit, Wish, fit_in_cluster
from autoscaler.check.findings import Finding, error, warning
from autoscaler.check.room import Demand
from autoscaler.resource import TargetRef


def cluster_shortages(demands: Sequence[Demand]) -> Iterator[Finding]:
    """It only reads. Raises InputError without a cluster."""
    at_start = _fits(demands, [demand.units for demand in demands])
    for demand, fit in zip(demands, at_start, strict=True):
        if fit.shortage and demand.ref:
            yield error(f"{demand.title}: {fit.shortage}")
        elif fit.shortage:
            yield error(f"{demand.title}: {fit.shortage} (counted as new pods, even if it runs already)")
        if fit.unknown:
            yield warning(f"{demand.title}: it may not fit, as {fit.unknown}")
    if any(fit.shortage for fit in at_start) or all(each.most_units == each.units for each in demands):
        return
    for demand, fit in zip(demands, _fits(demands, [each.most_units for each in demands]), strict=True):
        if fit.shortage:
            yield warning(f"{demand.title}: at maxReplicas it {fit.shortage}")


def _fits(demands: Sequence[Demand], counts: Sequence[int]) -> list[Fit]:
    return fit_in_cluster(
        [
            Wish(each.namespace, each.shape, units, TargetRef.parse(each.ref) if each.ref else None)
            for each, units in zip(demands, counts, strict=True)
        ]
    )
