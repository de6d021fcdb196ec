"""Keeps the latest finished runs of each schedule, and as many skip records."""

from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet, Window
from django.db.models.functions import RowNumber

from schedules.models import Schedule
from tasks_app import lifecycle
from tasks_app.models import Run, Task

BATCH = 200


def prune() -> bool:
    """Prune a batch of the schedules whose history has grown. Returns whether there may be more."""
    grown = Schedule.objects.filter(needs_pruning=True)
    # Look before locking: on SQLite a transaction stops every other writer.
    if not grown.exists():
        return False
    with transaction.atomic():
        # Reading job__kind locks the job too. Model instances would refer to each other, and so
        # stay in memory: an idle beat seldom collects garbage.
        locked = grown.select_for_update(no_key=True, skip_locked=True).values_list("pk", "job__kind")
        jobs = [id for id, _ in locked[:BATCH]]
        _prune(jobs)
        Schedule.objects.filter(pk__among=jobs).update(needs_pruning=False)
    return len(jobs) == BATCH


def _prune(jobs: list[UUID]) -> None:
    finished = Run.objects.filter(task__job__among=jobs).exclude(status__in=Run.UNFINISHED)
    # The task of a slot that ran early, by a clock that had jumped ahead, keeps it from firing again.
    finished = finished.filter(Q(task__slot=None) | Q(task__slot__lt=F("job__schedule__next_run_at")))
    # By when they ended: a run that was paused for days is news when it ends.
    old_runs = dict(_beyond_kept(finished, "finished_at").values_list("pk", "task"))
    if old_runs:
        lifecycle.delete_runs(Run.objects.filter(pk__in=old_runs))
        runs_left = Exists(Run.objects.filter(task=OuterRef("pk")))
        Task.objects.filter(~runs_left, pk__in=old_runs.values()).only("pk").delete()
    records = Task.objects.filter(job__among=jobs, missed_slots__gt=0)
    if old_records := list(_beyond_kept(records, "slot").values_list("pk", flat=True)):
        Task.objects.filter(pk__in=old_records).only("pk").delete()


def _beyond_kept(rows: QuerySet[Any], age: str) -> QuerySet[Any]:
    rank = Window(RowNumber(), partition_by=F("job"), order_by=[f"-{age}", "-pk"])
    beyond: QuerySet[Any] = rows.annotate(rank=rank).filter(rank__gt=settings.SCHEDULE_RUNS_KEPT)
    return beyond
