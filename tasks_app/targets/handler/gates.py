"""A gate is a handler that runs before any kind of target, and decides whether there is anything to do."""

from contextlib import AsyncExitStack

from django.conf import settings

from tasks_app.execution.base import Execution
from tasks_app.execution.places import Places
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
        self._places = Places(settings.HORUS_CONCURRENCY["task"])
        self._waiting = 0

    async def ask(self, execution: Execution, gate: str) -> Result | None:
        if self._waiting >= MOST_WAITING:
            return Result.put_off()
        async with AsyncExitStack() as exits:
            self._waiting += 1
            try:
                with execution.not_working():
                    await exits.enter_async_context(self._places.hold(execution.work.job.owner_id))
            finally:
                self._waiting -= 1
            return ending_for(gate, await self._processes.call(execution, gate, None))

    async def close(self) -> None:
        await self._processes.close()
