"""A pool of engines behind a router and a front door, moved through time."""

import math

from simulator.model.batching import catch_up, drop, end, enqueue, finish_run, start_run
from simulator.model.compiled import entry_point, inner
from simulator.model.state import (
    NONE,
    TIMED_OUT,
    TOO_LONG,
    TPOT_EDGES,
    TTFT_EDGES,
    WAITING,
    Floats,
    Ints,
    Record,
    Records,
)

# The columns that `scrape` fills. The last five count since the scrape before.
RUNNING, WAITING_COUNT, KV_TOKENS, FIRST_TOKENS, PROMPT, GENERATED, PREEMPTED, BUSY = range(8)
READING_COLUMNS = 8
_TTFT_BUCKETS, _TPOT_BUCKETS = len(TTFT_EDGES), len(TPOT_EDGES)


@entry_point
def advance(
    pools: Records,
    engines: Records,
    requests: Records,
    heaps: Records,
    ended: Records,
    times: Floats,
    input_tokens: Ints,
    output_tokens: Ints,
    arrived: Floats,
    first_token: Floats,
    now: float,
    until: float,
) -> int:
    """Take in requests at `times`, run from `now` to `until`, and copy out the ones that ended.

    `arrived` and `first_token` matter to a decode pool, whose requests have a past. There must be
    a free slot for every new request. Returns the number that ended.
    """
    pool = pools[0]
    taken = 0
    while True:
        # The front door empties as soon as an engine will have its requests.
        door_opens = pool.door_count > 0 and _any_routable(pool, engines)
        if not door_opens:
            now = times[taken] if taken < len(times) else until
            _expire_at_door(pool, requests, now)
        least_loaded = _run_engines(pool, engines, requests, heaps, now)
        if door_opens:
            request = _pop_door(pool, requests)
        elif taken < len(times):
            request = _new_request(pool, requests, input_tokens[taken], output_tokens[taken])
            request.arrived = arrived[taken]
            request.first_token = request.last_token = first_token[taken]
            taken += 1
        else:
            break
        if request.input_tokens + request.output_tokens > pool.kv_cache_tokens:
            end(pool, request, TOO_LONG, now)
        elif least_loaded < 0:
            _push_door(pool, request, requests)
        else:
            chosen = _next_in_turn(pool, engines) if pool.round_robin else least_loaded
            enqueue(engines[chosen], request, requests, now)
    for index in range(pool.engine_count):
        catch_up(engines[index], until)
    return _collect(pool, requests, ended)


@entry_point
def remove(
    pools: Records,
    engines: Records,
    requests: Records,
    heaps: Records,
    index: int,
    slot: int,
    outcome: int,
    now: float,
) -> None:
    """End one of an engine's requests, or all of them if `slot` is NONE."""
    engine = engines[index]
    while engine.inflight > 0:
        request = requests[slot if slot != NONE else engine.newest]
        drop(pools[0], engine, request, requests, heaps[index], outcome, now)
        if slot != NONE:
            break


@entry_point
def scrape(engines: Records, index_of: Ints, readings: Floats, latency: Floats) -> None:
    """Fill a row of `readings` for each engine listed, and start its counters again.

    `latency` gets their histograms, added up: a row each for TTFT, TPOT by token and TPOT by request,
    as a count for every bucket with the sum of the samples in the last column.
    """
    for column in range(latency.shape[1]):
        latency[0, column] = latency[1, column] = latency[2, column] = 0.0
    for row in range(len(index_of)):
        engine = engines[index_of[row]]
        readings[row, RUNNING] = engine.running
        readings[row, WAITING_COUNT] = engine.inflight - engine.running
        readings[row, KV_TOKENS] = engine.decoding_kv_tokens + engine.prefilling_kv_tokens
        readings[row, FIRST_TOKENS] = engine.first_tokens
        readings[row, PROMPT] = engine.prompt_tokens
        readings[row, GENERATED] = engine.generated_tokens
        readings[row, PREEMPTED] = engine.preemptions
        readings[row, BUSY] = engine.busy_seconds
        latency[0, -1] += engine.ttft_sum
        latency[1, -1] += engine.tpot_sum
        latency[2, -1] += engine.request_tpot_sum
        for bucket in range(_TTFT_BUCKETS):
            latency[0, bucket] += engine.ttft_counts[bucket]
            engine.ttft_counts[bucket] = 0
        for bucket in range(_TPOT_BUCKETS):
            latency[1, bucket] += engine.tpot_counts[bucket]
            latency[2, bucket] += engine.request_tpot_counts[bucket]
            engine.tpot_counts[bucket] = engine.request_tpot_counts[bucket] = 0
        engine.first_tokens = engine.prompt_tokens = engine.generated_tokens = 0
        engine.preemptions = 0
        engine.busy_seconds = engine.ttft_sum = engine.tpot_sum = engine.request_tpot_sum = 0.0


