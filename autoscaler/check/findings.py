"""What a check reports."""

from enum import StrEnum
from typing import NamedTuple


class Severity(StrEnum):
    ERROR = "error"
    """It will not work as written."""
    WARNING = "warning"
    """It works, but probably not as meant."""


class Finding(NamedTuple):
    severity: Severity
    message: str
    source: str = ""
    """The file, and the line where the object starts."""


def error(message: str, source: str = "") -> Finding:
    return Finding(Severity.ERROR, message, source)


def warning(message: str, source: str = "") -> Finding:
    return Finding(Severity.WARNING, message, source)


def gpus_text(count: float) -> str:
    return f"{count:.10g} GPU{'' if count == 1 else 's'}"
