"""A worker's scarce places, such as the processes for Python tools, which owners get in turn."""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class Places:
    """A semaphore. A freed place goes to the owner who holds fewest, and among equals to each in turn."""

    def __init__(self, count: int) -> None:
        self._free = count
        self._held: Counter[int] = Counter()
        self._waiting: dict[int, deque[asyncio.Future[None]]] = {}

    @asynccontextmanager
    async def hold(self, owner_id: int) -> AsyncIterator[None]:
        turn = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(owner_id, deque()).append(turn)
        self._hand_out()
        try:
            await turn
            yield
        finally:
            # A waiter may be handed its place just as it is stopped.
            if not turn.cancelled():
                self._free += 1
                self._held -= Counter([owner_id])
                self._hand_out()

    def _hand_out(self) -> None:
        while self._free and self._waiting:
            owner_id = min(self._waiting, key=self._held.__getitem__)
            queue = self._waiting.pop(owner_id)
            turn = queue.popleft()
            if queue:
                self._waiting[owner_id] = queue
            if not turn.cancelled():
                self._free -= 1
                self._held[owner_id] += 1
                turn.set_result(None)
