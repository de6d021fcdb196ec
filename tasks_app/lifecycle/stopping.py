"""Cancelling and deleting. A worker notices either within a second, and stops the work."""

import logging
from collections.abc import Callable, Collection
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.dispatch import Signal

from horus.core.db.outages import is_outage
from tasks_app.lifecycle.ending import Case, delete_runs, settle, states
from tasks_app.lifecycle.locks import lock_jobs
from tasks_app.lifecycle.work import Result
from tasks_app.models import Job, Origin, Run, RunStatus, Task

logger = logging.getLogger(__name__)

BATCH = 500

# Sent with `runs`, the unfinished runs of locked jobs, just before they are deleted without an ending.
runs_discarded = Signal()


@transaction.atomic
def cancel(runs: QuerySet[Run], why: str = "Cancelled.") -> int:
    """End the queued and paused among the runs, and ask the running to stop. Returns how many there were."""
    unfinished = runs.filter(status__in=Run.UNFINISHED)
    jobs = lock_jobs(unfinished.values_list("job", flat=True))
    found = states(unfinished.filter(job__in=jobs))
    running = [run.id for run in found if run.status == RunStatus.RUNNING]
    Run.objects.filter(pk__in=running).update(cancel_requested=True)
    cancelled = Result(RunStatus.CANCELLED, error=why)
    settle([Case(run, cancelled) for run in found if run.status != RunStatus.RUNNING])
    return len(found)


@transaction.atomic
def delete_jobs(ids: Collection[UUID]) -> None:
    """Delete the jobs with their tasks, runs, traces and conversations. Usage stays."""
    follow_ups = Job.objects.filter(conversation__source__in=ids).values_list("pk", flat=True)
    jobs = lock_jobs([*ids, *follow_ups])
    runs_discarded.send(None, runs=Run.objects.filter(task__job__among=jobs, status__in=Run.UNFINISHED))
    Job.objects.filter(pk__in=ids).delete()


@transaction.atomic
def delete_task(task: Task) -> None:
    if task.job.origin in (Origin.ONE_OFF, Origin.DELIVERY):
        delete_jobs([task.job_id])
        return
    lock_jobs([task.job_id])
    # Settling the runs first frees the job, and tells its schedule so.
    unfinished = states(Run.objects.filter(task=task, status__in=Run.UNFINISHED))
    settle([Case(run, Result(RunStatus.CANCELLED)) for run in unfinished])
    delete_runs(Run.objects.filter(task=task))
    Task.objects.filter(pk=task.pk).delete()


def end_all(runs: QuerySet[Run], end: Callable[[QuerySet[Run]], object]) -> None:
    """A batch that fails is halved until the run at fault stands alone, so that it holds up no other."""

    def end_batch(batch: list[UUID]) -> None:
        try:
            end(runs.filter(pk__in=batch))
        except Exception as error:
            if is_outage(error):
                raise
            if half := len(batch) // 2:
                end_batch(batch[:half])
                end_batch(batch[half:])
            else:
                logger.exception("Run %s could not be ended, and will be tried again.", batch[0])

    ids = list(runs.values_list("pk", flat=True))
    for start in range(0, len(ids), BATCH):
        end_batch(ids[start : start + BATCH])
