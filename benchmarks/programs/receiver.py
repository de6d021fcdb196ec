"""Notes when each callback arrives, as cheaply as it can, because it shares the cores with the sender.

A POST's body names a schedule and a slot. The harness asks its questions with GET.
"""

import asyncio
import gc
import re
import resource
import ssl
import sys
import time
from asyncio.sslproto import SSLProtocol
from collections import defaultdict
from typing import cast

import orjson

OPEN_FILES = 8192
_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)
_REPLY = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b"
_OK = _REPLY % (2, b"ok")


class Book:
    def __init__(self) -> None:
        self.arrivals: defaultdict[int, defaultdict[str, list[float]]] = defaultdict(
            lambda: defaultdict(list)
        )
        self.holding = False
        self.held: list[asyncio.Transport] = []

    def answer(self, path: str) -> object:
        match path.split("/")[1:]:
            case ["count", slot]:
                return len(self.arrivals[int(slot)])
            case ["take", slot]:
                return self.arrivals.pop(int(slot), {})
            case ["hold"]:
                self.holding = True
            case ["release"]:
                held, self.held, self.holding = self.held, [], False
                for transport in held:
                    transport.write(_OK)
                return len(held)
        return None


class Connection(asyncio.Protocol):
    def __init__(self, book: Book) -> None:
        self.book = book
        self._buffer = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._buffer += data
        head, complete, body = self._buffer.partition(b"\r\n\r\n")
        length = _LENGTH.search(head)
        if not complete or (length and len(body) < int(length[1])):
            return
        # No client here pipelines, so the buffer holds one request at most.
        self._buffer = b""
        if head.startswith(b"POST"):
            self.receive(body)
        else:
            answer = orjson.dumps(self.book.answer(head.split()[1].decode()))
            self.transport.write(_REPLY % (len(answer), answer))

    def receive(self, body: bytes) -> None:
        callback = orjson.loads(body)
        self.book.arrivals[callback["slot"] or 0][callback["name"]].append(time.time())
        self.transport.write(_OK)


class HangingConnection(Connection):
    def receive(self, body: bytes) -> None:
        if self.book.holding:
            self.book.held.append(self.transport)
        else:
            self.transport.write(_OK)


async def serve(certificate: str, port: int, hanging_port: int, https_ports: int) -> None:
    book, loop = Book(), asyncio.get_running_loop()
    await loop.create_server(lambda: Connection(book), "127.0.0.1", port, backlog=OPEN_FILES)
    await loop.create_server(lambda: HangingConnection(book), "127.0.0.1", hanging_port, backlog=OPEN_FILES)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate)
    # No sender here resumes a session.
    tls.num_tickets = 0
    servers = [
        await loop.create_server(lambda: Connection(book), "127.0.0.1", 0, backlog=OPEN_FILES, ssl=tls)
        for _ in range(https_ports)
    ]
    print("HTTPS on", *(server.sockets[0].getsockname()[1] for server in servers))
    print("Ready", flush=True)
    await asyncio.Future()


if __name__ == "__main__":
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(OPEN_FILES, hard) if hard > 0 else OPEN_FILES, hard))
    gc.disable()
    # Each TLS connection would otherwise begin by clearing a buffer of 256 KB.
    SSLProtocol.max_size = 16 * 1024
    asyncio.run(serve(sys.argv[1], *map(int, sys.argv[2:])))
