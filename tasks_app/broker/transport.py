"""The embedded broker: kombu's in-memory transport, woken by each message instead of polled."""

import threading
from typing import Any

from kombu.transport import memory

_published = threading.Condition()


class Channel(memory.Channel):
    def basic_publish(self, *arguments: Any, **options: Any) -> None:
        with _published:
            super().basic_publish(*arguments, **options)
            _published.notify_all()


class Transport(memory.Transport):
    Channel = Channel

    def drain_events(self, connection: Any, timeout: float | None = None, **options: Any) -> None:
        drain = super().drain_events

        def delivered() -> bool:
            try:
                drain(connection, timeout=0)
            except TimeoutError:
                return False
            return True

        with _published:
            if not _published.wait_for(delivered, timeout):
                raise TimeoutError
