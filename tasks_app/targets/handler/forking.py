"""The worker's side of a fork server: it asks for children, and hears of their exits."""

import asyncio
import os
import signal
import socket
from contextlib import suppress

from horus.sdk import protocol
from tasks_app.targets.handler.interpreters import BOOT_SECONDS, Crashed, Started, kill_group

_ENDED = "The process that handlers are forked from has ended."


class Fork:
    """A child of the fork server, with the part of `asyncio.subprocess.Process` that a worker uses."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.returncode: int | None = None
        self._exited = asyncio.Event()

    def note_exit(self, code: int) -> None:
        self.returncode = code
        self._exited.set()

    async def wait(self) -> int:
        await self._exited.wait()
        assert self.returncode is not None
        return self.returncode


class ForkServer:
    def __init__(self, started: Started) -> None:
        self._started = started
        self._turn = asyncio.Lock()
        self._answers: asyncio.Queue[Fork | Crashed] = asyncio.Queue()
        self._forks: dict[int, Fork] = {}
        self._listening = asyncio.create_task(self._listen())

    @property
    def is_alive(self) -> bool:
        return not self._listening.done()

    async def fork(self) -> tuple[Fork, asyncio.StreamReader, asyncio.StreamWriter]:
        """A child that is ready for calls. Do not cancel this: each answer must find its question."""
        ours, theirs = socket.socketpair()
        reader, writer = await asyncio.open_connection(sock=ours, limit=protocol.MAX_LINE_BYTES)
        fork = None
        try:
            async with asyncio.timeout(BOOT_SECONDS):
                with theirs:
                    fork = await self._ask(theirs)
                await reader.readuntil()
        except BaseException as error:
            writer.close()
            if isinstance(error, TimeoutError):
                await self._kill_stuck(fork)
                raise Crashed(f"The handler's process was not forked within {BOOT_SECONDS} s.") from None
            if isinstance(error, asyncio.IncompleteReadError | OSError):
                raise Crashed("The handler's process ended as it started.") from None
            raise
        return fork, reader, writer

    async def close(self) -> None:
        await self._started.kill()
        await self._listening

    async def _kill_stuck(self, fork: Fork | None) -> None:
        """A library's `os.register_at_fork` hook can hang the server, or a child that has no group yet."""
        if fork is None:
            await self.close()
        elif fork.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(fork.pid, signal.SIGKILL)

    async def _ask(self, theirs: socket.socket) -> Fork:
        async with self._turn:
            if not self.is_alive:
                raise Crashed(_ENDED)
            socket.send_fds(self._started.connection, [b"f"], [theirs.fileno()])
            if isinstance(answer := await self._answers.get(), Crashed):
                raise answer
            return answer

    async def _listen(self) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                message = protocol.decode(await self._started.reader.readuntil())
                if pid := message.get("forked"):
                    self._forks[pid] = Fork(pid)
                    self._answers.put_nowait(self._forks[pid])
                elif "failure" in message:
                    self._answers.put_nowait(Crashed(message["failure"]))
                elif fork := self._forks.pop(message["exited"], None):
                    fork.note_exit(message["code"])
        self._answers.put_nowait(Crashed(_ENDED))
        # Nobody could tell any more when these end, and a run must not outlast its timeout.
        for fork in self._forks.values():
            kill_group(fork.pid)
            fork.note_exit(-signal.SIGKILL)
