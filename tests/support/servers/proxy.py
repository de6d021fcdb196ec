"""A TCP proxy on loopback that can stop forwarding without closing anything."""

import asyncio
import contextlib
import socket
import threading


class Proxy:
    def __init__(self, target_port):
        self._target_port = target_port
        self._era = 0
        self._cut = False

    def __enter__(self):
        listener = socket.create_server(("127.0.0.1", 0))
        self.port = listener.getsockname()[1]
        self._loop = asyncio.new_event_loop()
        self._done = asyncio.Event()
        self._thread = threading.Thread(target=self._run, args=[listener], daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *error):
        self._loop.call_soon_threadsafe(self._done.set)
        self._thread.join()

    def through(self, url):
        return url.replace(f":{self._target_port}", f":{self.port}")

    def stall(self):
        """Every connection that is open now goes silent for good. New ones work."""
        self._era += 1

    def cut(self):
        """New connections are silent too, until `mend`."""
        self._cut = True
        self.stall()

    def mend(self):
        self.stall()
        self._cut = False

    def _run(self, listener):
        async def serve():
            await asyncio.start_server(self._connect, sock=listener)
            await self._done.wait()

        with listener, asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(serve())

    async def _connect(self, client_reader, client_writer):
        era = None if self._cut else self._era
        # The loop may be closed before the connection is.
        with (
            contextlib.suppress(OSError, RuntimeError, asyncio.CancelledError),
            contextlib.closing(client_writer),
        ):
            server_reader, server_writer = await asyncio.open_connection("127.0.0.1", self._target_port)
            with contextlib.closing(server_writer):
                answers = asyncio.create_task(self._forward(server_reader, client_writer, era))
                await self._forward(client_reader, server_writer, era)
                answers.cancel()

    async def _forward(self, reader, writer, era):
        with contextlib.suppress(OSError):
            while data := await reader.read(65536):
                if era == self._era:
                    writer.write(data)
        if era == self._era:
            writer.close()
