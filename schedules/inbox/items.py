"""Puts inputs into the inbox, and takes them out."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from itertools import takewhile
from typing import Any, NamedTuple
from uuid import UUID

from django.conf import settings
from django.db.models import Count, F, Q, Window
from django.db.models.functions import RowNumber

from horus.accounts.models import AccountKind
from horus.core.db import bulk
from horus.core.redis import wake_beat
from schedules.models import InboxItem, Schedule
from tasks_app.models import Trigger
from tasks_app.targets.base import MAX_PAYLOAD_BYTES

LARGEST_BATCH = 100


class Item(NamedTuple):
    """Columns of an `InboxItem`."""

    id: int
    trigger: str
    size: int
    created_at: datetime


class Batch(NamedTuple):
    """The inputs of a schedule's next task."""

    items: list[Item]
    ready_at: datetime
    is_list: bool
    leaves_more: bool


def add(inputs: Sequence[tuple[UUID, str]], trigger: Trigger, now: datetime, *, is_new: bool) -> None:
    """Each input is a job's id and JSON. Unless they are marked as new, the caller must `wake` the jobs."""
    shared = {"trigger": trigger, "is_new": is_new, "created_at": now}
    rows = [{"job_id": id, "input_json": text, "size": len(text.encode()), **shared} for id, text in inputs]
    bulk.insert(InboxItem, rows)


def wake(job_ids: Collection[UUID], now: datetime) -> None:
    """Have beat look for what these locked jobs have pending."""
    schedules = Schedule.objects.filter(pk__among=job_ids)
    schedules.update(pending_at=now)
    schedules.filter(Q(wake_at=None) | Q(wake_at__gt=now), enabled=True).update(wake_at=now)
    wake_beat()


def count_waiting(job_ids: Collection[UUID]) -> Counter[UUID]:
    counts = InboxItem.objects.filter(job__among=job_ids).values_list("job").annotate(count=Count("pk"))
    return Counter(dict(counts))


def next_batches(schedules: Sequence[Schedule], now: datetime) -> dict[UUID, Batch]:
    """For each of the schedules that has inputs waiting."""
    most = LARGEST_BATCH if any(each.batch_secs or _rest(each) for each in schedules) else 1
    ranked = InboxItem.objects.filter(job__among=[schedule.id for schedule in schedules]).annotate(
        rank=Window(RowNumber(), partition_by=F("job"), order_by="pk")
    )
    oldest = defaultdict(list)
    for job_id, *columns in ranked.filter(rank__lte=most + 1).values_list("job", *Item._fields):
        oldest[job_id].append(Item(*columns))
    return {each.id: _batch(each, sorted(oldest[each.id]), now) for each in schedules if each.id in oldest}


def _batch(schedule: Schedule, waiting: list[Item], now: datetime) -> Batch:
    first, rest = waiting[0], _rest(schedule)
    closes_at = first.created_at + timedelta(seconds=schedule.batch_secs)
    items, size = [first], first.size + len("[]")
    if schedule.batch_secs or rest:
        for item in takewhile(lambda item: item.trigger == first.trigger, waiting[1:LARGEST_BATCH]):
            size += item.size + len(",")
            if size > MAX_PAYLOAD_BYTES or (item.created_at > closes_at and not rest):
                break
            items.append(item)
    leaves_more = len(waiting) > len(items)
    ready_at = now if leaves_more or len(items) == LARGEST_BATCH or not schedule.batch_secs else closes_at
    if rest and schedule.last_input_at:
        ready_at = max(ready_at, schedule.last_input_at + rest)
    return Batch(items, ready_at, bool(schedule.batch_secs) or len(items) > 1, leaves_more)


def _rest(schedule: Schedule) -> timedelta:
    """How far apart the tasks of its inputs must be."""
    is_personal = schedule.job.owner.kind == AccountKind.PERSON
    return timedelta(minutes=settings.SCHEDULE_MIN_INTERVAL_MINUTES if is_personal else 0)


def take(batches: dict[UUID, Batch]) -> dict[UUID, str | None]:
    """Remove the batches from the inboxes of their locked jobs, and give each one's JSON."""
    taken = InboxItem.objects.filter(pk__in=[item.id for batch in batches.values() for item in batch.items])
    texts: dict[Any, str] = dict(taken.values_list("pk", "input_json"))
    taken.delete()
    inputs = {}
    for job_id, batch in batches.items():
        text = ",".join(texts[item.id] for item in batch.items)
        inputs[job_id] = f"[{text}]" if batch.is_list else None if text == "null" else text
    return inputs
