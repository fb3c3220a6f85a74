"""The floor: aiohttp fetches each page on the controller's rhythm, and throws it away."""

import asyncio
import sys
import time

import aiohttp
import uvloop
from yarl import URL

from benchmarks.controller import ENGINE_PORT, INTERVAL_SECONDS, UNITS_A_MODEL
from benchmarks.controller.engines import allow_many_connections


async def main(addresses):
    async def fetch(url):
        async with session.get(url) as response:
            await response.read()

    async def tick_for_ever(first):
        urls = [
            URL(f"http://{address}:{ENGINE_PORT}/metrics") for address in addresses[first:][:UNITS_A_MODEL]
        ]
        phase_seconds = INTERVAL_SECONDS * first / len(addresses)
        while True:
            await asyncio.sleep(0.01 + (phase_seconds - time.monotonic() - 0.01) % INTERVAL_SECONDS)
            await asyncio.gather(*map(fetch, urls))

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        await asyncio.gather(*map(tick_for_ever, range(0, len(addresses), UNITS_A_MODEL)))


if __name__ == "__main__":
    allow_many_connections()
    uvloop.run(main(sys.argv[1:]))
