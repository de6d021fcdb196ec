"""Where a worker's children come from: a fork server for each interpreter, and spares made ahead of need."""

import asyncio
import logging
from collections.abc import Coroutine
from typing import Any, TypeVar

from tasks_app.targets.handler import interpreters
from tasks_app.targets.handler.child_process import Child
from tasks_app.targets.handler.forking import ForkServer
from tasks_app.targets.handler.interpreters import Crashed, Interpreter

logger = logging.getLogger(__name__)

T = TypeVar("T")


class Launcher:
    def __init__(self, interpreter: Interpreter) -> None:
        self._interpreter = interpreter
        self._server: ForkServer | None = None
        self._starting: asyncio.Task[None] | None = None
        self._is_forkable = True
        self._spares: list[Child] = []
        self._tasks: set[asyncio.Task[Any]] = set()

    def prepare(self, children: int) -> None:
        """Have so many ready, without waiting for them."""
        self._in_background(self._prepare(children))

    async def child(self) -> Child:
        """One that is ready and has run nothing. Raises Crashed."""
        while not (spare := await take_alive(self._spares)):
            # A run that is stopped meanwhile leaves its child to the next.
            await asyncio.shield(self._in_background(self._add_spare()))
        return spare

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await asyncio.gather(*(spare.kill() for spare in self._spares))
        if self._server:
            await self._server.close()

    async def _prepare(self, children: int) -> None:
        try:
            await self._add_spare()
            # Where each imports the modules by itself, they would slow down the worker's first runs.
            for _ in range(children - 1 if self._is_forkable else 0):
                await self._add_spare()
        except Crashed as crash:
            logger.error("No process for handlers could be started. %s", crash)

    async def _add_spare(self) -> None:
        if self._is_forkable and not (self._server and self._server.is_alive):
            if self._starting is None or self._starting.done():
                self._starting = self._in_background(self._start_server())
            await self._starting
        if self._server:
            self._spares.append(Child(*await self._server.fork()))
        else:
            self._spares.append(await Child.spawn(self._interpreter))

    async def _start_server(self) -> None:
        if ended := self._server:
            logger.warning("The process that handlers are forked from has ended, and is started again.")
            self._server = None
            await ended.close()
        started = await self._interpreter.start("fork")
        if reason := started.reply.get("unforkable"):
            logger.info("Each handler's process imports the modules by itself, because %s.", reason)
            self._is_forkable = False
            await started.kill()
        else:
            self._server = ForkServer(started)

    def _in_background(self, work: Coroutine[Any, Any, T]) -> "asyncio.Task[T]":
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task


# A worker is one event loop. Its handlers, gates and tools share the launchers.
_launchers: dict[asyncio.AbstractEventLoop, dict[bool, Launcher]] = {}


def launcher_of(interpreter: Interpreter) -> Launcher:
    launchers = _launchers.setdefault(asyncio.get_running_loop(), {})
    if interpreter.is_projects not in launchers:
        launchers[interpreter.is_projects] = Launcher(interpreter)
    return launchers[interpreter.is_projects]


async def prepare(children: int) -> None:
    launcher_of(interpreters.for_users_code()).prepare(children)


async def close() -> None:
    for launcher in _launchers.pop(asyncio.get_running_loop(), {}).values():
        await launcher.close()


async def take_alive(children: list[Child]) -> Child | None:
    while children:
        child = children.pop()
        if child.is_alive:
            return child
        await child.kill()
    return None
