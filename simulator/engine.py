"""One engine that its caller steps through time, be that virtual or real."""

from dataclasses import dataclass

import numpy as np

from simulator.model import state
from simulator.model.pool import Arrivals, EnginePool
from simulator.profiles import EngineProfile

__all__ = ["Engine", "EngineMetrics", "EngineRequest", "LatencyHistogram"]

_OUTCOMES = {state.COMPLETED: "completed", state.CUT: "aborted", state.TOO_LONG: "too_long"}


@dataclass(eq=False)
class EngineRequest:
    """A request as of the engine's last `advance`. Times are on the engine's clock."""

    input_tokens: int
    output_tokens: int
    arrived_seconds: float
    generated_tokens: int = 0
    first_token_seconds: float | None = None
    ended_seconds: float | None = None
    outcome: str | None = None
    """None while in flight, then `completed`, `aborted` or `too_long`."""


@dataclass(frozen=True)
class LatencyHistogram:
    """Samples by bucket, not cumulative. The last edge is infinite."""

    upper_edges_seconds: tuple[float, ...]
    counts: tuple[int, ...]
    sum_seconds: float


@dataclass(frozen=True)
class EngineMetrics:
    """Gauges as of now, and counters since the engine started."""

    requests_running: int
    requests_waiting: int
    kv_cache_usage: float
    steps: int
    busy_seconds: float
    prompt_tokens: int
    generation_tokens: int
    preemptions: int
    ttft: LatencyHistogram
    tpot: LatencyHistogram
    """One sample for every token after a request's first."""


class Engine:
    """The simulator's engine model on its own. Its clock starts at 0, and no call sleeps.

    The first engine on a machine compiles the model, which blocks for some seconds.
    """

    def __init__(self, profile: EngineProfile) -> None:
        self.profile = profile
        self._pool = EnginePool(profile)
        self._index = self._pool.add_engine()
        self._by_slot: dict[int, EngineRequest] = {}
        self._ended: list[EngineRequest] = []
        self._run(0.0)

    def submit(self, input_tokens: int, output_tokens: int, now_seconds: float) -> EngineRequest:
        """Run up to `now_seconds` and queue a request."""
        now = max(now_seconds, self._pool.now)
        request = EngineRequest(input_tokens, output_tokens, now)
        self._by_slot[self._pool.next_slot()] = request
        # Counts that the model's integers cannot hold are too long for any cache anyway.
        inputs, outputs = (min(count, 2**31 - 1) for count in (input_tokens, output_tokens))
        self._run(now, Arrivals.fresh([now], [inputs], [outputs]))
        return request

    def advance(self, now_seconds: float) -> list[EngineRequest]:
        """Run up to `now_seconds`. Returns the requests that have ended since the last call."""
        self._run(now_seconds)
        slots = np.fromiter(self._by_slot, int)
        records = self._pool.requests[slots]
        generated = records["generated"]
        decoding = records["phase"] == state.DECODING
        last_steps = self._pool.heaps["last_step"][self._index, records["heap_index"][decoding]]
        to_go = last_steps - self._pool.engines[self._index]["steps"]
        generated[decoding] = records["output_tokens"][decoding] - to_go
        for request, tokens, first_token in zip(
            self._by_slot.values(), generated.tolist(), records["first_token"].tolist(), strict=True
        ):
            self._note_progress(request, tokens, first_token)
        ended, self._ended = self._ended, []
        return ended

    def abort(self, request: EngineRequest) -> None:
        """Drop a request whose client has left. Nothing happens if it has already ended."""
        for slot, candidate in self._by_slot.items():
            if candidate is request:
                self._pool.abort(self._index, slot, state.CUT)
                break
        self._run(self._pool.now)

    def metrics(self) -> EngineMetrics:
        engine = self._pool.engines[self._index]
        kv_tokens = int(engine["decoding_kv_tokens"] + engine["prefilling_kv_tokens"])
        return EngineMetrics(
            requests_running=int(engine["running"]),
            requests_waiting=int(engine["inflight"] - engine["running"]),
            kv_cache_usage=kv_tokens / self.profile.kv_cache_tokens,
            steps=int(engine["steps"]),
            busy_seconds=float(engine["busy_seconds"]),
            prompt_tokens=int(engine["prompt_tokens"]),
            generation_tokens=int(engine["generated_tokens"]),
            preemptions=int(engine["preemptions"]),
            ttft=LatencyHistogram(
                state.TTFT_EDGES, tuple(engine["ttft_counts"].tolist()), float(engine["ttft_sum"])
            ),
            tpot=LatencyHistogram(
                state.TPOT_EDGES, tuple(engine["tpot_counts"].tolist()), float(engine["tpot_sum"])
            ),
        )

    def _run(self, now: float, *arrivals: Arrivals) -> None:
        for record in self._pool.advance(max(float(now), self._pool.now), *arrivals):
            request = self._by_slot.pop(int(record["slot"]))
            self._note_progress(request, int(record["generated"]), float(record["first_token"]))
            request.ended_seconds = float(record["last_token"])
            request.outcome = _OUTCOMES[int(record["outcome"])]
            self._ended.append(request)

    @staticmethod
    def _note_progress(request: EngineRequest, tokens: int, first_token_seconds: float) -> None:
        request.generated_tokens = tokens
        if tokens:
            request.first_token_seconds = first_token_seconds
