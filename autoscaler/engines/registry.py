"""The known engines, and telling from a page which one wrote it."""

import re

from autoscaler.engines.base import Engine
from autoscaler.engines.dynamo import DYNAMO
from autoscaler.engines.llamacpp import LLAMACPP
from autoscaler.engines.page import framed, name_pattern
from autoscaler.engines.sglang import SGLANG
from autoscaler.engines.tgi import TGI
from autoscaler.engines.triton import TRITON
from autoscaler.engines.trtllm import TRTLLM
from autoscaler.engines.vllm import VLLM

# Where a page has the series of two, the earlier one is read.
ENGINES: dict[str, Engine] = {
    engine.name: engine
    for engine in (
        VLLM,
        SGLANG,
        TGI,
        TRTLLM,
        TRITON,
        LLAMACPP,
        DYNAMO,
    )
}

_MARKS = [
    (engine, re.compile(rb"\n[ \t]*+" + line_start + name_pattern(engine.prefixes).encode()))
    # A family that is declared and has no samples yet is the weaker sign.
    for line_start in (b"", b"# TYPE ")
    for engine in ENGINES.values()
]


def recognise(page: bytes) -> Engine | None:
    page = framed(page)
    return next((engine for engine, mark in _MARKS if mark.search(page)), None)
