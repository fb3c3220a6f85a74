import math

from pydantic import Field

from algorithms import Duration, MeanWindow, Observation, Parameters, Policy, Recommendation


class SpareParameters(Parameters):
    spare_units: int = Field(1, ge=0, le=4)
    window_seconds: Duration = Field(120, gt=0)


class Spare(Policy):
    parameters: SpareParameters
    reads_targets = True

    def __init__(self, parameters: SpareParameters | None = None) -> None:
        super().__init__(parameters)
        self._window = MeanWindow(self.parameters.window_seconds)

    def recommend(self, observation: Observation) -> Recommendation:
        key, target = next(iter(observation.targets.items()))
        if key not in observation.totals:
            return Recommendation.cannot_tell(f"no reading of {key}")
        busy = math.ceil(self._window.add(observation.time_seconds, observation.totals[key]) / target)
        return Recommendation(busy + self.parameters.spare_units, f"{busy} busy, and the spares")
