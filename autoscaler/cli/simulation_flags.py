"""The flags that `simulate`, `compare` and `tune` share, declared once."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer


def flag(name: str, metavar: str, text: str) -> Any:
    return typer.Option(*name.split(), metavar=metavar, help=text)


TRACE_HELP = (
    "A request log or a series of rates (CSV or JSON lines, compressed or not), or a shape: steady, step, "
    "ramp, daily or spike, as in spike:rate=5,peak=40,at=20m. By default a generated day."
)
PROFILE_HELP = (
    "The model and its GPUs: llama-8b (the default), llama-70b, deepseek-r1, or a file from `calibrate`."
)
POLICY_FILE_HELP = "A Python file with a policy of your own (mine.py, or mine.py:Name)."

TraceFlag = Annotated[str | None, flag("--trace", "FILE|SHAPE", TRACE_HELP)]
ProfileFlag = Annotated[str | None, flag("--profile", "NAME|FILE", PROFILE_HELP)]
PolicyFileFlag = Annotated[str | None, flag("--policy-file", "FILE", POLICY_FILE_HELP)]
NameFlag = Annotated[str | None, flag("--name", "NAME", "Which autoscaler to take, of several.")]
ReportFlag = Annotated[Path | None, flag("--report", "FILE", "Write an HTML report, which works offline.")]
CsvFlag = Annotated[Path | None, flag("--csv", "FILE", "Write the time series, a row for each decision.")]
JobsFlag = Annotated[int | None, flag("--jobs", "N", "Runs at once. By default one for each core.")]


@dataclass(frozen=True)
class FleetFlags:
    """The SLO, and what the fleet runs under."""

    ttft: Annotated[
        str | None,
        flag(
            "--ttft",
            "DURATION",
            "The SLO's limit on the time to the first token. By default the spec's, or 1s.",
        ),
    ] = None
    tpot: Annotated[
        str | None,
        flag(
            "--tpot", "DURATION", "Its limit on the time per output token. By default the spec's, or 100ms."
        ),
    ] = None
    attainment: Annotated[
        float | None,
        flag(
            "--attainment",
            "SHARE",
            "The share of requests to keep within both. By default the spec's, or 0.99.",
        ),
    ] = None
    cold_start: Annotated[
        str, flag("--cold-start", "DURATION", "From asking for a unit until it serves.")
    ] = "5m"
    initial_units: Annotated[
        int | None,
        flag("--initial-units", "N", "Units serving at the start. By default, enough for the first minutes."),
    ] = None
    grace: Annotated[str, flag("--grace", "DURATION", "How long a removed unit may finish its requests.")] = (
        "30s"
    )
    timeout: Annotated[str, flag("--timeout", "DURATION", "How long a client waits in a queue.")] = "10m"
    router: Annotated[str, flag("--router", "NAME", "least-loaded or round-robin.")] = "least-loaded"
    unit_dies: Annotated[
        list[str] | None,
        flag("--unit-dies", "DURATION", "Kill a unit this far into the trace. May be repeated."),
    ] = None
    scrapes_fail: Annotated[
        list[str] | None,
        flag("--scrapes-fail", "FROM..TO", "Make the engines unreadable, as in 10m..15m. May be repeated."),
    ] = None
    seed: Annotated[int, flag("--seed", "N", "The same seed gives the same result.")] = 0


@dataclass(frozen=True)
class TraceFlags:
    """Named as the arguments of `open_trace`, but for `start` and `end`."""

    rate_scale: Annotated[float, flag("--rate-scale", "X", "Multiply the number of requests.")] = 1.0
    start: Annotated[str | None, flag("--start", "DURATION", "Skip this much of the trace, such as 2d.")] = (
        None
    )
    end: Annotated[str | None, flag("--end", "DURATION", "Stop this far into the trace, such as 3d.")] = None
    input_tokens: Annotated[
        float | None, flag("--input-tokens", "N", "The mean prompt length, in place of the trace's own.")
    ] = None
    output_tokens: Annotated[
        float | None, flag("--output-tokens", "N", "The mean reply length, in place of the trace's own.")
    ] = None
    length_spread: Annotated[
        float,
        flag("--length-spread", "X", "Generated lengths' deviation over their mean. 0 makes all alike."),
    ] = 0.5
    burstiness: Annotated[
        float, flag("--burstiness", "X", "The same for the gaps between generated requests. 1 is Poisson.")
    ] = 1.0
    lengths: Annotated[Path | None, flag("--lengths", "FILE", "Length quantiles for a series of rates.")] = (
        None
    )
    time_column: Annotated[
        str | None, flag("--time-column", "NAME", "The column of times, if it is not recognised.")
    ] = None
    input_column: Annotated[str | None, flag("--input-column", "NAME", "That of prompt tokens.")] = None
    output_column: Annotated[str | None, flag("--output-column", "NAME", "That of reply tokens.")] = None
    count_column: Annotated[
        str | None, flag("--count-column", "NAME", "That of requests in each interval.")
    ] = None
    rate_column: Annotated[str | None, flag("--rate-column", "NAME", "That of requests a second.")] = None
    time_unit: Annotated[
        str | None, flag("--time-unit", "UNIT", "Of numeric times: s, ms, us, ns, min, h or days.")
    ] = None
    date_order: Annotated[
        str | None, flag("--date-order", "ORDER", "dmy or mdy, for dates like 01/02/2025.")
    ] = None
    skip_bad_rows: Annotated[
        bool, typer.Option("--skip-bad-rows", help="Leave out rows that cannot be read, and count them.")
    ] = False


def with_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer each dataclass parameter as its fields, and hand the command the dataclass."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: parameter.annotation for name, parameter in own.items() if is_dataclass(parameter.annotation)
    }
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @wraps(command)
    def with_groups(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field: values.pop(field) for field in fields[name]})
        command(**values)

    flat = [
        each.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, parameter in own.items()
        for each in (fields[name].values() if name in fields else [parameter])
    ]
    vars(with_groups)["__signature__"] = inspect.Signature(flat)
    with_groups.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return with_groups
