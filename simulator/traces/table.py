"""Read delimited text or JSON records as blocks of columns."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol

import numpy as np
import orjson

from algorithms import InputError
from simulator.traces import files
from simulator.traces.cells import MAX_CELL_CHARACTERS, Cells

DELIMITERS = (",", ";", "\t", "|", " ")
#: The header is looked for in this many lines, and JSON keys in this many records and a sample of the next.
HEAD_ROWS = 100
MAX_KEY_DEPTH = 4
_PLAIN_NUMBER = re.compile(r" *[0-9]+(\.[0-9]+)?")
_SHORT_TEXT = f"S{MAX_CELL_CHARACTERS + 1}"
_JSON_START = re.compile(r'(?:\s*(?:#|//|```).*\n)*\s*(?:\[\s*)?\{\s*["}]')
_BETWEEN_RECORDS = re.compile(r"(?:[\s,\[\]\ufeff\x1a]+|(?:#|//|```).*\n)*")


class Block(NamedTuple):
    """Some rows of the wanted columns, and the line on which each row stands."""

    lines: Sequence[int]
    columns: list[Cells]
    #: What is wrong with rows that could not be taken apart, by their position in this block.
    broken: Mapping[int, str] = MappingProxyType({})


class Table(Protocol):
    @property
    def path(self) -> Path: ...

    @property
    def header(self) -> list[str]: ...

    @property
    def delimiter(self) -> str | None:
        """None for JSON."""

    def blocks(self, columns: Sequence[int]) -> Iterator[Block]: ...


def open_table(path: Path, header_score: Callable[[list[str]], int]) -> Table:
    """Find a file's format and header. The header is the first row with the highest score."""
    with files.open_text(path) as file:
        head = file.read(files.BLOCK_CHARACTERS)
    if not head.strip():
        raise InputError(f"{path}: the file is empty")
    if _JSON_START.match(head):
        return JsonTable.open(path)
    if head.count("\0") + head.count("\ufffd") > len(head) / 3:
        raise InputError(f"{path}: this is not a text file; a table must be CSV or JSON lines")
    return DelimitedTable.open(path, head.split("\n")[:HEAD_ROWS], header_score)


@dataclass(frozen=True)
class DelimitedTable:
    path: Path
    header: list[str]
    delimiter: str
    #: The number of lines before the first row of data.
    header_lines: int

    @classmethod
    def open(cls, path: Path, lines: list[str], header_score: Callable[[list[str]], int]) -> DelimitedTable:
        candidates = []
        for delimiter in DELIMITERS:
            for number, line in enumerate(lines, 1):
                try:
                    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                except csv.Error:
                    continue
                cells = [cell.strip() for cell in cells]
                # Spaces part the words of a title too, so they are the delimiter of last resort.
                if any(cells) and not (delimiter == " " and re.search("[,;\t|]", line)):
                    score = header_score(cells)
                    rank = (score, len(cells) > 1, delimiter != " ", -number, len(cells))
                    candidates.append((rank, cls(path, cells, delimiter, number)))
        if not candidates:
            raise InputError(f"{path}: found no table in the first {HEAD_ROWS} lines")
        table = max(candidates, key=lambda candidate: candidate[0])[1]
        if all(not cell or cell[0].isdigit() for cell in table.header[:3]):  # Data, with no header.
            names = [str(number + 1) for number in range(len(table.header))]
            return cls(path, names, table.delimiter, table.header_lines - 1)
        return table

    def blocks(self, columns: Sequence[int]) -> Iterator[Block]:
        with files.open_text(self.path) as file:
            for _ in range(self.header_lines):
                file.readline(files.BLOCK_CHARACTERS)
            lines_done = self.header_lines
            texts = files.text_blocks(file, self.path)
            for text in texts:
                block = self._split_plain(text, lines_done, columns)
                while block is None:
                    block = self._split_with_csv(text, lines_done, columns)
                    if block is None:  # The text ends inside a quoted cell.
                        more = next(texts, "")
                        if not more or len(text) > files.MAX_LINE_CHARACTERS:
                            raise self._unclosed_quote(text, lines_done)
                        text += more
                lines_done += len(block.lines) if isinstance(block.lines, range) else text.count("\n")
                yield block

    def _split_plain(self, text: str, lines_done: int, columns: Sequence[int]) -> Block | None:
        """Split a block that has no quotes and no odd rows with numpy, several times faster."""
        if '"' in text or "\0" in text or text.startswith("# ") or "\n# " in text:
            return None
        rows, last = text.split("\n")[:-1], len(self.header) - 1
        # A short row has no last column to read, so with the right total no row can be long.
        if (
            text.count(self.delimiter) != len(rows) * last
            or rows[0].count(self.delimiter) != last
            or not last
        ):
            return None
        # Without commas to part the cells, a point may be grouping thousands: leave that to the parsers.
        sample = rows[0].split(self.delimiter)
        points_are_plain = self.delimiter == "," or "." not in text
        used = sorted({*columns, last})
        kinds = [
            (
                str(column),
                "f8" if points_are_plain and _PLAIN_NUMBER.fullmatch(sample[column]) else _SHORT_TEXT,
            )
            for column in used
        ]
        try:
            cells = np.loadtxt(rows, kinds, comments=None, delimiter=self.delimiter, usecols=used, ndmin=1)
        except ValueError:
            return None
        if len(cells) != len(rows):
            return None
        return Block(
            range(lines_done + 1, lines_done + len(rows) + 1), [cells[str(column)] for column in columns]
        )

    def _rows(self, text: str) -> Iterator[tuple[int, list[str]]]:
        """Yield each row with the number of its first line within the text."""
        csv.field_size_limit(max(csv.field_size_limit(), 2 * files.MAX_LINE_CHARACTERS))
        reader = csv.reader(io.StringIO(text), delimiter=self.delimiter, skipinitialspace=True)
        line = 1
        for row in reader:
            yield line, row
            line = reader.line_num + 1

    def _split_with_csv(self, text: str, lines_done: int, columns: Sequence[int]) -> Block | None:
        *rows, (_, after_end) = self._rows(text + "\n")
        if after_end:  # The added blank line was swallowed by an open quote.
            return None
        width = len(self.header)
        rows = [(line, row) for line, row in rows if row and not _is_remark(row, width)]
        too_wide = f"the row has more cells than the header's {width}"
        return Block(
            [lines_done + line for line, _ in rows],
            [[row[column] if column < len(row) else "" for _, row in rows] for column in columns],
            {index: too_wide for index, (_, row) in enumerate(rows) if "".join(row[width:]).strip()},
        )

    def _unclosed_quote(self, text: str, lines_done: int) -> InputError:
        line = lines_done + max(line for line, _ in self._rows(text))
        return InputError(f"{self.path}, line {line}: a quote is opened and never closed")


