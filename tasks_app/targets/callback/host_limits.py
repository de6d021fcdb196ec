"""Caps a worker's concurrent requests to one host and port."""

import asyncio
import heapq
from typing import NamedTuple

from django.conf import settings

from tasks_app.lifecycle.work import Work

# A run that has waited this long gives its place in the lane to runs for other hosts, and is queued again.
MAX_WAIT_SECONDS = 2


class Waiter(NamedTuple):
    # Run ids sort by age, so one that comes back after being put off goes ahead of younger runs.
    age: int
    until: float
    turn: "asyncio.Future[bool]"


class Host:
    """A semaphore that serves owners in turn, and whose waiters give up. One timer serves them all."""

    def __init__(self) -> None:
        self.taken = 0
        self._queues: dict[int, list[Waiter]] = {}
        self._timer: asyncio.TimerHandle | None = None

    def wait(self, work: Work) -> "asyncio.Future[bool]":
        loop = asyncio.get_running_loop()
        waiter = Waiter(work.run_id.int, loop.time() + MAX_WAIT_SECONDS, loop.create_future())
        heapq.heappush(self._queues.setdefault(work.job.owner_id, []), waiter)
        self._timer = self._timer or loop.call_later(MAX_WAIT_SECONDS, self._expire_waiters)
        return waiter.turn

    def release(self) -> None:
        while self._queues:
            queue = self._queues.pop(owner := next(iter(self._queues)))
            turn = heapq.heappop(queue).turn
            if queue:
                self._queues[owner] = queue
            if not turn.done():
                turn.set_result(True)
                return
        self.taken -= 1

    def _expire_waiters(self) -> None:
        """Each owner's oldest run stays, or a slow host could starve it for ever."""
        loop = asyncio.get_running_loop()
        for queue in self._queues.values():
            oldest, *others = sorted(queue)
            for waiter in others:
                if waiter.until <= loop.time() and not waiter.turn.done():
                    waiter.turn.set_result(False)
            queue[:] = [waiter for waiter in (oldest, *others) if not waiter.turn.done()]
        self._queues = {owner: queue for owner, queue in self._queues.items() if queue}
        self._timer = loop.call_later(MAX_WAIT_SECONDS / 10, self._expire_waiters) if self._queues else None


class HostLimits:
    def __init__(self) -> None:
        self._hosts: dict[str, Host] = {}

    async def enter(self, name: str, work: Work) -> bool:
        """Take a place, to be given back with `leave`. False if none came free in time."""
        host = self._hosts.get(name) or self._hosts.setdefault(name, Host())
        if host.taken < settings.HORUS_HOST_CONCURRENCY:
            host.taken += 1
            return True
        turn = host.wait(work)
        try:
            return await turn
        except asyncio.CancelledError:
            # It may have been handed a place just as it was stopped.
            if turn.done() and not turn.cancelled() and turn.result():
                self.leave(name)
            raise

    def leave(self, name: str) -> None:
        host = self._hosts[name]
        host.release()
        if not host.taken:
            del self._hosts[name]
