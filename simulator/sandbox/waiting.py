"""Polling for a state that the cluster should reach."""

import time
from collections.abc import Callable
from typing import TypeVar

Value = TypeVar("Value")

_POLL_SECONDS = 0.15


def wait_until(
    look: Callable[[], Value], expected: Value | None = None, *, timeout_seconds: float = 60
) -> Value:
    """Call `look` until it returns `expected` or, if that is not given, anything true.

    A KeyError or IndexError counts as "not yet", since a status starts out absent.
    """
    deadline = time.monotonic() + timeout_seconds
    while True:
        try:
            value = look()
            if value if expected is None else value == expected:
                return value
            seen = repr(value)
        except LookupError as error:
            seen = repr(error)
        if time.monotonic() > deadline:
            wanted = "something true" if expected is None else repr(expected)
            raise TimeoutError(f"Waited {timeout_seconds:g}s for {wanted}, and last saw {seen}")
        time.sleep(_POLL_SECONDS)
