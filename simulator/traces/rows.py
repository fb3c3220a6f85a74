"""Read a table's columns as numbers, naming the line and the cause where a cell will not do."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from algorithms import InputError
from simulator.traces.cells import Cells, NumberParser, TimeParser, clean, is_unknown
from simulator.traces.table import Block, Table
from simulator.traces.trace import Floats

_SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt|average|mean)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Column:
    """A column of numbers from `least` to `most`."""

    index: int
    most: float = 1e15
    least: float = 0.0
    whole: bool = False
    #: Whether 1.234 is likelier a thousand and more than a fraction. Whole numbers imply it.
    counts: bool = False
    #: An empty cell, `N/A` or the like is then NaN rather than an error.
    optional: bool = False


class BadRow(InputError):
    """A row cannot be read. `line` tells how far the reader came."""

    def __init__(self, message: str, line: int = 0) -> None:
        super().__init__(message)
        self.line = line


@dataclass
class RowReader:
    """Yields blocks as `{"time": ..., name: ...}`, leaving out rows that hold no data."""

    table: Table
    time_index: int
    columns: dict[str, Column]
    day_index: int | None = None
    date_order: str | None = None
    skip_bad_rows: bool = False
    #: Added to the message about a bad row.
    advice: str = ""
    skipped_rows: int = field(default=0, init=False)
    first_skipped: str = field(default="", init=False)

    def __post_init__(self) -> None:
        self._times = TimeParser(self.table.delimiter, self.date_order)
        self._numbers = [
            NumberParser(self.table.delimiter, whole=column.whole or column.counts)
            for column in self.columns.values()
        ]
        self._seen_data = False

    @property
    def time_kind(self) -> str | None:
        return self._times.kind

    def __iter__(self) -> Iterator[dict[str, Floats]]:
        indexes = [self.time_index, *(column.index for column in self.columns.values())]
        day = [] if self.day_index is None else [self.day_index]
        for block in self.table.blocks([*indexes, *day, 0]):
            if not block.lines:
                continue
            labels = block.columns.pop()
            if day:
                block.columns[0] = _with_days(block.columns[0], block.columns.pop())
            values = [self._times(block.columns[0])]
            values += [parse(cells) for parse, cells in zip(self._numbers, block.columns[1:], strict=True)]
            good = self._good_rows(block, values, labels)
            if good.any():
                self._seen_data = True
                names = ("time", *self.columns)
                yield {name: column[good] for name, column in zip(names, values, strict=True)}

    def notes(self) -> list[str]:
        guesses = (parser.guess for parser in (self._times.numbers, *self._numbers))
        notes = [guess for guess in guesses if guess][:1]
        if self.skipped_rows:
            notes.append(f"Left out {self.skipped_rows:,} unreadable row(s), first at {self.first_skipped}.")
        return notes

    def _good_rows(self, block: Block, values: list[Floats], labels: Cells) -> Any:
        fine = [np.isfinite(values[0])]
        for column, cells, numbers in zip(self.columns.values(), block.columns[1:], values[1:], strict=True):
            valid = (numbers >= column.least) & (numbers <= column.most)
            if column.whole:
                valid &= numbers == np.rint(numbers)
            if column.optional:
                for row in map(int, np.flatnonzero(~valid)):
                    valid[row] = is_unknown(cells[row])
            fine.append(valid)
        good = np.logical_and.reduce(fine)
        good[list(block.broken)] = False
        first_good = int(good.argmax()) if good.any() else len(good)
        for row in map(int, np.flatnonzero(~good)):
            before_data = not self._seen_data and row < first_good
            if self._is_not_data(block, row, clean(labels[row]), before_data=before_data):
                continue
            if not self.skipped_rows:
                line = block.lines[row]
                self.first_skipped = f"line {line}: {self._cause(block, values, fine, row)}"
                if not self.skip_bad_rows:
                    raise BadRow(f"{self.table.path}, {self.first_skipped}.{self.advice}", line)
            self.skipped_rows += 1
        return good

    def _is_not_data(self, block: Block, row: int, label: str, *, before_data: bool) -> bool:
        """Whether this is a blank row, a rule, a row of totals or units, or the header again."""
        if self.table.delimiter is None:
            return False
        cells = [clean(column[row]) for column in block.columns]
        if not any(map(str.isalnum, "".join(cells) + label)):
            return True
        if _SUMMARY.match(cells[0]) or (_SUMMARY.match(label) and not cells[0]):
            return True
        if before_data and not any(map(str.isdigit, "".join(cells))):
            return True
        return cells[0] == clean(self.table.header[self.time_index])

    def _cause(self, block: Block, values: list[Floats], fine: list[Any], row: int) -> str:
        if row in block.broken:
            return block.broken[row]
        position = next(position for position, valid in enumerate(fine) if not valid[row])
        column = [Column(self.time_index), *self.columns.values()][position]
        name, text = self.table.header[column.index], clean(block.columns[position][row])
        value = values[position][row]
        if not text:
            return f"{name!r} is empty"
        if position == 0 and re.fullmatch(r"\d\d:\d\d[.,]\d", text):
            problem = "minutes and seconds alone: give the spreadsheet's column a full date format"
        elif position == 0:
            like = {"number": "a number", "date": "a date and time", "clock": "a time of day"}
            problem = f"not {like.get(self.time_kind or '', 'a date or a number')}"
        elif np.isnan(value):
            problem = "not a number"
        elif value < 0:
            problem = "negative"
        elif value > column.most:
            problem = f"above the limit of {column.most:,.0f}"
        else:
            problem = "not a whole number"
        return f"{name!r} is {text[:40]!r}, which is {problem}"


def _with_days(times: Cells, days: Cells) -> list[Any]:
    """Put the date before each time that is only a time of day."""
    return [
        f"{clean(day)} {time}" if ":" in time[:3] else time
        for time, day in zip(map(clean, times), days, strict=True)
    ]
