"""Writes trace steps and usage while runs are in progress, so that a crash loses none of them."""

import asyncio
from collections.abc import Sequence

from django.db import transaction

from tasks_app import lifecycle, tallies
from tasks_app.models import Run, RunStatus, Step, Usage
from tasks_app.work import Work
from tasks_app.worker.database import Batcher, Database

Entry = tuple[Work, Step | Usage]


class Journal:
    def __init__(self, database: Database) -> None:
        self._batcher = Batcher(database, _write)

    def write(self, work: Work, row: Step | Usage) -> "asyncio.Future[None]":
        return self._batcher.submit((work, row))


@transaction.atomic
def _write(entries: Sequence[Entry]) -> list[None]:
    steps = [(work, row) for work, row in entries if isinstance(row, Step)]
    lifecycle.lock_jobs({work.job.pk for work, _ in steps})
    running = Run.objects.filter(pk__in={work.run_id for work, _ in steps}, status=RunStatus.RUNNING)
    leases = dict(running.values_list("pk", "lease"))
    # The same rows come again if a commit's answer was lost.
    Step.objects.bulk_create(
        [step for work, step in steps if leases.get(work.run_id) == work.lease], ignore_conflicts=True
    )
    # Usage was paid for, whatever has become of the run or its lease.
    calls = [row for _, row in entries if isinstance(row, Usage)]
    Usage.objects.bulk_create(calls, ignore_conflicts=True)
    tallies.count_usage(calls)
    return [None] * len(entries)
