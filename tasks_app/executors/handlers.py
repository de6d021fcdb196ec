"""Runs declared handlers in child processes, so that one which hangs or crashes harms no other run."""

import asyncio
import contextlib
import json
import os
import signal
import socket
import sys
from typing import Any

from tasks_app import declarations
from tasks_app.executors.base import Execution
from tasks_app.models import RunStatus, StepType
from tasks_app.work import Result

BOOT_SECONDS = 120
MAX_LINE_BYTES = 8 * 1024 * 1024

_COMMAND = (sys.executable, "-P", "-u", "-m", "tasks_app.executors.handler_process")


class Crashed(Exception):
    pass


class Child:
    """A process that runs one handler at a time. The two sides exchange lines of JSON over a socket."""

    def __init__(
        self, process: asyncio.subprocess.Process, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self._process = process
        self._reader = reader
        self._writer = writer
        self._exited = asyncio.create_task(self._outlive())

    @classmethod
    async def spawn(cls) -> "Child":
        ours, theirs = socket.socketpair()
        with theirs:
            reader, writer = await asyncio.open_connection(sock=ours, limit=MAX_LINE_BYTES)
            process = await asyncio.create_subprocess_exec(
                *_COMMAND,
                str(theirs.fileno()),
                # Whatever the worker can import, as from the folder of manage.py, its child must too.
                *sys.path,
                stdin=asyncio.subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                # Its own group: Ctrl-C does not reach it, and one signal ends whatever it has started.
                start_new_session=True,
            )
        return cls(process, reader, writer)

    @property
    def is_alive(self) -> bool:
        return self._process.returncode is None and not self._reader.at_eof()

    def send(self, message: dict[str, Any]) -> None:
        self._writer.write(json.dumps(message).encode() + b"\n")

    async def receive(self) -> dict[str, Any]:
        try:
            message: dict[str, Any] = json.loads(await self._reader.readuntil())
        except (asyncio.IncompleteReadError, ConnectionError):
            code = await self._process.wait()
            how = f"exited with code {code}" if code >= 0 else f"was killed by signal {-code}"
            raise Crashed(f"The handler's process {how}.") from None
        return message

    async def kill(self) -> None:
        if self._process.returncode is None:
            self._kill_group()
        await asyncio.shield(self._exited)
        self._writer.close()

    async def _outlive(self) -> None:
        await self._process.wait()
        self._kill_group()

    def _kill_group(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)


class HandlerExecutor:
    def __init__(self) -> None:
        self._idle: list[Child] = []

    async def execute(self, execution: Execution) -> Result:
        job = execution.work.job
        return await self.call(execution, job.handler, job.payload)

    async def call(self, execution: Execution, name: str, payload: Any) -> Result:
        """Run the handler and add it, with its log, to the trace."""
        since = execution.now()
        output, error = None, "Stopped before it returned."
        try:
            if name not in declarations.handlers():
                error = f"This worker has no handler named {name}. Check its HORUS_TASK_MODULES."
                return Result.failure(error)
            answer = await self.call_in_child(execution, handler=name, payload=payload)
            if "error" in answer:
                error = answer.get("traceback") or answer["error"]
                return Result.failure(answer["error"])
            output, error = answer["output"], ""
            return Result(RunStatus.SUCCEEDED, output)
        finally:
            execution.step(StepType.HANDLER, name, since, input=payload, output=output, error=error or None)

    async def call_in_child(self, execution: Execution, **request: Any) -> dict[str, Any]:
        """Call a `handler` or a `tool` with a `payload`. The answer holds its `output` or an `error`."""
        child = None
        try:
            with execution.not_working():
                child = await self._take_idle()
                if child is None:
                    child = await Child.spawn()
                    async with asyncio.timeout(BOOT_SECONDS):
                        await child.receive()
            context = execution.context(on_log=print).as_json()
            child.send({**request, "context": context, "seconds": execution.seconds_left})
            while "log" in (message := await child.receive()):
                execution.step(StepType.LOG, "log", output=message["log"])
            self._idle.append(child)
            child = None
            return message
        except Crashed as crash:
            return {"error": str(crash)}
        except TimeoutError:
            return {"error": f"The handler's process did not start within {BOOT_SECONDS} s."}
        finally:
            if child is not None:
                await child.kill()

    async def _take_idle(self) -> Child | None:
        while self._idle:
            child = self._idle.pop()
            if child.is_alive:
                return child
            await child.kill()
        return None

    async def close(self) -> None:
        await asyncio.gather(*(child.kill() for child in self._idle))
