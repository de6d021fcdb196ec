"""A worker's side of a booking: it loads the callbacks ahead, and claims and starts them in one transaction.

It handles only the plain case: a slot that is on time, of a schedule that is free and has not changed. It
gives any other back, for beat to decide.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache, partial
from typing import Any, NamedTuple
from uuid import UUID

from celery import shared_task
from django.db import transaction
from django.db.models import QuerySet

from horus.core import clock
from horus.core.db import bulk
from horus.core.db.compiled import columns, compiled, instance
from horus.core.ids import new_id
from horus.core.redis import wake_beat
from horus.core.text import as_bytes
from schedules.beat import claiming
from schedules.beat.booking import SLOT_COLUMNS, TIME_TO_START, SlotRow, off_the_second
from schedules.models import Schedule, wake_time
from schedules.triggers.clock.cron import CronError
from schedules.triggers.clock.timing import Timing
from tasks_app import lifecycle
from tasks_app.broker.consumer import Consumer
from tasks_app.broker.dispatch import BOOKING_TASK_NAME
from tasks_app.lifecycle.work import Work
from tasks_app.models import Job, Kind, Run, RunStatus, Trigger

# A worker holds thousands, so a larger job is loaded only as it starts.
MAX_JOB_BYTES = 8 * 1024
# The event loop's timers are coarse, so the last of the wait is spent by the database's clock.
LAST_STRETCH_SECONDS = 0.003


class BookedSlot(NamedTuple):
    job: Job
    version: int
    slot: datetime
    task_id: UUID
    run_id: UUID
    # The schedule's columns, once the slot has fired.
    next_run_at: datetime
    wake_at: datetime | None


@shared_task(name=BOOKING_TASK_NAME, ignore_result=True)
def book(job_ids: list[str], due_at: str, until: str) -> None:
    times = map(datetime.fromisoformat, (due_at, until))
    Consumer.runner.book(len(job_ids), partial(BookedSlots, [UUID(id) for id in job_ids], *times))


class BookedSlots:
    def __init__(self, job_ids: Sequence[UUID], due_at: datetime, until: datetime) -> None:
        self._due_at, self._until = due_at, until
        now, steady_now = clock.now(), time.monotonic()
        self.opens = steady_now + (due_at - now).total_seconds() - LAST_STRETCH_SECONDS
        self.closes = steady_now + (until - now).total_seconds()
        self.slots: list[BookedSlot] = []
        # Once it has closed, its slots are beat's again without being given back.
        if now >= until:
            return
        loaded = self._load(job_ids)
        self.slots = [loaded[id] for id in job_ids if id in loaded]
        if others := [id for id in job_ids if id not in loaded]:
            # Waiting for a lock would look like a stall, and stop the worker taking messages.
            self._wake(others, lifecycle.lock_free_jobs)

    def _load(self, job_ids: Sequence[UUID]) -> dict[UUID, BookedSlot]:
        loaded, due_at, next_after = {}, self._due_at, cache(Timing.next_after)
        for values in _read(job_ids):
            row: Any = SlotRow(*values[: len(SLOT_COLUMNS)])
            slot, offset = row.next_run_at, timedelta(seconds=row.offset_secs)
            if slot + offset != due_at or len(as_bytes(values)) > MAX_JOB_BYTES:
                continue
            with suppress(CronError):
                following = next_after(Timing.of(row), slot)
                wake_at = wake_time(following, offset, None)
                job, ids = instance(Job, values[len(SLOT_COLUMNS) :]), (new_id(due_at), new_id(due_at))
                loaded[job.id] = BookedSlot(job, row.version, slot, *ids, following, wake_at)
        return loaded

    def claim(self, slots: Sequence[BookedSlot], lease: UUID) -> tuple[list[Work], list[BookedSlot]]:
        if 0 < (early := (self._due_at - clock.now()).total_seconds()) < TIME_TO_START.total_seconds():
            time.sleep(early)
        works = self._claim(slots, lease)
        if len(works) == len(slots):
            return works, []
        # This may be a repeat of a claim that was committed, and whose answer was lost.
        others = {slot.run_id for slot in slots} - {work.run_id for work in works}
        if own := Run.objects.filter(pk__among=others, status=RunStatus.RUNNING, lease=lease):
            works += lifecycle.start([run.pk for run in own], Kind.HTTP, lease, bare=True)
        started = {work.run_id for work in works}
        return works, [slot for slot in slots if slot.run_id not in started]

    @transaction.atomic
    def _claim(self, slots: Sequence[BookedSlot], lease: UUID) -> list[Work]:
        # The time is read first, so whatever was acknowledged before the slot is seen by what follows.
        if not self._due_at <= (now := clock.now()) < self._until + TIME_TO_START:
            return []
        job_ids = [slot.job.id for slot in slots]
        present = {id: (version, next_run_at) for id, version, next_run_at, _ in _lock_plain(job_ids)}
        busy, questions = claiming.activity(job_ids)
        for id in (*busy, *questions):
            present.pop(id, None)
        plain = {slot.run_id: slot for slot in slots if present.get(slot.job.id) == (slot.version, slot.slot)}
        works = [
            Work(run_id, task_id, lease, job, job.kind, 1, Trigger.CRON, slot, now)
            for job, _, slot, task_id, run_id, _, _ in plain.values()
        ]
        works = lifecycle.start_new(works, self._due_at, lease, now)
        moved = [
            {"job_id": job.id, "next_run_at": next_run_at, "wake_at": wake_at, "last_run_at": now}
            for job, *_, next_run_at, wake_at in (plain[work.run_id] for work in works)
        ]
        bulk.update(Schedule, moved)
        return works

    def give_back(self, slots: Sequence[BookedSlot]) -> None:
        self._wake([slot.job.id for slot in slots], lifecycle.lock_jobs)

    @transaction.atomic
    def _wake(self, job_ids: Sequence[UUID], lock: Callable[[Sequence[UUID]], set[UUID]]) -> None:
        booked = Schedule.objects.filter(pk__among=lock(job_ids), wake_at=self._until)
        if booked.update(wake_at=off_the_second(self._due_at)):
            wake_beat()


@compiled
def _read(job_ids: Any) -> QuerySet[Any, Any]:
    callbacks = Schedule.objects.filter(pk__among=job_ids, job__kind=Kind.HTTP, job__gate=None)
    return callbacks.values_list(*SLOT_COLUMNS, *columns(Job, "job__"))


@compiled
def _lock_plain(job_ids: Any) -> QuerySet[Any, Any]:
    plain = Schedule.objects.filter(pk__among=job_ids, enabled=True, pending_at=None)
    # Locks each schedule and, by the join for job__kind, its job.
    locking = plain.select_for_update(no_key=True, skip_locked=True)
    return locking.values_list("pk", "version", "next_run_at", "job__kind")
