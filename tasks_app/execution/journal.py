"""Writes trace steps, messages and usage while runs are in progress, so that a crash loses none of them."""

import asyncio
from collections.abc import Sequence
from itertools import compress
from typing import Any, NamedTuple
from uuid import UUID

from django.db import transaction

from horus.core.db import bulk
from tasks_app import lifecycle, metrics
from tasks_app.execution.database import Batcher, Database, PausingBatcher
from tasks_app.lifecycle.work import Work
from tasks_app.models import Conversation, ConversationMessage, Run, RunStatus, Step, Usage
from tasks_app.spending import ledger, unnaming


class Progress(NamedTuple):
    """What a run has added to its conversation, and where it then stands. Stored whole or not at all."""

    # Made if it does not exist yet.
    conversation: Conversation
    messages: Sequence[ConversationMessage]
    checkpoint: Any
    worked_ms: int
    resumes_left: int | None


Row = Step | Progress | Usage
Entry = tuple[Work, Row]


class Journal:
    def __init__(self, database: Database) -> None:
        self._batcher = Batcher(database, _write)
        # A handler's next call often follows at once, and would compete with the writing of its last.
        self._metered = PausingBatcher(database, _write)

    def write(self, work: Work, row: Row) -> "asyncio.Future[bool]":
        """The answer is whether the run is still this worker's. If not, only its usage is stored."""
        return (self._metered if work.job.is_metered else self._batcher).submit((work, row))


@transaction.atomic
def _write(entries: Sequence[Entry]) -> list[bool]:
    """The same rows come again if a commit's answer was lost."""
    lifecycle.lock_jobs({work.job.pk for work, _ in entries})
    running = Run.objects.filter(pk__among={work.run_id for work, _ in entries}, status=RunStatus.RUNNING)
    leases = dict(running.values_list("pk", "lease"))
    are_live = [leases.get(work.run_id) == work.lease for work, _ in entries]
    live = list(compress(entries, are_live))
    bulk.insert(Step, bulk.rows_of(row for _, row in live if isinstance(row, Step)), skip_duplicates=True)
    _save_progress([(work.run_id, row) for work, row in live if isinstance(row, Progress)])

    # Usage was paid for, whatever has become of the run or its lease.
    if calls := [_charged(work, row) for work, row in entries if isinstance(row, Usage)]:
        # While its run is there, an erasure has yet to come to the owner's usage.
        unnaming.unname_late([call for call in calls if call.run_id not in leases])
        metrics.count_usage(ledger.record(calls))
    return are_live


def _charged(work: Work, call: Usage) -> Usage:
    if schedule := work.followed_up:
        call.schedule_id, call.schedule_name = schedule.pk, schedule.name
    return call


def _save_progress(saves: Sequence[tuple[UUID, Progress]]) -> None:
    latest = dict(saves)
    conversations = [progress.conversation for progress in latest.values()]
    Conversation.objects.bulk_create(
        conversations, update_conflicts=True, unique_fields=["id"], update_fields=["updated_at"]
    )
    messages = bulk.rows_of(message for _, progress in saves for message in progress.messages)
    bulk.insert(ConversationMessage, messages, skip_duplicates=True)
    runs = [
        {
            "id": run_id,
            "thread_id": progress.conversation.pk,
            "checkpoint": progress.checkpoint,
            "worked_ms": progress.worked_ms,
            "resumes_left": progress.resumes_left,
            # It has been acted on. Left here, it would be taken for the reply to a later question.
            "answer": None,
        }
        for run_id, progress in latest.items()
    ]
    bulk.update(Run, runs)
