import pytest
from aiohttp import web

from tests.support.engine_servers import asynchronous, fleet_of, open_bench, ready_pod
from tests.support.pages import vllm_page

EPP_QUEUE = "inference_extension_flow_control_queue_size"


def door_pod(server, name="door"):
    ports = [{"name": "grpc", "containerPort": 1}, {"name": "metrics", "containerPort": server.port}]
    return ready_pod(name, {"name": "epp", "image": "example/gateway", "ports": ports})


def waking(bench, **wake_on):
    return bench.source(minReplicas=0, scaleToZero={"wakeOn": {"selector": {"app": "door"}} | wake_on})


@pytest.mark.parametrize(
    ("page", "wake_on", "waiting"),
    [
        (f'{EPP_QUEUE}{{priority="0"}} 2\n{EPP_QUEUE}{{priority="1"}} 3\n', {}, 5),
        (f"{EPP_QUEUE} 4\nllm_d_epp_flow_control_queue_size 4\n", {}, 4),
        (
            "".join(f'ray_serve_deployment_queued_queries{{handle="{name}"}} 1\n' for name in "ab"),
            {},
            2,
        ),
        (
            'dynamo_frontend_queued_requests{model="a"} 6\ndynamo_frontend_queued_requests{model="b"} 9\n',
            {"labels": {"model": "a"}},
            6,
        ),
        ('held{pool="x"} 8\nheld{pool="y"} 1\n', {"series": {"name": "held", "labels": {"pool": "x"}}}, 8),
        ("inference_pool_ready_pods 0\n", {}, 0),
    ],
    ids=["llm-d", "llm-d under two names", "Ray Serve", "Dynamo", "own series", "not used yet"],
)
@asynchronous
async def test_a_front_doors_queue_is_read_with_no_unit_left(page, wake_on, waiting):
    async with open_bench() as bench:
        readings = await bench.tick(
            waking(bench, **wake_on), fleet_of(), [door_pod(await bench.server(page))]
        )
        assert (readings.front_door_waiting, readings.missing) == (waiting, {})


@pytest.mark.parametrize(
    ("reply", "wake_on", "words"),
    [
        (
            "inference_pool_ready_pods 1\ninference_objective_request_total 7\n",
            {},
            "flowControl feature gate",
        ),
        (
            f'inference_pool_ready_pods 1\n{EPP_QUEUE}{{pool="a"}} 0\n',
            {"labels": {"pool": "typo"}},
            'pool="typo"',
        ),
        ("go_goroutines 9\n", {}, "looked for dynamo_frontend_queued_requests or"),
        (lambda request: web.Response(status=401), {}, "--metrics-endpoint-auth=false"),
    ],
)
@asynchronous
async def test_a_queue_that_could_never_wake_the_fleet_is_unknown_not_empty(reply, wake_on, words):
    async with open_bench() as bench:
        readings = await bench.tick(
            waking(bench, **wake_on), fleet_of(), [door_pod(await bench.server(reply))]
        )
        assert readings.front_door_waiting is None
        assert words in readings.missing["wakeOn"]


@asynchronous
async def test_one_pod_can_say_that_requests_wait_but_only_all_that_none_do():
    async with open_bench() as bench:
        working, broken = await bench.server(f"{EPP_QUEUE} 0\n"), await bench.server("<html>")
        source, pods = waking(bench), [door_pod(working, "a"), door_pod(broken, "b")]
        assert (await bench.tick(source, fleet_of(), pods)).front_door_waiting is None
        working.reply = f"{EPP_QUEUE} 3\n"
        assert (await bench.tick(source, fleet_of(), pods)).front_door_waiting == 3
        broken.reply = f"{EPP_QUEUE} 4\n"
        assert (await bench.tick(source, fleet_of(), pods)).front_door_waiting == 7
        assert "no Ready pod" in (await bench.tick(source, fleet_of(), [])).missing["wakeOn"]


@asynchronous
async def test_requests_that_dynamo_and_an_engine_both_call_queued_count_once():
    async with open_bench() as bench:
        door, engine = (
            await bench.server("dynamo_frontend_queued_requests 10\n"),
            await bench.server(vllm_page(4, 7)),
        )
        readings = await bench.tick(waking(bench), fleet_of(engine.pod("a")), [door_pod(door)])
        assert readings.front_door_waiting == 3
