"""A real HTTP server on loopback that stands in for whoever receives callbacks."""

import asyncio
import json
import socket
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from aiohttp import web


async def HANG(request):
    """The reply that never comes."""
    await asyncio.Event().wait()


@dataclass
class Request:
    method: str
    path: str
    query: Mapping[str, str]
    target: str  # The path and query exactly as they were sent.
    headers: Mapping[str, str]
    body: bytes
    arrived: float  # Unix seconds.
    client_port: int  # Equal for requests that shared a connection.
    # Set when the client goes away before the reply is complete.
    abandoned: threading.Event = field(default_factory=threading.Event)

    @property
    def json(self):
        return json.loads(self.body)


class Receiver:
    """Records each request and answers it as scripted, or else with 200."""

    def __init__(self, ssl_context=None):
        self.requests = []
        self._ssl_context = ssl_context
        self._scripts = {}
        self._arrival = threading.Condition()

    def __enter__(self):
        listener = socket.create_server(("127.0.0.1", 0))
        self.port = listener.getsockname()[1]
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="receiver", daemon=True)
        self._thread.start()
        self._call(self._start(listener))
        return self

    def __exit__(self, *exc_info):
        self._call(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def url(self, path="/hook"):
        return f"{'https' if self._ssl_context else 'http'}://127.0.0.1:{self.port}{path}"

    def at(self, path):
        return [request for request in self.requests if request.path == path]

    def script(self, path, *replies):
        """Answer `path` with these in turn, repeating the last.

        A reply is a status, a (status, headers, body), HANG, or an async aiohttp handler.
        """
        self._scripts[path] = list(replies)

    def wait_for(self, count=1, path=None, timeout=10):
        """Block until `count` requests have arrived, at `path` if given, and return them."""

        def arrived():
            return self.at(path) if path else list(self.requests)

        with self._arrival:
            if not self._arrival.wait_for(lambda: len(arrived()) >= count, timeout):
                raise TimeoutError(f"{len(arrived())} of {count} requests arrived in {timeout} s")
            return arrived()

    def _call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _start(self, listener):
        server = web.Server(self._handle, handler_cancellation=True, access_log=None)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.SockSite(self._runner, listener, backlog=2048, ssl_context=self._ssl_context).start()

    async def _stop(self):
        await self._runner.cleanup()
        await self._loop.shutdown_default_executor()

    async def _handle(self, incoming):
        client_port = incoming.transport.get_extra_info("peername")[1] if incoming.transport else 0
        request = Request(
            method=incoming.method,
            path=incoming.path,
            query=incoming.query,
            target=incoming.raw_path,
            headers=incoming.headers,
            body=await incoming.read(),
            arrived=time.time(),
            client_port=client_port,
        )
        # Chosen before the arrival is announced, so that a waiting test may script the next reply.
        script = self._scripts.get(request.path) or [200]
        reply = script.pop(0) if len(script) > 1 else script[0]
        with self._arrival:
            self.requests.append(request)
            self._arrival.notify_all()
        try:
            return await _respond(reply, incoming)
        except (asyncio.CancelledError, ConnectionError):
            request.abandoned.set()
            raise asyncio.CancelledError from None


async def _respond(reply, incoming):
    if callable(reply):
        return await reply(incoming)
    status, headers, body = (reply, None, b"") if isinstance(reply, int) else reply
    return web.Response(status=status, headers=headers, body=body.encode() if isinstance(body, str) else body)
