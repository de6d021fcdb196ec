"""Web, beat and worker as threads, so that a process can run one of them or all three."""

import logging
import signal
import socket
import threading
from collections.abc import Callable, Sequence
from typing import Any

from django.core.management import CommandError
from django.db import connection

from horus.core import sentry
from horus.core.redis import wake_beat_now

logger = logging.getLogger(__name__)


class Service(threading.Thread):
    def __init__(self, name: str, serve: Callable[[], object], ask_to_stop: Callable[[], object]) -> None:
        super().__init__(name=name, target=serve, daemon=True)
        self.ask_to_stop = ask_to_stop

    def run(self) -> None:
        try:
            super().run()
        except Exception:
            logger.exception("The %s failed.", self.name)


def web(listener: socket.socket) -> Service:
    from horus_server.processes.web import server

    uvicorn = server()
    return Service("web", lambda: uvicorn.run([listener]), lambda: setattr(uvicorn, "should_exit", True))


def beat() -> Service:
    from celery.beat import Service as Beat

    from horus_server.processes.celery_app import app

    service = Beat(app, scheduler_cls=app.conf.beat_scheduler)

    def stop() -> None:
        service.stop()
        wake_beat_now()

    return Service("beat", service.start, stop)


def worker(queues: Sequence[str] | None = None, concurrency: int | None = None) -> Service:
    from celery.worker import state

    from horus_server.processes.celery_app import app

    controller: Any = app.WorkController(queues=queues, concurrency=concurrency)
    return Service("worker", controller.start, lambda: setattr(state, "should_stop", 0))


def run(*services: Service) -> None:
    """Run until SIGTERM or Ctrl-C, then stop the services in order. A second signal ends the process."""
    sentry.start()
    stopping = threading.Event()

    def on_signal(number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        stopping.set()

    signal.signal(signal.SIGTERM, on_signal)
    signal.signal(signal.SIGINT, on_signal)
    connection.close()
    for service in services:
        service.start()
    failed: list[str] = []
    while not failed and not stopping.wait(0.5):
        failed = [service.name for service in services if not service.is_alive()]
    logger.info("Stopping.")
    for service in services:
        service.ask_to_stop()
        service.join()
    if failed:
        raise CommandError(f"The {failed[0]} stopped unexpectedly.")
