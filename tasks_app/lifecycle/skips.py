"""No slot vanishes: those that are dropped leave a cancelled task that counts them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import OuterRef, Subquery
from django.dispatch import Signal

from horus.core import counters
from horus.core.db import bulk
from horus.core.ids import new_id
from tasks_app.lifecycle.work import SpentBudget
from tasks_app.models import Job, SkipReason, Task, TaskStatus, Trigger

_NO_BUDGET = None, None

# Sent once for each batch, in its transaction, with `now` and `skips`, by the id of their record.
slots_skipped = Signal()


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
    recorded: dict[UUID, Skip] = {}
    dropped: dict[counters.Series, float] = defaultdict(float)
    for skip in skips:
        dropped["skipped", skip.reason] += skip.count
        record = open_records.get(skip.job_id)
        if record and _continues(record, skip):
            recorded[record.pk] = skip
            exact = record.missed_slots_exact and skip.exact
            extended.append(skip_columns(record.pk, skip.last, record.missed_slots + skip.count, exact, now))
        else:
            recorded[id := new_id(now)] = skip
            new.append(
                {
                    **skip_columns(id, skip.last, skip.count, skip.exact, now),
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
    if bulk.insert(Task, new, skip_duplicates=True) < len(new):
        # Some slots already had their task, as after the database's clock was set back.
        stored = Task.objects.filter(pk__among=recorded).values_list("pk", flat=True)
        recorded = {id: recorded[id] for id in stored}
    slots_skipped.send(None, skips=recorded, now=now)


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
