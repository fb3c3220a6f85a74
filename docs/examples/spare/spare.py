import math

from pydantic import Field

from algorithms import Observation, Parameters, Recommendation


class SpareParameters(Parameters):
    spare_units: int = Field(1, ge=0, le=4)
    slack_units: int = Field(2, ge=0, le=4)


def spare(observation: Observation, parameters: SpareParameters) -> Recommendation:
    key = "requests_inflight"
    if key not in observation.totals or key not in observation.targets:
        return Recommendation.cannot_tell(f"no reading of {key}, or no target for it")
    busy = math.ceil(observation.totals[key] / observation.targets[key])
    least = busy + parameters.spare_units
    units = min(max(observation.working_units, least), least + parameters.slack_units)
    return Recommendation(units, f"{busy} busy, and the spares")
