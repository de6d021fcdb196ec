"""Caps a worker's concurrent requests to one host and port."""

import asyncio
from collections import deque

from django.conf import settings

# A run that has waited this long gives its place in the lane to runs for other hosts, and is queued again.
PATIENCE_SECONDS = 2


class Host:
    """A semaphore whose waiters give up. One timer serves them all, as most of a herd waits briefly."""

    def __init__(self) -> None:
        self.taken = 0
        self._waiters: deque[tuple[float, asyncio.Future[bool]]] = deque()
        self._timer: asyncio.TimerHandle | None = None

    def wait(self) -> "asyncio.Future[bool]":
        loop = asyncio.get_running_loop()
        self._waiters.append((loop.time() + PATIENCE_SECONDS, turn := loop.create_future()))
        self._timer = self._timer or loop.call_later(PATIENCE_SECONDS, self._turn_away)
        return turn

    def pass_on(self) -> None:
        while self._waiters:
            if not (turn := self._waiters.popleft()[1]).done():
                turn.set_result(True)
                return
        self.taken -= 1

    def _turn_away(self) -> None:
        loop = asyncio.get_running_loop()
        while self._waiters and self._waiters[0][0] <= loop.time():
            if not (turn := self._waiters.popleft()[1]).done():
                turn.set_result(False)
        self._timer = loop.call_at(self._waiters[0][0], self._turn_away) if self._waiters else None


class Hosts:
    def __init__(self) -> None:
        self._hosts: dict[str, Host] = {}
        self._cap: int = settings.HORUS_HOST_CONCURRENCY

    async def enter(self, name: str) -> bool:
        """Take a place, to be given back with `leave`. False if none came free in time."""
        host = self._hosts.get(name) or self._hosts.setdefault(name, Host())
        if host.taken < self._cap:
            host.taken += 1
            return True
        turn = host.wait()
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
