"""Recordings: everything that a Scaler was given and what it decided, as versioned JSON lines.

Each line is an object with `version`, `autoscaler` and one of these events:

- `start`: a new Scaler, with its `settings`
- `reconfigure`: edited `settings`
- `restore`: a `snapshot` that it took up
- `tick`: an `observation` and the `decision`
"""

import json
import math
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from algorithms.decision import Decision
from algorithms.histogram import Histogram
from algorithms.inputs.errors import InputError
from algorithms.observation import Observation, Slo, Unit, UnitState
from algorithms.policy import PolicyLike
from algorithms.scaler import Scaler
from algorithms.settings import MAX_UNITS, ScalingSettings

VERSION = 1


class RecordingScaler(Scaler):
    """A Scaler that hands `write` one whole line for each thing that happens to it."""

    def __init__(
        self,
        settings: ScalingSettings,
        policy_class: PolicyLike | None = None,
        *,
        name: str,
        write: Callable[[str], object],
    ) -> None:
        self._name, self._write = name, write
        self._recorded_settings: ScalingSettings | None = None
        super().__init__(settings, policy_class)

    def reconfigure(self, settings: ScalingSettings) -> None:
        super().reconfigure(settings)
        if settings != self._recorded_settings:
            event = "start" if self._recorded_settings is None else "reconfigure"
            self._recorded_settings = settings
            # A controller's spec also says where the workload is, which no decision depends on.
            decisive = {field.alias for field in ScalingSettings.model_fields.values()}
            self._record(event, settings={k: v for k, v in settings.as_written().items() if k in decisive})

    def restore(self, snapshot: Mapping[str, Any]) -> bool:
        self._record("restore", snapshot=snapshot)
        return super().restore(snapshot)

    def decide(self, observation: Observation) -> Decision:
        decision = super().decide(observation)
        self._record("tick", observation=observation, decision=Outcome.of(decision)._asdict())
        return decision

    def _record(self, event: str, **content: object) -> None:
        line = {"version": VERSION, "autoscaler": self._name, "event": event, **_plain(content)}
        self._write(json.dumps(line, separators=(",", ":")) + "\n")


def _plain(value: Any) -> Any:
    """As strict JSON. Fields at their defaults are left out, and infinities and NaN become text."""
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if hasattr(value, "_fields"):
        defaults = value._field_defaults
        fields = zip(value._fields, value, strict=True)
        return {key: _plain(item) for key, item in fields if key not in defaults or item != defaults[key]}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value


class Outcome(NamedTuple):
    """The part of a Decision that is recorded."""

    recommended_units: int | None
    wanted_units: int
    units: int
    rule: str
    reason: str

    @classmethod
    def of(cls, decision: Decision) -> "Outcome":
        counts = decision.recommended_units, decision.wanted_units, decision.units
        return cls(*counts, str(decision.rule), decision.reason)


class Configured(NamedTuple):
    autoscaler: str
    settings: ScalingSettings
    is_start: bool


class Restored(NamedTuple):
    autoscaler: str
    snapshot: Mapping[str, Any]


class Tick(NamedTuple):
    autoscaler: str
    observation: Observation
    outcome: Outcome


def decode(line: str) -> Configured | Restored | Tick:
    """Read one line of a recording. Raises InputError."""
    try:
        record = json.loads(line)
        if record["version"] != VERSION:
            raise InputError(f"this is version {record['version']!r:.20}, and only {VERSION} can be read")
        name, event = str(record["autoscaler"]), record["event"]
        if event in ("start", "reconfigure"):
            settings = ScalingSettings.parse(record["settings"], place="settings")
            return Configured(name, settings, event == "start")
        if event == "restore":
            return Restored(name, record["snapshot"])
        if event == "tick":
            return Tick(name, _observation(record["observation"]), _checked(Outcome, record["decision"]))
        raise InputError(f"unknown event {event!r:.40}")
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"not a line of a recording: {error} is missing") from None
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise InputError(f"not a line of a recording: {error!s:.200}") from None


def _numbers(values: Mapping[str, Any]) -> Mapping[str, float]:
    return MappingProxyType({key: float(value) for key, value in values.items()})


def _histogram(fields: Mapping[str, Any]) -> Histogram:
    edges, counts = zip(*zip(fields["edges_seconds"], fields["counts"], strict=True), strict=True)
    return Histogram(tuple(map(float, edges)), tuple(map(float, counts)), float(fields["sum_seconds"]))


def _observation(fields: Mapping[str, Any]) -> Observation:
    observation: Observation = _checked(Observation, fields)
    if not (0 <= observation.requested_units <= 100 * MAX_UNITS and abs(observation.time_seconds) < 1e15):
        raise ValueError("the time or the count of units is out of range")
    return observation


#: How to read a field, by its annotation. Those not listed are taken as JSON has them.
_READERS: dict[object, Callable[[Any], object]] = {
    int: int,
    int | None: int,
    float: float,
    float | None: float,
    str: str,
    UnitState: UnitState,
    Mapping[str, float]: _numbers,
    Histogram | None: _histogram,
    Slo | None: lambda fields: _checked(Slo, fields),
    tuple[Unit, ...]: lambda units: tuple(_checked(Unit, unit) for unit in units),
}


def _checked(kind: Any, fields: Mapping[str, Any]) -> Any:
    values = {}
    for key, value in fields.items():
        annotation = kind.__annotations__.get(key)
        is_unset = value is None and type(None) in getattr(annotation, "__args__", ())
        values[key] = value if is_unset or annotation not in _READERS else _READERS[annotation](value)
    return kind(**values)
