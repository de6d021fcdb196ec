"""No slot vanishes: those that are dropped leave a cancelled task that counts them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import OuterRef, Subquery

from horus.core import counters
from horus.core.db import bulk
from horus.core.ids import new_id
from tasks_app.lifecycle.work import SpentBudget
from tasks_app.models import Job, SkipReason, Task, TaskStatus, Trigger

_NO_BUDGET = None, None


@dataclass(frozen=True, slots=True)
class Skip:
    job_id: UUID
    owner_id: int
    kind: str
    reason: SkipReason
    first: datetime
    last: datetime
    count: int = 1
    exact: bool = True
    budget: SpentBudget | None = None


def record_skips(skips: Sequence[Skip], now: datetime) -> None:
    """Record at most one skip for each locked job. One that continues the job's last record joins it."""
    if not skips:
        return
    open_records = _open_records([skip.job_id for skip in skips], now)
    new: list[dict[str, Any]] = []
    extended: list[dict[str, Any]] = []
    dropped: dict[counters.Series, float] = defaultdict(float)
    for skip in skips:
        dropped["skipped", skip.reason] += skip.count
        record = open_records.get(skip.job_id)
        if record and _continues(record, skip):
            exact = record.missed_slots_exact and skip.exact
            extended.append(skip_columns(record.pk, skip.last, record.missed_slots + skip.count, exact, now))
        else:
            new.append(
                {
                    **skip_columns(new_id(now), skip.last, skip.count, skip.exact, now),
                    "job_id": skip.job_id,
                    "owner_id": skip.owner_id,
                    "kind": skip.kind,
                    "trigger": Trigger.CRON,
                    "status": TaskStatus.CANCELLED,
                    "reason": skip.reason,
                    **dict(zip(SpentBudget._fields, skip.budget or _NO_BUDGET, strict=True)),
                    "slot": skip.first,
                    "created_at": now,
                }
            )
    counters.add(dropped)
    bulk.update(Task, extended)
    bulk.insert(Task, new, skip_duplicates=True)


def _continues(record: Task, skip: Skip) -> bool:
    cause = record.reason, (record.budget, record.budget_lifts_at)
    is_later = record.last_slot is not None and record.last_slot < skip.first
    return is_later and cause == (skip.reason, skip.budget or _NO_BUDGET)


def _open_records(job_ids: list[UUID], now: datetime) -> dict[UUID, Task]:
    """The skip records that no later slot has followed, by job."""
    slots = Task.objects.filter(job=OuterRef("pk"), slot__lte=now).order_by("-slot")
    latest = Job.objects.filter(pk__in=job_ids).annotate(latest=Subquery(slots.values("pk")[:1]))
    return {
        task.job_id: task for task in Task.objects.filter(pk__in=latest.values("latest"), missed_slots__gt=0)
    }


def skip_columns(id: UUID, last: datetime, count: int, exact: bool, now: datetime) -> dict[str, Any]:
    return {
        "id": id,
        "last_slot": last,
        "missed_slots": count,
        "missed_slots_exact": exact,
        "updated_at": now,
    }
