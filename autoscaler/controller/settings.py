"""The controller process's settings, from `UNITSCALE_*` variables."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, FilePath, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from algorithms import Duration, InputError
from algorithms.inputs.errors import suggest
from algorithms.inputs.model import field_problems
from autoscaler.kube.api import SERVICE_ACCOUNT_DIRECTORY

PREFIX = "UNITSCALE_"


def _comma_separated(value: Any) -> Any:
    return [word.strip() for word in value.split(",") if word.strip()] if isinstance(value, str) else value


class ControllerSettings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX,
        env_ignore_empty=True,
        allow_inf_nan=False,
        frozen=True,
        use_attribute_docstrings=True,
    )

    namespaces: Annotated[tuple[str, ...], NoDecode, BeforeValidator(_comma_separated)] = ()
    """The namespaces to serve, separated by commas. All of them if empty."""
    prometheus_url: str | None = Field(None, pattern=r"^https?://")
    """Where `source: prometheus` and queries go."""
    allow_queries: bool = False
    """Whether a resource may bring its own PromQL, which can read any namespace's series."""
    ca_bundle: FilePath | None = None
    """The authorities that sign engines' and Prometheus's certificates."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """The least severity that is logged."""
    watch_timeout: Duration = Field(60.0, ge=2, le=600)
    """How often a watch is renewed, and so how long a silently dead one can go unnoticed."""
    service_account_directory: Path = SERVICE_ACCOUNT_DIRECTORY
    """Where the pod's token and CA certificate are mounted."""

    @classmethod
    def from_environment(cls) -> "ControllerSettings":
        try:
            return cls()
        except ValidationError as error:
            problems = (f"{PREFIX}{field.upper()}: {cause}" for field, cause in field_problems(error))
            raise InputError("; ".join(problems)) from None

    @classmethod
    def misspelt_variables(cls) -> list[str]:
        """A warning for each variable with our prefix that pydantic-settings would ignore in silence."""
        known = [PREFIX + name.upper() for name in cls.model_fields]
        unknown = (name for name in os.environ if name.startswith(PREFIX) and name.upper() not in known)
        return [f"{name} is not a setting; {suggest(name, known)}" for name in unknown]
