"""A gate is a handler that runs before any kind of target, and decides whether there is anything to do."""

import asyncio

from django.conf import settings

from tasks_app.execution.base import Execution
from tasks_app.lifecycle.work import Result
from tasks_app.models import Outcome, RunStatus
from tasks_app.targets.handler.processes import HandlerProcesses

# More would fill the places of callbacks that have no gate, so they are queued again.
MOST_WAITING = 100


def ending_for(gate: str, answer: Result) -> Result | None:
    """How the run ends, given its gate's result. None if it goes on."""
    if answer.status != RunStatus.SUCCEEDED:
        return Result.failure(f"The gate {gate} failed: {answer.error}")
    return None if answer.output else Result(RunStatus.SUCCEEDED, outcome=Outcome.NOTHING)


class CallbackGates:
    """Callbacks have far more places than a worker can have processes."""

    def __init__(self) -> None:
        self._processes = HandlerProcesses()
        self._places = asyncio.Semaphore(settings.HORUS_CONCURRENCY["task"])
        self._waiting = 0

    async def ask(self, execution: Execution, gate: str) -> Result | None:
        if self._waiting >= MOST_WAITING:
            return Result.put_off()
        self._waiting += 1
        try:
            with execution.not_working():
                await self._places.acquire()
        finally:
            self._waiting -= 1
        try:
            return ending_for(gate, await self._processes.call(execution, gate, None))
        finally:
            self._places.release()

    async def close(self) -> None:
        await self._processes.close()
