"""Claims due schedules: one transaction records their slots and moves `next_run_at`.

No slot fires twice, whatever happens to the Redis lock around this: the rows are taken with SKIP LOCKED,
(job, slot) is unique, and a job can have only one active run.
"""

from collections import Counter
from collections.abc import Collection
from datetime import datetime, timedelta
from functools import cache
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet

from horus.accounts.models import Account
from horus.core import clock
from horus.core.db import bulk, sql
from schedules import alerts
from schedules.models import PARTITIONS, Schedule
from schedules.suspension import suspend
from schedules.triggers.clock import catch_up
from schedules.triggers.clock.cron import CronError
from schedules.triggers.clock.timing import Timing
from tasks_app import lifecycle
from tasks_app.models import ACTIVE, Run, RunStatus, Trigger

BATCH = 500

_COLUMNS = (
    *("job_id", "owner_id", "job__kind", "enabled", "last_run_at", "offset_secs"),
    *("next_run_at", "catch_up_policy", "overlap", *Timing._fields),
)
_WAKE_TIMES = "SELECT " + ", ".join(
    f'(SELECT MIN(wake_at) FROM schedules_schedule WHERE "partition" = {partition} AND wake_at IS NOT NULL)'
    for partition in range(PARTITIONS)
)


def wake_times() -> dict[int, datetime]:
    """When each partition next needs a look. It costs one index probe for each."""
    moments = map(sql.moment, sql.rows(_WAKE_TIMES)[0])
    return {partition: moment for partition, moment in enumerate(moments) if moment}


def fire_due(partition: int) -> Counter[int]:
    """Decide a batch of the partition's due schedules, and return how many each owner had."""
    return _fire(Schedule.objects.filter(partition=partition))


def fire_due_except(owners: Collection[int]) -> Counter[int]:
    return _fire(Schedule.objects.filter(partition__in=range(PARTITIONS)).exclude(owner_id__in=owners))


@transaction.atomic
def _fire(schedules: QuerySet[Schedule]) -> Counter[int]:
    now = clock.now()
    due = schedules.filter(wake_at__lte=now).order_by("wake_at")
    # Locks each schedule and, by the join for job__kind, its job. With values_list, `of` cannot name a join.
    rows = list(due.select_for_update(no_key=True, skip_locked=True).values_list(*_COLUMNS)[:BATCH])
    busy_since, questions = _activity([row[0] for row in rows])
    leaving = _being_erased({row[1] for row in rows})
    grace = timedelta(seconds=max(30, settings.SCHEDULE_TICK_SECONDS))

    # A herd shares its expression and its slot, and so its decision.
    @cache
    def decide(offset: timedelta, busy: datetime | None, waiting: int, *clock: Any) -> catch_up.Decision:
        next_run_at, catch_up_policy, overlap, *timing = clock
        # Jitter is the schedule's clock running late by its offset.
        situation = catch_up.Situation(
            Timing(*timing), next_run_at, catch_up_policy, overlap, busy and busy - offset, waiting
        )
        return catch_up.decide(situation, now - offset, grace)

    tasks, skips, moved, broken = [], [], [], {}
    for job_id, owner_id, kind, enabled, last_run_at, offset_secs, *timing in rows:
        offset = timedelta(seconds=offset_secs)
        try:
            if enabled and owner_id not in leaving:
                decision = decide(offset, busy_since.get(job_id), questions[job_id], *timing)
            else:
                decision = catch_up.Decision(timing[0], wait=True)
        except CronError as error:
            broken[job_id] = f"Its timing cannot be used: {error}"
            continue
        if decision.drop:
            skips.append(lifecycle.Skip(job_id, owner_id, kind, **vars(decision.drop)))
        if slot := decision.fire:
            tasks.append(lifecycle.NewTask(job_id, owner_id, kind, Trigger.CRON, slot, due_at=slot + offset))
        moved.append(
            {
                "job_id": job_id,
                "next_run_at": decision.next_run_at,
                "wake_at": None if decision.wait else decision.next_run_at + offset,
                "last_run_at": now if decision.fire else last_run_at,
            }
        )

    lifecycle.record_skips(skips, now)
    queued = lifecycle.enqueue(tasks, now)
    if len(queued) < len(tasks):
        # A slot that already had its task leaves the schedule free, with no run whose end would wake it.
        moved = [row | {"wake_at": row["wake_at"] or row["next_run_at"]} for row in moved]
    bulk.update(Schedule, moved)
    if skips:
        Schedule.objects.filter(pk__among=[skip.job_id for skip in skips]).update(needs_pruning=True)
        alerts.announce(map(alerts.of_skip, skips), now)
    suspend(broken, now)
    return Counter(owner_id for _, owner_id, *_ in rows)


def _being_erased(owner_ids: Collection[int]) -> set[int]:
    leaving = Q(erasure__isnull=False) | Q(tenant__erasure__isnull=False)
    return set(Account.objects.filter(leaving, pk__in=owner_ids).values_list("pk", flat=True))


def _activity(job_ids: list[UUID]) -> tuple[dict[UUID, datetime], Counter[UUID]]:
    runs = Run.objects.filter(job__among=job_ids)
    busy_since = dict(runs.filter(ACTIVE).values_list("job", "task__created_at"))
    paused = runs.filter(status=RunStatus.PAUSED).values_list("job", flat=True)
    return busy_since, Counter(paused)
