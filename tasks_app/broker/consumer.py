"""The Celery side of a worker: one intake for each kind's queue, and the task that they all feed.

Celery's own consumer has one prefetch limit for all queues, so hanging agents could fill it and starve
callbacks. Here each queue is read by its own thread, and only while its lane has room. Messages need no
acknowledgement, because dispatch sends again whatever was lost.
"""

import contextlib
import logging
import os
import threading
import time
from collections.abc import Callable
from typing import Any, ClassVar
from uuid import UUID

from celery import Celery, shared_task
from celery.worker import state
from celery.worker.consumer import Consumer as CeleryConsumer
from django.conf import settings
from kombu import Message

from horus.core.db.outages import log_failure
from horus.core.process_tuning import allow_open_files, freeze_gc
from tasks_app.broker.dispatch import BOOKING_TASK_NAME, TASK_NAME
from tasks_app.models import Kind
from tasks_app.worker.bookings import BOOKING_QUEUE
from tasks_app.worker.lane import Lane
from tasks_app.worker.runner import Runner

logger = logging.getLogger(__name__)

SILENCE_SECONDS = 15
EXIT_SECONDS = 8


@shared_task(name=TASK_NAME, bind=True, ignore_result=True)
def perform(task: Any, run_ids: list[str]) -> None:
    Consumer.runner.perform(task.request.delivery_info["routing_key"], [UUID(run_id) for run_id in run_ids])


def configure(worker: Any) -> None:
    """Size a Celery worker before it builds its pool. Its concurrency, if given, applies to each target."""
    chosen = worker.options.get("concurrency")
    # Callbacks and their bookings go together.
    queues = worker.app.amqp.queues.consume_from
    kinds = [Kind.HTTP.value if queue == BOOKING_QUEUE else queue for queue in queues]
    worker.capacities = {kind: int(chosen or settings.HORUS_CONCURRENCY[kind]) for kind in kinds}
    # A deployment whose workers each name their queues must not be left with none for events.
    if Kind.HTTP in kinds or Kind.EVENT in kinds:
        # A subscription's share is reckoned from the setting, and would fill a smaller lane.
        worker.capacities[Kind.EVENT.value] = settings.HORUS_CONCURRENCY[Kind.EVENT]
    # Threads start only when needed. One outlives its place in the lane while its results are stored.
    worker.concurrency = 2 * sum(worker.capacities.values())
    worker.pool_cls = "threads"
    worker.use_eventloop = False
    # Every callback in flight holds a socket, and the usual soft limit is 1,024 or less.
    allow_open_files(worker.concurrency + 8192)


class Consumer(CeleryConsumer):
    runner: ClassVar[Runner]
    connection = event_dispatcher = task_consumer = qos = None

    class Blueprint(CeleryConsumer.Blueprint):  # type: ignore[misc, valid-type]
        # No gossip, events or remote control: heartbeats and cancellation go through the database.
        default_steps: ClassVar[list[str]] = []

    def start(self: Any) -> None:
        runner = Consumer.runner = Runner(self.controller.capacities)
        runner.open()
        if settings.HORUS_TASK_MODULES:
            runner.start_children()
        freeze_gc()
        self.update_strategies()
        stopping = threading.Event()
        lanes = [*runner.lanes.values(), *([runner.bookings.held] if runner.bookings else [])]
        intakes = [Intake(self.app, lane, self.create_task_handler(), stopping) for lane in lanes]
        for intake in intakes:
            intake.start()
        self.on_ready()
        logger.info(
            "Worker ready: %s.", ", ".join(f"{n} {kind}" for kind, n in self.controller.capacities.items())
        )
        try:
            while True:
                state.maybe_shutdown()
                stopping.wait(0.1)
        finally:
            stopping.set()
            runner.refuse_new_work()
            deadline = time.monotonic() + settings.HORUS_SHUTDOWN_SECONDS
            for intake in intakes:
                intake.join(timeout=2)
            runner.close(grace_seconds=max(deadline - time.monotonic(), 0))
            # Python waits at exit for threads that nothing can stop, such as one stuck in a user's tool.
            last_resort = threading.Timer(EXIT_SECONDS, os._exit, [0])
            last_resort.daemon = True
            last_resort.start()


class Intake(threading.Thread):
    def __init__(
        self, app: Celery, lane: Lane, to_pool: Callable[[Message], None], stopping: threading.Event
    ) -> None:
        super().__init__(name=f"horus-intake-{lane.kind}", daemon=True)
        self._app = app
        self._lane = lane
        self._to_pool = to_pool
        self._stopping = stopping

    def run(self) -> None:
        while not self._stopping.is_set():
            connection = self._app.connection_for_read()
            try:
                self._consume(connection)
                connection.release()
            except Exception as error:
                log_failure(logger, f"Reading the queue {self._lane.kind} failed", error)
                with contextlib.suppress(Exception):
                    connection.collect()
                self._stopping.wait(1)

    def _consume(self, connection: Any) -> None:
        queue = self._app.amqp.queues[self._lane.kind]
        connection.Consumer([queue], on_message=self._receive, no_ack=True, accept=["json"]).consume()
        # An empty queue and a stalled connection sound alike, so a long silence ends the connection.
        heard_at = time.monotonic()
        while not self._stopping.is_set() and time.monotonic() < heard_at + SILENCE_SECONDS:
            if self._lane.wait_for_room(0.5):
                with contextlib.suppress(TimeoutError):
                    connection.drain_events(timeout=0.5)
                    heard_at = time.monotonic()

    def _receive(self, message: Any) -> None:
        expected = BOOKING_TASK_NAME if self._lane.kind == BOOKING_QUEUE else TASK_NAME
        if message.headers.get("task") != expected:
            logger.warning("Dropped a message in the queue %s that is not Horus's.", self._lane.kind)
            return
        (ids, *_), _, _ = message.decode()
        self._lane.receive(len(ids))
        self._to_pool(message)
