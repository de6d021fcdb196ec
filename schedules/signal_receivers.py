"""Brings schedules up to date with what tasks_app announces, inside the transaction that stores it."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db.models import Exists, F, OuterRef, QuerySet

from horus.core.db import bulk
from horus.core.db.compiled import compiled
from schedules import alerts, backfill, delays
from schedules.inbox import chains
from schedules.models import Schedule, wake_time
from schedules.suspension import suspend
from tasks_app.lifecycle import Ended
from tasks_app.lifecycle.verdicts import Verdict
from tasks_app.models import Origin, SkipReason
from tasks_app.targets.delivery.channels import renamed

_NOTED = (
    *("job_id", "enabled", "paused_until", "next_run_at", "offset_secs", "pending_at", "alert_to"),
    *("last_trace_id", "failed_run_id", "last_success_at", "last_success_slot", "delayed_until"),
    "has_followers",
)


@compiled
def _read_schedules(ids: Any) -> QuerySet[Any, Any]:
    has_followers = Exists(Schedule.objects.filter(after=OuterRef("pk")))
    return Schedule.objects.filter(pk__among=ids).annotate(has_followers=has_followers).values_list(*_NOTED)


def note_endings(ended: Sequence[Ended], now: datetime, **signal: Any) -> None:
    if not (ended := [end for end in ended if end.run.origin == Origin.SCHEDULE]):
        return
    found = _read_schedules({end.run.job_id for end in ended})
    rows = {values[0]: dict(zip(_NOTED, values, strict=True)) for values in found}
    alerting = {id for id, row in rows.items() if row.pop("alert_to")}
    leading = {id for id, row in rows.items() if row.pop("has_followers")}
    enabled = {id for id, row in rows.items() if row.pop("enabled")}
    delaying = {}
    for end in ended:
        run, row = end.run, rows[end.run.job_id]
        if run.started_at and end.verdict not in (Verdict.DROPPED, Verdict.POSTPONED):
            row["last_trace_id"] = run.id
        is_slot_due = (
            row["next_run_at"] + timedelta(seconds=row["offset_secs"]) <= now and run.job_id in enabled
        )
        if is_slot_due and delays.delays_slots(run.trigger, run.slot, row["delayed_until"]):
            delaying[run.job_id] = end
        if end.verdict in (Verdict.FAILED, Verdict.RETRIED, Verdict.COMPLETED):
            row["failed_run_id"] = None if end.verdict is Verdict.COMPLETED else run.id
        if end.verdict is Verdict.COMPLETED and run.is_remembered:
            row.update(last_success_at=now, last_success_slot=run.slot or row["last_success_slot"])
    for id, row in rows.items():
        # The schedule may have been waiting to be free.
        awake = wake_time(
            row.pop("next_run_at"), timedelta(seconds=row.pop("offset_secs")), row.pop("pending_at")
        )
        paused_until = row.pop("paused_until")
        row.update(wake_at=awake if id in enabled else paused_until, needs_pruning=True)
    bulk.update(Schedule, list(rows.values()))
    delays.note_endings(list(delaying.values()), now)
    chains.pass_on([end for end in ended if end.run.job_id in leading], now)
    backfill.note_endings(ended)
    alerts.announce((alerts.of_ending(end) for end in ended if end.run.job_id in alerting), now)
    # One that its owner has disabled must not come back with those that were suspended.
    refused = [end for end in ended if end.result.skip == SkipReason.SUSPENDED and end.run.job_id in enabled]
    suspend({end.run.job_id: end.result.error or "" for end in refused}, now)


def revise_schedules(job_ids: Sequence[UUID], old: str, new: str, **signal: Any) -> None:
    """The rename is an edit of each of these schedules, whichever of its lists names the channel."""
    schedules = Schedule.objects.filter(job_id__among=job_ids)
    schedules.update(version=F("version") + 1)
    lists = schedules.values_list("pk", "alert_to")
    bulk.update(Schedule, [{"job_id": id, "alert_to": renamed(to, old, new)} for id, to in lists if to])
