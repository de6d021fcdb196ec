"""Runs an agent's turn. pydantic-ai takes seconds to import, so it loads with a worker's first agent run."""

import asyncio
from importlib import import_module
from typing import TYPE_CHECKING

from tasks_app.execution.base import Execution
from tasks_app.lifecycle.work import Result

if TYPE_CHECKING:
    from tasks_app.targets.agent.runtime import AgentRuntime


class AgentExecutor:
    def __init__(self) -> None:
        self._loading: asyncio.Task[object] | None = None
        self._runtime: AgentRuntime | None = None

    async def execute(self, execution: Execution) -> Result:
        if self._runtime is None:
            self._loading = self._loading or asyncio.create_task(
                asyncio.to_thread(import_module, "tasks_app.targets.agent.loop.turn")
            )
            with execution.not_working():
                await asyncio.shield(self._loading)
        from tasks_app.targets.agent import runtime
        from tasks_app.targets.agent.loop import turn

        self._runtime = self._runtime or runtime.AgentRuntime()
        execution.has_begun = True
        return await turn.take(execution, self._runtime)

    async def close(self) -> None:
        if self._runtime is not None:
            await self._runtime.close()
