"""Caps a worker's concurrent requests to one host and port."""

import asyncio
from collections import Counter

from django.conf import settings

# A run that has waited this long gives its place in the lane to runs for other hosts, and is queued again.
PATIENCE_SECONDS = 2


class Hosts:
    def __init__(self) -> None:
        self._places: dict[str, asyncio.Semaphore] = {}
        self._users: Counter[str] = Counter()

    def is_full(self, host: str) -> bool:
        return host in self._places and self._places[host].locked()

    async def enter(self, host: str) -> bool:
        """Take a place, to be given back with `leave`. False if none came free in time."""
        if host not in self._places:
            self._places[host] = asyncio.Semaphore(settings.HORUS_HOST_CONCURRENCY)
        self._users[host] += 1
        entered = False
        try:
            if self.is_full(host):
                async with asyncio.timeout(PATIENCE_SECONDS):
                    entered = await self._places[host].acquire()
            else:
                entered = await self._places[host].acquire()
        except TimeoutError:
            pass
        finally:
            if not entered:
                self._forget(host)
        return entered

    def leave(self, host: str) -> None:
        self._places[host].release()
        self._forget(host)

    def _forget(self, host: str) -> None:
        self._users[host] -= 1
        if not self._users[host]:
            del self._users[host], self._places[host]
