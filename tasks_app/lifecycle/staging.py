"""Moves queued runs towards the broker, and back when the broker has lost them."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from operator import itemgetter
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet

from horus.core.db import sql
from tasks_app.lifecycle import statements
from tasks_app.models import Kind, Run, Stage


@dataclass(frozen=True)
class Backlog:
    ready_kinds: list[str]
    next_due_at: datetime | None
    first_sent_at: datetime | None
    any_capped: bool
    any_parked: bool


def backlog() -> Backlog:
    next_due_at, first_sent_at, any_capped, any_parked, *ready = sql.prepared_rows(statements.BACKLOG)[0]
    kinds = [kind for kind, any_ready in zip(Kind.values, ready, strict=True) if any_ready]
    return Backlog(
        kinds, sql.moment(next_due_at), sql.moment(first_sent_at), bool(any_capped), bool(any_parked)
    )


def make_ready(now: datetime) -> None:
    restage(Run.objects.filter(stage=Stage.WAITING, due_at__lte=now), Stage.READY)


def resend(kind: str, sent_before: datetime) -> int:
    return restage(Run.objects.filter(stage=Stage.SENT, kind=kind, sent_at__lt=sent_before), Stage.READY)


def hand_back(run_ids: Collection[UUID]) -> None:
    """For a worker that cannot start the runs soon, or is shutting down."""
    restage(Run.objects.filter(stage=Stage.SENT, pk__in=run_ids), Stage.READY)


@transaction.atomic
def restage(runs: QuerySet[Run], stage: Stage) -> int:
    unlocked = runs.select_for_update(no_key=True, skip_locked=True).values("pk")
    return Run.objects.filter(pk__in=unlocked).update(stage=stage)


@transaction.atomic
def take_ready(kind: str, most: int, after_owner: int, now: datetime) -> list[tuple[UUID, int]]:
    """Mark ready runs as sent, in equal shares for the owners after `after_owner`. Returns (run, owner)."""
    owners = [
        owner
        for (owner,) in sql.prepared_rows(
            statements.OWNERS_WITH_READY_RUNS, kind=kind, after=after_owner, most=most
        )
    ]
    if not owners:
        return []
    taken = sql.prepared_rows(
        statements.TAKE_READY,
        kind=kind,
        owners=sql.array(owners),
        share=most // len(owners),
        now=sql.parameter(now),
    )
    return owners_in_turn((sql.uuid(run), owner) for run, owner in taken)


def owners_in_turn(owned: Iterable[tuple[UUID, int]]) -> list[tuple[UUID, int]]:
    """Orders pairs of an id and its owner: each owner's oldest, then each one's next, and so on."""
    by_owner = groupby(sorted(owned, key=itemgetter(1, 0)), key=itemgetter(1))
    placed = ((place, owner, id) for owner, pairs in by_owner for place, (id, _) in enumerate(pairs))
    return [(id, owner) for _, owner, id in sorted(placed)]
