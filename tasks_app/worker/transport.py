"""The embedded broker: kombu's in-memory transport, woken by each message instead of polled."""

import threading
from queue import Empty
from typing import Any

from kombu.transport import memory

_published = threading.Condition()


class Channel(memory.Channel):
    def _put(self, queue: str, message: Any, **options: Any) -> None:
        with _published:
            super()._put(queue, message, **options)
            _published.notify_all()


class Transport(memory.Transport):
    Channel = Channel

    def drain_events(self: Any, connection: Any, timeout: float | None = None, **options: Any) -> None:
        def delivered() -> bool:
            try:
                self.cycle.get(self._deliver)
            except Empty:
                return False
            return True

        with _published:
            if not _published.wait_for(delivered, timeout):
                raise TimeoutError
