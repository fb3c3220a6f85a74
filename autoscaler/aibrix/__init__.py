"""The way over from AIBrix: a PodAutoscaler as the UnitAutoscaler that does what it meant."""

from autoscaler.aibrix.conversion import Conversion, convert_pod_autoscaler, is_pod_autoscaler

__all__ = ["Conversion", "convert_pod_autoscaler", "is_pod_autoscaler"]
