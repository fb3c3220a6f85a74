"""The `slo` policy: the fewest units that keep the latency limits, learned from the engines' own metrics."""

from algorithms.policies.slo.policy import SloPolicy

__all__ = ["SloPolicy"]
