"""Request traces run against a model of the fleet, in virtual time."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from simulator.conditions import Conditions, ScrapeOutage, UnitDeath
    from simulator.profiles import EngineProfile, load_profile
    from simulator.result import SimulationResult
    from simulator.run import Service, simulate, simulate_together
    from simulator.stage import Workload
    from simulator.traces import Trace, open_trace

# Loaded on first use, so that reading a trace or starting the sandbox does not wait for numba.
_MODULES = {
    "Conditions": "conditions",
    "EngineProfile": "profiles",
    "ScrapeOutage": "conditions",
    "Service": "run",
    "SimulationResult": "result",
    "Trace": "traces",
    "UnitDeath": "conditions",
    "Workload": "stage",
    "load_profile": "profiles",
    "open_trace": "traces",
    "simulate": "run",
    "simulate_together": "run",
}

__all__ = [
    "Conditions",
    "EngineProfile",
    "ScrapeOutage",
    "Service",
    "SimulationResult",
    "Trace",
    "UnitDeath",
    "Workload",
    "load_profile",
    "open_trace",
    "simulate",
    "simulate_together",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
