"""How runs come to be running."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Exists, F, Q, QuerySet

from horus.accounts.models import Account, AccountKind, GrantingRoles, Tenant
from horus.core import clock
from horus.core.db import bulk
from horus.core.db.compiled import columns, compiled, instance
from tasks_app.lifecycle import caps
from tasks_app.lifecycle.locks import lock_jobs, locked
from tasks_app.lifecycle.queueing import insert_with_runs
from tasks_app.lifecycle.work import FRUITLESS_RESUMES, Wait, Work
from tasks_app.models import Agent, Job, Origin, Process, Run, RunStatus, Stage, Task, TaskStatus

# What is read of each run, by its name in `Work`.
_BARE = {
    "run_id": "pk",
    **{name: name for name in ("job_id", "task_id", "attempt", "started_at", "worked_ms", "thread_id")},
    **{name: name for name in ("checkpoint", "answer", "resumes_left")},
    **{name: f"task__{name}" for name in ("trigger", "slot", "message", "input_json")},
}
_WHOLE = {
    **_BARE,
    **{name: name for name in Wait._fields},
    "trial": "task__trial",
    "timezone": "job__schedule__timezone",
    "last_success_at": "job__schedule__last_success_at",
    "state": "job__state__value",
}


@transaction.atomic
def start(run_ids: Collection[UUID], kind: str, lease: UUID, *, bare: bool = False) -> list[Work]:
    """Start those of the runs that may start, under the lease. The rest are someone else's, or gone."""
    jobs = {job.pk: job for job in (instance(Job, row) for row in _lock_jobs_of(run_ids))}
    now = clock.now()
    # A gate is a handler, and is told all that one is.
    bare = bare and not any(job.gate for job in jobs.values())
    names, read = (_BARE, _read_bare) if bare else (_WHOLE, _read_whole)
    works, first_started_at = [], {}
    for row in (dict(zip(names, values, strict=True)) for values in read(run_ids, kind, lease, now)):
        first_started_at[row["run_id"]] = row.pop("started_at")
        if not bare:
            row["wait"] = Wait(*map(row.pop, Wait._fields))
        works.append(Work(lease=lease, job=jobs[row.pop("job_id")], kind=kind, started_at=now, **row))
    if any(work.job.agent_id for work in works):
        works = caps.admit(works)
    _load_owners_and_agents([work.job for work in works])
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
    return works


def start_new(works: Sequence[Work], due_at: datetime, lease: UUID, now: datetime) -> list[Work]:
    """Insert slots' tasks with a run that is running already. The jobs must be locked and free.

    Returns those that were inserted: none without a lease, and none whose owner is being erased.
    """
    if not works or not _read_lease([lease], now):
        return []
    _load_owners_and_agents([work.job for work in works])
    tasks, runs = [], []
    for work in works:
        job = work.job
        if job.owner.pending_erasure_id:
            continue
        shared = {"job_id": job.id, "owner_id": job.owner_id, "kind": job.kind}
        tasks.append(
            {
                **shared,
                "id": work.task_id,
                "trigger": work.trigger,
                "slot": work.slot,
                "status": TaskStatus.RUNNING,
                "trace_id": work.run_id,
                "created_at": now,
                "updated_at": now,
            }
        )
        runs.append(
            {
                **shared,
                "id": work.run_id,
                "task_id": work.task_id,
                "status": RunStatus.RUNNING,
                "due_at": due_at,
                "lease": lease,
                "started_at": now,
                "deadline": now + timedelta(seconds=job.timeout_secs),
            }
        )
    inserted = set(insert_with_runs(tasks, runs))
    return [work for work in works if work.run_id in inserted]


@compiled
def _read_lease(leases: Any, now: Any) -> QuerySet[Any, Any]:
    return Process.objects.filter(pk__among=leases, expires_at__gt=now).values_list("pk")


@compiled
def _lock_jobs_of(run_ids: Any) -> QuerySet[Any, Any]:
    jobs = Job.objects.filter(pk__in=Run.objects.filter(pk__among=run_ids).values("job"))
    return locked(jobs).values_list(*columns(Job))


def _startable(run_ids: Collection[UUID], kind: str, lease: UUID, now: datetime) -> QuerySet[Run]:
    # A worker asks only for runs that it is not executing. If one is already its own, an earlier start
    # was committed but the answer was lost.
    startable = Q(stage__in=(Stage.READY, Stage.SENT)) | Q(status=RunStatus.RUNNING, lease=lease)
    is_leased = Exists(Process.objects.filter(pk=lease, expires_at__gt=now))
    return Run.objects.filter(startable, is_leased, pk__among=run_ids, kind=kind)


@compiled
def _read_bare(run_ids: Any, kind: Any, lease: Any, now: Any) -> QuerySet[Any, Any]:
    return _startable(run_ids, kind, lease, now).values_list(*_BARE.values())


@compiled
def _read_whole(run_ids: Any, kind: Any, lease: Any, now: Any) -> QuerySet[Any, Any]:
    return _startable(run_ids, kind, lease, now).values_list(*_WHOLE.values())


def _resumes_left(work: Work) -> int | None:
    if work.job.is_metered or not (work.job.agent_id and work.job.agent and work.job.agent.resume):
        return None
    return FRUITLESS_RESUMES if work.resumes_left is None else work.resumes_left


def _load_owners_and_agents(jobs: Sequence[Job]) -> None:
    owners = _owners({job.owner_id for job in jobs})
    if people := [owner for owner in owners.values() if owner.kind == AccountKind.PERSON]:
        granting_roles = GrantingRoles.read()
        for person in people:
            person.granting_roles = granting_roles
    agent_ids = {job.agent_id for job in jobs if job.agent_id}
    agents = Agent.objects.in_bulk(agent_ids) if agent_ids else {}
    for job in jobs:
        job.owner = owners[job.owner_id]
        if job.agent_id:
            job.agent = agents.get(job.agent_id)


def _owners(ids: Collection[int]) -> dict[int, Account]:
    owners, roles, width = {}, defaultdict(set), len(columns(Account))
    for role, *values in _read_owners(ids):
        owner = instance(Account, values[:width])
        owner.tenant = instance(Tenant, values[width:])
        owners[owner.pk] = owner
        roles[owner.pk].add(role)
    for id, owner in owners.items():
        owner.roles = frozenset(roles[id] - {None})
    return owners


@compiled
def _read_owners(ids: Any) -> QuerySet[Any, Any]:
    """A row for each role."""
    owners = Account.objects.filter(pk__among=ids)
    return owners.values_list("groups__name", *columns(Account), *columns(Tenant, "tenant__"))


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
