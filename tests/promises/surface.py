"""The public surface as lines of text. `python -m tests.promises.surface` adds new ones to surface.txt."""

import dataclasses
import enum
import inspect
import json
import tempfile
from importlib import import_module
from pathlib import Path

from pydantic import BaseModel
from typer.main import get_command
from typer.testing import CliRunner

from algorithms.policies.registry import BUILT_IN, ENTRY_POINT_GROUP
from autoscaler.cli.main import app
from autoscaler.controller.settings import PREFIX, ControllerSettings
from autoscaler.controller.status import Status
from autoscaler.resource import AutoscalerSpec
from scripts.resource_reference import fields

RELEASED = Path(__file__).with_name("surface.txt")
STORED = Path(__file__).with_name("stored")
PACKAGES = ("algorithms", "algorithms.testing", "autoscaler", "simulator")
# JSON objects that are keyed by the user's own input, and those that repeat the keys of `simulate`.
NOT_ENTERED = {"manifest", "changes", "missing", "signals", "fixed", "given", "holdout", "searched", "tuned"}


def arguments(name, function):
    """A line for each argument, so that a new optional one adds a line and changes none."""
    parameters = [entry for entry in inspect.signature(function).parameters.values() if entry.name != "self"]
    for position, entry in enumerate(parameters):
        place = f"#{position} " if entry.kind <= entry.POSITIONAL_OR_KEYWORD else ""
        required = entry.default is entry.empty and entry.kind not in (
            entry.VAR_KEYWORD,
            entry.VAR_POSITIONAL,
        )
        yield f"python {name}({place}{entry.name}{'' if required else '=...'})"


def members(name, cls):
    if issubclass(cls, BaseModel):
        yield from (f"python {name}.{field}" for field in cls.model_fields)
        return
    if dataclasses.is_dataclass(cls):
        yield from (
            f"python {name}.{field.name}" for field in dataclasses.fields(cls) if field.name[0] != "_"
        )
    if not issubclass(cls, enum.Enum | Exception):
        yield from arguments(name, cls)
    for member, value in vars(cls).items():
        if not member.startswith("_"):
            yield f"python {name}.{member}" + (f" = {value.value}" if isinstance(value, enum.Enum) else "")
            if inspect.isroutine(getattr(cls, member)):
                yield from arguments(f"{name}.{member}", getattr(cls, member))


def library():
    for package in PACKAGES:
        module = import_module(package)
        for export in module.__all__:
            name, value = f"{package}.{export}", getattr(module, export)
            yield f"python {name}"
            if inspect.isfunction(value):
                yield from arguments(name, value)
            elif inspect.isclass(value):
                yield from members(name, value)
    yield f"entry-points {ENTRY_POINT_GROUP}"


def commands():
    for name, command in get_command(app).commands.items():
        yield f"command {name}"
        for parameter in command.params:
            yield from (f"command {name} {flag}" for flag in (*parameter.opts, *parameter.secondary_opts))
    yield from (f"setting {PREFIX}{name.upper()}" for name in ControllerSettings.model_fields)


def resource():
    models = {"spec": AutoscalerSpec, "status": Status}
    models |= {f"parameters of {name}": policy.parameters_model() for name, policy in BUILT_IN.items()}
    for place, model in models.items():
        yield from (f"resource {place}: {path}" for path, *_ in fields(model))


def keys(data, path=""):
    if isinstance(data, list):
        for item in data:
            yield from keys(item, path + "[]")
    elif isinstance(data, dict):
        for key, value in data.items():
            yield f"{path}.{key}"
            if key not in NOT_ENTERED:
                yield from keys(value, f"{path}.{key}")


def json_keys():
    """Those of the commands that need a cluster are pinned by their end-to-end tests."""
    repository = Path(__file__).parents[2]
    example = str(repository / "manifests/examples/vllm-multi-step.yaml")
    run = ["-f", example, "--trace", "steady:rate=1,duration=2m", "--cold-start", "10s"]
    with tempfile.TemporaryDirectory() as folder:
        pages = [Path(folder, f"{index}.prom") for index in (1, 2)]
        for index, page in enumerate(pages, 1):
            page.write_text(f"vllm:num_requests_running 1\nvllm:generation_tokens_total {index}\n")
        for command in (
            ["inspect", *map(str, pages), "--interval", "5"],
            ["check", example],
            ["convert", str(repository / "docs/examples/pod-autoscaler.yaml")],
            ["simulate", *run],
            ["compare", *run, "--replicas", "1"],
            ["tune", *run, "--runs", "4", "--jobs", "1"],
            ["replay", str(STORED / "recording-1.jsonl")],
        ):
            result = CliRunner().invoke(app, [*command, "--json"], catch_exceptions=False)
            yield from (f"json {command[0]} {key}" for key in keys(json.loads(result.stdout)))


def current_surface():
    return {*library(), *commands(), *resource(), *json_keys()}


def released_surface():
    return set(RELEASED.read_text().splitlines())


if __name__ == "__main__":
    RELEASED.write_text("".join(f"{line}\n" for line in sorted(released_surface() | current_surface())))
