"""Runs declared handlers in child processes, so that one which hangs or crashes harms no other run."""

import asyncio
import logging
from typing import Any

from horus.sdk.protocol import Message
from tasks_app.execution.base import Execution
from tasks_app.lifecycle.work import Result
from tasks_app.models import RunStatus, StepType
from tasks_app.targets.handler import catalog
from tasks_app.targets.handler.built_in import shell_env
from tasks_app.targets.handler.child_process import Child, Crashed

BOOT_SECONDS = 120

logger = logging.getLogger(__name__)


class HandlerExecutor:
    def __init__(self) -> None:
        self._idle: list[Child] = []

    async def execute(self, execution: Execution) -> Result:
        job = execution.work.job
        return await self.call(execution, job.handler, job.payload)

    async def call(self, execution: Execution, name: str, payload: Any) -> Result:
        """Run the handler and add it, with its log, to the trace."""
        since = execution.now()
        execution.secrets += shell_env.secrets(shell_env.of(name, payload))
        output, error = None, "Stopped before it returned."
        try:
            if name not in catalog.handlers():
                error = f"This worker has no handler named {name}. Check its HORUS_TASK_MODULES."
                return Result.failure(error)
            answer = await self.call_in_child(execution, handler=name, payload=payload)
            if "error" in answer:
                error = answer.get("traceback") or answer["error"]
                return Result.failure(answer["error"])
            output, error = answer["output"], ""
            return Result(RunStatus.SUCCEEDED, output)
        finally:
            shown = shell_env.masked(name, payload)
            execution.step(StepType.HANDLER, name, since, input=shown, output=output, error=error or None)

    async def call_in_child(self, execution: Execution, **request: Any) -> Message:
        """Call a `handler` or a `tool` with a `payload`. The answer holds its `output` or an `error`."""
        child = None
        try:
            child = await self._ready_child(execution)
            context = execution.context(on_log=print)
            answer = await child.call(
                context.run_id,
                request | {"context": context.as_json(), "seconds": execution.seconds_left},
                on_log=lambda line: execution.step(StepType.LOG, "log", output=line),
            )
            if reason := child.reason_to_replace():
                logger.info("A handler's process is replaced after run %s: %s.", context.run_id, reason)
            else:
                self._idle.append(child)
                child = None
            return answer
        except Crashed as crash:
            return {"error": str(crash), "crashed": True}
        finally:
            if child is not None:
                await child.kill()

    async def boot(self, execution: Execution) -> None:
        """Have a process ready for the next call, or raise Crashed."""
        self._idle.append(await self._ready_child(execution))

    async def _ready_child(self, execution: Execution) -> Child:
        with execution.not_working():
            if idle := await self._take_idle():
                return idle
            child = await Child.spawn()
            try:
                async with asyncio.timeout(BOOT_SECONDS):
                    await child.ready()
            except BaseException as error:
                await child.kill()
                if isinstance(error, TimeoutError):
                    raise Crashed(f"The handler's process did not start within {BOOT_SECONDS} s.") from None
                raise
            return child

    async def _take_idle(self) -> Child | None:
        while self._idle:
            child = self._idle.pop()
            if child.is_alive:
                return child
            await child.kill()
        return None

    async def close(self) -> None:
        await asyncio.gather(*(child.kill() for child in self._idle))
