"""The ways in which a metrics endpoint can be told to misbehave."""

import asyncio
import functools
import re
import zlib

from aiohttp import web

_TEXT = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}


async def send_page(request: web.BaseRequest, page: str, fault: str) -> web.StreamResponse:
    """Answer with the page, or with what the fault makes of it."""
    body = page.encode()
    match fault:
        case "redirect-slash" if request.path == "/metrics":
            return web.Response(status=307, headers={"Location": "/metrics/"})
        case "error":
            return web.Response(status=500, text="Internal Server Error")
        case "html":
            return web.Response(text="<html><h1>Sign in</h1></html>", content_type="text/html")
        case "nan":
            body = re.sub(rb"(?m)^([^#].*) \S+$", rb"\1 NaN", body)
        case "bomb":
            body = await asyncio.to_thread(_bomb)
            return web.Response(body=body, headers={**_TEXT, "Content-Encoding": "gzip"})
        case "drip" | "cut-off" | "endless":
            return await _stream(request, body, fault)
    return web.Response(body=body, headers=_TEXT)


async def _stream(request: web.BaseRequest, body: bytes, fault: str) -> web.StreamResponse:
    response = web.StreamResponse(headers=_TEXT)
    if fault != "endless":
        response.content_length = len(body)
    await response.prepare(request)
    if fault == "cut-off":
        await response.write(body[: len(body) // 2])
        response.force_close()
    elif fault == "drip":
        for position in range(len(body)):
            await response.write(body[position : position + 1])
            await asyncio.sleep(1)
    else:
        while True:
            await response.write(body * 64)
            await asyncio.sleep(0.01)  # Other pods share this event loop.
    return response


@functools.cache
def _bomb() -> bytes:
    """After a full flush a compressed block stands alone, so one block can be repeated."""
    mebibyte = b"#" * (2**20 - 1) + b"\n"
    compressor = zlib.compressobj(wbits=-zlib.MAX_WBITS)
    block = compressor.compress(mebibyte) + compressor.flush(zlib.Z_FULL_FLUSH)
    checksum = 0
    for _ in range(1024):
        checksum = zlib.crc32(mebibyte, checksum)
    header = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"
    trailer = checksum.to_bytes(4, "little") + (2**30).to_bytes(4, "little")
    return header + block * 1024 + compressor.flush() + trailer
