"""The demo: a trace, played fast at a workload that the real controller scales."""
