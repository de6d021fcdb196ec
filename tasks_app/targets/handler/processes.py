"""Runs declared handlers in child processes, so that one which hangs or crashes harms no other run."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from django.conf import settings
from django.db import DatabaseError

from horus.core import sentry
from horus.core.encryption import KeyMissing
from horus.sdk.context import Model
from horus.sdk.protocol import Message
from tasks_app.execution.base import Execution
from tasks_app.execution.secrets import NoSecret, secret_of
from tasks_app.lifecycle.work import Result
from tasks_app.models import Outcome, RunStatus, StepType
from tasks_app.targets.handler import catalog, launcher
from tasks_app.targets.handler.built_in import shell_env
from tasks_app.targets.handler.child_process import Child
from tasks_app.targets.handler.interpreters import Crashed, Interpreter
from tasks_app.targets.handler.reported_usage import ReportedUsage

logger = logging.getLogger(__name__)


class HandlerProcesses:
    """Processes that share an environment. Each does one call at a time, and is then used again.

    With an environment of their own they are not forked, since the modules may read it as they load.
    """

    def __init__(self, environment: Mapping[str, str] | None = None) -> None:
        self._environment = environment
        # By `Interpreter.is_projects`.
        self._idle: dict[bool, list[Child]] = defaultdict(list)

    @property
    def has_idle(self) -> bool:
        return any(self._idle.values())

    async def call(self, execution: Execution, name: str, payload: Any, *, is_last: bool = False) -> Result:
        return result_of(await self.call_traced(execution, name, payload, is_last=is_last))

    async def call_traced(
        self,
        execution: Execution,
        name: str,
        payload: Any,
        model: Model | None = None,
        *,
        is_last: bool = False,
    ) -> Message:
        """Run the handler and add it, with its log, to the trace."""
        since = execution.now()
        execution.secrets += shell_env.secrets(shell_env.of(name, payload))
        answer: Message = {"error": "Stopped before it returned."}
        try:
            if name in catalog.handlers():
                answer = await self.call_in_child(execution, model, handler=name, payload=payload)
            else:
                answer = {"error": f"This worker has no handler named {name}. Check its HORUS_TASK_MODULES."}
            return answer
        finally:
            shown, error = shell_env.masked(name, payload), answer.get("traceback") or answer.get("error")
            if not execution.was_shut_down_waiting:
                execution.step(
                    StepType.HANDLER,
                    name,
                    since,
                    input=shown,
                    output=answer.get("output"),
                    error=error,
                    is_last=is_last,
                )

    async def call_in_child(
        self, execution: Execution, model: Model | None = None, **request: Any
    ) -> Message:
        """Call a `handler` or a `tool` with a `payload`. The answer holds its `output` or an `error`."""
        child, usage = None, ReportedUsage(execution)
        interpreter = catalog.interpreter_of(handler=request.get("handler"))

        def take_note(note: Message) -> None:
            if "usage" in note:
                usage.add(note["usage"])
            else:
                execution.step(StepType.LOG, "log", output=note["log"])

        try:
            child = await self._ready_child(execution, interpreter)
            execution.has_begun = True
            context = replace(execution.context(on_log=print), model=model)
            # The process cannot know that its run's clock stops while the meter waits.
            seconds = execution.seconds_left + (settings.HORUS_PROVIDER_WAIT_SECONDS if model else 0)
            request |= {"context": context.as_json(), "seconds": seconds}
            answer = await child.call(context.run_id, request, take_note, partial(_find_secret, execution))
            if "exceptions" in answer:
                sentry.report(answer["exceptions"], request)
            execution.new_state = answer.get("state", execution.new_state)
            reason = child.reason_to_replace()
            if model and not reason and await asyncio.to_thread(child.has_offspring):
                reason = "a metered run left a process behind"
            if reason:
                logger.info("A handler's process is replaced after run %s: %s.", context.run_id, reason)
            else:
                self._idle[interpreter.is_projects].append(child)
                child = None
            return answer
        except Crashed as crash:
            return {"error": str(crash), "crashed": True}
        finally:
            if child is not None:
                await child.kill()
            await usage.recorded()

    async def boot(self, execution: Execution) -> None:
        """Have a process ready for the next call of a tool, or raise Crashed."""
        interpreter = catalog.interpreter_of()
        self._idle[interpreter.is_projects].append(await self._ready_child(execution, interpreter))

    async def _ready_child(self, execution: Execution, interpreter: Interpreter) -> Child:
        with execution.not_working():
            if idle := await launcher.take_alive(self._idle[interpreter.is_projects]):
                return idle
            if self._environment is not None:
                return await Child.spawn(interpreter, self._environment)
            return await launcher.launcher_of(interpreter).child()

    async def close(self) -> None:
        await asyncio.gather(*(child.kill() for idle in self._idle.values() for child in idle))


async def _find_secret(execution: Execution, name: str) -> Message:
    try:
        return {"value": await secret_of(execution, name)}
    except NoSecret as error:
        return {"missing": str(error)}
    except (KeyMissing, DatabaseError) as error:
        return {"unreadable": str(error)}


def result_of(answer: Message) -> Result:
    if "error" in answer:
        return Result.failure(answer["error"])
    return Result(
        RunStatus.SUCCEEDED, answer["output"], outcome=Outcome.NOTHING if "nothing" in answer else None
    )
