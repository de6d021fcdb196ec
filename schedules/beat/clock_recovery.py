"""Brings what was written by a clock that had jumped ahead back to the true time.

Slots that were dropped in the false future become due again. Those that were run keep their tasks, so the
unique (job, slot) lets none fire twice. Every step can be repeated, by any number of beats at once.
"""

import logging
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet

from horus.core import clock
from horus.core.db import bulk
from horus.core.ids import new_id
from horus.core.redis import wake_beat
from schedules import alerts
from schedules.beat import clock_jumps
from schedules.beat.clock_jumps import JUMP
from schedules.inbox import items
from schedules.models import Change, ClockGap, ClockMark, InboxItem, Schedule
from schedules.triggers.clock.cron import CronError
from schedules.triggers.clock.timing import counted_from
from tasks_app import lifecycle
from tasks_app.leases import heartbeats
from tasks_app.models import Job, Report, Run, SkipReason, Task
from tasks_app.spending import ledger

logger = logging.getLogger(__name__)

BATCH = 500
_SECOND = timedelta(seconds=1)


def recover(now: datetime) -> None:
    """Costs one small read, unless the clock has come back from a jump."""
    gap = clock_jumps.gap_returned_to(now)
    # If the host went to sleep just after `now` was read, it lies in a gap although the clock is right.
    if not gap or gap != clock_jumps.gap_returned_to(clock.now()):
        return
    heartbeats.pull_back(now, now + JUMP)
    ledger.pull_back(now, now + JUMP)
    _pull_back(Change.objects.all(), now, "created_at")
    after = UUID(int=0)
    while jobs := list(Job.objects.filter(pk__gt=after).order_by("pk").values_list("pk", flat=True)[:BATCH]):
        _recover_jobs(jobs, gap)
        after = jobs[-1]
    _conclude(gap)


@transaction.atomic
def _recover_jobs(jobs: list[UUID], gap: ClockGap) -> None:
    lifecycle.lock_jobs(jobs)
    now = clock.now()
    _rearm(jobs, now)
    lifecycle.pull_back_runs(jobs, now, now + JUMP)
    schedules = Schedule.objects.filter(pk__among=jobs)
    _pull_back(schedules, now, "last_run_at", "troubled_at", "updated_at")
    _pull_back(schedules, now, "last_input_at", "delayed_until")
    _pull_back(InboxItem.objects.filter(job__among=jobs), now, "created_at")
    items.wake(list(schedules.filter(pending_at__gt=now).values_list("pk", flat=True)), now)
    # Work asks for what is new since this time, so it must not be later than the truth.
    schedules.filter(last_success_at__gt=now + JUMP).update(last_success_at=gap.since)
    _pull_back(Job.objects.filter(pk__among=jobs), now, "created_at")
    _pull_back(Task.objects.filter(job__among=jobs), now, "created_at", "updated_at")
    _pull_back(Run.objects.filter(task__job__among=jobs), now, "started_at", "paused_at", "finished_at")
    # Memory keeps the reports with the highest ids.
    for report in Report.objects.filter(job__among=jobs, created_at__gt=now + JUMP).order_by("pk"):
        Report.objects.filter(pk=report.pk).update(id=new_id(now), created_at=now)
    wake_beat()


def _pull_back(rows: QuerySet[Any], now: datetime, *columns: str) -> None:
    for column in columns:
        rows.filter(**{f"{column}__gt": now + JUMP}).update(**{column: now})


def _rearm(jobs: list[UUID], now: datetime) -> None:
    future = now + JUMP
    records = Task.objects.filter(job__among=jobs, last_slot__gt=now).select_related("job__schedule")
    # One that was made or retimed in the false future passed over the slots before it without a record.
    edited = Schedule.objects.filter(pk__among=jobs, updated_at__gt=future)
    schedules = {schedule.id: schedule for schedule in edited}
    armed_after = dict.fromkeys(schedules, now)
    withdrawn, shortened = [], []
    for record in records:
        assert record.slot
        schedule = schedules.setdefault(record.job_id, record.job.schedule)
        after = armed_after.setdefault(schedule.id, now)
        if record.slot > now or (record.created_at > future and record.reason == SkipReason.MISSED):
            withdrawn.append(record.pk)
            armed_after[schedule.id] = min(after, record.slot - _SECOND)
        else:
            # Its slots up to the present were dropped for a true reason.
            with suppress(CronError):
                last = max(schedule.clock.latest_by(now) or record.slot, record.slot)
                shortened.append((record.pk, last, *schedule.clock.count_slots(record.slot, last)))
    lifecycle.take_back_skips(withdrawn, shortened, now)
    for schedule in schedules.values():
        if schedule.counted_from and schedule.counted_from > future and not schedule.starts_at:
            schedule.counted_from = counted_from(schedule.cron, now)
        with suppress(CronError):
            first = schedule.clock.next_after(armed_after[schedule.id])
            schedule.next_run_at = min(schedule.next_run_at, first)
        schedule.arm()
    bulk.update(Schedule, bulk.rows_of(schedules.values()))


@transaction.atomic
def _conclude(gap: ClockGap) -> None:
    mark = ClockMark.objects.select_for_update().get()
    now = clock.now()
    # Another beat may have been first, or the clock may have jumped again.
    if clock_jumps.gap_returned_to(now) != gap:
        return
    ClockGap.objects.filter(pk=gap.pk).update(returned_at=now)
    ClockGap.objects.filter(since__gt=now).delete()
    mark.latest = now
    mark.save()
    account = clock_jumps.describe_return(gap)
    alerts.announce_to_all("The database's clock jumped", account, now)
    logger.warning(account)
