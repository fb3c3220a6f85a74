"""One contestant on one course, and the cache that spares the rivals a second run."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from algorithms import ScalingSettings, Slo
from benchmarks.league.oracle import oracle_for
from benchmarks.league.rivals import DynamoPlanner, Keda, LlmdSaturation, RayServe
from benchmarks.league.scenarios import ATTAINMENTS, MAX_UNITS, Course
from simulator import simulate
from simulator.result import SimulationResult

CACHE = Path(__file__).with_name("cache")
_PLUG_INS = {"keda": Keda, "ray-serve": RayServe, "llm-d": LlmdSaturation, "dynamo": DynamoPlanner}
_PROBE_SECONDS = 3600.0


@dataclass(frozen=True)
class Entry:
    """A policy with its settings. The policy `fixed` is a fleet of `target` units."""

    policy: str
    signal: str | None = None
    target: float | None = None
    parameters: dict[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        words = [self.policy, self.signal, self.target and f"{self.target:g}"]
        return " ".join([*filter(None, words), *(f"{key}={value}" for key, value in self.parameters.items())])


class Score(NamedTuple):
    attainment: float
    gpu_hours: float


def play(
    course: Course, entry: Entry, attainment: float = ATTAINMENTS[0], **options: Any
) -> SimulationResult:
    load = course.load
    parameters, policy_class = dict(entry.parameters), _PLUG_INS.get(entry.policy)
    if entry.policy == "keda" and parameters:
        parameters = _hpa_behavior(parameters)
    elif entry.policy == "dynamo":
        parameters["profile"] = load.engine()
    elif entry.policy == "oracle":
        parameters["utilization"], policy_class = entry.target, oracle_for(course)
    spec = {
        "maxReplicas": MAX_UNITS,
        "interval": course.interval_seconds,
        "metrics": [{"signal": entry.signal, "target": entry.target}] if entry.signal else [],
        "slo": {"ttft": load.ttft_seconds, "tpot": load.tpot_seconds, "attainment": attainment},
        "policy": {"name": entry.policy, "parameters": parameters},
    }
    return simulate(
        int(entry.target) if entry.policy == "fixed" else ScalingSettings.parse(spec),
        load.trace(),
        profile=load.engine(),
        policy_class=policy_class,
        slo=Slo(load.ttft_seconds, load.tpot_seconds, attainment),
        cold_start_seconds=course.cold_start_seconds,
        **{"keep_series": False, **options},
    )


def _hpa_behavior(settings: dict[str, Any]) -> dict[str, Any]:
    """`growth` is the most units to add in a minute."""
    scale_up = {"stabilizationWindowSeconds": settings.get("scaleUpDelay")}
    if "growth" in settings:
        scale_up["policies"] = [{"type": "Pods", "value": settings["growth"], "periodSeconds": 60}]
    scale_down = {"stabilizationWindowSeconds": settings["scaleDownDelay"]}
    return {"tolerance": settings.get("tolerance"), "scaleUp": scale_up, "scaleDown": scale_down}


def score_of(result: SimulationResult) -> Score:
    attainment = 0.0 if result.stopped_early else result.slo_attainment
    return Score(round(attainment, 6), round(result.gpu_hours, 2))


class Results:
    """The scores of one rival on one course, each run once and then kept on disk.

    They are thrown away when the requests, the profile or the course change, or when `probe`, run
    afresh on the first hour, ends otherwise than it did: then the simulator or the rival has changed.
    """

    def __init__(self, course: Course, probe: Entry) -> None:
        self._course = course
        self._path = CACHE / f"{course.name}.json"
        self._section = str(probe)
        hour = replace(course, load=replace(course.load, seconds=min(course.load.seconds, _PROBE_SECONDS)))
        result = play(hour, probe)
        outcome = score_of(result), result.scale_changes, round(result.e2e_seconds.mean, 4)
        self._key = _digest(repr((_course_digest(course), outcome)).encode())
        stored = self._read().get(self._section, {})
        self._scores = stored["scores"] if stored.get("key") == self._key else {}

    def score(self, entry: Entry, *, to_the_end: bool = False) -> Score:
        """Unless it goes `to_the_end`, a run that can meet no attainment is abandoned and scores 0."""
        known = self._scores.get(str(entry))
        if known is None or (to_the_end and known[0] == 0):
            give_up_below = None if to_the_end else min(ATTAINMENTS)
            known = score_of(play(self._course, entry, stop_below_attainment=give_up_below))
            self._scores[str(entry)] = known
            CACHE.mkdir(exist_ok=True)
            draft = self._path.with_suffix(".tmp")
            sections = self._read() | {self._section: {"key": self._key, "scores": self._scores}}
            draft.write_text(json.dumps(sections) + "\n")
            draft.replace(self._path)
        return Score(*known)

    def _read(self) -> dict[str, Any]:
        return json.loads(self._path.read_text()) if self._path.is_file() else {}


@cache
def _course_digest(course: Course) -> str:
    load = course.load
    engine = load.engine().model_dump(exclude={"name", "basis", "source"})
    timing = load.ttft_seconds, load.tpot_seconds, course.cold_start_seconds, course.interval_seconds
    requests = b"".join(column.tobytes() for column in load.requests())
    return _digest(repr((engine, timing, MAX_UNITS)).encode() + requests)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
