"""The one gate that every ending of a run passes, whether by result, lost lease or cancellation."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple
from uuid import UUID

from django.db import transaction
from django.db.models import BooleanField, OuterRef, QuerySet, Subquery
from django.db.models.expressions import RawSQL
from django.dispatch import Signal

from horus.core import clock
from horus.core.db import bulk
from horus.core.db.compiled import compiled
from horus.core.ids import new_id
from horus.core.redis import wake_beat
from tasks_app.lifecycle.locks import lock_jobs
from tasks_app.lifecycle.queueing import resume_answered, retarget
from tasks_app.lifecycle.resuming import Interrupted, requeue
from tasks_app.lifecycle.skips import Skip, record_skips
from tasks_app.lifecycle.verdicts import RunState, Verdict, decide
from tasks_app.lifecycle.work import Ending, Result
from tasks_app.models import (
    ACTIVE,
    Conversation,
    Kind,
    Outcome,
    Run,
    RunStatus,
    SkipReason,
    Stage,
    Step,
    Task,
    TaskStatus,
    Trigger,
)

# Sent once for each batch, in its transaction and with the jobs locked, with `ended` and `now`.
runs_ended = Signal()

# Read with the runs, so that without a subscription events add no statement to an ending.
_ANY_SUBSCRIPTION = RawSQL("EXISTS (SELECT 1 FROM tasks_app_subscription)", (), BooleanField())


@dataclass(slots=True)
class Ended:
    run: RunState
    result: Result
    verdict: Verdict


class Case(NamedTuple):
    run: RunState
    result: Result
    worked_ms: int | None = None


@transaction.atomic
def finish(endings: Sequence[Ending]) -> list[Ended]:
    """Store the results of runs that are still running under the lease that each ending names."""
    lock_jobs({ending.job_id for ending in endings})
    by_run = {ending.run_id: ending for ending in endings}
    cases, steps = [], []
    for run in (RunState(*row) for row in _read_states(by_run)):
        ending = by_run[run.id]
        if run.status == RunStatus.RUNNING and run.lease == ending.lease:
            cases.append(Case(run, ending.result, ending.worked_ms))
            steps += [ending.closing_step] if ending.closing_step else []
    bulk.insert(Step, bulk.rows_of(steps))
    return settle(cases)


def states(runs: QuerySet[Run]) -> list[RunState]:
    return [RunState(*row) for row in _state_rows(runs)]


def _state_rows(runs: QuerySet[Run]) -> QuerySet[Any, Any]:
    return runs.annotate(any_subscription=_ANY_SUBSCRIPTION).values_list(*RunState.columns())


@compiled
def _read_states(run_ids: Any) -> QuerySet[Any, Any]:
    return _state_rows(Run.objects.filter(pk__among=run_ids))


def settle(cases: Sequence[Case]) -> list[Ended]:
    """Apply results to unfinished runs whose jobs are locked."""
    if not cases:
        return []
    now = clock.now()
    ended: list[Ended] = []
    runs, tasks, retries, postponed, resumed, skips, dropped_tasks, budgets = [], [], [], [], [], [], [], []
    for run, given, worked_ms in cases:
        worked_ms = run.worked_ms if worked_ms is None else worked_ms
        result, verdict = decide(run, given)
        ended.append(Ended(run, result, verdict))
        if verdict is Verdict.DROPPED:
            assert result.skip and run.slot
            dropped_tasks.append(run.task_id)
            slot, budget = run.slot, result.spent_budget
            skips.append(Skip(run.job_id, run.owner_id, run.kind, result.skip, slot, slot, budget=budget))
        elif verdict is Verdict.POSTPONED:
            postponed.append(_postponed(run, result, worked_ms, now))
        elif verdict is Verdict.RESUMED:
            resumed.append(Interrupted(run, result, worked_ms))
        else:
            runs.append(_stored(run, result, worked_ms, now))
            if verdict is Verdict.RETRIED:
                retries.append(_retry(run, result, now))
            status = verdict.task_status
            tasks.append({"id": run.task_id, "status": status, "reason": result.skip, "updated_at": now})
            if result.spent_budget:
                budgets.append({"id": run.task_id, **result.spent_budget._asdict()})
    bulk.update(Run, runs)
    bulk.update(Run, postponed)
    bulk.update(Task, tasks)
    bulk.update(Task, budgets)
    bulk.insert(Run, retries)
    requeue(resumed, now)
    # An edit moves only the runs that are queued at the time.
    if changed := {run.job_id: run.job_kind for run, _, _ in cases if run.kind != run.job_kind}:
        retarget(changed)
    if postponed:
        _take_back_starts([end.run.task_id for end in ended if end.verdict is Verdict.POSTPONED])
    if skips:
        delete_runs(Run.objects.filter(task__in=dropped_tasks))
        Task.objects.filter(pk__in=dropped_tasks).delete()
        record_skips(skips, now)
    _resume_where_free([end.run.job_id for end in ended], now)
    runs_ended.send(None, ended=ended, now=now)
    wake_beat()
    return ended


def _stored(run: RunState, result: Result, worked_ms: int, now: datetime) -> dict[str, Any]:
    paused = result.status == RunStatus.PAUSED
    failed = result.status in (RunStatus.FAILED, RunStatus.INTERRUPTED)
    return {
        "id": run.id,
        "status": result.status,
        "stage": None,
        "waiting_for": None,
        "finished_at": None if paused else now,
        "paused_at": now if paused else None,
        "worked_ms": worked_ms,
        "request": result.request,
        "outcome": Outcome.FAILED if run.kind == Kind.AGENT and failed else result.outcome,
        "output": result.output,
        "error": result.error,
        "question": result.question,
        "awaiting": result.awaiting,
        "checkpoint": result.checkpoint,
        "answer": None,
    }


def _retry(run: RunState, result: Result, now: datetime) -> dict[str, Any]:
    return {
        "id": new_id(now),
        "task_id": run.task_id,
        "job_id": run.job_id,
        "owner_id": run.owner_id,
        "kind": run.job_kind,
        "attempt": run.attempt + 1,
        "stage": Stage.HELD if run.is_held else Stage.WAITING,
        "due_at": now + timedelta(seconds=max(run.retry_delay, result.retry_after)),
        "thread_id": run.thread_id if run.trigger == Trigger.CHAT else None,
    }


def _postponed(run: RunState, result: Result, worked_ms: int, now: datetime) -> dict[str, Any]:
    suspended = result.skip == SkipReason.SUSPENDED
    is_new_retry = run.attempt > 1 and not run.has_progress
    held = suspended or (run.is_held and (result.skip or is_new_retry))
    delay = timedelta(seconds=0 if suspended else max(run.retry_delay_secs, 1))
    put_off = Stage.CAPPED if result.parked_for is None else Stage.PARKED
    stage = Stage.HELD if held else Stage.WAITING if result.skip else put_off
    return {
        "id": run.id,
        "status": RunStatus.QUEUED,
        "stage": stage,
        "waiting_for": run.waiting_for if stage == Stage.PARKED else None,
        "parked_until": now + timedelta(seconds=result.parked_for or 0),
        # One that was only put off is still due, and is late by all of its wait.
        "due_at": now + delay if result.skip else run.due_at,
        "sent_at": now,
        "started_at": run.started_at if run.has_progress else None,
        "worked_ms": worked_ms if run.has_progress else run.worked_ms,
    }


def _take_back_starts(task_ids: list[UUID]) -> None:
    """A run that was put off has no trace for its task to point to."""
    started = Run.objects.filter(task=OuterRef("pk"), started_at__isnull=False).order_by("-pk")
    tasks = Task.objects.filter(pk__among=task_ids)
    tasks.update(trace_id=Subquery(started.values("pk")[:1]))
    tasks.filter(trace_id=None).update(status=TaskStatus.PENDING)


def _resume_where_free(job_ids: list[UUID], now: datetime) -> None:
    """Answered runs go on ahead of due slots, because they are queued before the jobs are unlocked."""
    if paused := {id for (id,) in jobs_of_paused_runs(job_ids)}:
        busy = set(Run.objects.filter(ACTIVE, job__in=paused).values_list("job", flat=True))
        resume_answered(paused - busy, now)


@compiled
def jobs_of_paused_runs(job_ids: Any) -> QuerySet[Any, Any]:
    return Run.objects.filter(job__among=job_ids, status=RunStatus.PAUSED).values_list("job")


def delete_runs(runs: QuerySet[Run]) -> None:
    """Delete ended runs of locked jobs, with their traces and any conversation that nobody followed up."""
    threads = Conversation.objects.filter(pk__in=runs.values("thread_id"), job=None)
    threads.only("pk").delete()
    runs.only("pk").delete()
