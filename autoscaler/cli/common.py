"""What all commands do alike: flags, output and exit codes."""

import json
import math
import os
import re
import sys
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any, cast

import typer

if TYPE_CHECKING:
    from rich.console import Console

EXIT_PROBLEM_FOUND = 1
EXIT_BAD_INPUT = 2

JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON for programs.")]


def duration_seconds(text: str, flag: str) -> float:
    """A flag's duration, such as `90s`, `5m` or `7d`. A bare number is seconds."""
    from algorithms import InputError
    from algorithms.inputs.quantities import parse_duration_seconds

    try:
        return parse_duration_seconds(text)
    except ValueError as error:
        raise InputError(f"{flag}: {error}") from None


def console(*, stderr: bool = False) -> "Console":
    """Markup is off, so that users' text stays text. Piped output is plain and not wrapped."""
    from rich.console import Console

    stream = sys.stderr if stderr else sys.stdout
    if stream.isatty():
        return Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    plain = cast("IO[str]", _WithoutPadding(stream))
    return Console(file=plain, markup=False, emoji=False, highlight=False, width=400)


class _WithoutPadding:
    """Drops the spaces with which rich fills each row of a table."""

    def __init__(self, stream: "IO[str]") -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        return self._stream.write(re.sub(r" +\n", "\n", text))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def warn(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr)


def print_json(data: Any) -> None:
    """Strict JSON: what is not a finite number is null."""
    print(json.dumps(_finite(data), indent=2))


def _finite(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _finite(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [_finite(value) for value in data]
    return None if isinstance(data, float) and not math.isfinite(data) else data


def write_file(path: Path, text: str) -> None:
    """Write all of it or none of it."""
    from algorithms import InputError

    partial = path.parent / f".{path.name}.{os.getpid()}.partial"
    try:
        if path.exists() and not path.is_file():  # Such as /dev/stdout, which must not be replaced.
            path.write_text(text, encoding="utf-8")
            return
        try:
            partial.write_text(text, encoding="utf-8")
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None
