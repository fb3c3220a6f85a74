"""Holds several simulated workloads to one GPU budget, by the controller's rule for sharing."""

from collections.abc import Sequence

from algorithms import InputError, Rule
from algorithms.sharing import Claim, share_gpus
from simulator.serving import Serving


def check_budget(servings: Sequence[Serving], budget_gpus: float) -> None:
    gpus = sum(stage.initial_units * stage.profile.gpus for serving in servings for stage in serving.stages)
    if not gpus <= budget_gpus:
        raise InputError(
            f"the initial fleets take {gpus:g} GPUs, and the budget is {budget_gpus:g}; "
            "raise it, or set each workload's initial_units"
        )


def share_budget(servings: Sequence[Serving], budget_gpus: float) -> None:
    """Trim each stage's decision to what it can have."""
    claims, claimants = [], []
    other_gpus = 0.0
    for index, serving in enumerate(servings):
        for stage in serving.stages:
            decision, units, gpus = stage.decision, stage.fleet.requested_units, stage.profile.gpus
            other_gpus += len(stage.fleet.leaving) * gpus
            if decision is None or stage.settings is None:
                other_gpus += units * gpus
                continue
            claimants.append((stage, decision))
            claims.append(
                Claim(
                    f"{index}/{stage.role}",
                    held_units=units,
                    wanted_units=decision.units,
                    min_units=decision.bounds.min_units,
                    priority=stage.settings.priority,
                    needed_units=decision.recommended_units,
                    pipeline=str(index) if len(serving.stages) > 1 else "",
                    gpus_per_unit=gpus,
                )
            )
    granted = share_gpus(claims, budget_gpus, other_gpus)
    for claim, (stage, decision) in zip(claims, claimants, strict=True):
        if (units := granted[claim.name]) < decision.units:
            why = f"the budget of {budget_gpus:g} GPUs leaves room for {units}"
            stage.decision = decision.limited_to(units, Rule.CAPACITY, why)
