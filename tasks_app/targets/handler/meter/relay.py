"""Hands a provider's reply to the handler, and reads it on the way."""

import asyncio
import re
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Mapping
from contextlib import suppress

import aiohttp
import orjson
from aiohttp import web

from tasks_app.targets.handler.meter.apis import Exchange, Json

# After a client hangs up, the stream is read this much longer, in case its count of tokens is near.
AFTER_HANG_UP_SECONDS = 1

_BLANK_LINE = re.compile(rb"\r?\n\r?\n")
_DATA = re.compile(rb"^data: ?(.*?)\r?$", re.MULTILINE)

# Is given a good reply, before the handler has the end of it.
Keep = Callable[[bytes], Awaitable[None]] | None


async def relay(
    request: web.Request,
    exchange: Exchange,
    headers: Mapping[str, str],
    content: bytes | AsyncIterable[bytes],
    keep: Keep,
) -> web.StreamResponse:
    if not isinstance(content, bytes):
        return await _relay_stream(request, exchange, web.StreamResponse(headers=headers), content, keep)
    exchange.read_reply(reply := _parse(content))
    if keep and reply and not exchange.error:
        await keep(content)
    # Sent here, so that the handler need not wait while the call is priced and recorded.
    response = web.Response(body=content, headers=headers)
    with suppress(ConnectionError):
        await response.prepare(request)
        await response.write_eof()
    return response


async def _relay_stream(
    request: web.Request,
    exchange: Exchange,
    response: web.StreamResponse,
    chunks: AsyncIterable[bytes],
    keep: Keep,
) -> web.StreamResponse:
    received = bytearray()
    try:
        async with asyncio.timeout(None) as patience:
            async for event in _events(chunks):
                received += event
                shown = _read(event, exchange)
                if keep and exchange.has_ended and not exchange.error:
                    await keep(bytes(received))
                    keep = None
                try:
                    await response.prepare(request)
                    await response.write(shown)
                except ConnectionError:
                    if patience.when() is None:
                        patience.reschedule(asyncio.get_running_loop().time() + AFTER_HANG_UP_SECONDS)
    except (TimeoutError, aiohttp.ClientError):
        # The client must not take what it got for the whole reply.
        if request.transport:
            request.transport.close()
    return response


def _read(event: bytes, exchange: Exchange) -> bytes:
    """Returns what the handler gets of it."""
    data = b"\n".join(_DATA.findall(event))
    exchange.has_ended |= data == b"[DONE]"
    if not (parsed := _parse(data)) or (shown := exchange.read_event(parsed)) is parsed:
        return event
    return b"" if shown is None else b"data: %s\n\n" % orjson.dumps(shown)


async def _events(chunks: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    """Each server-sent event as soon as it is whole, in the bytes that it came in."""
    held = bytearray()
    async for chunk in chunks:
        searched = max(len(held) - 3, 0)
        held += chunk
        while length := (found := _BLANK_LINE.search(held, searched)) and found.end():
            yield bytes(held[:length])
            del held[:length]
            searched = 0
    if held:
        yield bytes(held)


def _parse(data: bytes) -> Json:
    with suppress(ValueError):
        if isinstance(value := orjson.loads(data), dict):
            return value
    return {}
