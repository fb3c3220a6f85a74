"""Reading manifests with no cluster: what each unit is made of, and the mistakes that would stay silent."""

from autoscaler.check.findings import Finding, Severity
from autoscaler.check.report import Report, check_manifests

__all__ = ["Finding", "Report", "Severity", "check_manifests"]
