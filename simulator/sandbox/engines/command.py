"""What a pod's command would start if there were a container engine to run it."""

import re
from dataclasses import dataclass

from simulator.sandbox.objects import Json, annotations_of, dig, labels_of, name_of
from simulator.sandbox.steering import sandbox_setting

DEFAULT_VERSION = "0.11.2"

_SERVERS = {
    "vllm": re.compile(r"vllm\s+serve|vllm\.entrypoints|dynamo\.vllm"),
    "sglang": re.compile(r"sglang\.launch_server|sglang\s+serve|dynamo\.sglang"),
}
_DEFAULT_PORTS = {"vllm": 8000, "sglang": 30000}
_VARIABLE = re.compile(r"\$\((\w+)\)|\$\{(\w+)(?::-([^}]*))?\}|\$(\w+)")
_FIELD = re.compile(r"metadata\.(labels|annotations)\['(.+)'\]")


@dataclass(frozen=True)
class EngineCommand:
    family: str = "vllm"
    port: int = 8000
    version: str = DEFAULT_VERSION
    model_name: str = "model"
    scheduler_steps: int = 1
    async_output: bool = True
    max_sequences: int | None = None
    serves_metrics: bool = True
    under_dynamo: bool = False
    has_probe: bool = False

    @property
    def release(self) -> tuple[int, ...]:
        return tuple(int(part) for part in re.findall(r"\d+", self.version)[:3])

    @property
    def is_v1(self) -> bool:
        return self.release >= (0, 8) and self.scheduler_steps == 1


def environment_of(pod: Json, container: Json) -> dict[str, str]:
    """A container's variables, as far as they come from the pod itself."""
    variables: dict[str, str] = {}
    for entry in container.get("env") or []:
        path = dig(entry, "valueFrom", "fieldRef", "fieldPath")
        if path is None:
            variables[entry["name"]] = expand(entry.get("value", ""), variables)
        elif field := _FIELD.fullmatch(path):
            source = labels_of(pod) if field[1] == "labels" else annotations_of(pod)
            variables[entry["name"]] = source.get(field[2], "")
        else:
            variables[entry["name"]] = str(dig(pod, *path.split("."), default=""))
    return variables


def expand(text: str, variables: dict[str, str]) -> str:
    return _VARIABLE.sub(
        lambda found: variables.get(found[1] or found[2] or found[4], found[3] or found[0]), text
    )


def engine_command(pod: Json) -> EngineCommand | None:
    """The HTTP engine that this pod runs. Workers and other ranks run none."""
    hidden = sandbox_setting(pod, "command")  # What a wrapper script would go on to run.
    for container in pod["spec"]["containers"]:
        words = (container.get("command") or []) + (container.get("args") or [])
        if not container.get("command") and "vllm-openai" in container.get("image", ""):
            words = ["vllm serve", *words]
        variables = environment_of(pod, container)
        line = expand(hidden or " ".join(words), variables).replace("\\\n", " ")
        for family, pattern in _SERVERS.items():
            if start := pattern.search(line):
                return _read(family, line[start.start() :], pod, container, variables)
    return None


def _read(
    family: str, line: str, pod: Json, container: Json, variables: dict[str, str]
) -> EngineCommand | None:
    flags = {
        name.replace("_", "-"): value
        for name, value in re.findall(r"""--([\w-]+)(?:[=\s]+["']?(?!--)([^\s"';]+))?""", line)
    }

    def number(name: str, default: int) -> int:
        return int(flags[name]) if flags.get(name, "").isdecimal() else default

    if "headless" in flags or number("node-rank", 0) > 0:
        return None
    tagged = re.search(r":v?(0\.\d+\.\d+(?:\.post\d+)?)", container.get("image", ""))
    # Other images number their releases in their own way.
    is_vllm_image = re.search(r"vllm(-openai)?:", container.get("image", ""))
    version = tagged[1] if tagged and is_vllm_image else DEFAULT_VERSION
    under_dynamo = line.startswith("dynamo.")
    port = number("port", _DEFAULT_PORTS[family])
    if under_dynamo:
        system_port = variables.get("DYN_SYSTEM_PORT", "")
        port = int(system_port) if system_port.isdecimal() else 9090
    is_sync = (
        "disable-async-output-proc" in flags
        or "enforce-eager" in flags
        or number("pipeline-parallel-size", 1) > 1
    )
    return EngineCommand(
        family=family,
        port=port,
        version=sandbox_setting(pod, "version") or version,
        model_name=flags.get("served-model-name") or flags.get("model") or _model(line, pod),
        scheduler_steps=max(1, number("num-scheduler-steps", 1)),
        async_output=not is_sync,
        max_sequences=number("max-num-seqs", 0) or None,
        serves_metrics=family == "vllm" or "enable-metrics" in flags,
        under_dynamo=under_dynamo,
        has_probe="readinessProbe" in container or "startupProbe" in container,
    )


def _model(line: str, pod: Json) -> str:
    positional = re.match(r"""vllm\s+serve\s+["']?([\w/][^\s"']*)""", line)
    return positional[1] if positional else name_of(pod).partition("-")[0]
