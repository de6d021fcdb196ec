"""Writes trace steps, messages and usage while runs are in progress, so that a crash loses none of them."""

import asyncio
from collections.abc import Sequence
from uuid import UUID

from django.db import transaction

from horus.core import clock
from horus.core.db import bulk
from tasks_app import lifecycle, metrics
from tasks_app.execution.database import Batcher, Database
from tasks_app.lifecycle.work import Work
from tasks_app.models import Conversation, Reservation, Run, RunStatus, Step, Usage

Row = Step | Conversation | Usage
Entry = tuple[Work, Row]


class Journal:
    def __init__(self, database: Database) -> None:
        self._batcher = Batcher(database, _write)

    def write(self, work: Work, row: Row) -> "asyncio.Future[None]":
        return self._batcher.submit((work, row))


@transaction.atomic
def _write(entries: Sequence[Entry]) -> list[None]:
    """The same rows come again if a commit's answer was lost."""
    lifecycle.lock_jobs({work.job.pk for work, _ in entries})
    running = Run.objects.filter(pk__among={work.run_id for work, _ in entries}, status=RunStatus.RUNNING)
    leases = dict(running.values_list("pk", "lease"))
    live = [(work, row) for work, row in entries if leases.get(work.run_id) == work.lease]
    bulk.insert(Step, bulk.rows_of(row for _, row in live if isinstance(row, Step)), skip_duplicates=True)
    _save_conversations({work.run_id: row for work, row in live if isinstance(row, Conversation)})

    # Usage was paid for, whatever has become of the run or its lease.
    if calls := [row for _, row in entries if isinstance(row, Usage)]:
        # A run that began while the clock was ahead still keeps that time, which every budget would count.
        now = clock.now()
        for call in calls:
            call.created_at = min(call.created_at, now)
        bulk.insert(Usage, bulk.rows_of(calls), skip_duplicates=True)
        Reservation.objects.filter(pk__in=[call.pk for call in calls]).delete()
        metrics.count_usage(calls)
    return [None] * len(entries)


def _save_conversations(by_run: dict[UUID, Conversation]) -> None:
    Conversation.objects.bulk_create(
        by_run.values(), update_conflicts=True, unique_fields=["id"], update_fields=["messages", "updated_at"]
    )
    bulk.update(Run, [{"id": run, "thread_id": conversation.pk} for run, conversation in by_run.items()])
