"""Make a trace from a table: one row a request, or one row an interval."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from algorithms import InputError
from simulator.traces import log
from simulator.traces.cells import DateOrderNeeded
from simulator.traces.columns import Layout, find_layout
from simulator.traces.lengths import Lengths
from simulator.traces.options import DATE_ORDERS, TraceOptions
from simulator.traces.rates import RateCurve, interpolate
from simulator.traces.rows import BadRow, Column, RowReader
from simulator.traces.table import Table
from simulator.traces.timescale import TimeColumn, TimeScale
from simulator.traces.trace import MAX_TOKENS, Floats, Trace

MAX_INTERVALS = 2_000_000
FIELDS = ("input", "output")
#: Times are taken for rounded only over at least this many seconds or minutes.
MIN_ROUNDED_STEPS = 10


def read_table(table: Table, options: TraceOptions, lengths: dict[str, Lengths]) -> Trace:
    """Read the table. `lengths` come from a lengths file, and serve a series."""
    layout = find_layout(table, options)

    def read(options: TraceOptions) -> Trace:
        if layout.is_series:
            return _read_series(table, layout, options, lengths)
        if options.lengths:
            raise InputError(f"{table.path}: --lengths is for rates, and this is a request log")
        return _read_requests(table, layout, options)

    try:
        return read(options)
    except DateOrderNeeded:
        pass
    traces: dict[str, Trace] = {}
    errors: list[InputError] = []
    for order in DATE_ORDERS:
        try:
            traces[order] = read(replace(options, date_order=order))
        except InputError as error:
            errors.append(error)
    if not traces:  # The order that came further is likelier the right one.
        raise max(errors, key=lambda error: error.line if isinstance(error, BadRow) else math.inf)
    # The wrong order loses rows, or puts a month between consecutive days.
    order, trace = min(
        traces.items(), key=lambda item: (-item[1].expected_requests, item[1].duration_seconds)
    )
    if errors:
        return trace
    first = "day" if order == "dmy" else "month"
    note = f"Read dates with the {first} first; --date-order dmy or mdy says which."
    return replace(trace, notes=(*trace.notes, note))


def _row_reader(table: Table, layout: Layout, options: TraceOptions, columns: dict[str, Column]) -> RowReader:
    return RowReader(
        table,
        layout.columns["time"],
        columns,
        layout.columns.get("day"),
        options.date_order,
        options.skip_bad_rows,
        advice=" Correct it, or leave such rows out with --skip-bad-rows.",
    )


def _time_scale(
    reader: RowReader,
    layout: Layout,
    options: TraceOptions,
    notes: list[str],
    extent: tuple[float, float, int],
) -> TimeScale:
    table = reader.table
    if extent[2] == 0:
        skipped = f" ({reader.first_skipped})" if reader.skipped_rows else ""
        raise InputError(f"{table.path}: there is a header, but no row of data{skipped}")
    notes += [*layout.notes, *reader.notes()]
    column = TimeColumn(table.path, table.header[reader.time_index], reader.time_kind, *extent)
    return column.scale(
        options.time_unit or layout.time_unit,
        notes,
        usual_unit=layout.usual_time_unit(is_json=table.delimiter is None),
        is_series=layout.is_series,
    )


class _Survey:
    """What one pass over a request log learns about it."""

    def __init__(self) -> None:
        self.first, self.last = math.inf, -math.inf
        self.without_tokens = 0

    def records(self, reader: RowReader) -> Iterator[log.Records]:
        for block in reader:
            records = np.ones(len(block["time"]), log.RECORD)
            for name, values in block.items():
                records[name] = values
            self.first = min(self.first, float(block["time"].min()))
            self.last = max(self.last, float(block["time"].max()))
            self.without_tokens += int((np.minimum(records["input"], records["output"]) == 0).sum())
            yield records


def _read_requests(table: Table, layout: Layout, options: TraceOptions) -> Trace:
    columns = {
        field: Column(layout.columns[field], MAX_TOKENS, whole=True)
        for field in FIELDS
        if field in layout.columns
    }
    reader, survey = _row_reader(table, layout, options, columns), _Survey()
    unsorted = log.store(survey.records(reader))
    notes: list[str] = []
    scale = _time_scale(reader, layout, options, notes, (survey.first, survey.last, len(unsorted)))
    if survey.without_tokens:
        notes.append(
            f"{survey.without_tokens:,} request(s) have 0 input or output tokens, as failed ones "
            "do. They count as load, with 1 token."
        )
    rounding_seconds = _rounding_seconds(unsorted, scale, survey.last)
    drawn = {f: options.choose_lengths(f, None, notes) for f in FIELDS if f not in columns}
    randoms = {
        name: np.random.default_rng((options.seed, number)) for number, name in enumerate(("time", *FIELDS))
    }

    def finish(records: log.Records) -> log.Records:
        times = scale.seconds(records["time"])
        if rounding_seconds:
            times = np.sort(times + randoms["time"].random(len(times)) * rounding_seconds)
        records["time"] = times
        for field in FIELDS:
            lengths = drawn.get(field)
            given = np.maximum(records[field], 1)
            records[field] = lengths.draw(times, randoms[field]) if lengths else given
        return records

    if rounding_seconds:
        step = "minute" if rounding_seconds == 60 else "second"
        notes.append(f"Times are whole {step}s, so requests are spread at random within each.")
    chunks = log.with_ties_settled(log.in_time_order(unsorted))
    del unsorted
    records = log.store(map(finish, chunks))
    return Trace(
        log.RequestLog(records, seed=options.seed),
        table.path.name,
        float(records[-1:]["time"][0]),
        scale.start_unix_seconds,
        tuple(notes),
    )


def _rounding_seconds(records: log.Records | log.RecordFile, scale: TimeScale, last: float) -> int:
    """Return 60 or 1 where the log has lost what is finer, which would look like bursts."""
    span_seconds = (last - scale.origin) * scale.seconds_per_unit
    for step in (60, 1):
        if span_seconds < MIN_ROUNDED_STEPS * step:
            continue
        has_ties = False
        for start in range(0, len(records), log.MEMORY_RECORDS):
            seconds = scale.seconds(records[start : start + log.MEMORY_RECORDS]["time"])
            if (np.round(seconds, 3) % step).any():
                break
            has_ties = has_ties or MIN_ROUNDED_STEPS <= len(np.unique(seconds)) < len(seconds)
        else:
            # Bursts a minute apart in a hand-made file are meant; only clocks get rounded so.
            if has_ties and (step == 1 or scale.start_unix_seconds is not None):
                return step
    return 0


def _read_series(table: Table, layout: Layout, options: TraceOptions, lengths: dict[str, Lengths]) -> Trace:
    columns = {
        role: Column(index, counts=role.startswith(("count", "total")), optional="_" in role)
        for role, index in layout.columns.items()
        if role not in ("time", "day")
    }
    reader = _row_reader(table, layout, options, columns)
    rows = read_all(reader, MAX_INTERVALS)
    notes: list[str] = []
    times = np.unique(rows["time"])
    extent = (float(times[0]), float(times[-1]), len(times)) if len(times) else (0.0, 0.0, 0)
    scale = _time_scale(reader, layout, options, notes, extent)
    starts, interval = np.unique(np.round(scale.seconds(rows["time"]), 3), return_inverse=True)
    if len(starts) < 2:
        raise InputError(f"{table.path}: counts or rates need rows for at least two times")
    if len(starts) < len(interval):
        notes.append("Rows with the same time were added up.")
    gaps = np.diff(starts)
    usual_seconds = float(np.sort(gaps)[(len(gaps) - 1) // 2])
    widths = np.append(gaps, usual_seconds)
    if "count" in rows:
        # A query that counts by the minute has no row for a minute without requests.
        missing = widths > 1.5 * usual_seconds
        widths[missing] = usual_seconds
        if missing.any():
            notes.append(f"{missing.sum():,} gap(s) between rows were read as having no requests.")
        requests = rows["count"]
    else:
        missing = np.zeros(len(starts), dtype=bool)
        requests = rows["rate"] * widths[interval] / layout.rate_period_seconds
    edges = np.union1d(np.append(starts, starts[-1] + widths[-1]), (starts + widths)[missing])
    counts = np.zeros(len(edges) - 1)
    counts[np.searchsorted(edges, starts)] = np.bincount(interval, requests)
    inputs, outputs = (
        options.choose_lengths(
            field,
            lengths.get(field) or _mean_lengths(field, rows, requests, starts[interval], options),
            notes,
        )
        for field in FIELDS
    )
    seconds, so_far = interpolate(edges, counts)
    curve = RateCurve(seconds, so_far, inputs, outputs, options.burstiness, options.seed)
    return Trace(curve, table.path.name, float(edges[-1]), scale.start_unix_seconds, tuple(notes))


def read_all(reader: RowReader, most_rows: int) -> dict[str, Floats]:
    """Read a table that is small by nature into memory."""
    blocks, count = [], 0
    for block in reader:
        blocks.append(block)
        count += len(block["time"])
        if count > most_rows:
            raise InputError(f"{reader.table.path}: a series may have at most {most_rows:,} rows")
    names = ("time", *reader.columns)
    return {name: np.concatenate([np.empty(0), *(b[name] for b in blocks)]) for name in names}


def _mean_lengths(
    field: str, rows: dict[str, Floats], requests: Floats, seconds: Floats, options: TraceOptions
) -> Lengths | None:
    """Lengths around each interval's mean. An interval without one keeps the mean before it."""
    if f"mean_{field}" in rows:
        totals = rows[f"mean_{field}"] * requests
    elif f"total_{field}" in rows:
        totals = rows[f"total_{field}"]
    else:
        return None
    known = (totals > 0) & (requests > 1e-9)
    if not known.any():
        return None
    starts, interval = np.unique(seconds[known], return_inverse=True)
    means = np.bincount(interval, totals[known]) / np.bincount(interval, requests[known])
    return Lengths.around_means(starts, means, options.length_spread)