@entry_point
def occupancy(pools: Records, engines: Records) -> tuple[int, int, int]:
    running, waiting, kv_tokens = 0, pools[0].door_count, 0
    for index in range(pools[0].engine_count):
        engine = engines[index]
        running += engine.running
        waiting += engine.inflight - engine.running
        kv_tokens += engine.decoding_kv_tokens + engine.prefilling_kv_tokens
    return running, waiting, kv_tokens


@inner
def _run_engines(pool: Record, engines: Records, requests: Records, heaps: Records, now: float) -> int:
    """Finish every run that is over by `now`. Returns the least loaded engine, or -1."""
    least_loaded, least_load = -1, math.inf
    for index in range(pool.engine_count):
        engine = engines[index]
        while engine.run_end <= now:
            heap = heaps[index]
            finish_run(pool, engine, requests, heap)
            start_run(pool, engine, requests, heap)
        if engine.routable and engine.inflight < least_load:
            least_loaded, least_load = index, engine.inflight
    return least_loaded


@inner
def _next_in_turn(pool: Record, engines: Records) -> int:
    index: int = (pool.last_routed + 1) % pool.engine_count
    while not engines[index].routable:
        index = (index + 1) % pool.engine_count
    pool.last_routed = index
    return index


@inner
def _any_routable(pool: Record, engines: Records) -> bool:
    routable = 0
    for index in range(pool.engine_count):
        routable += engines[index].routable
    return routable > 0


@inner
def _new_request(pool: Record, requests: Records, input_tokens: int, output_tokens: int) -> Record:
    request = requests[pool.first_free]
    pool.first_free = request.next
    request.phase = WAITING
    request.input_tokens = max(input_tokens, 1)
    request.output_tokens = max(output_tokens, 1)
    # A decode engine is handed the first token and the prompt's KV cache.
    request.generated = pool.decode_only
    request.to_prefill = 1 if pool.decode_only else request.input_tokens
    return request


@inner
def _push_door(pool: Record, request: Record, requests: Records) -> None:
    if pool.door_count == 0:
        pool.door_first = request.slot
    else:
        requests[pool.door_last].next = request.slot
    pool.door_last = request.slot
    pool.door_count += 1


@inner
def _pop_door(pool: Record, requests: Records) -> Record:
    request = requests[pool.door_first]
    pool.door_first = request.next
    pool.door_count -= 1
    return request


@inner
def _expire_at_door(pool: Record, requests: Records, now: float) -> None:
    while pool.door_count > 0:
        deadline = requests[pool.door_first].last_token + pool.timeout_seconds
        if deadline > now:
            break
        end(pool, _pop_door(pool, requests), TIMED_OUT, deadline)


@inner
def _collect(pool: Record, requests: Records, ended: Records) -> int:
    count: int = pool.ended_count
    for index in range(count - 1, -1, -1):
        request = requests[pool.last_ended]
        ended[index] = request
        pool.last_ended = request.next
        request.next = pool.first_free
        pool.first_free = request.slot
    pool.ended_count = 0
    return count
