"""The event loop's way to the database: a few threads, so that a thousand runs need few connections."""

import asyncio
import logging
import time
from bisect import bisect_left
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, NamedTuple, ParamSpec, TypeVar

from django.db import InterfaceError, OperationalError, connection

from horus.core.db.outages import is_outage, is_overload
from horus.core.text import one_line

logger = logging.getLogger(__name__)

PAUSE_SECONDS = 0.015
GATHER_SECONDS = 0.02
STALLED_SECONDS = 1
# A call that times out or exhausts the memory this often is taken to be the cause.
MAX_OVERLOADS = 5

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R")


class Database:
    def __init__(self, threads: int) -> None:
        self._threads = ThreadPoolExecutor(threads, thread_name_prefix="horus-database")

    async def once(self, function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        def call() -> R:
            try:
                return function(*args, **kwargs)
            except (OperationalError, InterfaceError):
                connection.close()
                raise

        return await asyncio.get_running_loop().run_in_executor(self._threads, call)

    async def call(self, function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        """Try until the database answers. A commit's answer can be lost, so a repeat must be harmless."""
        delay, overloads = 0.05, 0
        while True:
            try:
                return await self.once(function, *args, **kwargs)
            except Exception as error:
                overloads += is_overload(error)
                if not is_outage(error) or overloads == MAX_OVERLOADS:
                    raise
                logger.warning("The database is unavailable, trying again: %s", one_line(str(error)))
                await asyncio.sleep(delay)
                delay = min(delay * 2, 2)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)


class StallWatch:
    """Entered around one call of the database at a time. Any thread may ask whether it is stalled."""

    def __init__(self) -> None:
        self._began: float | None = None

    def __enter__(self) -> None:
        self._began = time.monotonic()

    def __exit__(self, *_: object) -> None:
        self._began = None

    @property
    def is_stalled(self) -> bool:
        began = self._began
        return began is not None and time.monotonic() > began + STALLED_SECONDS


class Batcher(Generic[T, R]):
    """Group commit: whatever arrives while one batch is being written becomes the next batch.

    A lone item goes at once, a herd goes in a few large statements, and nothing waits for a slow run.
    """

    def __init__(
        self, database: Database, write: Callable[[Sequence[T]], Sequence[R]], size: int = 1000
    ) -> None:
        self._database = database
        self._write = write
        self._size = size
        self._waiting: list[tuple[T, asyncio.Future[R]]] = []
        self._writer: asyncio.Task[None] | None = None
        self.watch = StallWatch()

    def submit(self, item: T) -> "asyncio.Future[R]":
        future: asyncio.Future[R] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, future))
        if self._writer is None:
            self._writer = asyncio.create_task(self._drain())
        return future

    async def _drain(self) -> None:
        while self._waiting:
            count = min(await self._due(), self._size)
            batch, self._waiting = self._waiting[:count], self._waiting[count:]
            with self.watch:
                await self._commit(batch)
        self._writer = None

    async def _due(self) -> int:
        """How many of the waiting items to write now."""
        return len(self._waiting)

    async def _commit(self, batch: list[tuple[T, "asyncio.Future[R]"]]) -> None:
        try:
            answers = await self._database.call(self._write, [item for item, _ in batch])
        except Exception as error:
            if len(batch) > 1:
                # Halve the batch until the item at fault stands alone, so that it harms no other.
                await self._commit(batch[: len(batch) // 2])
                await self._commit(batch[len(batch) // 2 :])
            elif not batch[0][1].done():
                batch[0][1].set_exception(error)
            return
        for (_, future), answer in zip(batch, answers, strict=True):
            if not future.done():
                future.set_result(answer)


class PausingBatcher(Batcher[T, R]):
    """Lets a moment pass before each write."""

    async def _due(self) -> int:
        await asyncio.sleep(PAUSE_SECONDS)
        return len(self._waiting)


class GatheringBatcher(Batcher[T, R]):
    """For items that come round again, as a lane's places do. A small batch costs as much as a full one.

    While more are on their way, it waits a moment for as many as it had in hand after its last write.
    """

    def __init__(
        self, database: Database, write: Callable[[Sequence[T]], Sequence[R]], has_more: Callable[[], bool]
    ) -> None:
        super().__init__(database, write)
        self._has_more = has_more
        self._expected = 0
        self._gathered = asyncio.Event()

    def submit(self, item: T) -> "asyncio.Future[R]":
        future = super().submit(item)
        if self._is_complete():
            self._gathered.set()
        return future

    def _is_complete(self) -> bool:
        return len(self._waiting) >= self._expected or not self._has_more()

    async def _due(self) -> int:
        if not self._is_complete():
            self._gathered.clear()
            timer = asyncio.get_running_loop().call_later(GATHER_SECONDS, self._gathered.set)
            await self._gathered.wait()
            timer.cancel()
        return len(self._waiting)

    async def _commit(self, batch: list[tuple[T, "asyncio.Future[R]"]]) -> None:
        await super()._commit(batch)
        self._expected = len(batch) + len(self._waiting)


class Rush(NamedTuple):
    """This many items in this time are a rush, during which an item waits this long at most."""

    items: int
    seconds: float
    longest_wait_seconds: float


class DeferringBatcher(Batcher[T, R]):
    """During a rush it writes each item a little later, and leaves the processor to what causes them."""

    def __init__(self, database: Database, write: Callable[[Sequence[T]], Sequence[R]], rush: Rush) -> None:
        super().__init__(database, write)
        self._rush = rush
        # Of every waiting item, and of enough earlier ones to tell a rush.
        self._arrivals: list[float] = []

    def submit(self, item: T) -> "asyncio.Future[R]":
        self._arrivals.append(time.monotonic())
        return super().submit(item)

    async def _due(self) -> int:
        items, seconds, longest_wait = self._rush
        del self._arrivals[: -len(self._waiting) - items]
        while len(self._arrivals) > items and self._arrivals[-items] > time.monotonic() - seconds:
            waited = self._arrivals[-len(self._waiting) :]
            if waited[0] < (cutoff := time.monotonic() - longest_wait):
                return bisect_left(waited, cutoff + seconds)
            await asyncio.sleep(0.05)
        return len(self._waiting)
