"""Schedules that come after another.

The transaction that ends a leader's run must not lock a follower: that would take jobs' locks out of order,
and could deadlock. It only adds a new input, for which beat then wakes the follower.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import F, QuerySet, Window
from django.db.models.functions import RowNumber

from horus.core import clock
from horus.core.db import sql
from horus.core.db.compiled import compiled
from horus.core.text import as_text, compact_json, cut
from schedules.inbox import items
from schedules.models import AfterOn, InboxItem, Schedule
from schedules.suspension import suspend
from tasks_app.lifecycle import Ended, lock_free_jobs
from tasks_app.lifecycle.verdicts import Verdict
from tasks_app.models import Job, Outcome, Trigger
from tasks_app.targets.base import MAX_PAYLOAD_BYTES

BATCH = 500
FOLLOWERS_SHOWN = 20
# With JSON's longest escapes, this much output and as much of an error still fit an input.
_CUT_CHARACTERS = 20_000
_FINAL = (Verdict.COMPLETED, Verdict.FAILED, Verdict.CANCELLED)
# Beat asks at every look.
_NEW_INPUTS = f"SELECT id, job_id FROM schedules_inboxitem WHERE is_new ORDER BY id LIMIT {BATCH}"


def pass_on(ended: Sequence[Ended], now: datetime) -> None:
    """Put the endings of these schedules' tasks into their followers' inboxes."""
    final = [end for end in ended if end.verdict in _FINAL and not (end.run.trial or end.result.skip)]
    if not final:
        return
    followers = defaultdict(list)
    found = Schedule.objects.filter(after__among={end.run.job_id for end in final})
    for leader, leader_name, id, after_on in found.values_list("after", "after__name", "job", "after_on"):
        followers[leader].append((id, after_on, leader_name))
    inputs = [
        (id, _input(end, leader_name))
        for end in final
        for id, after_on, leader_name in followers[end.run.job_id]
        if _starts(after_on, end)
    ]
    items.add(inputs, Trigger.AFTER, now, is_new=True)


def _starts(after_on: str, end: Ended) -> bool:
    if after_on == AfterOn.SUCCESS:
        return end.verdict is Verdict.COMPLETED and end.result.outcome != Outcome.NOTHING
    return after_on == AfterOn.ALWAYS or end.verdict is Verdict.FAILED


def _input(end: Ended, leader_name: str) -> str:
    run, result = end.run, end.result
    ending = {
        "schedule": leader_name,
        "task_id": str(run.task_id),
        "slot": run.slot and clock.iso(run.slot),
        "status": end.verdict.task_status,
        "output": result.output,
        "error": result.error and cut(result.error, _CUT_CHARACTERS),
    }
    if len((text := compact_json(ending)).encode()) <= MAX_PAYLOAD_BYTES:
        return text
    return compact_json(ending | {"output": cut(as_text(result.output), _CUT_CHARACTERS)})


def wake_followers(now: datetime) -> None:
    """One that is locked is left for the next look."""
    if not (new := {id: sql.uuid(job_id) for id, job_id in sql.prepared_rows(_NEW_INPUTS)}):
        return
    with transaction.atomic():
        jobs = Job.objects.filter(pk__among=set(new.values()))
        locked = lock_free_jobs(new.values())
        if locked:
            items.wake(locked, now)
            InboxItem.objects.filter(pk__in=new, job__among=locked).update(is_new=False)
        # The follower may have been deleted as its input came.
        if len(locked) < len(set(new.values())):
            InboxItem.objects.filter(pk__in=new).exclude(job__in=jobs).delete()


def first_followers(ids: Collection[UUID]) -> dict[UUID, list[tuple[UUID, str]]]:
    """The ids and names of the oldest that come after each of these schedules."""
    followers = defaultdict(list)
    for leader, id, name in _read_first_followers(ids):
        followers[leader].append((id, name))
    return followers


@compiled
def _read_first_followers(ids: Any) -> QuerySet[Any, Any]:
    rank = Window(RowNumber(), partition_by=F("after"), order_by="pk")
    first = Schedule.objects.filter(after__among=ids).annotate(rank=rank).filter(rank__lte=FOLLOWERS_SHOWN)
    return first.order_by("pk").values_list("after", "job", "job__name")


def with_followers(ids: Collection[UUID]) -> list[UUID]:
    """The jobs to lock for deleting these schedules. Their owner's account must be locked."""
    return [*ids, *Schedule.objects.filter(after__among=ids).values_list("pk", flat=True)]


def detach_followers(deleted: Mapping[UUID, str]) -> None:
    """Given the deleted schedules' names. Followers that nothing else starts are suspended."""
    followers = Schedule.objects.filter(after__among=list(deleted))
    stranded = followers.filter(cron="", webhook=None).values_list("pk", "after")
    reasons = {id: f"It came after {deleted[leader]}, which was deleted." for id, leader in stranded}
    followers.update(after=None, version=F("version") + 1)
    suspend(reasons, clock.now())
