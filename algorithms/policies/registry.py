"""Policies by name: the built-in ones, then those installed as entry points."""

from algorithms.inputs.errors import InputError, suggest
from algorithms.policies.apa import Apa
from algorithms.policies.hpa import Hpa
from algorithms.policies.kpa import Kpa
from algorithms.policies.slo import SloPolicy
from algorithms.policy import Policy, as_policy_class

ENTRY_POINT_GROUP = "unitscale.policies"

BUILT_IN: dict[str, type[Policy]] = {
    "kpa": Kpa,
    "apa": Apa,
    "hpa": Hpa,
    "slo": SloPolicy,
}


def find_policy(name: str) -> type[Policy]:
    """Only a name is looked up, never an import path, so a resource cannot choose code to run."""
    if name in BUILT_IN:
        return BUILT_IN[name]
    from importlib.metadata import entry_points  # Slow to import, and needed only for plug-ins.

    installed = entry_points(group=ENTRY_POINT_GROUP)
    if name not in installed.names:
        known = [*BUILT_IN, *sorted(installed.names)]
        raise InputError(f"no policy named {name!r} is installed; {suggest(name, known)}")
    return as_policy_class(installed[name].load())
