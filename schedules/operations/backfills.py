"""Running a schedule again for a range of its past slots."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet

from horus.accounts import rights
from horus.accounts.models import Account, AccountKind
from horus.core import clock
from horus.core.errors import Conflict, PermissionDenied, Refusal, ValidationError, or_not_found
from schedules import spending
from schedules.inbox import items
from schedules.inputs import BackfillInput
from schedules.models import Backfill, Schedule
from schedules.operations import get_schedule
from schedules.triggers.clock.cron import CronError, intervals
from tasks_app import lifecycle
from tasks_app.models import Run

MOST_SLOTS = 10_000
_NOT_FOR_PEOPLE = "Backfills are for apps and operators, and for their schedules."


def start(actor: Account, id: UUID, data: Mapping[str, Any]) -> dict[str, Any]:
    """Returns how many slots there are, and for a dry run what they are likely to cost."""
    schedule = get_schedule(actor, id)
    rights.require_scheduling(actor)
    if actor.kind == AccountKind.PERSON:
        raise PermissionDenied(_NOT_FOR_PEOPLE)
    if refused := refusal(schedule):
        raise refused
    fields, now = BackfillInput.check(data), clock.now()
    backfill = _plan(schedule, fields["from"], fields["to"], now)
    typical = spending.typical_cost(schedule, now)
    cost = None if typical is None else float(round(typical * backfill.slots, 6))
    if not fields["dry_run"]:
        _begin(actor, backfill)
    return {"slots": backfill.slots, "dry_run": fields["dry_run"], "estimated_cost_usd": cost}


def refusal(schedule: Schedule) -> Refusal | None:
    """Why it cannot be backfilled, whoever asks and whatever the range."""
    if schedule.job.owner.kind == AccountKind.PERSON:
        return PermissionDenied(_NOT_FOR_PEOPLE)
    if not schedule.cron:
        return ValidationError(f"{schedule} has no clock, and so no slots.")
    if schedule.job.watch:
        return ValidationError(f"{schedule} watches pages, and a backfill would use up their news unsent.")
    return None


def _plan(schedule: Schedule, since: datetime, until: datetime, now: datetime) -> Backfill:
    if until > now:
        raise ValidationError({"to": "It must not be in the future."})
    if until < since:
        raise ValidationError({"to": "It must not be before from."})
    backfill = Backfill(
        job=schedule.job,
        since=max(since, schedule.starts_at or since),
        until=min(until, schedule.ends_at or until),
        cron=schedule.cron,
        timezone=schedule.timezone,
        skip_dates=schedule.skip_dates or [],
        holidays=schedule.holidays,
        created_at=now,
    )
    try:
        if start := schedule.counted_from:
            # An interval goes back from its start in the same steps.
            period = intervals.period_of(schedule.cron)
            backfill.counted_from = start + (since - start) // period * period
        found = backfill.clock.upcoming(backfill.since - timedelta(seconds=1), MOST_SLOTS + 2)
    except CronError as error:
        raise ValidationError({"cron": str(error)}) from None
    # Slots are whole seconds, and `from` need not be.
    slots = [slot for slot in found if slot >= since]
    if len(slots) > MOST_SLOTS:
        last = clock.iso(slots[MOST_SLOTS - 1])
        raise ValidationError({"to": f"A backfill has at most {MOST_SLOTS:,} slots. They end at {last}."})
    backfill.slots, backfill.next_slot = len(slots), next(iter(slots), None)
    return backfill


@transaction.atomic
def _begin(actor: Account, backfill: Backfill) -> None:
    lifecycle.lock_jobs([backfill.pk])
    get_schedule(actor, backfill.pk)
    last = Backfill.objects.filter(pk=backfill.pk).first()
    if last and (last.next_slot or _unfinished_runs(last).exists()):
        raise Conflict("A backfill of this schedule is under way. Wait for it, or cancel it.")
    backfill.number = last.number + 1 if last else 1
    backfill.save()
    items.wake([backfill.pk], backfill.created_at)


def progress(actor: Account, id: UUID) -> dict[str, Any]:
    """Of the schedule's latest backfill."""
    backfill = _latest(actor, id)
    unfinished = _unfinished_runs(backfill).count()
    ended = "cancelled" if backfill.is_cancelled else "completed"
    return {
        "status": "running" if backfill.next_slot or (unfinished and not backfill.is_cancelled) else ended,
        "from": backfill.since,
        "to": backfill.until,
        "slots": backfill.slots,
        "done": max(backfill.started - unfinished, 0),
        **{name: getattr(backfill, name) for name in ("failed", "failed_slots", "next_slot", "created_at")},
    }


@transaction.atomic
def cancel(actor: Account, id: UUID) -> None:
    """No further slot starts, and the one under way is stopped. One that has ended stays as it is."""
    get_schedule(actor, id)
    lifecycle.lock_jobs([id])
    runs = _unfinished_runs(backfill := _latest(actor, id))
    if backfill.next_slot or runs.exists():
        Backfill.objects.filter(pk=id).update(next_slot=None, is_cancelled=True)
        lifecycle.cancel(runs, "The backfill was cancelled.")


def _latest(actor: Account, id: UUID) -> Backfill:
    schedule = get_schedule(actor, id)
    return or_not_found(Backfill.objects.filter(pk=id).first(), f"{schedule} has had no backfill.")


def _unfinished_runs(backfill: Backfill) -> QuerySet[Run]:
    return Run.objects.filter(
        task__job=backfill.pk, task__backfill=backfill.number, status__in=Run.UNFINISHED
    )
