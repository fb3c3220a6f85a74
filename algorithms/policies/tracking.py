"""What kpa, apa and hpa share: one proposal for each metric, and the largest wins."""

from abc import abstractmethod

from pydantic import Field

from algorithms.inputs.quantities import Duration
from algorithms.observation import Observation
from algorithms.policy import Parameters, Policy, Recommendation

_SHORTEST_DEFAULT_DELAY_SECONDS = 300.0


class TargetTracking(Policy):
    reads_targets = True

    def recommend(self, observation: Observation) -> Recommendation:
        proposals = [
            self._propose(observation, key, observation.totals[key], target)
            for key, target in observation.targets.items()
            if key in observation.totals
        ]
        if not proposals:
            return Recommendation.cannot_tell(f"no reading of {', '.join(observation.targets)}")
        return self._damp(observation, *max(proposals))

    @abstractmethod
    def _propose(self, observation: Observation, key: str, total: float, target: float) -> tuple[int, str]:
        """The units that one metric calls for, and why."""

    @abstractmethod
    def _damp(self, observation: Observation, units: int, reason: str) -> Recommendation:
        """Apply the policy's own delays and limits to the winning proposal."""


class DelayParameters(Parameters):
    scale_down_delay_seconds: Duration | None = Field(None, le=86400)
    """How long a peak is held. By default 5m or the measured cold start, whichever is longer."""

    def delay_seconds(self, observation: Observation) -> float:
        if self.scale_down_delay_seconds is not None:
            return self.scale_down_delay_seconds
        return max(_SHORTEST_DEFAULT_DELAY_SECONDS, observation.cold_start_seconds or 0.0)


def delayed(units: int, held_units: int, reason: str) -> Recommendation:
    if held_units > units:
        reason += f"; the scale-down delay holds {held_units}"
    return Recommendation(held_units, reason)
