"""Caps a worker's concurrent requests to one host and port.

A TLS handshake costs as much as ten requests. So such a host begins with one place, and gains others only
gradually. Meanwhile its requests follow each other on the connections that are open.
"""

import asyncio
import heapq
import time
from collections.abc import Callable
from itertools import cycle, islice
from operator import attrgetter
from typing import NamedTuple

from django.conf import settings

from tasks_app.lifecycle.work import Work

# A run that has waited this long gives its place in the lane to runs for other hosts, and is queued again.
MAX_WAIT_SECONDS = 2
# It waits this much longer for a host that is still gaining places, and so may soon serve it.
GROWING_WAIT_SECONDS = 3
# How many places all hosts together gain, and the seconds until the next. A worker whose timer rings late is
# busy, and more connections would only slow it down.
WHILE_IDLE, WHILE_BUSY = (8, 0.01), (1, 0.05)
LATE_SECONDS = 0.001
# Handshakes keep a host from growing for this long at most, since one may hang.
HANDSHAKE_SECONDS = 1


class Waiter(NamedTuple):
    # Run ids sort by age, so one that comes back after being put off goes ahead of younger runs.
    age: int
    until: float
    turn: "asyncio.Future[bool]"


class Host:
    """A semaphore that serves owners in turn, and whose waiters give up. One timer serves them all."""

    def __init__(self, places: int) -> None:
        self.places = places
        self.taken = 0
        self._grown_at = time.monotonic()
        self._queues: dict[int, list[Waiter]] = {}
        self._timer: asyncio.TimerHandle | None = None

    def wait(self, work: Work) -> "asyncio.Future[bool]":
        loop = asyncio.get_running_loop()
        waiter = Waiter(work.run_id.int, loop.time() + MAX_WAIT_SECONDS, loop.create_future())
        heapq.heappush(self._queues.setdefault(work.job.owner_id, []), waiter)
        self._timer = self._timer or loop.call_later(MAX_WAIT_SECONDS, self._expire_waiters)
        return waiter.turn

    @property
    def need(self) -> float:
        """For another place: how many wait for each that it has."""
        return sum(map(len, self._queues.values())) / self.places if self._may_grow else 0

    @property
    def _may_grow(self) -> bool:
        return bool(self.places < settings.HORUS_HOST_CONCURRENCY)

    def is_catching_up(self, connecting: int) -> bool:
        """More handshakes would only add to the load of a host that is slow to finish those it has."""
        return 2 * connecting >= self.places and time.monotonic() < self._grown_at + HANDSHAKE_SECONDS

    def add_place(self) -> None:
        self._grown_at = time.monotonic()
        self.places += 1
        self.taken += 1
        self.release()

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
        overdue = loop.time() - (GROWING_WAIT_SECONDS if self._may_grow else 0)
        for queue in self._queues.values():
            oldest, *others = sorted(queue)
            for waiter in others:
                if waiter.until <= overdue and not waiter.turn.done():
                    waiter.turn.set_result(False)
            queue[:] = [waiter for waiter in (oldest, *others) if not waiter.turn.done()]
        self._queues = {owner: queue for owner, queue in self._queues.items() if queue}
        self._timer = loop.call_later(MAX_WAIT_SECONDS / 10, self._expire_waiters) if self._queues else None


class HostLimits:
    def __init__(self, connecting: Callable[[str], int] = lambda host: 0) -> None:
        self._connecting = connecting
        self._hosts: dict[str, Host] = {}
        self._timer: asyncio.TimerHandle | None = None

    async def enter(self, name: str, work: Work, *, is_tls: bool = False) -> bool:
        """Take a place, to be given back with `leave`. False if none came free in time."""
        if (host := self._hosts.get(name)) is None:
            host = self._hosts[name] = Host(1 if is_tls else settings.HORUS_HOST_CONCURRENCY)
        if host.taken < host.places:
            host.taken += 1
            return True
        turn = host.wait(work)
        if self._timer is None and host.need:
            self._add_places_in(WHILE_IDLE[1])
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

    def _add_places_in(self, seconds: float) -> None:
        loop = asyncio.get_running_loop()
        self._timer = loop.call_later(seconds, self._add_places, time.monotonic() + seconds)

    def _add_places(self, due: float) -> None:
        self._timer = None
        count, seconds = WHILE_BUSY if time.monotonic() > due + LATE_SECONDS else WHILE_IDLE
        if not (needy := {name: host for name, host in self._hosts.items() if host.need}):
            return
        ready = [host for name, host in needy.items() if not host.is_catching_up(self._connecting(name))]
        neediest = heapq.nlargest(count, ready, key=attrgetter("need"))
        for host in islice(cycle(neediest), count):
            if host.need:
                host.add_place()
        self._add_places_in(seconds)
