"""Claims due schedules: one transaction records their slots and moves `next_run_at`.

No slot fires twice, whatever happens to the Redis lock around this: the rows are taken with SKIP LOCKED,
(job, slot) is unique, and a job can have only one active run.
"""

from collections import Counter, namedtuple
from collections.abc import Callable, Collection, Iterable
from datetime import datetime, timedelta
from functools import cache, partial
from typing import Any, NamedTuple
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet

from horus.accounts.models import Account
from horus.core import clock
from horus.core.db import bulk, sql
from horus.core.db.compiled import Row, compiled
from schedules import alerts, delays, reactivation
from schedules.beat import pending
from schedules.models import PARTITIONS, Schedule, wake_time
from schedules.suspension import suspend
from schedules.triggers.clock import catch_up
from schedules.triggers.clock.cron import CronError
from schedules.triggers.clock.policies import CatchUp, Overlap
from schedules.triggers.clock.timing import Timing
from tasks_app import lifecycle
from tasks_app.models import ACTIVE, Run, Trigger

BATCH = 500

_COLUMNS = (
    *("job_id", "owner_id", "job__kind", "enabled", "paused_until", "last_run_at", "offset_secs"),
    *("next_run_at", "pending_at", "delayed_until", "catch_up_policy", "overlap", *Timing._fields),
)
_Due = namedtuple("_Due", _COLUMNS)  # type: ignore[misc]
_WAKE_TIMES = "SELECT " + ", ".join(
    f'(SELECT MIN(wake_at) FROM schedules_schedule WHERE "partition" = {partition} AND wake_at IS NOT NULL)'
    for partition in range(PARTITIONS)
)


def wake_times() -> dict[int, datetime]:
    """When each partition next needs a look. It costs one index probe for each."""
    moments = map(sql.moment, sql.prepared_rows(_WAKE_TIMES)[0])
    return {partition: moment for partition, moment in enumerate(moments) if moment}


def fire_due(partition: int) -> Counter[int]:
    """Decide a batch of the partition's due schedules, and return how many each owner had."""
    return _fire(partial(_lock_due_of_partition, partition))


def fire_due_except(owners: Collection[int]) -> Counter[int]:
    others = Schedule.objects.filter(partition__in=range(PARTITIONS)).exclude(owner_id__in=owners)
    return _fire(partial(_lock_due, others))


def _lock_due(schedules: QuerySet[Schedule], now: datetime) -> QuerySet[Any, Any]:
    due = schedules.filter(wake_at__lte=now).order_by("wake_at")
    # Locks each schedule and, by the join for job__kind, its job. With values_list, `of` cannot name a join.
    return due.select_for_update(no_key=True, skip_locked=True).values_list(*_COLUMNS)[:BATCH]


@compiled
def _lock_due_of_partition(partition: Any, now: Any) -> QuerySet[Any, Any]:
    return _lock_due(Schedule.objects.filter(partition=partition), now)


class Busy(NamedTuple):
    """The task of a schedule's queued or running run."""

    since: datetime
    trigger: str
    slot: datetime | None


