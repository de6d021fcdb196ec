"""Caps a worker's concurrent requests to one host and port."""

import asyncio
from collections import deque

from django.conf import settings

# A run that has waited this long gives its place in the lane to runs for other hosts, and is queued again.
PATIENCE_SECONDS = 2


class Host:
    """A semaphore that serves owners in turn, and whose waiters give up. One timer serves them all."""

    def __init__(self) -> None:
        self.taken = 0
        self._lines: dict[int, deque[tuple[float, asyncio.Future[bool]]]] = {}
        self._timer: asyncio.TimerHandle | None = None

    def wait(self, owner: int) -> "asyncio.Future[bool]":
        loop = asyncio.get_running_loop()
        turn = loop.create_future()
        self._lines.setdefault(owner, deque()).append((loop.time() + PATIENCE_SECONDS, turn))
        self._timer = self._timer or loop.call_later(PATIENCE_SECONDS, self._turn_away)
        return turn

    def pass_on(self) -> None:
        while self._lines:
            line = self._lines.pop(owner := next(iter(self._lines)))
            _, turn = line.popleft()
            if line:
                self._lines[owner] = line
            if not turn.done():
                turn.set_result(True)
                return
        self.taken -= 1

    def _turn_away(self) -> None:
        loop = asyncio.get_running_loop()
        for line in self._lines.values():
            while line and line[0][0] <= loop.time():
                if not (turn := line.popleft()[1]).done():
                    turn.set_result(False)
        self._lines = {owner: line for owner, line in self._lines.items() if line}
        self._timer = loop.call_later(PATIENCE_SECONDS / 10, self._turn_away) if self._lines else None


class Hosts:
    def __init__(self) -> None:
        self._hosts: dict[str, Host] = {}

    async def enter(self, name: str, owner: int) -> bool:
        """Take a place, to be given back with `leave`. False if none came free in time."""
        host = self._hosts.get(name) or self._hosts.setdefault(name, Host())
        if host.taken < settings.HORUS_HOST_CONCURRENCY:
            host.taken += 1
            return True
        turn = host.wait(owner)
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
