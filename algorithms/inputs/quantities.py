"""Durations as Go writes them and quantities as Kubernetes does."""

import math
import re
from decimal import Decimal
from typing import Annotated

from pydantic import BeforeValidator, PlainSerializer, WithJsonSchema

_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)"
_DURATION_PART = re.compile(rf"({_NUMBER})\s*(ns|us|µs|ms|s|m|h|d|w)\s*")
_UNIT_SECONDS = {"ns": "1e-9", "us": "1e-6", "µs": "1e-6", "ms": "1e-3", "s": "1", "m": "60"}
_UNIT_SECONDS |= {"h": "3600", "d": "86400", "w": "604800"}
_QUANTITY = re.compile(rf"([+-]?{_NUMBER}(?:[eE][+-]?[0-9]{{1,3}})?)([KMGTPE]i|[numkMGTPE]|)")
_SUFFIX_FACTOR = {suffix: Decimal(1000) ** (i - 3) for i, suffix in enumerate([*"num", "", *"kMGTPE"])}
_SUFFIX_FACTOR |= {f"{prefix}i": Decimal(1024) ** (i + 1) for i, prefix in enumerate("KMGTPE")}
_LONGEST_TEXT = 64
_LONGEST_DURATION_SECONDS = 10 * 366 * 86400


def _as_text(value: object) -> str:
    """Numbers and strings as text; anything else, and anything absurdly long, as text that cannot parse."""
    text = str(value).strip() if isinstance(value, str | int | float) else ""
    return text if len(text) <= _LONGEST_TEXT else ""


def parse_duration_seconds(value: object) -> float:
    """`90s`, `1h30m`, `500ms` or `7d` in seconds. A bare number is seconds."""
    text = _as_text(value)
    if re.fullmatch(rf"{_NUMBER}(?:e[+-]?[0-9]+)?", text):
        seconds = float(text)
    elif text and not _DURATION_PART.sub("", text):
        parts = _DURATION_PART.findall(text)
        seconds = float(sum(Decimal(number) * Decimal(_UNIT_SECONDS[unit]) for number, unit in parts))
    else:
        raise ValueError(f"{value!r:.80} is not a duration; write it like 500ms, 90s, 5m or 1h30m")
    if seconds > _LONGEST_DURATION_SECONDS:
        raise ValueError(f"{value!r:.80} is longer than ten years")
    return seconds


def format_duration(seconds: float) -> str:
    """The shortest usual spelling that `parse_duration_seconds` reads back, to the nanosecond."""
    if seconds != int(seconds):
        scaled, unit = (seconds * 1000, "ms") if seconds < 1 else (seconds, "s")
        return f"{scaled:.9f}".rstrip("0").rstrip(".") + unit
    hours, rest = divmod(int(seconds), 3600)
    parts = zip((hours, *divmod(rest, 60)), "hms", strict=True)
    return "".join(f"{count}{unit}" for count, unit in parts if count) or "0s"


def parse_quantity(value: object) -> float:
    """A finite number, or a Kubernetes quantity such as `500m`, `2k` or `4Gi`."""
    match = _QUANTITY.fullmatch(_as_text(value))
    number = float(Decimal(match[1]) * _SUFFIX_FACTOR[match[2]]) if match else math.nan
    if not math.isfinite(number):
        raise ValueError(f"{value!r:.80} is not a number or a Kubernetes quantity such as 0.5, 500m or 2k")
    return number


Duration = Annotated[
    float,
    BeforeValidator(parse_duration_seconds),
    PlainSerializer(format_duration, return_type=str),
    WithJsonSchema({"title": "duration"}),
]
"""Seconds in Python; `90s` or `5m` in YAML."""

Quantity = Annotated[float, BeforeValidator(parse_quantity), WithJsonSchema({"title": "quantity"})]
