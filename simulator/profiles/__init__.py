"""Engine profiles: how fast one serving unit is, and how much it holds."""

from simulator.profiles.loading import DEFAULT_PROFILE, load_profile, shipped_profiles
from simulator.profiles.profile import EngineProfile, StepTime

__all__ = ["DEFAULT_PROFILE", "EngineProfile", "StepTime", "load_profile", "shipped_profiles"]