@transaction.atomic
def _fire(lock_due: Callable[[datetime], Iterable[Row]]) -> Counter[int]:
    now = clock.now()
    rows: list[Any] = [_Due(*row) for row in lock_due(now)]
    busy, questions = activity([row.job_id for row in rows])
    leaving = {id for (id,) in _being_erased({row.owner_id for row in rows})}
    live = [row for row in rows if row.enabled and row.owner_id not in leaving]
    free = {row.job_id for row in live if questions[row.job_id] < catch_up.MAX_WAITING_QUESTIONS} - set(busy)
    turns = pending.take_turns([row.job_id for row in live if row.pending_at and row.job_id in free], now)
    grace = timedelta(seconds=max(30, settings.SCHEDULE_TICK_SECONDS))
    # A herd shares its expression and its slot, and so its decision.
    decide = cache(catch_up.decide)

    tasks, skips, moved, broken = [], [], [], {}
    for row in live:
        job_id, offset = row.job_id, timedelta(seconds=row.offset_secs)
        pending_at, task = turns.get(job_id, (row.pending_at, None))
        try:
            if task:
                decision = catch_up.Decision(row.next_run_at)
            else:
                # Jitter is the schedule's clock running late by its offset.
                decision = decide(_situation(row, busy.get(job_id), questions[job_id]), now - offset, grace)
        except CronError as error:
            broken[job_id] = f"Its timing cannot be used: {error}"
            continue
        whose = job_id, row.owner_id, row.job__kind
        if decision.drop:
            skips.append(lifecycle.Skip(*whose, **vars(decision.drop)))
        if slot := decision.fire:
            task = lifecycle.NewTask(*whose, Trigger.CRON, slot, due_at=slot + offset)
        if task:
            tasks.append(task)
        # The end of its run wakes it for what is pending.
        wake_at = wake_time(decision.next_run_at, offset, None if task or job_id not in free else pending_at)
        moved.append(
            {
                "job_id": job_id,
                "next_run_at": decision.next_run_at,
                "pending_at": pending_at,
                "wake_at": None if decision.wait else wake_at,
                "last_run_at": now if task else row.last_run_at,
            }
        )

    lifecycle.record_skips(skips, now)
    queued = lifecycle.enqueue(tasks, now)
    if len(queued) < len(tasks):
        # A slot that already had its task leaves the schedule free, with no run whose end would wake it.
        moved = [row | {"wake_at": now} for row in moved]
    bulk.update(Schedule, moved)
    if skips:
        Schedule.objects.filter(pk__among=[skip.job_id for skip in skips]).update(needs_pruning=True)
        alerts.announce(map(alerts.of_skip, skips), now)
    suspend(broken, now)
    if len(live) < len(rows):
        _rest([row for row in rows if not row.enabled or row.owner_id in leaving], leaving, now)
    return Counter(row.owner_id for row in rows)


def _situation(row: Any, busy: Busy | None, questions: int) -> catch_up.Situation:
    was_delayed = row.delayed_until and row.next_run_at <= row.delayed_until
    must_wait = busy and delays.delays_slots(busy.trigger, busy.slot, row.delayed_until)
    return catch_up.Situation(
        Timing.of(row),
        row.next_run_at,
        CatchUp.ALL if was_delayed else row.catch_up_policy,
        Overlap.WAIT if must_wait else row.overlap,
        busy and busy.since - timedelta(seconds=row.offset_secs),
        questions,
    )


def _rest(rows: list[Any], leaving: set[int], now: datetime) -> None:
    """These fire nothing now. Those whose pause is over are enabled, and fire at the next look."""
    paused = {row.job_id: row.paused_until for row in rows if row.owner_id not in leaving}
    bulk.update(Schedule, [{"job_id": row.job_id, "wake_at": paused.get(row.job_id)} for row in rows])
    if over := [id for id, until in paused.items() if until and until <= now]:
        reactivation.resume(Schedule.objects.filter(pk__among=over))


@compiled
def _being_erased(owner_ids: Any) -> QuerySet[Any, Any]:
    leaving = Q(erasure__isnull=False) | Q(tenant__erasure__isnull=False)
    return Account.objects.filter(leaving, pk__among=owner_ids).values_list("pk")


def activity(job_ids: list[UUID]) -> tuple[dict[UUID, Busy], Counter[UUID]]:
    """Which of the schedules are busy, and how many questions each has waiting."""
    busy = {id: Busy(*task) for id, *task in _active_tasks(job_ids)}
    return busy, Counter(id for (id,) in lifecycle.jobs_of_paused_runs(job_ids))


@compiled
def _active_tasks(job_ids: Any) -> QuerySet[Any, Any]:
    active = Run.objects.filter(ACTIVE, job__among=job_ids)
    return active.values_list("job", "task__created_at", "task__trigger", "task__slot")
