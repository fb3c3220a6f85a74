"""Sizes the fleet for the work that will be arriving once a new unit could serve."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

from pydantic import Field

from algorithms.inputs.quantities import Duration, format_duration
from algorithms.observation import Observation, Slo, UnitState
from algorithms.policies.slo.budget import Budget, Pricing
from algorithms.policies.slo.learned import Learned
from algorithms.policies.slo.misses import MissCurve
from algorithms.policies.slo.plan import Plan
from algorithms.policies.slo.samples import Sample, Sampler, missing_signals
from algorithms.policy import Parameters, Policy, Recommendation
from algorithms.windows import PeakWindow

_LONGEST_SAMPLE_SECONDS = 10.0
_SAMPLES_A_HORIZON = 6
_SAMPLES_A_LESSON = 3
_SAMPLES_A_PLAN = 12
_EAGER_SAMPLES = 24
_SHORTEST_SMOOTHING_SECONDS = 25.0
_CALM_SMOOTHING = 2.4
_LONGEST_SMOOTHING_SECONDS = 120.0
_SMOOTHING_REQUESTS = 200.0
_CALM_MISSES = 0.15
_SURGE = 1.5
_BACKLOG_SECONDS = 3.0
_HOLD_HORIZONS = 1.0
_LONGEST_HOLD_FOR_CUTS_HORIZONS = 8.0
_LONGEST_HOLD_FOR_CUTS_SECONDS = 900.0
_LATELY_SECONDS = 600.0
_HISTORY_SECONDS = 3600.0
_USUAL_LENGTH_CHANGE = 0.15
_FADING_FOR_LENGTH_CHANGE = 15.0
_DISCOUNT = 0.5
_LEAST_UNITS = 0.02
_LEAST_RATE = 1e-3


class SloParameters(Parameters):
    cold_start_seconds: Duration = Field(300.0, ge=0.1, le=86400)
    """How long a unit is taken to need to start, until a start has been measured."""


class SloPolicy(Policy):
    parameters: SloParameters
    reads_slo = True

    def __init__(self, parameters: SloParameters | None = None) -> None:
        super().__init__(parameters)
        self._learned = Learned()
        self._sampler = Sampler()
        self._recent, self._lately, self._history = Sample(), Sample(), Sample()
        self._samples = 0
        self._since_lesson_seconds = self._since_plan_seconds = 0.0
        self._horizon_seconds = self.parameters.cold_start_seconds
        self._plan: Plan | None = None
        self._peak = PeakWindow()
        self._overload, self._overload_until_seconds = 0.0, -math.inf
        self._busy_seconds = -math.inf
        self._latest = Recommendation.cannot_tell("still taking its first sample")

    @property
    def window_seconds(self) -> float:
        return min(_LONGEST_SMOOTHING_SECONDS, self._horizon_seconds)

    def scale_down_delay_seconds(self, observation: Observation) -> float:
        return self._horizon_seconds

    def snapshot(self) -> dict[str, Any] | None:
        return self._learned.to_json() if self._learned.costs else None

    def restore(self, snapshot: Mapping[str, Any]) -> None:
        self._learned = Learned.from_json(snapshot)

    def recommend(self, observation: Observation) -> Recommendation:
        slo = _own_part(observation)
        if slo is None:
            return Recommendation.cannot_tell(
                f"spec.slo has no limit that a {observation.role} stage answers for"
            )
        if missing := missing_signals(observation, slo):
            return Recommendation.cannot_tell(f"no reading of {', '.join(missing)}")
        cold_start_seconds = observation.cold_start_seconds or self.parameters.cold_start_seconds
        self._horizon_seconds = max(cold_start_seconds, 3 * observation.interval_seconds)
        self._learned.engine.batch_limit.watch(observation.units)
        sample_seconds = min(_LONGEST_SAMPLE_SECONDS, self._horizon_seconds / _SAMPLES_A_HORIZON)
        if sample := self._sampler.add(observation, slo, sample_seconds):
            self._start_over_if_changed(observation, slo)
            self._latest = self._decide(observation, slo, sample)
        return self._latest

    def _start_over_if_changed(self, observation: Observation, slo: Slo) -> None:
        learned = self._learned
        if learned.limits not in (None, slo[:2]):
            learned.curve, learned.budget, learned.pricing = MissCurve(), Budget(), Pricing()
        learned.limits = slo[:2]
        revisions = [unit.revision for unit in observation.units if unit.state is UnitState.SERVING]
        if 2 * revisions.count(learned.revision) < len(revisions):
            revision, units = Counter(revisions).most_common(1)[0]
            if 2 * units > len(revisions):
                if learned.revision and revision:
                    learned.forget_engine()
                    self._recent, self._samples = Sample(), 0
                learned.revision = revision

    def _decide(self, observation: Observation, slo: Slo, sample: Sample) -> Recommendation:
        learned, recent, now = self._learned, self._recent, observation.time_seconds
        waiting, serving_units = observation.totals["requests_waiting"], sample.unit_seconds / sample.seconds
        backlog = waiting > max(serving_units, _BACKLOG_SECONDS * sample.first_tokens / sample.seconds)
        self._take_in(sample, slo, backlog)
        if sample.arrivals or sample.running_seconds or waiting:
            self._busy_seconds = now
        if now - self._busy_seconds > self._horizon_seconds + self.window_seconds:
            return Recommendation(0, "no requests")
        replan = self._learn_engine(observation, slo, backlog)
        if learned.costs is None:
            return Recommendation.cannot_tell("too little work has been seen to tell what a unit can carry")

        full_units = max(learned.costs.full_units(recent, slo.tpot_seconds), _LEAST_UNITS)
        work, rate = full_units * learned.full_load, max(recent.request_rate, _LEAST_RATE)
        load = self._blamed_load(now, work / serving_units, backlog, queueing=waiting > serving_units)
        learned.curve.add(load, sample.first_tokens, sample.misses)
        forecast = learned.forecast.add(work, sample.seconds, self._horizon_seconds)
        if replan or self._plan is None:
            seconds, self._since_plan_seconds = self._since_plan_seconds, 0.0
            granted, horizon_seconds = 1 - slo.attainment, self._horizon_seconds
            # Misses of requests of other lengths say little about these.
            change = max(self._lately.length_change(self._history) - _USUAL_LENGTH_CHANGE, 0.0)
            learned.curve.fade(seconds * (1 + _FADING_FOR_LENGTH_CHANGE * change))
            self._plan = Plan.of(
                learned, granted, horizon_seconds, seconds=seconds, rate=rate, units=full_units
            )

        plan, request_seconds = self._plan, full_units / rate
        held_units = (
            self._peak.add(now, forecast, self._hold_seconds(plan, request_seconds)) / learned.full_load
        )
        held_units *= learned.forecast.discount(held_units / full_units, sample.seconds) ** _DISCOUNT
        units = plan.units_for(held_units, observation.working_units)
        margin = held_units / full_units * plan.capacity / plan.load - 1
        reason = (
            f"demand {rate:.3g} req/s, capacity {plan.capacity / request_seconds:.3g} req/s a unit, "
            f"horizon {format_duration(round(self._horizon_seconds))}, margin {margin:.0%}, "
            f"{learned.budget.spent(1 - slo.attainment):.0%} of the miss budget spent"
        )
        if backlog:
            draining_units = plan.units_to_drain(
                observation, full_units, request_seconds, self._horizon_seconds
            )
            if draining_units > units:
                units, reason = draining_units, f"{reason}; {waiting:.0f} waiting requests to drain"
        return Recommendation(units, self._warning(plan, 1 - slo.attainment) + reason)

    def _take_in(self, sample: Sample, slo: Slo, backlog: bool) -> None:
        """Smooth over enough requests to be steady, and over as long as one lasts. In trouble, over less."""
        recent = self._recent
        smoothing_seconds = max(
            _SHORTEST_SMOOTHING_SECONDS,
            _SMOOTHING_REQUESTS / max(recent.request_rate, _LEAST_RATE),
            recent.duration_seconds,
        )
        if backlog and sample.request_rate > _SURGE * recent.request_rate:
            smoothing_seconds = sample.seconds
        elif not backlog and sample.misses <= _CALM_MISSES * sample.first_tokens:
            smoothing_seconds *= _CALM_SMOOTHING
        recent.blend(sample, min(smoothing_seconds, self.window_seconds))
        self._lately.blend(sample, _LATELY_SECONDS)
        self._history.blend(sample, _HISTORY_SECONDS)
        misses = sample.misses + sample.cut_requests
        self._learned.budget.spend(sample.seconds, sample.first_tokens, misses, 1 - slo.attainment)
        self._since_lesson_seconds += sample.seconds
        self._since_plan_seconds += sample.seconds

    def _learn_engine(self, observation: Observation, slo: Slo, backlog: bool) -> bool:
        """Returns whether a new plan is due: at every sample at first, and more often in trouble."""
        learned = self._learned
        self._samples += 1
        eager = self._samples <= _EAGER_SAMPLES or learned.costs is None
        if not eager and self._samples % _SAMPLES_A_LESSON:
            return False
        learned.engine.learn(self._recent, min(self._since_lesson_seconds, self.window_seconds))
        self._since_lesson_seconds = 0.0
        if not (eager or backlog) and self._samples % _SAMPLES_A_PLAN:
            return False
        if costs := learned.engine.costs(writes_replies=observation.role not in ("encode", "prefill")):
            learned.revise_costs(costs, self._recent, slo.tpot_seconds)
        return True

    def _blamed_load(self, now: float, load: float, backlog: bool, queueing: bool) -> float:
        """A backlog's misses belong to the load that built it, until its last requests have finished."""
        lingers = now <= self._overload_until_seconds
        if lingers:
            load = max(load, self._overload)
        if backlog or (lingers and queueing):
            lag_seconds = max(_SHORTEST_SMOOTHING_SECONDS, 2 * self._recent.duration_seconds)
            self._overload = load
            self._overload_until_seconds = now + min(lag_seconds, _LONGEST_SMOOTHING_SECONDS)
        return load

    def _hold_seconds(self, plan: Plan, request_seconds: float) -> float:
        """Keep an unneeded unit for as long as it would cost to remove it and start it again."""
        cuts_a_removal = self._history.cut_requests / (self._history.removals + 0.5)
        return _HOLD_HORIZONS * self._horizon_seconds + min(
            cuts_a_removal * plan.price * request_seconds,
            _LONGEST_HOLD_FOR_CUTS_HORIZONS * self._horizon_seconds,
            _LONGEST_HOLD_FOR_CUTS_SECONDS,
        )

    def _warning(self, plan: Plan, granted: float) -> str:
        limit = "ttft" if self._history.late_requests >= self._history.slow_requests else "tpot"
        if plan.unavoidable is not None:
            return (
                f"the SLO cannot be met at any size: about {plan.unavoidable:.1%} of requests "
                f"miss {limit} however light the load; "
            )
        if self._learned.budget.spent(granted) > 1 and plan.share_of_misses > 2 * granted:
            return f"the SLO is out of reach for now: more units would save few of the misses of {limit}; "
        return ""


def _own_part(observation: Observation) -> Slo | None:
    """In a pipeline, decode answers for TPOT and the stages before it for TTFT, on half the budget each."""
    slo, role = observation.slo, observation.role
    if slo is None or role is None:
        return slo
    ttft_seconds, tpot_seconds = (None, slo.tpot_seconds) if role == "decode" else (slo.ttft_seconds, None)
    if ttft_seconds is None and tpot_seconds is None:
        return None
    return Slo(ttft_seconds, tpot_seconds, (1 + slo.attainment) / 2)
