"""Serves Django with uvicorn, on a fixed number of threads and so of database connections."""

import gc
import json
import socket
from collections.abc import Awaitable, Callable
from typing import Any

import uvicorn
from a2wsgi import WSGIMiddleware
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.wsgi import get_wsgi_application
from django.urls import get_resolver

from horus.core.errors import TooLarge
from horus.core.process_tuning import freeze_gc
from horus_server.processes import hook_intake
from horus_server.processes.connection_limits import limited_protocol
from schedules.inbox import hooks
from tasks_app.targets.base import MAX_PAYLOAD_BYTES

THREADS = 10
COLLECT_AFTER_BYTES = 8 * 1024 * 1024

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]


def listen(host: str, port: int) -> socket.socket:
    """Bind the port, and make its address the one that links and the host check use."""
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, OverflowError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (")[0]
        raise ImproperlyConfigured(
            f"Cannot listen on {host}:{port}: {cause}. See --host and --port."
        ) from None
    name = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
    settings.HORUS_LISTENING_URL = f"http://{name}:{listener.getsockname()[1]}"
    settings.ALLOWED_HOSTS += [name, host]
    # Accepted connections inherit this. Without it, a reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def server() -> uvicorn.Server:
    django: Any = get_wsgi_application()
    application = HookRouter(
        BodyBufferMiddleware(hook_intake.HookIntake(), MAX_PAYLOAD_BYTES, hooks.TOO_LARGE),
        BodyBufferMiddleware(
            WSGIMiddleware(django, THREADS), settings.DATA_UPLOAD_MAX_MEMORY_SIZE, str(TooLarge().detail)
        ),
    )
    get_resolver().url_patterns  # noqa: B018 - load the views now, not during the first request
    freeze_gc()
    config = uvicorn.Config(
        GarbageCollectionMiddleware(application),
        interface="asgi3",
        http=limited_protocol(),
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        # The TCP peer must stay what it is; horus_server.middleware decides which proxies to believe.
        proxy_headers=False,
        timeout_graceful_shutdown=5,
    )
    return uvicorn.Server(config)


class HookRouter:
    def __init__(self, hooks: Callable[..., Awaitable[None]], rest: Callable[..., Awaitable[None]]) -> None:
        self._hooks, self._rest = hooks, rest

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        await (self._hooks if hook_intake.schedule_id(scope) else self._rest)(scope, receive, send)


class GarbageCollectionMiddleware:
    """Frees large requests and answers, which stay in memory until the garbage collector runs.

    DRF's views, responses and serializers all refer to each other, so there is no one cycle to break.
    By itself the collector runs after a number of objects, whatever their size, and
    `freeze_gc` makes that rare.
    """

    def __init__(self, application: Callable[..., Awaitable[None]]) -> None:
        self._application = application
        self._bytes_handled = 0

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        async def receive_and_count() -> Message:
            message = await receive()
            self._bytes_handled += len(message.get("body", b""))
            return message

        async def count_and_send(message: Message) -> None:
            self._bytes_handled += len(message.get("body", b""))
            await send(message)

        await self._application(scope, receive_and_count, count_and_send)
        if self._bytes_handled > COLLECT_AFTER_BYTES:
            self._bytes_handled = 0
            gc.collect()


class BodyBufferMiddleware:
    """Reads a body, up to the limit, before Django is called, so that a slow sender holds no thread."""

    def __init__(self, application: Callable[..., Awaitable[None]], limit: int, refusal: str) -> None:
        self._application, self._limit, self._refusal = application, limit, refusal

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        limit, body = self._limit, bytearray()
        too_large = int(dict(scope["headers"]).get(b"content-length", 0)) > limit
        more = True
        while more and not too_large:
            message = await receive()
            if message["type"] != "http.request":
                return
            body += message["body"]
            more, too_large = message["more_body"], len(body) > limit
        if too_large:
            headers = [(b"content-type", b"application/json")]
            await send({"type": "http.response.start", "status": 413, "headers": headers})
            await send({"type": "http.response.body", "body": json.dumps({"detail": self._refusal}).encode()})
            return

        async def whole() -> Message:
            return {"type": "http.request", "body": bytes(body), "more_body": False}

        headers = [header for header in scope["headers"] if header[0] != b"content-length"]
        await self._application(
            {**scope, "headers": [*headers, (b"content-length", b"%d" % len(body))]}, whole, send
        )
