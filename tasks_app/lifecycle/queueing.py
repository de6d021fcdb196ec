"""How runs come to be queued, and what can happen to them while they wait."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db import transaction

from horus.core import clock
from horus.core.db import bulk
from horus.core.errors import Conflict, NotFound
from horus.core.ids import new_id
from horus.core.redis import wake_beat
from tasks_app.lifecycle.locks import lock_jobs, locked
from tasks_app.models import (
    ACTIVE,
    AUTOMATIC_TRIGGERS,
    Job,
    Run,
    RunStatus,
    Stage,
    Task,
    TaskKind,
    TaskStatus,
    Trigger,
)


@dataclass(slots=True)
class NewTask:
    job_id: UUID
    owner_id: int
    kind: str
    trigger: Trigger
    slot: datetime | None = None
    due_at: datetime | None = None
    message: str = ""
    thread_id: UUID | None = None
    parent_id: UUID | None = None
    trial: bool = False
    input_json: str | None = None
    backfill: int = 0


def enqueue(new_tasks: Sequence[NewTask], now: datetime) -> list[UUID]:
    """Insert each task with its first run, and return the runs' ids. The jobs must be locked and free."""
    tasks, runs = [], []
    for new in new_tasks:
        shared = {"job_id": new.job_id, "owner_id": new.owner_id, "kind": new.kind}
        task_id, due_at = new_id(now), new.due_at or now
        tasks.append(
            {
                **shared,
                "id": task_id,
                "trigger": new.trigger,
                "slot": new.slot,
                "kind": TaskKind.DELIVERY if new.trigger == Trigger.DELIVERY else new.kind,
                "message": new.message,
                "parent_id": new.parent_id,
                "trial": new.trial,
                "input_json": new.input_json,
                "backfill": new.backfill,
                "created_at": now,
                "updated_at": now,
            }
        )
        runs.append(
            {
                **shared,
                "id": new_id(now),
                "task_id": task_id,
                "stage": Stage.READY if due_at <= now else Stage.WAITING,
                "due_at": due_at,
                "thread_id": new.thread_id,
            }
        )
    return insert_with_runs(tasks, runs)


def insert_with_runs(tasks: Sequence[bulk.Row], runs: Sequence[bulk.Row]) -> list[UUID]:
    if bulk.insert(Task, tasks, skip_duplicates=True) < len(tasks):
        # Some slots already had their task, as after the database's clock was set back.
        inserted = set(
            Task.objects.filter(pk__in=[task["id"] for task in tasks]).values_list("pk", flat=True)
        )
        runs = [run for run in runs if run["task_id"] in inserted]
    bulk.insert(Run, runs)
    return [run["id"] for run in runs]


@transaction.atomic
def run_now(job_id: UUID, *, trial: bool = False, input_json: str | None = None) -> UUID:
    """Queue a manual task, or bring a waiting retry forward. Returns the run's id."""
    job = locked(Job.objects.filter(pk=job_id)).first()
    if job is None:
        raise NotFound("The schedule was deleted.")
    now = clock.now()
    wake_beat()
    active = Run.objects.filter(ACTIVE, job=job).first()
    if active is None:
        new = NewTask(job.pk, job.owner_id, job.kind, Trigger.MANUAL, trial=trial, input_json=input_json)
        return enqueue([new], now)[0]
    # A retry that is owed keeps its own input, and must not be turned into a trial.
    return _bring_forward(job, active, now, may=not input_json and (not trial or active.task.trial))


def _bring_forward(job: Job, active: Run, now: datetime, *, may: bool) -> UUID:
    if not may or active.stage not in (Stage.WAITING, Stage.HELD):
        raise Conflict(f"A run of {job.name} is already {active.status}.")
    Run.objects.filter(pk=active.pk, status=RunStatus.QUEUED).update(stage=Stage.READY, due_at=now)
    return active.pk


@transaction.atomic
def retry(task: Task) -> UUID:
    """Try a failed or cancelled task again now, or bring its waiting retry forward. Returns the run's id."""
    job = locked(Job.objects.filter(pk=task.job_id)).first()
    last = Run.objects.filter(task=task).order_by("attempt").last()
    if job is None or last is None:
        raise Conflict("The task has no run to try again.")
    now = clock.now()
    wake_beat()
    if active := Run.objects.filter(ACTIVE, job=job).first():
        return _bring_forward(job, active, now, may=active == last and last.attempt > 1)
    ended = Task.objects.filter(pk=task.pk, status__in=(TaskStatus.ERROR, TaskStatus.CANCELLED))
    if not ended.update(status=TaskStatus.RUNNING, reason=None, updated_at=now):
        raise Conflict("Only a task that has failed or was cancelled can be tried again.")
    return Run.objects.create(
        id=new_id(now),
        task=task,
        job=job,
        owner_id=job.owner_id,
        kind=job.kind,
        attempt=last.attempt + 1,
        stage=Stage.READY,
        due_at=now,
        thread_id=last.thread_id if task.trigger == Trigger.CHAT else None,
    ).pk


@transaction.atomic
def answer(run: Run, reply: Any) -> None:
    """Give a paused run its answer. It goes on now if its job is free, else when the job becomes so."""
    lock_jobs([run.job_id])
    # Matching the pause keeps a late answer from being taken for the answer to a later question.
    waiting = Run.objects.filter(
        pk=run.pk, status=RunStatus.PAUSED, paused_at=run.paused_at, answer__isnull=True
    )
    if not waiting.update(answer=reply):
        raise Conflict("The run is not waiting for an answer.")
    if not Run.objects.filter(ACTIVE, job=run.job_id).exists():
        resume_answered([run.job_id], clock.now())
    wake_beat()


def resume_answered(free_jobs: Collection[UUID], now: datetime) -> None:
    """Queue the oldest answered run of each of these locked jobs."""
    answered = Run.objects.filter(job__in=free_jobs, status=RunStatus.PAUSED, answer__isnull=False)
    oldest = dict(answered.order_by("-pk").values_list("job", "pk"))
    Run.objects.filter(pk__in=oldest.values()).update(
        status=RunStatus.QUEUED, stage=Stage.READY, due_at=now, question=None, awaiting=None
    )


def hold(job_ids: Collection[UUID]) -> None:
    """Keep the retries of these locked jobs' slots and inputs from starting."""
    Job.objects.filter(pk__in=job_ids).update(held=True)
    retries = Run.objects.filter(ACTIVE, job__in=job_ids, attempt__gt=1, task__trigger__in=AUTOMATIC_TRIGGERS)
    retries.filter(status=RunStatus.QUEUED, checkpoint__isnull=True).update(stage=Stage.HELD)


def release(job_ids: Collection[UUID]) -> None:
    Job.objects.filter(pk__in=job_ids).update(held=False)
    Run.objects.filter(ACTIVE, job__in=job_ids, stage=Stage.HELD).update(stage=Stage.WAITING)


def retarget(kinds: Mapping[UUID, str]) -> None:
    """Move the queued runs of these locked jobs, whose kind has changed, to the queue of the new kind."""
    queued = Run.objects.filter(ACTIVE, job__in=kinds, status=RunStatus.QUEUED, checkpoint__isnull=True)
    runs = list(queued.select_for_update().values_list("pk", "task", "job", "stage"))
    bulk.update(Task, [{"id": task, "kind": kinds[job]} for _, task, job, _ in runs])
    bulk.update(
        Run,
        [
            {
                "id": run,
                "kind": kinds[job],
                "stage": Stage.READY if stage in (Stage.SENT, Stage.CAPPED) else stage,
            }
            for run, _, job, stage in runs
        ],
    )
