"""One message when a schedule gets into trouble, and one when it recovers. None for what lies between."""

from collections.abc import Iterable
from datetime import datetime
from itertools import islice
from typing import NamedTuple
from uuid import UUID

from horus.core import clock
from horus.core.db import bulk
from schedules.models import Schedule, Trouble
from tasks_app import lifecycle
from tasks_app.models import Job, RunStatus, SkipReason
from tasks_app.targets.delivery import outbox
from tasks_app.targets.delivery.outbox import Delivery, Event, Message

# A schedule that has stopped altogether is worth telling even to one who knows that it was failing.
_STOPPED = (Trouble.BUDGET, Trouble.SUSPENDED, Trouble.FULL)
_HEADLINES = {
    Trouble.FAILING: "is failing",
    Trouble.MISSING: "is missing slots",
    Trouble.BUDGET: "is out of budget",
    Trouble.SUSPENDED: "is suspended",
    Trouble.FULL: "has a full inbox",
    None: "has recovered",
}


class Alert(NamedTuple):
    schedule_id: UUID
    # None for a success.
    trouble: Trouble | None
    text: str
    task_id: UUID | None = None
    run_id: UUID | None = None
    started_at: datetime | None = None


def of_skip(skip: lifecycle.Skip) -> Alert:
    count = (
        "A slot was" if skip.count == 1 else f"{'' if skip.exact else 'At least '}{skip.count:,} slots were"
    )
    text = f"{count} dropped, from {clock.iso(skip.first)}. Reason: {skip.reason}."
    return Alert(skip.job_id, Trouble.MISSING, text)


def of_ending(end: lifecycle.Ended) -> Alert | None:
    run, result = end.run, end.result
    about = run.task_id, run.id, run.started_at
    if run.trial or result.skip == SkipReason.SUSPENDED:
        return None
    if result.out_of_budget:
        return Alert(run.job_id, Trouble.BUDGET, result.error or "")
    if result.skip:
        return Alert(run.job_id, Trouble.MISSING, result.error or "")
    if result.status in (RunStatus.FAILED, RunStatus.INTERRUPTED):
        return Alert(run.job_id, Trouble.FAILING, f"Attempt {run.attempt} failed: {result.error}", *about)
    if result.status != RunStatus.SUCCEEDED:
        return None
    # A success has an error if one watched source could not be read while another had news.
    return Alert(
        run.job_id, Trouble.FAILING if result.error else None, result.error or "A run succeeded.", *about
    )


def announce(alerts: Iterable[Alert | None], now: datetime) -> None:
    """The schedules' jobs must be locked."""
    if not (items := [item for item in alerts if item]):
        return
    alerting = Schedule.objects.filter(pk__in=[item.schedule_id for item in items], alert_to__isnull=False)
    schedules = {schedule.id: schedule for schedule in alerting.select_related("job")}
    deliveries = []
    for item in items:
        if (schedule := schedules.get(item.schedule_id)) and _is_a_change(schedule, item, now):
            message = Message(
                Event.ALERT if item.trouble else Event.RECOVERY,
                subject=f"{schedule.job.name} {_HEADLINES[item.trouble]}",
                text=item.text,
                task_id=item.task_id,
                run_id=item.run_id,
            )
            deliveries += [Delivery(schedule.job, to, message) for to in schedule.alert_to or ()]
    bulk.update(
        Schedule,
        [
            {"job_id": id, "trouble": row.trouble, "troubled_at": row.troubled_at}
            for id, row in schedules.items()
        ],
    )
    outbox.enqueue(deliveries, now)


def announce_to_all(subject: str, text: str, now: datetime) -> None:
    """An alert about the whole installation, once for each destination of each owner."""
    sources: dict[tuple[int, str], UUID] = {}
    alerting = Schedule.objects.filter(alert_to__isnull=False).values_list("job_id", "owner_id", "alert_to")
    for job, owner, destinations in alerting.iterator():
        sources |= {(owner, to): job for to in destinations or ()}
    message, pending = Message(Event.ALERT, subject, text), iter(sources.items())
    # In batches, so that the transaction is never idle for long.
    while batch := list(islice(pending, 500)):
        jobs = Job.objects.in_bulk([job for _, job in batch])
        outbox.enqueue([Delivery(jobs[job], to, message) for (_, to), job in batch if job in jobs], now)


def _is_a_change(schedule: Schedule, alert: Alert, now: datetime) -> bool:
    """Note the alert on the schedule, and say whether it deserves a message."""
    known = schedule.trouble
    # Each run makes room for one more input, which is no recovery.
    if known == Trouble.FULL and schedule.pending_at and alert.trouble != Trouble.SUSPENDED:
        return False
    if alert.trouble is None:
        # A run that was so slow that slots were dropped meanwhile is the trouble, not the end of it.
        if not known or (alert.started_at or now) < (schedule.troubled_at or now):
            return False
        schedule.trouble = schedule.troubled_at = None
        return True
    schedule.troubled_at = now
    if known and (alert.trouble == known or alert.trouble not in _STOPPED):
        return False
    schedule.trouble = alert.trouble
    return True
