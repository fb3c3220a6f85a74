"""What a pod's command line says about whether to scrape it, remembered template by template."""

from dataclasses import replace
from functools import lru_cache

from autoscaler.launch import EngineLaunch, find_engine
from autoscaler.pods import Container, Pod

_BLANK = Pod.from_json({})


def serves_own_ranks(pod: Pod) -> bool:
    """Under vLLM's wide expert parallelism every pod has an API server, and metrics of its own."""
    launch = _launch(pod.containers)
    return launch.serves_own_ranks and not launch.flags.has("headless")


def shows_an_engine(pod: Pod) -> bool:
    return "model.aibrix.ai/engine" in pod.labels or _launch(pod.containers).engine is not None


@lru_cache(maxsize=512)
def _launch(containers: tuple[Container, ...]) -> EngineLaunch:
    return find_engine(replace(_BLANK, containers=containers))
