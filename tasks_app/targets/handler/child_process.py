"""The worker's side of one handler's process: it speaks the protocol, and watches for leaks."""

import asyncio
import contextlib
import logging
import os
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple

import psutil
from django.conf import settings

from horus.sdk import protocol
from horus.sdk.protocol import Message
from tasks_app.targets.handler.forking import Fork
from tasks_app.targets.handler.interpreters import Crashed, Interpreter, how_it_ended, kill_group

MAX_LEAKED_FILES = 200
MAX_LEAKED_THREADS = 200
# Measuring a process costs a good part of a quick run, so those are not each followed by it.
MEASURE_SECONDS = 0.1

logger = logging.getLogger(__name__)

FindSecret = Callable[[str], Awaitable[Message]]


class _Call(NamedTuple):
    address: Message
    on_note: Callable[[Message], None]
    on_secret: FindSecret | None


class _ResourceUse(NamedTuple):
    megabytes: float
    files: int
    threads: int


class Child:
    """A process that has loaded the modules, and runs one handler at a time."""

    def __init__(
        self,
        process: asyncio.subprocess.Process | Fork,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> None:
        self._process = process
        self._reader = reader
        self._writer = writer
        self._calls = 0
        self._unanswered: _Call | None = None
        self._damage: str | None = None
        self._when_ready = self._resource_use()
        self._measure_at = 0.0
        # Each answer, and last the reason why there will be no more.
        self._replies: asyncio.Queue[Message | Crashed] = asyncio.Queue()
        self._exited = asyncio.create_task(self._kill_group_on_exit())
        self._listening = asyncio.create_task(self._listen())

    @classmethod
    async def spawn(cls, interpreter: Interpreter, environment: Mapping[str, str] | None = None) -> "Child":
        """One that imports the modules by itself."""
        started = await interpreter.start("serve", environment)
        return cls(started.process, started.reader, started.writer)

    @property
    def is_alive(self) -> bool:
        return self._process.returncode is None and not self._listening.done()

    async def call(
        self,
        run_id: str,
        request: Message,
        on_note: Callable[[Message], None],
        on_secret: FindSecret | None = None,
    ) -> Message:
        self._calls += 1
        request = request | {"run": run_id, "call": self._calls}
        self._unanswered = _Call(protocol.address(request), on_note, on_secret)
        self._writer.write(protocol.encode(request))
        try:
            answer = await self._reply()
        finally:
            self._unanswered = None
        self._damage = answer.get("damage")
        return answer

    def reason_to_replace(self) -> str | None:
        if self._damage:
            return self._damage
        if 0 < settings.HORUS_TASK_MAX_RUNS <= self._calls:
            return f"it has served {self._calls:,} runs"
        if time.monotonic() < self._measure_at:
            return None
        self._measure_at = time.monotonic() + MEASURE_SECONDS
        before, now = self._when_ready, self._resource_use()
        if before is None or now is None:
            return None
        if 0 < settings.HORUS_TASK_MAX_GROWTH_MB < (growth := now.megabytes - before.megabytes):
            return f"it has grown by {growth:,.0f} MB"
        if now.files - before.files > MAX_LEAKED_FILES:
            return f"it has {now.files:,} files open"
        if now.threads - before.threads > MAX_LEAKED_THREADS:
            return f"it has {now.threads:,} threads"
        return None

    def has_offspring(self) -> bool:
        """Whether a process that it started is still there. It blocks while it looks at them all."""
        for other in psutil.process_iter():
            with contextlib.suppress(OSError, psutil.Error):
                if other.pid != self._process.pid and self._process.pid in (
                    other.ppid(),
                    os.getpgid(other.pid),
                ):
                    return True
        return False

    async def kill(self) -> None:
        self._kill_if_running()
        self._listening.cancel()
        self._writer.close()
        await asyncio.shield(self._exited)

    async def _reply(self) -> Message:
        if isinstance(reply := await self._replies.get(), Crashed):
            raise reply
        return reply

    async def _listen(self) -> None:
        """Between calls too, so that a process which speaks then is gone before a run can be given to it."""
        try:
            while True:
                await self._accept(protocol.decode(await self._reader.readuntil()))
        except (asyncio.IncompleteReadError, ConnectionError):
            how = how_it_ended(await self._process.wait())
        except (ValueError, RecursionError, asyncio.LimitOverrunError):
            # What it said may belong to another owner, so it is not repeated.
            how = "sent a message out of turn, and was killed"
            logger.warning("The handler's process %s %s.", self._process.pid, how)
            self._kill_if_running()
        self._replies.put_nowait(Crashed(f"The handler's process {how}."))

    async def _accept(self, message: Message) -> None:
        call = self._unanswered
        if call is None or protocol.address(message) != call.address:
            raise ValueError("It is not about the call in progress.")
        if "log" in message or "usage" in message:
            call.on_note(message)
        elif call.on_secret and isinstance(name := message.get("secret"), str):
            self._writer.write(protocol.encode(message | await call.on_secret(name)))
        elif "output" in message or "error" in message:
            self._unanswered = None
            self._replies.put_nowait(message)
        else:
            raise ValueError("It is neither a note nor an answer.")

    def _resource_use(self) -> _ResourceUse | None:
        try:
            process = psutil.Process(self._process.pid)
            return _ResourceUse(process.memory_info().rss / 2**20, process.num_fds(), process.num_threads())
        except psutil.Error:
            return None

    async def _kill_group_on_exit(self) -> None:
        await self._process.wait()
        kill_group(self._process.pid)

    def _kill_if_running(self) -> None:
        if self._process.returncode is None:
            kill_group(self._process.pid)
