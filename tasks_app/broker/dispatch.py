"""Beat's second duty: publishing due runs, owners in turn, and only while their kind's queue is short.

That one rule gives fairness, a bounded broker, and recovery: a run that was sent and is still queued
while its queue is empty has been lost, and is sent again.
"""

import logging
import math
import time
from collections import defaultdict, deque
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from celery import Celery
from django.conf import settings
from kombu import Connection

from horus.core import redis
from tasks_app.lifecycle import caps, staging
from tasks_app.model_calls.recall import recall_parked
from tasks_app.models import Kind
from tasks_app.worker.bookings import BOOKING_QUEUE

logger = logging.getLogger(__name__)

TASK_NAME = "horus.perform"
BOOKING_TASK_NAME = "horus.book"
LOST_AFTER = timedelta(seconds=10)
RECOVERY_INTERVAL_SECONDS = 2
RECALL_INTERVAL_SECONDS = 0.5
# A message that grows holds what a worker has lately taken in this time, and the queue then has fewer.
PACE = timedelta(seconds=0.25)
FEWEST_MESSAGES = 3
_BROKER_MARK = "horus:broker-remembers"


class Dispatcher:
    def __init__(
        self,
        app: Celery,
        batch_sizes: Mapping[str, tuple[int, int]],
        largest_batches: Mapping[str, int] | None = None,
    ) -> None:
        self.workers = 1
        self._app = app
        self._batch_sizes = batch_sizes
        self._largest_batches = largest_batches or {}
        self._sent: dict[str, deque[tuple[datetime, int]]] = defaultdict(deque)
        self._connection: Connection | None = None
        self._last_owner: dict[str, int] = defaultdict(int)
        self._recovered_at = 0.0
        self._recalled_at = 0.0

    def dispatch(self, now: datetime) -> datetime | None:
        """Publish what there is room for. Returns when there may be more to publish."""
        backlog = staging.backlog()
        moved = backlog.first_sent_at is not None and self._recover(backlog.first_sent_at, now)
        if backlog.next_due_at and backlog.next_due_at <= now:
            staging.make_ready(now)
            moved = True
        if backlog.any_capped:
            caps.release(now)
            moved = True
        if backlog.any_parked and time.monotonic() >= self._recalled_at + RECALL_INTERVAL_SECONDS:
            self._recalled_at = time.monotonic()
            recall_parked(now)
            moved = True
        if moved:
            backlog = staging.backlog()
        for kind in backlog.ready_kinds:
            self._fill(Kind(kind), now)
        if backlog.any_parked:
            recall_at = now + timedelta(seconds=RECALL_INTERVAL_SECONDS)
            return min(recall_at, backlog.next_due_at or recall_at)
        return backlog.next_due_at

    def _fill(self, kind: Kind, now: datetime) -> None:
        size, messages_per_worker = self._sizes(kind, now)
        room = (messages_per_worker * self.workers - self._length(kind)) * size
        while room > 0:
            after = self._last_owner[kind]
            taken = staging.take_ready(kind, room, after, now)
            self._publish(kind, [run for run, _ in taken], size)
            self._sent[kind].append((now, len(taken)))
            room -= math.ceil(len(taken) / size) * size
            self._last_owner[kind] = max((owner for _, owner in taken), default=0)
            if not taken and not after:
                break

    def _sizes(self, kind: Kind, now: datetime) -> tuple[int, int]:
        """Slow runs go one by one, so that each goes to a worker with room. Quick ones share the cost."""
        size, messages = self._batch_sizes[kind]
        sent = self._sent[kind]
        while sent and not now - PACE < sent[0][0] <= now:
            sent.popleft()
        grown = min(sum(count for _, count in sent) // self.workers, self._largest_batches.get(kind, size))
        return (grown, max(size * messages // grown, FEWEST_MESSAGES)) if grown > size else (size, messages)

    def _publish(self, kind: Kind, run_ids: list[UUID], size: int) -> None:
        for first in range(0, len(run_ids), size):
            self._send(TASK_NAME, kind.value, run_ids[first : first + size])

    def book(self, job_ids: list[UUID], due_at: datetime, until: datetime) -> None:
        self._send(BOOKING_TASK_NAME, BOOKING_QUEUE, job_ids, due_at.isoformat(), until.isoformat())

    def are_bookings_waiting(self) -> bool:
        return self._length(BOOKING_QUEUE) > 0

    def _send(self, task: str, queue: str, ids: list[UUID], *arguments: str) -> None:
        self._app.send_task(
            task,
            [[id.hex for id in ids], *arguments],
            queue=queue,
            connection=self._broker(),
            argsrepr="…",
            ignore_result=True,
            retry=False,
        )

    def _recover(self, first_sent_at: datetime, now: datetime) -> bool:
        if time.monotonic() < self._recovered_at + RECOVERY_INTERVAL_SECONDS:
            return False
        self._recovered_at = time.monotonic()
        # The mark is missing after Redis has lost its data, even if new messages have arrived since.
        emptied = self.mark_broker()
        if not emptied and first_sent_at > now - LOST_AFTER:
            return False
        lease = timedelta(seconds=settings.SCHEDULE_CLAIM_SECONDS)
        lost = 0
        for kind in Kind:
            grace = timedelta(0) if emptied else lease if self._length(kind) else LOST_AFTER
            lost += staging.resend(kind, sent_before=now - grace)
        if lost:
            logger.warning("Sending %d runs again that no worker has started.", lost)
        return lost > 0

    def mark_broker(self) -> bool:
        return bool(redis.client().set(_BROKER_MARK, "", nx=True))

    def _length(self, queue: str) -> int:
        channel: Any = self._broker().default_channel
        return int(channel.queue_declare(str(queue)).message_count)

    def _broker(self) -> Connection:
        if self._connection is None:
            self._connection = self._app.connection_for_write()
        return self._connection

    def disconnect(self) -> None:
        if self._connection is not None:
            self._connection.collect()
            self._connection = None
