"""The guarded HTTP client."""

import asyncio
import os
import ssl
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Any

import aiohttp
from aiohttp.abc import AbstractResolver
from aiohttp.connector import Connection
from yarl import URL

from horus.core.outbound.addresses import Network
from horus.core.outbound.resolving import GuardedResolver, SystemResolver
from horus.core.outbound.rules import Forbidden, Reach

MAX_REPLY_BYTES = 64 * 1024
MAX_REPLY_HEADERS = 128
MAX_REPLY_HEADER_BYTES = 64 * 1024
MAX_RETRY_AFTER = 3600.0
# A request written just as the server closes an idle connection is lost, and cannot safely be sent again.
# So let go first: gunicorn waits 2 seconds, and uvicorn, Node and Apache 5.
KEEPALIVE_SECONDS = 1.5

# Wraps the requests of the task that sets it, as a traced run does.
around_requests: ContextVar[aiohttp.ClientMiddlewareType | None] = ContextVar("around_requests", default=None)


class Unreachable(Exception):
    """No usable reply came. The message says why, and names only the host and port."""


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    content: bytes
    truncated: bool

    @property
    def text(self) -> str:
        return self.content.decode(errors="replace")

    @property
    def retry_after(self) -> float | None:
        """The seconds that the server asked us to wait, up to an hour."""
        value = self.headers.get("Retry-After", "").strip()
        if value.isascii() and value.isdigit():
            return min(float(value), MAX_RETRY_AFTER)
        try:
            moment = parsedate_to_datetime(value)
        except (ValueError, OverflowError):
            return None
        seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - time.time()
        return min(max(seconds, 0.0), MAX_RETRY_AFTER)


class Client:
    """Sends each request once, within the caller's reach. Make, use and close it in one event loop."""

    def __init__(self, resolver: AbstractResolver | None = None) -> None:
        self._resolver = resolver or SystemResolver()
        self._sessions: dict[tuple[tuple[Network, ...], bool], aiohttp.ClientSession] = {}
        self._connecting: Counter[str | None] = Counter()
        self._closed = False

    def connecting(self, host: str) -> int:
        """How many connections are being opened to the host, named as in a `Host` header."""
        return self._connecting[host]

    async def close(self) -> None:
        self._closed = True
        for session in self._sessions.values():
            await session.close()

    async def request(
        self,
        method: str,
        url: str,
        *,
        reach: Reach,
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
        timeout: float | None = None,
        limit: int = MAX_REPLY_BYTES,
    ) -> Reply:
        """Return the reply, whatever its status, or raise Malformed, Forbidden or Unreachable.

        `timeout` covers the whole exchange, and `limit` is the most bytes that are read of the reply.
        Headers that a user chose must have passed `check_headers`.
        """
        target = reach.check_url(url)
        session = self._session(reach)
        middlewares = (outer, _send_once) if (outer := around_requests.get()) else (_send_once,)
        try:
            async with asyncio.timeout(timeout) if timeout else nullcontext():
                response = await session.request(
                    method, target, headers=headers, data=body, allow_redirects=False, middlewares=middlewares
                )
                return await _read(response, limit)
        except Forbidden:
            raise
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError, ValueError) as error:
            cause = _explain(error, target)
        # Raised out here so that aiohttp's error, which may quote the query, is not chained to it.
        raise Unreachable(cause)

    def _session(self, reach: Reach) -> aiohttp.ClientSession:
        """Connections and DNS answers are shared only among callers who may dial the same addresses."""
        if self._closed:
            raise RuntimeError("The client is closed.")
        key = reach.networks, reach.private
        if key not in self._sessions:
            self._sessions[key] = _new_session(
                _Connector(GuardedResolver(self._resolver, reach), self._connecting)
            )
        return self._sessions[key]


class _Response(aiohttp.ClientResponse):
    def close(self) -> None:
        # A polite close waits for the peer to take unsent bytes, which a stuck one never does.
        if self.connection and self.connection.transport:
            self.connection.transport.abort()
        super().close()


class _Connector(aiohttp.TCPConnector):
    """Counts the connections that it is opening. aiohttp's tracing would slow every request."""

    def __init__(self, resolver: AbstractResolver, connecting: Counter[str | None]) -> None:
        super().__init__(resolver=resolver, limit=0, keepalive_timeout=KEEPALIVE_SECONDS)
        self._connecting = connecting

    async def connect(self, req: aiohttp.ClientRequest, *arguments: Any, **options: Any) -> Connection:
        self._connecting[host := req.url.host_port_subcomponent] += 1
        try:
            return await super().connect(req, *arguments, **options)
        finally:
            if others := self._connecting.pop(host) - 1:
                self._connecting[host] = others


def _new_session(connector: _Connector) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=connector,
        headers={"User-Agent": "Horus", "Accept-Encoding": "gzip"},
        cookie_jar=aiohttp.DummyCookieJar(),
        trust_env=False,
        timeout=aiohttp.ClientTimeout(total=None),
        read_bufsize=MAX_REPLY_BYTES,
        max_headers=MAX_REPLY_HEADERS,
        max_field_size=MAX_REPLY_HEADER_BYTES,
        max_line_size=MAX_REPLY_HEADER_BYTES,
        response_class=_Response,
    )


async def _send_once(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """aiohttp repeats a GET, PUT or DELETE when it sees one of these errors, so it must not see them."""
    try:
        return await send(request)
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        cause = _explain(error, request.url)
    raise Unreachable(cause)


async def _read(response: aiohttp.ClientResponse, limit: int) -> Reply:
    content = bytearray()
    try:
        # One byte more tells a body that just fits from one that was cut.
        while len(content) <= limit and not response.content.at_eof():
            content += await response.content.read(min(limit - len(content), MAX_REPLY_BYTES) + 1)
    finally:
        # A connection whose reply came in full is back in the pool by now, and stays open.
        response.close()
    return Reply(response.status, response.headers, bytes(content[:limit]), len(content) > limit)


def _explain(error: Exception, url: URL) -> str:
    """Put a failure in our own words: aiohttp's may quote the URL, or a reply that echoes it."""
    peer = f"{url.host_subcomponent}:{url.port}"
    match error:
        case TimeoutError():
            return f"The request to {peer} timed out."
        case aiohttp.ClientConnectorDNSError():
            return f"The name {url.raw_host} was not found."
        case aiohttp.ClientConnectorCertificateError(
            certificate_error=ssl.SSLCertVerificationError(verify_message=reason)
        ):
            return f"The TLS certificate of {peer} was rejected: {reason.rstrip('.')}."
        case aiohttp.ClientSSLError():
            return f"The TLS handshake with {peer} failed."
        case aiohttp.ClientConnectorError(errno=int(number)):
            return f"Could not connect to {peer}: {os.strerror(number).lower()}."
        case aiohttp.ClientConnectorError():
            return f"Could not connect to {peer}."
        case aiohttp.ClientConnectionError() | OSError():
            return f"The connection to {peer} was closed before the reply was complete."
        case ValueError():
            return f"The request to {peer} has a method or header that cannot be sent."
        case _:
            return f"{peer} sent a bad reply: it is incomplete or not HTTP, or its headers are too large."
