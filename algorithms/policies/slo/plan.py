"""From what has been learned to a number of units."""

import math
from typing import NamedTuple

from algorithms.policies.slo.budget import best_load
from algorithms.policies.slo.learned import Learned
from algorithms.policies.slo.misses import blurred, share_at

_RELEASE_BAND = 0.03
_LEAST_EVIDENCE_MISSES = 30
_CLEARLY_OVER = 1.5


class Plan(NamedTuple):
    """Loads are shares of a full unit, and demand is in full units."""

    expected: list[float]
    """The share of misses at each planned load, errors of the forecast included."""
    price: float
    load: float
    """The load to plan for."""
    capacity: float
    """The load to run at if the forecast were never wrong."""
    unavoidable: float | None
    """If no size can keep the SLO, the share that misses at any."""

    @classmethod
    def of(
        cls,
        learned: Learned,
        granted: float,
        horizon_seconds: float,
        *,
        seconds: float,
        rate: float,
        units: float,
    ) -> "Plan":
        """For the `seconds` since the last plan, requests came at this `rate` and filled so many `units`."""
        learned.curve.fade(seconds)
        steady = learned.curve.shares(learned.full_load)
        expected = blurred(steady.by_load, learned.forecast.error(horizon_seconds))
        allowed = learned.budget.allowed(granted, horizon_seconds)
        price = learned.pricing.price(expected, granted, allowed, seconds=seconds, rate=rate, units=units)
        load = best_load(expected, price)
        hopeless = steady.unavoidable > _CLEARLY_OVER * granted and (
            sum(misses for _, misses in learned.curve.bins.values()) >= _LEAST_EVIDENCE_MISSES
        )
        capacity = max(load, best_load(steady.by_load, price))
        return cls(expected, price, load, capacity, steady.unavoidable if hopeless else None)

    def units_for(self, demand: float, working_units: int) -> int:
        """A unit is given up only if demand a little higher would not want it back."""
        units = self._cheapest(demand)
        if units >= working_units:
            return units
        return min(working_units, self._cheapest(demand * (1 + _RELEASE_BAND)))

    def _cheapest(self, demand: float) -> int:
        """Round down or up, by whether the misses that one more unit saves are worth it."""
        fewer = max(1, math.floor(demand / self.load))
        saved = share_at(self.expected, demand / fewer) - share_at(self.expected, demand / (fewer + 1))
        return fewer + (demand > fewer or self.price * demand * saved > 1)
