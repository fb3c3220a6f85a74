"""Each fault of a metrics endpoint, as a client on loopback meets it."""

import asyncio
import zlib

import aiohttp
import pytest

from simulator.sandbox.engines.server import PageServer
from simulator.sandbox.processes import free_port

PAGE = "# TYPE running gauge\nrunning 3.0\n"


def scrape(fault, read):
    async def run():
        server = PageServer("127.0.0.1", free_port(), lambda: PAGE, lambda visit: None)
        server.fault, server.elsewhere = fault, "127.0.0.2"
        await server.open()
        try:
            async with (
                aiohttp.ClientSession(auto_decompress=False) as session,
                session.get(f"http://127.0.0.1:{server.port}/metrics", allow_redirects=False) as response,
            ):
                return await read(response)
        finally:
            server.close()

    return asyncio.run(run())


async def whole(response):
    return response.status, response.headers.get("Location", ""), await response.text()


@pytest.mark.parametrize(
    ("fault", "status", "location", "body"),
    [
        ("", 200, "", PAGE),
        ("slow:0.01", 200, "", PAGE),
        ("nan", 200, "", "# TYPE running gauge\nrunning NaN\n"),
        ("html", 200, "", "<html>"),
        ("error", 500, "", "Internal"),
        ("redirect", 307, "http://127.0.0.2:", ""),
        ("redirect-slash", 307, "/metrics/", ""),
    ],
)
def test_a_fault_changes_the_answer(fault, status, location, body):
    seen_status, seen_location, seen_body = scrape(fault, whole)
    assert (seen_status, seen_location[: len(location)], seen_body[: len(body)]) == (status, location, body)


def test_a_cut_off_page_is_shorter_than_it_promised():
    with pytest.raises(aiohttp.ClientPayloadError):
        scrape("cut-off", whole)


def test_a_dripping_page_starts_with_a_single_byte():
    assert scrape("drip", lambda response: response.content.readany()) == b"#"


def test_an_endless_page_goes_on():
    assert (
        scrape("endless", lambda response: response.content.readexactly(200 * len(PAGE)))
        == PAGE.encode() * 200
    )


def test_a_bomb_is_small_until_it_is_unpacked():
    body = scrape("bomb", lambda response: response.read())
    assert len(body) < 2 * 2**20
    assert len(zlib.decompressobj(wbits=31).decompress(body[: len(body) // 32])) > 30 * 2**20
