"""Parses downloads in child processes, where a page that takes too long can be killed and harms no run."""

import asyncio
import contextlib
import pickle
import sys
from asyncio.subprocess import PIPE, Process
from contextlib import AsyncExitStack
from typing import Any, overload

from tasks_app.execution.base import Execution
from tasks_app.execution.places import Places
from tasks_app.targets.agent.web.messages import Comparison, Difference, Excerpt, Unreadable

PLACES = 4
READ_SECONDS = 20
MEMORY_MEGABYTES = 512
# Python keeps most of the memory that a large page took, so its reader is not used again.
LARGE_BYTES = 2**20

_COMMAND = (sys.executable, "-P", "-m", "tasks_app.targets.agent.web.reader_main")


class Readers:
    def __init__(self) -> None:
        self._idle: list[Process] = []
        self._places = Places(PLACES)

    @overload
    async def read(self, execution: Execution, request: Excerpt) -> str: ...

    @overload
    async def read(self, execution: Execution, request: Comparison) -> Difference: ...

    async def read(self, execution: Execution, request: Excerpt | Comparison) -> Any:
        async with AsyncExitStack() as exits:
            with execution.not_working():
                await exits.enter_async_context(self._places.hold(execution.work.job.owner_id))
            try:
                answer = await self._ask(request)
            except TimeoutError:
                raise Unreadable(f"It took over {READ_SECONDS} s to read.") from None
            except (asyncio.IncompleteReadError, ConnectionError):
                raise Unreadable("The process that read it crashed.") from None
        if isinstance(answer, Unreadable):
            raise answer
        return answer

    async def _ask(self, request: Excerpt | Comparison) -> Any:
        self._idle = [process for process in self._idle if process.returncode is None]
        process = self._idle.pop() if self._idle else await _spawn()
        assert process.stdin and process.stdout
        is_reusable = False
        try:
            async with asyncio.timeout(READ_SECONDS):
                process.stdin.write(pickle.dumps(request))
                size = int.from_bytes(await process.stdout.readexactly(4))
                answer = pickle.loads(await process.stdout.readexactly(size))
            is_reusable = len(request.download.content) < LARGE_BYTES and not isinstance(answer, Unreadable)
            return answer
        finally:
            if is_reusable:
                self._idle.append(process)
            else:
                await _kill(process)

    async def close(self) -> None:
        await asyncio.gather(*map(_kill, self._idle))


async def _spawn() -> Process:
    # In a session of its own, Ctrl-C does not reach it. It ends when its input does.
    return await asyncio.create_subprocess_exec(
        *_COMMAND,
        str(2 * READ_SECONDS),
        str(MEMORY_MEGABYTES),
        stdin=PIPE,
        stdout=PIPE,
        start_new_session=True,
    )


async def _kill(process: Process) -> None:
    with contextlib.suppress(ProcessLookupError):
        process.kill()
    await process.communicate()
