"""Turn a column of cells into numbers or times, as spreadsheets and logs spell them.

Each parser tries the whole column at once, and goes cell by cell only when that fails.
A cell that cannot be read becomes NaN, for the caller to report with its line.
"""

from __future__ import annotations

import math
import re
import unicodedata
import warnings
from datetime import datetime
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.traces.trace import Floats

Cells = list[Any] | NDArray[Any]
"""JSON's values, or text; or an array of bytes, or of the numbers that the text plainly was."""

#: No number or date is longer.
MAX_CELL_CHARACTERS = 47
#: The years 1900 and 2200.
_FIRST_SECONDS, _LAST_SECONDS = -2.2e9, 7.3e9
_NUMBER = re.compile(r"[+-]?[\d.,]+(?:[eE][+-]?\d{1,3})?")
_GROUP_SPACE = re.compile(r"(?<=\d)[ '\u2019](?=\d{3}(?!\d))")
_GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(?:\{mark}\d{{3}})+") for mark in ".,"}
_TOKENS_SUFFIX = re.compile(r"\s*(?:tokens?|toks?|requests?)$", re.IGNORECASE)
_OTHER_MARK = {".": ",", ",": "."}
_UNKNOWN = frozenset(("", "nan", "null", "none", "na", "n/a", "inf", "infinity", "\u221e"))

_OFFSET = r"Z|UTC|GMT|(?:UTC|GMT)?[+-]\d\d(?::?\d\d)?"
_ISO_OFFSET = re.compile(r"(?<=:\d\d)(?:\.\d+)?(Z|[+-]\d\d:?\d\d)$")
_CLOCK = re.compile(
    r"(?:^|[ T,:_]+)(\d{1,2}):(\d\d)(?::(\d\d(?:[.,]\d+)?))?"
    rf" ?(?:([AP])\.?M\.?)? ?({_OFFSET})?(?: UTC)?$",
    re.IGNORECASE,
)
_DAY_THEN_CLOCK = re.compile(r"(\d\d?/[A-Za-z]{3}/\d{4}):")
_NUMERIC_DAY = re.compile(r"(\d{1,4})([-/.]) ?(\d{1,2})\2 ?(\d{1,4})\.?")
_NAMED_DAYS = ("%d %b %Y", "%b %d %Y", "%d %B %Y", "%B %d %Y", "%d %b %y", "%Y %b %d")
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ", re.IGNORECASE)
_EPOCH = datetime(1970, 1, 1)


def clean(cell: object) -> str:
    """A cell's text without padding, and with full-width and typographic forms made plain."""
    if isinstance(cell, bytes):
        cell = cell.decode("latin-1")
    text = "" if cell is None else str(cell).removesuffix(".0" if isinstance(cell, float) else "")
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("\u2212", "-")
    return text.strip(" \t\n\x1a\ufeff\u200b")


def is_unknown(cell: object) -> bool:
    """Whether the cell is one of the ways to write that there is no value."""
    return clean(cell).lower().lstrip("+-#") in _UNKNOWN


class NumberParser:
    """Reads one column, and learns from it whether the point or the comma is the decimal mark."""

    def __init__(self, delimiter: str | None, *, whole: bool = False) -> None:
        self._whole = whole
        self._delimiter = delimiter
        self._decimal_mark = "." if delimiter is None else None
        #: A sentence for the user, if the column left the decimal mark open.
        self.guess = ""

    def __call__(self, cells: Cells) -> Floats:
        if isinstance(cells, np.ndarray):
            if cells.dtype.kind == "f" and self._decimal_mark != ",":
                return np.where(np.isfinite(cells), cells, np.nan)
            cells = list(map(clean, cells.tolist()))
        if self._is_plain(cells):
            try:
                values = np.fromiter(map(float, cells), np.float64, len(cells))
            except (ValueError, TypeError, OverflowError):
                pass
            else:
                return np.where(np.isfinite(values), values, np.nan)
        texts = [_GROUP_SPACE.sub("", _TOKENS_SUFFIX.sub("", clean(cell))) for cell in cells]
        texts = [text if _NUMBER.fullmatch(text) else "" for text in texts]
        self._decimal_mark = self._decimal_mark or _evident_decimal_mark(texts)
        mark = self._decimal_mark or self._likely_decimal_mark(texts)
        return np.array([_number(text, mark) for text in texts], dtype=np.float64)

    def _is_plain(self, cells: list[Any]) -> bool:
        if self._delimiter is None:
            return bool not in set(map(type, cells))
        if self._decimal_mark == "." or (self._delimiter == "," and self._decimal_mark is None):
            return True
        return "." not in "".join(cells)

    def _likely_decimal_mark(self, texts: list[str]) -> str:
        """Choose where every mark is followed by three digits, as in 1.234."""
        marked = [text for text in texts if "." in text or "," in text]
        if not marked or self._delimiter == ",":
            return "."
        mark = "," if "," in marked[0] else "."
        # A fixed number of decimals would be written in every cell.
        some_are_bare = len(marked) < len(texts) - texts.count("")
        has_fractions = not all(text.endswith("000") for text in marked)
        decimal_mark = _OTHER_MARK[mark] if some_are_bare or (self._whole and has_fractions) else mark
        if not self._whole:
            self.guess = f"Read {marked[0]} as {_number(marked[0], decimal_mark):g}, and others like it so."
        return decimal_mark


def _evident_decimal_mark(texts: list[str]) -> str | None:
    for text in texts:
        last = max(text.rfind("."), text.rfind(","))
        if last >= 0:
            mark = text[last]
            if not _GROUPED[mark].fullmatch(text):
                return mark
            if text.count(mark) > 1:
                return _OTHER_MARK[mark]
    return None


