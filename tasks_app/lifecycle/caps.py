"""Holds agents to their `max_concurrency`, and people to their chat turns at once, across all workers.

A run over a cap is set aside as it would start. It takes no worker's place until dispatch lets it go.
"""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import Count, F, Q, QuerySet, Window
from django.db.models.functions import RowNumber

from horus.accounts.models import AccountKind
from horus.core.db import sql
from tasks_app.lifecycle import staging
from tasks_app.lifecycle.work import Work
from tasks_app.models import Agent, Kind, Run, RunStatus, Stage, Trigger

# A callback whose host was full stays out of the queue for this long, so that other hosts' can pass.
SITTING_OUT = timedelta(seconds=1)

_A_PERSONS_TURN = Q(task__trigger=Trigger.CHAT, owner__kind=AccountKind.PERSON)
_UNDER_WAY = Q(status=RunStatus.RUNNING) | Q(stage=Stage.READY) | Q(stage=Stage.SENT)
# The account's row may not be locked after a job's. SQLite has one writer anyway.
_LOCK_CHATTER = sql.Dialects(
    postgresql="SELECT pg_advisory_xact_lock(hashtext('horus chats'), hashtext(%(owner)s))", sqlite="SELECT 1"
)


def admit(works: Sequence[Work]) -> list[Work]:
    """Those of the runs that may start. Their jobs must be locked."""
    capped = Agent.objects.filter(pk__in={work.job.agent_id for work in works}, max_concurrency__isnull=False)
    caps = dict(capped.select_for_update(no_key=True).order_by("pk").values_list("pk", "max_concurrency"))
    turns = Run.objects.filter(pk__in=[work.run_id for work in works if work.trigger == Trigger.CHAT])
    chatters = dict(turns.filter(_A_PERSONS_TURN).values_list("pk", "owner"))
    if not caps and not chatters:
        return list(works)
    for owner in sorted(set(chatters.values())):
        sql.rows(_LOCK_CHATTER, owner=str(owner))
    others = Q(status=RunStatus.RUNNING) & ~Q(pk__in=[work.run_id for work in works])
    by_agent, by_chatter = _count("job__agent", others), _count("owner", others & _A_PERSONS_TURN)
    admitted, over = [], []
    for work in sorted(works, key=lambda work: work.run_id):
        agent, chatter = work.job.agent_id, chatters.get(work.run_id)
        agent_is_full = agent and (cap := caps.get(agent)) and by_agent[agent] >= cap
        if agent_is_full or (chatter and by_chatter[chatter] >= settings.HORUS_CHAT_TURNS_PER_OWNER):
            over.append(work.run_id)
        else:
            admitted.append(work)
            by_agent[agent] += 1
            by_chatter[chatter] += 1
    Run.objects.filter(pk__in=over).update(status=RunStatus.QUEUED, stage=Stage.CAPPED, waiting_for=None)
    return admitted


def release(now: datetime) -> None:
    """Make ready again the agents' runs that have room now, and callbacks that have sat out."""
    capped = Run.objects.filter(stage=Stage.CAPPED)
    staging.restage(capped.filter(kind=Kind.HTTP, sent_at__lte=now - SITTING_OUT), Stage.READY)
    waiting = capped.filter(kind=Kind.AGENT)
    agents = list(waiting.values_list("job__agent", "job__agent__max_concurrency").distinct())
    if not agents:
        return
    by_agent, by_chatter = _count("job__agent", _UNDER_WAY), _count("owner", _UNDER_WAY & _A_PERSONS_TURN)
    most = settings.HORUS_CHAT_TURNS_PER_OWNER
    turns = _oldest_of_each_owner(waiting.filter(_A_PERSONS_TURN), most)
    next_turns = [id for id, owner, place in turns if by_chatter[owner] + place <= most]
    eligible = waiting.filter(~_A_PERSONS_TURN | Q(pk__in=next_turns))
    for agent, cap in agents:
        runs = eligible.filter(job__agent=agent)
        chosen = (
            _in_turn(runs, agent, cap - by_agent[agent]) if cap else list(runs.values_list("pk", flat=True))
        )
        if chosen:
            staging.restage(waiting.filter(pk__in=chosen), Stage.READY)


def _in_turn(runs: QuerySet[Run], agent: UUID, room: int) -> list[UUID]:
    """The agent's room goes to the owners who have least of it, and among equals to the oldest runs."""
    if room <= 0:
        return []
    held = _count("owner", _UNDER_WAY & Q(job__agent=agent))
    ranked = sorted((held[owner] + place, id) for id, owner, place in _oldest_of_each_owner(runs, room))
    return [id for _, id in ranked[:room]]


def _oldest_of_each_owner(runs: QuerySet[Run], most: int) -> list[tuple[UUID, int, int]]:
    """(run, owner, place in the owner's line from 1)"""
    placed = runs.annotate(place=Window(RowNumber(), partition_by=F("owner"), order_by="pk"))
    return list(placed.filter(place__lte=most).values_list("pk", "owner", "place"))


def _count(by: str, condition: Q) -> Counter[Any]:
    return Counter(dict(Run.objects.filter(condition, kind=Kind.AGENT).values_list(by).annotate(Count("pk"))))
