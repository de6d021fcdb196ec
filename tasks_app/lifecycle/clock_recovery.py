"""Undoes what a clock that had jumped ahead wrote of the future. The jobs must be locked."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from uuid import UUID

from horus.core.db import bulk
from horus.core.ids import new_id
from tasks_app.lifecycle.skips import skip_columns
from tasks_app.models import ACTIVE, Run, RunStatus, Task


def pull_back_runs(job_ids: Collection[UUID], now: datetime, future: datetime) -> None:
    """Make due the runs that were queued or put off after `future`. A one-off's `run_at` stands."""
    active = Run.objects.filter(ACTIVE, job__among=job_ids)
    retries = active.filter(status=RunStatus.QUEUED, attempt__gt=1, started_at=None, pk__gt=new_id(future))
    for retry in list(retries.values_list("pk", flat=True)):
        # A new id, or it would sort after the attempts that follow it. Nothing refers to it yet.
        Run.objects.filter(pk=retry).update(id=new_id(now), due_at=now)
    active.filter(sent_at__gt=future).update(sent_at=now, due_at=now)
    running = active.filter(status=RunStatus.RUNNING, task__updated_at__gt=future)
    timeouts = running.values_list("pk", "job__timeout_secs")
    bulk.update(Run, [{"id": run, "deadline": now + timedelta(seconds=limit)} for run, limit in timeouts])


def take_back_skips(
    withdrawn: Collection[UUID], shortened: Sequence[tuple[UUID, datetime, int, bool]], now: datetime
) -> None:
    """Delete some skip records, and give others an earlier last slot with its count and its exactness."""
    Task.objects.filter(pk__among=withdrawn).only("pk").delete()
    bulk.update(
        Task, [skip_columns(id, last, max(count, 1), exact, now) for id, last, count, exact in shortened]
    )
