"""Stand-ins for the operators that turn workload objects into pods."""
