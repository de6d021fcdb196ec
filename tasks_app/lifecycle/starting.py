"""From queued to running."""

from collections.abc import Collection, Sequence
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import F, Q, prefetch_related_objects

from horus.accounts.models import Account, AccountKind, GrantingRoles
from horus.core import clock
from horus.core.db import bulk
from horus.core.redis import wake_beat
from tasks_app.lifecycle import caps
from tasks_app.lifecycle.locks import lock_jobs, locked
from tasks_app.lifecycle.work import FRUITLESS_RESUMES, Wait, Work
from tasks_app.models import Agent, Job, Origin, Process, Run, RunStatus, Stage, Task, TaskStatus

_CIRCUMSTANCES = {
    "trial": F("task__trial"),
    "timezone": F("job__schedule__timezone"),
    "last_success_at": F("job__schedule__last_success_at"),
    "state": F("job__state__value"),
}


@transaction.atomic
def start(run_ids: Collection[UUID], kind: str, lease: UUID, *, bare: bool = False) -> list[Work]:
    """Start those of the runs that may start, under the lease. The rest are someone else's, or gone."""
    named = Run.objects.filter(pk__among=run_ids)
    jobs = {job.pk: job for job in locked(Job.objects.filter(pk__in=named.values("job")))}
    now = clock.now()
    if not Process.objects.filter(pk=lease, expires_at__gt=now).exists():
        return []
    # A worker asks only for runs that it is not executing. If one is already its own, an earlier start
    # was committed but the answer was lost.
    startable = Q(stage__in=(Stage.READY, Stage.SENT)) | Q(status=RunStatus.RUNNING, lease=lease)
    # A gate is a handler, and is told all that one is.
    bare = bare and not any(job.gate for job in jobs.values())
    rows = named.filter(startable, kind=kind).values(
        "attempt",
        "started_at",
        "worked_ms",
        "thread_id",
        "checkpoint",
        "answer",
        "resumes_left",
        "task_id",
        "job_id",
        *(() if bare else Wait._fields),
        run_id=F("pk"),
        trigger=F("task__trigger"),
        slot=F("task__slot"),
        message=F("task__message"),
        input_json=F("task__input_json"),
        **({} if bare else _CIRCUMSTANCES),
    )
    works, first_started_at = [], {}
    for row in (dict[str, Any](row) for row in rows):
        first_started_at[row["run_id"]] = row.pop("started_at")
        if not bare:
            row["wait"] = Wait(*map(row.pop, Wait._fields))
        works.append(Work(lease=lease, job=jobs[row.pop("job_id")], kind=kind, started_at=now, **row))
    if any(work.job.agent_id for work in works):
        works = caps.admit(works)
    _load_owners_and_agents([work.job for work in works], bare)
    _load_followed_up([work for work in works if work.job.conversation_id])
    for work in works:
        work.resumes_left = _resumes_left(work)
    runs = [
        {
            "id": work.run_id,
            "status": RunStatus.RUNNING,
            "stage": None,
            "lease": lease,
            "resumes_left": work.resumes_left,
            "started_at": first_started_at[work.run_id] or now,
            "deadline": now + timedelta(seconds=work.job.timeout_secs, milliseconds=-work.worked_ms),
        }
        for work in works
    ]
    bulk.update(Run, runs)
    running = {"status": TaskStatus.RUNNING, "updated_at": now}
    bulk.update(Task, [{"id": work.task_id, "trace_id": work.run_id, **running} for work in works])
    # The broker's queue has room again.
    wake_beat()
    return works


def _resumes_left(work: Work) -> int | None:
    if work.job.is_metered or not (work.job.agent_id and work.job.agent and work.job.agent.resume):
        return None
    return FRUITLESS_RESUMES if work.resumes_left is None else work.resumes_left


def _load_owners_and_agents(jobs: Sequence[Job], bare: bool) -> None:
    owners = Account.objects.select_related("tenant").in_bulk({job.owner_id for job in jobs})
    # A bare run needs only the right to schedule, which roles decide for people alone.
    judged = [owner for owner in owners.values() if not bare or owner.kind == AccountKind.PERSON]
    prefetch_related_objects(judged, "groups")
    if people := [owner for owner in judged if owner.kind == AccountKind.PERSON]:
        granting_roles = GrantingRoles.read()
        for person in people:
            person.granting_roles = granting_roles
    agents = Agent.objects.in_bulk({job.agent_id for job in jobs if job.agent_id})
    for job in jobs:
        job.owner = owners[job.owner_id]
        if job.agent_id:
            job.agent = agents.get(job.agent_id)


def _load_followed_up(turns: Sequence[Work]) -> None:
    if not turns:
        return
    threads = [work.job.conversation_id for work in turns]
    sources = Job.objects.filter(origin=Origin.SCHEDULE, conversations__in=threads).only("name", "origin")
    by_thread = {job.thread: job for job in sources.annotate(thread=F("conversations"))}
    for work in turns:
        work.followed_up = by_thread.get(work.job.conversation_id)


@transaction.atomic
def extend_deadlines(works: Sequence[Work], by: timedelta) -> None:
    """Allow for time that these runs have spent waiting rather than working."""
    lock_jobs([work.job.pk for work in works])
    running = Run.objects.filter(pk__among=[work.run_id for work in works], status=RunStatus.RUNNING)
    running.update(deadline=F("deadline") + by)


@transaction.atomic
def note_wait(work: Work, wait: Wait) -> None:
    lock_jobs([work.job.pk])
    Run.objects.filter(pk=work.run_id, status=RunStatus.RUNNING, lease=work.lease).update(**wait._asdict())
