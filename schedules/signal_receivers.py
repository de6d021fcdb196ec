"""Brings schedules up to date with what tasks_app announces, inside the transaction that stores it."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db.models import F

from horus.core.db import bulk
from schedules import alerts
from schedules.models import Schedule
from schedules.suspension import suspend
from tasks_app.lifecycle import Ended
from tasks_app.lifecycle.verdicts import Verdict
from tasks_app.models import Origin, SkipReason
from tasks_app.targets.delivery.channels import renamed


def note_endings(ended: Sequence[Ended], now: datetime, **signal: Any) -> None:
    ended = [end for end in ended if end.run.origin == Origin.SCHEDULE]
    schedules = Schedule.objects.filter(pk__among={end.run.job_id for end in ended}).values(
        *("job_id", "enabled", "next_run_at", "offset_secs", "alert_to"),
        *("last_trace_id", "failed_run_id", "last_success_at", "last_success_slot"),
    )
    rows: dict[Any, dict[str, Any]] = {schedule["job_id"]: dict(schedule) for schedule in schedules}
    alerting = {id for id, row in rows.items() if row.pop("alert_to")}
    enabled = {id for id, row in rows.items() if row["enabled"]}
    for row in rows.values():
        # The schedule may have been waiting to be free.
        next_fire_at = row.pop("next_run_at") + timedelta(seconds=row.pop("offset_secs"))
        row.update(wake_at=next_fire_at if row.pop("enabled") else None, needs_pruning=True)
    for end in ended:
        row = rows[end.run.job_id]
        if end.run.started_at and end.verdict not in (Verdict.DROPPED, Verdict.POSTPONED):
            row["last_trace_id"] = end.run.id
        if end.verdict in (Verdict.FAILED, Verdict.RETRIED, Verdict.COMPLETED):
            row["failed_run_id"] = None if end.verdict is Verdict.COMPLETED else end.run.id
        if end.verdict is Verdict.COMPLETED and not end.run.trial:
            row.update(last_success_at=now, last_success_slot=end.run.slot or row["last_success_slot"])
    bulk.update(Schedule, list(rows.values()))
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
