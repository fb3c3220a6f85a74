"""The error that bad input raises."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Something a user gave us is wrong. The message names the file, the place and the cause."""


def suggest(wrong: str, known: Iterable[str]) -> str:
    """A hint to follow an "unknown name" message: the nearest name, or else all of them."""
    by_folded = {name.lower().replace("_", ""): name for name in known}
    nearest = get_close_matches(wrong.lower().replace("_", ""), by_folded, n=1)
    if nearest:
        return f"did you mean {by_folded[nearest[0]]!r}?"
    return f"expected one of {', '.join(by_folded.values())}" if by_folded else "none is expected here"