def _number(text: str, decimal_mark: str) -> float:
    whole, _, fraction = text.partition(decimal_mark)
    group_mark = _OTHER_MARK[decimal_mark]
    if group_mark in whole:
        if not _GROUPED[group_mark].fullmatch(whole):
            return math.nan
        whole = whole.replace(group_mark, "")
    try:
        value = float(f"{whole}.{fraction}" if fraction else whole)
    except ValueError:
        return math.nan
    return value if math.isfinite(value) else math.nan


class DateOrderNeeded(Exception):
    """A date such as 01/02/2024 came up, and nothing says whether the day or the month is first."""


class TimeParser:
    """Reads a column of numbers as they are, or one of dates as Unix seconds (UTC by default)."""

    def __init__(self, delimiter: str | None, date_order: str | None) -> None:
        self.numbers = NumberParser(delimiter)
        self._date_order = date_order
        #: "number", "date" or "clock" (a time of day alone), once a cell has shown which.
        self.kind: str | None = None

    def __call__(self, cells: Cells) -> Floats:
        self.kind = self.kind or next(filter(None, map(self._kind_of, cells)), None)
        if self.kind in ("number", None):
            return self.numbers(cells)
        seconds = _iso_seconds(cells) if self.kind == "date" else None
        if seconds is None:
            seconds = np.array([self._seconds(clean(cell), self.kind) for cell in cells])
        return seconds

    def _kind_of(self, cell: object) -> str | None:
        text = clean(cell)
        for kind in ("clock", "date"):
            if not math.isnan(self._seconds(text, kind)):
                return kind
        return "number" if _NUMBER.fullmatch(_GROUP_SPACE.sub("", text)) else None

    def _seconds(self, text: str, kind: str | None) -> float:
        if len(text) > MAX_CELL_CHARACTERS:
            return math.nan
        text = _DAY_THEN_CLOCK.sub(r"\1 ", text.strip("[]"))
        clock = _CLOCK.search(text)
        day = text[: clock.start()] if clock else text
        if kind == "clock":
            return _clock_seconds(clock) if clock and not day else math.nan
        return _day_seconds(day, self._date_order) + (_clock_seconds(clock) if clock else 0.0)


def _iso_seconds(cells: Cells) -> Floats | None:
    """Read ISO dates that share one offset, or return None."""
    try:
        texts = np.asarray(cells, dtype=f"S{MAX_CELL_CHARACTERS + 1}")
        lengths, first = np.strings.str_len(texts), clean(cells[0])
        # The length also keeps out the words that numpy takes for dates, such as "now".
        if (
            lengths.min() < len("2024-01-01 00:00")
            or lengths.max() > MAX_CELL_CHARACTERS
            or first[4:5] != "-"
        ):
            return None
        offset = _ISO_OFFSET.search(first)
        if offset:
            if not np.strings.endswith(texts, offset[1].encode()).all():
                return None
            # A zero byte ends a string.
            texts = texts.copy()
            characters = texts.view(np.uint8).reshape(len(texts), -1)
            for back in range(1, len(offset[1]) + 1):
                characters[np.arange(len(texts)), lengths - back] = 0
        with warnings.catch_warnings():
            warnings.simplefilter("error")  # numpy only warns of an offset.
            moments = np.array(texts.tolist(), dtype="datetime64[us]")
    except (ValueError, TypeError, OverflowError, Warning):
        return None
    seconds = moments.astype(np.int64) / 1e6 - _offset_seconds(offset[1] if offset else None)
    return seconds if ((seconds > _FIRST_SECONDS) & (seconds < _LAST_SECONDS)).all() else None


def _offset_seconds(offset: str | None) -> int:
    digits = re.sub(r"\D", "", offset or "")
    if not offset or not digits:
        return 0
    return (-1 if "-" in offset else 1) * (int(digits[:2]) * 3600 + int(digits[2:] or 0) * 60)


def _clock_seconds(clock: re.Match[str]) -> float:
    hours, minutes = int(clock[1]), int(clock[2])
    seconds = float((clock[3] or "0").replace(",", ".")[:9])
    if hours > (12 if clock[4] else 23) or minutes > 59 or seconds >= 61:
        return math.nan
    if clock[4]:
        hours = hours % 12 + (12 if clock[4].upper() == "P" else 0)
    return hours * 3600 + minutes * 60 + seconds - (_offset_seconds(clock[5]) if clock[5] else 0)


@lru_cache(maxsize=1024)
def _day_seconds(text: str, date_order: str | None) -> float:
    text = _WEEKDAY.sub("", text).rstrip(" @")
    numeric = _NUMERIC_DAY.fullmatch(text)
    if numeric is None:
        words = " ".join(re.split(r"[-/., ]+", text))
        for pattern in _NAMED_DAYS:
            try:
                return _since_1970(datetime.strptime(words, pattern))
            except ValueError:
                continue
        return math.nan
    first, second, third = int(numeric[1]), int(numeric[3]), int(numeric[4])
    if len(numeric[1]) == 4:
        year, month, day = first, second, third
    elif len(numeric[4]) in (2, 4):
        date_order = date_order or ("dmy" if numeric[2] == "." else None)
        if date_order is None:
            raise DateOrderNeeded
        year = third + (2000 if third < 100 else 0)
        day, month = (first, second) if date_order == "dmy" else (second, first)
    else:
        return math.nan
    try:
        return _since_1970(datetime(year, month, day))
    except ValueError:
        return math.nan


def _since_1970(day: datetime) -> float:
    seconds = (day - _EPOCH).total_seconds()
    return seconds if _FIRST_SECONDS < seconds < _LAST_SECONDS else math.nan
