"""A fleet in virtual time with no engine model: load is whatever the test says it is."""

from dataclasses import dataclass

from algorithms import Observation, Scaler, ScalingSettings, Unit, UnitState

INFLIGHT = "requests_inflight"


def settings(policy="kpa", *, target=10, signal=INFLIGHT, parameters=None, **fields):
    spec = {"maxReplicas": 50, "metrics": [{"signal": signal, "target": target}], **fields}
    return ScalingSettings.parse({**spec, "policy": {"name": policy, "parameters": parameters or {}}})


@dataclass
class Replica:
    name: str
    born: float
    state: UnitState | None = None  # None follows the cold start.
    replaceable: bool = False


class Fleet:
    """Obeys every decision, and removes its highest replica first, as a LeaderWorkerSet does."""

    def __init__(self, spec, units, *, cold_start=0, tick=2, policy_class=None):
        self.scaler = Scaler(spec, policy_class)
        self.now, self.tick_seconds, self.cold_start = 0.0, tick, cold_start
        self.replicas = [Replica(f"old-{index}", -1e6) for index in range(units)]
        self.decisions = []

    @property
    def count(self):
        return len(self.replicas)

    @property
    def last(self):
        return self.decisions[-1]

    def resize(self, count):
        added = [Replica(f"{self.now}-{index}", self.now) for index in range(count - self.count)]
        self.replicas = (self.replicas + added)[:count]

    def run(self, seconds, load, **observed):
        """`load` is the total: a number, a mapping by signal, None for no reading, or a function of time.

        Returns the counts that the fleet went through, without repeats.
        """
        counts, end = [self.count], self.now + seconds
        while self.now < end:
            self.decisions.append(self.scaler.decide(self._observe(load, observed)))
            self.resize(self.last.units)
            if self.count != counts[-1]:
                counts.append(self.count)
            self.now += self.tick_seconds
        return counts

    def _observe(self, load, observed):
        load = load(self.now) if callable(load) else load
        totals = load if isinstance(load, dict) else {} if load is None else {INFLIGHT: load}
        states = [self._state(replica, load) for replica in self.replicas]
        share = {key: total / max(1, states.count(UnitState.SERVING)) for key, total in totals.items()}
        units = [
            Unit(
                replica.name,
                state,
                self.now - replica.born,
                share if state is UnitState.SERVING else {},
                replaceable=replica.replaceable,
                counts_each_step=True,
            )
            for replica, state in zip(self.replicas, states, strict=True)
        ]
        exact = totals if UnitState.SERVING in states else {}
        return Observation.of(self.now, self.count, units, fleet_totals=exact, **observed)

    def _state(self, replica, load):
        if replica.state:
            return replica.state
        if self.now - replica.born < self.cold_start:
            return UnitState.STARTING
        return UnitState.SILENT if load is None else UnitState.SERVING
