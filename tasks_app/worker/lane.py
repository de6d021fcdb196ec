"""A worker's capacity for one kind of run, so that a full lane never blocks another kind."""

import asyncio
import threading

from tasks_app.execution.database import StallWatch


class Lane:
    def __init__(self, kind: str, capacity: int) -> None:
        self.kind = kind
        self.capacity = capacity
        # A message may bring more runs than there is room for. They wait here, not yet started.
        self.places = asyncio.Semaphore(capacity)
        # Runs that wait for a provider or a budget may hold only some of the places.
        self.waiting_places = asyncio.Semaphore(capacity // 2)
        self.has_taken_a_message = False
        # A worker that cannot start runs must leave the queue to those that can.
        self.watches: list[StallWatch] = []
        self._received = 0
        self._changed = threading.Condition()

    async def take_place(self, seconds: float | None) -> bool:
        """False if none came free in time."""
        if not self.places.locked():
            return await self.places.acquire()
        try:
            async with asyncio.timeout(seconds):
                return await self.places.acquire()
        except TimeoutError:
            return False

    def is_holding(self) -> bool:
        """Whether runs are waiting for a place."""
        return self._received > self.capacity

    @property
    def room(self) -> int:
        return self.capacity - self._received

    def wait_for_room(self, seconds: float) -> bool:
        with self._changed:
            return self._changed.wait_for(self._takes_messages, seconds)

    def _takes_messages(self) -> bool:
        return self.room > 0 and not any(watch.is_stalled for watch in self.watches)

    def receive(self, runs: int) -> None:
        with self._changed:
            self._received += runs

    def leave(self) -> None:
        """For a run that had a place."""
        self.places.release()
        self.release()

    def release(self, runs: int = 1) -> None:
        with self._changed:
            self._received -= runs
            if self._received < self.capacity <= self._received + runs:
                self._changed.notify()
