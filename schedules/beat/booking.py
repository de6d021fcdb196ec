"""Books callbacks' slots with workers a few seconds ahead, so that little is left to do when they fall due.

A booking stores nothing but a later `wake_at`. Until then beat leaves the slot to the worker, and afterwards
it claims the slot as it would any other. So a booking that is lost costs only that time.
"""

import time
from collections import defaultdict, deque, namedtuple
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache
from typing import Any, NamedTuple
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet

from horus.core.db.compiled import compiled
from schedules.models import PARTITIONS, Schedule
from schedules.triggers.clock.cron import CronError
from schedules.triggers.clock.timing import Timing
from tasks_app.broker.dispatch import Dispatcher
from tasks_app.leases import heartbeats
from tasks_app.lifecycle.staging import owners_in_turn
from tasks_app.models import Kind, Role
from tasks_app.worker.bookings import MOST_HELD

LEAD = timedelta(seconds=5)
# Nearer to its time than this, a booking might not be loaded soon enough.
SHORTEST_LEAD = timedelta(seconds=0.1)
SIZE = 250
# Reading more at once would keep beat from the slots that are due.
MOST_READ = 50_000
SEARCH_SECONDS = 0.2
# A worker is given this long to start a booking, and more for each slot that it must start first.
TIME_TO_START = timedelta(seconds=0.25)
TIME_FOR_EACH = timedelta(milliseconds=3)
_SECOND = timedelta(seconds=1)

SLOT_COLUMNS = ("version", "next_run_at", "offset_secs", *Timing._fields)
SlotRow = namedtuple("SlotRow", SLOT_COLUMNS)  # type: ignore[misc]


class _Planned(NamedTuple):
    job_ids: list[UUID]
    due_at: datetime
    until: datetime


class Booker:
    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        self._planned: deque[_Planned] = deque()
        # The times of herds that it has read once. What it left of them is claimed when it is due.
        self._herds: set[datetime] = set()
        self._search_at = 0.0

    def book(self, now: datetime, first_wake_at: datetime | None) -> datetime | None:
        """Send one booking at most, so that due slots never wait long. Returns when to call again."""
        if not self._planned:
            if not (first_wake_at and first_wake_at <= now + LEAD):
                return None
            if (seconds := self._search_at - time.monotonic()) > 0:
                return now + timedelta(seconds=seconds)
            self._search_at = time.monotonic() + SEARCH_SECONDS
            if not self._dispatcher.are_bookings_waiting():
                self._plan(now)
        if self._planned:
            job_ids, due_at, until = self._planned.popleft()
            if due_at > now and (booked := _put_off_waking(job_ids, due_at, until)):
                self._dispatcher.book(booked, due_at, until)
        return now if self._planned else None

    def _plan(self, now: datetime) -> None:
        # Counted afresh, because a herd is planned only once, for the workers that there are by then.
        duties = heartbeats.alive(Role.WORKER, now).values_list("duties", flat=True)
        if not (workers := sum(Kind.HTTP in kinds for kinds in duties)):
            return
        self._herds = {moment for moment in self._herds if moment > now}
        # Slots fall on whole seconds. Asking for those alone passes over the ones that are booked.
        first = (now + SHORTEST_LEAD).replace(microsecond=0) + _SECOND
        moments = {first + number * _SECOND for number in range(LEAD.seconds)} - self._herds
        coming = Schedule.objects.filter(partition__in=range(PARTITIONS), wake_at__in=moments)
        # Other kinds are read too, or a herd of them would be searched again and again.
        columns = "wake_at", "owner_id", "job_id", "job__kind", "job__gate"
        found: dict[datetime, list[tuple[int, UUID, bool]]] = defaultdict(list)
        most = min(MOST_HELD * workers, MOST_READ)
        for due_at, owner_id, job_id, kind, gate in coming.values_list(*columns)[:most]:
            found[due_at].append((owner_id, job_id, kind == Kind.HTTP and not gate))
        for due_at, rows in sorted(found.items()):
            if len(rows) >= SIZE:
                self._herds.add(due_at)
            plain = owners_in_turn((job_id, owner_id) for owner_id, job_id, is_plain in rows if is_plain)
            job_ids = [job_id for job_id, _ in plain]
            for ahead in range(0, len(job_ids), SIZE):
                until = off_the_second(due_at + TIME_TO_START + TIME_FOR_EACH * ahead / workers)
                self._planned.append(_Planned(job_ids[ahead : ahead + SIZE], due_at, until))


def off_the_second(moment: datetime) -> datetime:
    """A `wake_at` that will not be booked."""
    return moment.replace(microsecond=moment.microsecond or 1)


@transaction.atomic
def _put_off_waking(job_ids: list[UUID], due_at: datetime, until: datetime) -> list[UUID]:
    """Returns those that are now booked, in the same order. Any that has changed meanwhile is left alone."""
    rows: dict[UUID, Any] = {id: SlotRow(*values) for id, _, *values in _lock_unbooked(job_ids, due_at)}
    booked, next_after = set(), cache(Timing.next_after)
    for id, row in rows.items():
        with suppress(CronError):
            # Should the booking be lost, beat must still have time to claim the slot before the next.
            if next_after(Timing.of(row), row.next_run_at) - row.next_run_at > until + TIME_TO_START - due_at:
                booked.add(id)
    for ids, wake_at in ((booked, until), (rows.keys() - booked, off_the_second(due_at))):
        if ids:
            Schedule.objects.filter(pk__among=ids).update(wake_at=wake_at)
    return [id for id in job_ids if id in booked]


@compiled
def _lock_unbooked(job_ids: Any, due_at: Any) -> QuerySet[Any, Any]:
    waking = Schedule.objects.filter(pk__among=job_ids, wake_at=due_at, enabled=True, pending_at=None)
    # Locks each schedule and, by the join for job__kind, its job.
    return waking.select_for_update(no_key=True, skip_locked=True).values_list(
        "pk", "job__kind", *SLOT_COLUMNS
    )
