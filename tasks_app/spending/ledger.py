"""Every change to usage and write-offs, each in one transaction with its running totals.

Locks are taken in one order: jobs, then usage or reservations, then totals.
"""

import time
from collections.abc import Callable, Sequence
from copy import copy
from datetime import datetime
from decimal import Decimal
from typing import Any, TypeVar

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from horus.core import clock
from horus.core.db import bulk
from tasks_app.models import Reservation, Run, RunStatus, Usage
from tasks_app.spending import totals

BATCH = 500
# Reservations whose calls are over, and told no cost.
WRITTEN_OFF = Q(forfeited=True) | ~Exists(Run.objects.filter(pk=OuterRef("run_id"), status=RunStatus.RUNNING))

E = TypeVar("E", Usage, Reservation)


@transaction.atomic(savepoint=False)
def record(calls: Sequence[Usage]) -> list[Usage]:
    """Store the calls in place of their reservations. Returns those that were not stored already."""
    by_id = {call.pk: call for call in calls}
    stored = set(Usage.objects.filter(pk__among=by_id).values_list("pk", flat=True))
    new = [call for id, call in by_id.items() if id not in stored]
    now = clock.now()
    for call in new:
        # A run that began while the clock was ahead still keeps that time, which every budget would count.
        call.created_at = min(call.created_at, now)
        if call.cost_usd is not None:
            call.cost_usd = round(Decimal(str(call.cost_usd)), totals.PLACES)
    bulk.insert(Usage, bulk.rows_of(new))
    reservations = Reservation.objects.filter(pk__among=by_id)
    if replaced := list(reservations.select_for_update().order_by("pk")):
        reservations.delete()
    totals.change(added=new, removed=[each for each in replaced if each.totalled])
    return new


def write_off(reservations: QuerySet[Reservation]) -> None:
    """Move them into the totals, so that no budget check has to read them again."""

    def total(batch: list[Reservation]) -> None:
        _rows(batch).update(forfeited=True, totalled=True)
        totals.change(added=batch)

    _in_batches(reservations.filter(totalled=False), total)


def write_off_abandoned() -> None:
    """Those that runs have left behind. Until then `totals.read` counts them one by one."""
    write_off(Reservation.objects.filter(WRITTEN_OFF))


def remove(reservations: QuerySet[Reservation]) -> list[Reservation]:
    def delete(batch: list[Reservation]) -> None:
        _rows(batch).delete()
        totals.change(removed=[each for each in batch if each.totalled])

    return _in_batches(reservations, delete)


def pull_back(now: datetime, future: datetime) -> None:
    """Date `now` whatever a clock that had jumped ahead dated after `future`."""

    def move(batch: list[Any]) -> None:
        _rows(batch).update(created_at=now)
        before = [entry for entry in batch if isinstance(entry, Usage) or entry.totalled]
        after = list(map(copy, before))
        for entry in after:
            entry.created_at = now
        totals.change(added=after, removed=before)

    _in_batches(Usage.objects.filter(created_at__gt=future), move)
    _in_batches(Reservation.objects.filter(created_at__gt=future), move)


def _rows(batch: list[E]) -> QuerySet[E]:
    return type(batch[0]).objects.filter(pk__among=[entry.pk for entry in batch])


def _in_batches(entries: QuerySet[E], change: Callable[[list[E]], None]) -> list[E]:
    """Change them until none matches. Those that another holds are left for the next round, not awaited."""
    changed: list[E] = []
    # Look before locking: on SQLite a transaction stops every other writer.
    while entries.exists():
        with transaction.atomic():
            if batch := list(entries.select_for_update(skip_locked=True)[:BATCH]):
                change(batch)
        changed += batch
        if not batch:
            time.sleep(0.02)
    return changed
