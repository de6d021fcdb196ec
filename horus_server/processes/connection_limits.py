"""Limits on the web server's connections: how many there may be, and how long a client may take.

uvicorn has no option for either. `timeout_keep_alive` starts only after an answer and stops at the next byte,
and `limit_concurrency` answers 503 to whole requests while silent connections stay open.
"""

import asyncio
from typing import Any

from uvicorn.protocols.http.h11_impl import H11Protocol

from horus.core.process_tuning import allow_open_files

CLIENT_TIMEOUT_SECONDS = 30.0
MAX_CONNECTIONS = 1000
# Clients get one in this many of the process's open files. The rest are for callbacks and the database.
OPEN_FILES_PER_CONNECTION = 4


def limited_protocol() -> type[asyncio.Protocol]:
    """One server's class for uvicorn's `http` option."""
    capacity = allow_open_files(MAX_CONNECTIONS * OPEN_FILES_PER_CONNECTION) // OPEN_FILES_PER_CONNECTION
    # The connections on which it is the client's turn, longest wait first.
    timeouts: dict[Any, asyncio.TimerHandle] = {}

    class LimitedProtocol(H11Protocol):
        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            self.app = self._serve
            self._start_timeout()
            if len(self.connections) > capacity:
                # Refusing the newcomer instead would let silent clients lock everyone out.
                next(iter(timeouts))._drop()

        def connection_lost(self, exc: Exception | None) -> None:
            self._stop_timeout()
            super().connection_lost(exc)

        async def _serve(self, scope: Any, receive: Any, send: Any) -> None:
            """The timeout stands still from the end of a request to the start of its answer."""

            async def receive_request() -> Any:
                message = await receive()
                if not message.get("more_body"):
                    self._stop_timeout()
                return message

            async def send_answer(message: Any) -> None:
                if message["type"] == "http.response.start" and self in self.connections:
                    self._start_timeout()
                await send(message)

            await self.config.loaded_app(scope, receive_request, send_answer)

        def _start_timeout(self) -> None:
            self._stop_timeout()
            timeouts[self] = self.loop.call_later(CLIENT_TIMEOUT_SECONDS, self._drop)

        def _stop_timeout(self) -> None:
            if timeout := timeouts.pop(self, None):
                timeout.cancel()

        def _drop(self) -> None:
            self._stop_timeout()
            # A polite close would wait for the client to read what is unsent.
            self.transport.abort()

    return LimitedProtocol
