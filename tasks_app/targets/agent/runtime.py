"""What all the agent runs of a worker share."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from django.conf import settings

from horus.core.outbound.client import Client
from tasks_app.execution.base import Execution
from tasks_app.execution.places import Places
from tasks_app.model_calls.providers.clients import Providers
from tasks_app.targets.agent.web.readers import Readers
from tasks_app.targets.handler.processes import HandlerProcesses


class AgentRuntime:
    def __init__(self) -> None:
        self.providers = Providers()
        self.client = Client()
        self.readers = Readers()
        # Each has one process at most, so that whoever holds it can count on the one that it has booted.
        self._free: list[HandlerProcesses] = []
        self._places = Places(settings.HORUS_CONCURRENCY["task"])

    @asynccontextmanager
    async def child(self, execution: Execution) -> AsyncIterator[HandlerProcesses]:
        """For gates and Python tools. Like handlers they run in processes, which a timeout can kill."""
        async with AsyncExitStack() as exits:
            with execution.between_steps(), execution.not_working():
                await exits.enter_async_context(self._places.hold(execution.work.job.owner_id))
            child = self._free.pop() if self._free else HandlerProcesses()
            exits.callback(self._free.append, child)
            yield child

    async def close(self) -> None:
        await asyncio.gather(
            self.providers.close(),
            self.client.close(),
            self.readers.close(),
            *(each.close() for each in self._free),
        )
