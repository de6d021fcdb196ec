"""Runs an agent's turn."""

from tasks_app.executors.base import Execution
from tasks_app.work import Result


class AgentExecutor:
    async def execute(self, execution: Execution) -> Result:
        raise NotImplementedError

    async def close(self) -> None:
        pass
