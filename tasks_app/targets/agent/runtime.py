"""What all the agent runs of a worker share."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from django.conf import settings

from horus.core.outbound.client import Client
from tasks_app.execution.base import Execution
from tasks_app.targets.agent.providers.clients import Providers
from tasks_app.targets.handler.executor import HandlerExecutor


class AgentRuntime:
    def __init__(self) -> None:
        self.providers = Providers()
        self.client = Client()
        self._children = HandlerExecutor()
        self._places = asyncio.Semaphore(settings.HORUS_CONCURRENCY["task"])

    @asynccontextmanager
    async def child(self, execution: Execution) -> AsyncIterator[HandlerExecutor]:
        """For gates and Python tools. Like handlers they run in processes, which a timeout can kill."""
        with execution.not_working():
            await self._places.acquire()
        try:
            yield self._children
        finally:
            self._places.release()

    async def close(self) -> None:
        await asyncio.gather(self.providers.close(), self.client.close(), self._children.close())