def _is_remark(row: list[str], width: int) -> bool:
    """A full row may begin with # too: an id, or a spreadsheet's #N/A."""
    return row[0].startswith(("# ", "```")) or (row[0].startswith("#") and len(row) != width)


class _NotJson(NamedTuple):
    """Stands in for a record that could not be decoded."""

    cause: str


@dataclass(frozen=True)
class JsonTable:
    """JSON lines, or a JSON array of objects. Nested keys are named as `usage.prompt_tokens`."""

    path: Path
    key_paths: list[tuple[str, ...]]
    delimiter: None = None

    @classmethod
    def open(cls, path: Path) -> JsonTable:
        key_paths: dict[tuple[str, ...], None] = {}
        for lines, records in islice(_json_records(path), 1):
            for record in records[:HEAD_ROWS] + records[:: len(records) // HEAD_ROWS + 1]:
                key_paths |= dict.fromkeys(_key_paths(record))
            if not key_paths and isinstance(records[0], _NotJson):
                raise InputError(f"{path}, line {lines[0]}: {records[0].cause}")
        return cls(path, list(key_paths))

    @property
    def header(self) -> list[str]:
        return [".".join(key_path) for key_path in self.key_paths]

    def blocks(self, columns: Sequence[int]) -> Iterator[Block]:
        for lines, records in _json_records(self.path):
            broken = {row: record.cause for row, record in enumerate(records) if type(record) is _NotJson}
            yield Block(lines, [_pick(records, self.key_paths[column]) for column in columns], broken)


def _key_paths(record: object, prefix: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    if isinstance(record, dict) and len(prefix) < MAX_KEY_DEPTH:
        for key, value in record.items():
            yield from _key_paths(value, (*prefix, key))
    elif prefix:
        yield prefix


def _pick(values: list[Any], key_path: tuple[str, ...]) -> list[Any]:
    for key in key_path:
        values = [value.get(key) if type(value) is dict else None for value in values]
    return values


def _json_records(path: Path) -> Iterator[tuple[Sequence[int], list[Any]]]:
    with files.open_text(path) as file:
        lines_done, pending = 0, ""
        while True:
            more = file.read(files.BLOCK_CHARACTERS) + file.readline(files.BLOCK_CHARACTERS)
            text = pending + more
            if not text:
                return
            whole_lines = text[: text.rfind("\n") + 1]
            try:
                records = list(map(orjson.loads, whole_lines.split("\n")[:-1] or [""]))
                lines: Sequence[int] = range(lines_done + 1, lines_done + len(records) + 1)
                used = len(whole_lines)
            except orjson.JSONDecodeError:
                may_go_on = bool(more) and len(text) < files.MAX_LINE_CHARACTERS
                lines, records, used = _decode_loosely(text, lines_done, may_go_on)
            lines_done += text.count("\n", 0, used)
            pending = text[used:]
            if records:
                yield lines, records


def _decode_loosely(text: str, lines_done: int, may_go_on: bool) -> tuple[list[int], list[Any], int]:
    """Decode objects however they are laid out. Returns them with the characters used."""
    decoder = json.JSONDecoder(strict=False)
    lines: list[int] = []
    records: list[Any] = []
    line, counted, position = lines_done + 1, 0, 0
    while True:
        gap = _BETWEEN_RECORDS.match(text, position)
        position = gap.end() if gap else position
        if position == len(text) or (not may_go_on and text[position:].startswith("```")):
            return lines, records, len(text)
        line += text.count("\n", counted, position)
        counted = position
        try:
            record, position = decoder.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            next_record = text.find("\n{", position)
            if may_go_on and next_record < 0:  # It may only be cut off by the end of the block.
                return lines, records, position
            cause = error.msg if isinstance(error, json.JSONDecodeError) else "too large or deep"
            record = _NotJson(f"this is not valid JSON ({cause})")
            position = len(text) if next_record < 0 else next_record
        lines.append(line)
        records.append(record)
