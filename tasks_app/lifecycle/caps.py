"""Holds an agent's concurrent runs to its `max_concurrency`, across all workers.

A run over the cap is set aside as it would start. It takes no worker's place until dispatch lets it go.
"""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from uuid import UUID

from django.db.models import Count, Q

from tasks_app.lifecycle import staging
from tasks_app.lifecycle.work import Work
from tasks_app.models import Agent, Kind, Run, RunStatus, Stage

# A callback whose host was full stays out of the queue for this long, so that other hosts' can pass.
SITTING_OUT = timedelta(seconds=1)


def admit(works: Sequence[Work]) -> list[Work]:
    """Those of the runs that may start. Their jobs must be locked."""
    capped = Agent.objects.filter(pk__in={work.job.agent_id for work in works}, max_concurrency__isnull=False)
    caps = dict(capped.select_for_update(no_key=True).order_by("pk").values_list("pk", "max_concurrency"))
    if not caps:
        return list(works)
    running = _count_by_agent(Q(status=RunStatus.RUNNING) & ~Q(pk__in=[work.run_id for work in works]))
    admitted, over = [], []
    for work in sorted(works, key=lambda work: work.run_id):
        agent = work.job.agent_id
        running[agent] += 1
        if agent and (cap := caps.get(agent)) and running[agent] > cap:
            over.append(work.run_id)
        else:
            admitted.append(work)
    Run.objects.filter(pk__in=over).update(status=RunStatus.QUEUED, stage=Stage.CAPPED, waiting_for=None)
    return admitted


def release(now: datetime) -> None:
    """Make ready again the oldest runs of each agent that has room, and callbacks that have sat out."""
    capped = Run.objects.filter(stage=Stage.CAPPED)
    staging.restage(capped.filter(kind=Kind.HTTP, sent_at__lte=now - SITTING_OUT), Stage.READY)
    waiting = capped.filter(kind=Kind.AGENT)
    under_way = _count_by_agent(Q(status=RunStatus.RUNNING) | Q(stage=Stage.READY) | Q(stage=Stage.SENT))
    for agent, cap in waiting.values_list("job__agent", "job__agent__max_concurrency").distinct():
        oldest = waiting.filter(job__agent=agent).order_by("pk").values_list("pk", flat=True)
        if chosen := list(oldest[: max(cap - under_way[agent], 0)] if cap else oldest):
            staging.restage(waiting.filter(pk__in=chosen), Stage.READY)


def _count_by_agent(condition: Q) -> Counter[UUID | None]:
    runs = Run.objects.filter(condition, kind=Kind.AGENT)
    return Counter(dict(runs.values_list("job__agent").annotate(Count("pk"))))
