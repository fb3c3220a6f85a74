"""A process that plays every engine, each on its own loopback address, with real vLLM pages that move."""

import asyncio
import multiprocessing
import re
import resource
import time
from functools import lru_cache

import uvloop

from benchmarks.controller import ENGINE_PORT, MODELS, SHARED_DATA, UNITS_A_MODEL

VERSIONS = ("0.32.0", "0.11.0")
"""Models take these in turn. Their pages are 52 and 46 kB."""

_SAMPLE = re.compile(r"(?m)^([^#\n].*) (\S+)$")
_COUNTER = re.compile(r"\w[\w:]*_(total|count|sum|bucket)\b")
_SURGE_REQUESTS = 2000


class Engines:
    """Addresses go model by model, ten to each."""

    def __init__(self, addresses):
        context = multiprocessing.get_context("spawn")
        self.addresses = addresses
        self._pages = context.RawValue("q")
        self._hanging = context.RawValue("b")
        self._surging = context.RawArray("b", MODELS)
        self.surge_shown_seconds = context.RawArray("d", MODELS)
        """By model: when a page first showed its surge, on the machine's monotonic clock."""
        listening = context.Event()
        self._process = context.Process(target=_main, args=(self, listening), daemon=True)
        self._process.start()
        if not listening.wait(120):
            raise SystemExit("The engines did not start.")

    def __getstate__(self):
        return {name: value for name, value in vars(self).items() if name != "_process"}

    @property
    def pages_served(self):
        return self._pages.value

    def hang_a_tenth(self, hanging):
        self._hanging.value = hanging

    def surge(self, model, surging=True):
        self.surge_shown_seconds[model] = 0
        self._surging[model] = surging

    def close(self):
        self._process.kill()
        self._process.join()

    def reply(self, index, request):
        model, unit = divmod(index, UNITS_A_MODEL)
        version = VERSIONS[model % len(VERSIONS)]
        if self._hanging.value and unit == model % UNITS_A_MODEL:
            return b""
        if request.startswith(b"GET /version"):
            return _response(b'{"version": "%s"}' % version.encode())
        self._pages.value += 1
        second = int(time.monotonic() - _STARTED_SECONDS)
        if self._surging[model]:
            self.surge_shown_seconds[model] = self.surge_shown_seconds[model] or time.monotonic()
        # 8 to 12 running, in turns, so that a model's total stays at about 100.
        return _page(version, second, 8 + (second + unit) % 5, _SURGE_REQUESTS * self._surging[model])


_STARTED_SECONDS = time.monotonic()


@lru_cache
def _recorded(version):
    """The page, and what each counter gains in a second."""
    if version == "0.11.0":  # It was recorded idle, so it is given one request a second.
        text = (SHARED_DATA / "metrics/vllm-0.11-v1-idle.prom").read_text()
        return text, {key: 1.0 for key, _ in _SAMPLE.findall(text) if _COUNTER.match(key)}
    first, last = ((SHARED_DATA / f"live/vllm-0.32.0/{name}.prom").read_text() for name in ("00", "07"))
    before = dict(_SAMPLE.findall(first))
    return last, {
        key: float(value) - float(before.get(key, 0))
        for key, value in _SAMPLE.findall(last)
        if _COUNTER.match(key)
    }


@lru_cache(8)
def _counted_up(version, second):
    text, gains = _recorded(version)
    return _SAMPLE.sub(
        lambda line: f"{line[1]} {float(line[2]) + second * gains[line[1]]}" if line[1] in gains else line[0],
        text,
    )


@lru_cache(64)
def _page(version, second, running, waiting):
    text = _counted_up(version, second)
    gauges = {
        "num_requests_running": running,
        "num_requests_waiting": waiting,
        "kv_cache_usage_perc": running / 20,
    }
    for name, value in gauges.items():
        text = re.sub(rf"(\nvllm:{name}{{.*}}) \S+", rf"\1 {float(value)}", text, count=1)
    return _response(text.encode())


def _response(body):
    head = b"HTTP/1.1 200 OK\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
    return head + b"Content-Length: %d\r\n\r\n" % len(body) + body


class _Connection(asyncio.Protocol):
    def __init__(self, engines, index):
        self._engines, self._index = engines, index
        self._request = b""

    def connection_made(self, transport):
        self._transport = transport

    def data_received(self, data):
        self._request += data
        if self._request.endswith(b"\r\n\r\n"):
            self._transport.write(self._engines.reply(self._index, self._request))
            self._request = b""


def allow_many_connections():
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def _main(engines, listening):
    async def serve():
        loop = asyncio.get_running_loop()
        for index, address in enumerate(engines.addresses):
            await loop.create_server(lambda index=index: _Connection(engines, index), address, ENGINE_PORT)
        listening.set()
        while multiprocessing.parent_process().is_alive():
            await asyncio.sleep(1)

    allow_many_connections()
    uvloop.run(serve())
