"""A yardstick that knows the future load and the true profile, and pays for its cold starts like the rest."""

import math
from functools import cache
from itertools import pairwise

import numpy as np

from algorithms import Observation, Parameters, Policy, Recommendation
from benchmarks.league.scenarios import Course, Load

_SLOT_SECONDS = 10
# The slowest start is this much longer than the mean.
_SLOWEST_START = 1.1


class OracleParameters(Parameters):
    utilization: float
    smoothing_seconds: float
    patience_seconds: float = 0.0
    """A unit that will be wanted again within this long is kept."""


@cache
def work_by_slot(load: Load) -> np.ndarray:
    """The units that would just keep up with what arrives in each slot."""
    arrivals, inputs, outputs = load.requests()
    slots = math.ceil(load.trace().duration_seconds / _SLOT_SECONDS)
    bounds = np.searchsorted(arrivals, np.arange(slots + 1) * _SLOT_SECONDS)
    profile = load.engine()
    work = [profile.work_seconds(inputs[a:b], outputs[a:b]) for a, b in pairwise(bounds)]
    return np.array(work) / _SLOT_SECONDS


def oracle_for(course: Course) -> type[Policy]:
    class Oracle(Policy):
        parameters: OracleParameters

        def __init__(self, parameters=None) -> None:
            super().__init__(parameters)
            work = work_by_slot(course.load)
            window = np.ones(round(self.parameters.smoothing_seconds / _SLOT_SECONDS))
            work = np.convolve(work, window, "same") / np.convolve(np.ones_like(work), window, "same")
            self._needs = np.ceil(work / self.parameters.utilization).astype(int).tolist()

        def recommend(self, observation: Observation) -> Recommendation:
            slot = int(observation.time_seconds / _SLOT_SECONDS)
            ahead = math.ceil(_SLOWEST_START * course.cold_start_seconds / _SLOT_SECONDS)
            needed = max(self._needs[slot : slot + ahead + 1], default=1)
            later = max(
                self._needs[slot : slot + int(self.parameters.patience_seconds / _SLOT_SECONDS)], default=0
            )
            return Recommendation(max(needed, min(later, observation.working_units)), "it knows")

    return Oracle
