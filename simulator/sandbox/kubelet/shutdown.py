"""What a pod's preStop hook would do, judged from its text since no container runs it."""

import re
from dataclasses import dataclass

from simulator.sandbox.objects import Json, dig

_LOOP = re.compile(r"\b(while|until|for)\b|drain")
_SLEEP = re.compile(r"\bsleep[ (]+(\d+(?:\.\d+)?)")


@dataclass(frozen=True)
class PreStop:
    sleep_seconds: float = 0
    drains: bool = False
    """After the sleep, it waits until the pod's unit has no request in flight."""


def pre_stop_of(pod: Json) -> PreStop:
    """A hook with a loop, or the word "drain", drains. Sleeps before that are taken as written."""
    sleep_seconds, drains = 0.0, False
    for container in pod["spec"]["containers"]:
        hook = dig(container, "lifecycle", "preStop", default={})
        script = " ".join(dig(hook, "exec", "command", default=[]))
        script += dig(hook, "httpGet", "path", default="")
        loop = _LOOP.search(script)
        before_loop = script[: loop.start()] if loop else script
        seconds = dig(hook, "sleep", "seconds") or sum(map(float, _SLEEP.findall(before_loop)))
        sleep_seconds, drains = max(sleep_seconds, seconds), drains or bool(loop)
    return PreStop(sleep_seconds, drains)
