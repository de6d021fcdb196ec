"""Caps a worker's concurrent requests to one host and port."""

import asyncio
import heapq
from typing import NamedTuple

from django.conf import settings

from tasks_app.lifecycle.work import Work

# A run that has waited this long gives its place in the lane to runs for other hosts, and is queued again.
PATIENCE_SECONDS = 2


class Waiter(NamedTuple):
    # Run ids sort by age, so one that comes back after being put off goes ahead of younger runs.
    age: int
    until: float
    turn: "asyncio.Future[bool]"


class Host:
    """A semaphore that serves owners in turn, and whose waiters give up. One timer serves them all."""

    def __init__(self) -> None:
        self.taken = 0
        self._lines: dict[int, list[Waiter]] = {}
        self._timer: asyncio.TimerHandle | None = None

    def wait(self, work: Work) -> "asyncio.Future[bool]":
        loop = asyncio.get_running_loop()
        waiter = Waiter(work.run_id.int, loop.time() + PATIENCE_SECONDS, loop.create_future())
        heapq.heappush(self._lines.setdefault(work.job.owner_id, []), waiter)
        self._timer = self._timer or loop.call_later(PATIENCE_SECONDS, self._turn_away)
        return waiter.turn

    def pass_on(self) -> None:
        while self._lines:
            line = self._lines.pop(owner := next(iter(self._lines)))
            turn = heapq.heappop(line).turn
            if line:
                self._lines[owner] = line
            if not turn.done():
                turn.set_result(True)
                return
        self.taken -= 1

    def _turn_away(self) -> None:
        """Each owner's oldest run stays, or a slow host could starve it for ever."""
        loop = asyncio.get_running_loop()
        for line in self._lines.values():
            oldest, *others = sorted(line)
            for waiter in others:
                if waiter.until <= loop.time() and not waiter.turn.done():
                    waiter.turn.set_result(False)
            line[:] = [waiter for waiter in (oldest, *others) if not waiter.turn.done()]
        self._lines = {owner: line for owner, line in self._lines.items() if line}
        self._timer = loop.call_later(PATIENCE_SECONDS / 10, self._turn_away) if self._lines else None


class Hosts:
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
        host.pass_on()
        if not host.taken:
            del self._hosts[name]
