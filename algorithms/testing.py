"""Observations made easily, for testing a policy."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from algorithms.observation import Observation, Unit, UnitState

__all__ = ["observe"]


def observe(
    totals: Mapping[str, float] | None = None,
    *,
    time_seconds: float = 0.0,
    serving: int = 1,
    silent: int = 0,
    starting: int = 0,
    stuck: int = 0,
    targets: Mapping[str, float] | None = None,
    **fields: Any,
) -> Observation:
    """A fleet with so many units in each state, and `totals` spread evenly over the serving ones.

    Any other keyword sets the Observation's field of that name:

        observe({"requests_inflight": 90}, serving=2, starting=1, targets={"requests_inflight": 30})
    """
    totals = totals or {}
    share = {key: total / max(1, serving) for key, total in totals.items()}
    states = [UnitState.SERVING] * serving + [UnitState.SILENT] * silent
    states += [UnitState.STARTING] * starting + [UnitState.STUCK] * stuck
    units = [
        Unit(f"unit-{index}", state, signals=share if state is UnitState.SERVING else {})
        for index, state in enumerate(states)
    ]
    waiting = fields.pop("front_door_waiting", None)
    observation = Observation.of(
        time_seconds, len(units), units, fleet_totals=totals, front_door_waiting=waiting
    )
    return observation._replace(targets=MappingProxyType(dict(targets or {})), **fields)
