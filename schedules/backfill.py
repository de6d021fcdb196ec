"""Moves backfills' cursors, and counts their failures. The jobs must be locked."""

from collections.abc import Collection, Sequence
from datetime import datetime
from uuid import UUID

from horus.core import clock
from horus.core.db import bulk
from schedules.models import Backfill
from schedules.triggers.clock.cron import CronError
from schedules.triggers.clock.timing import NEVER
from tasks_app.lifecycle import Ended
from tasks_app.lifecycle.verdicts import Verdict

LISTED_FAILURES = 100


def with_slots_left(job_ids: Collection[UUID]) -> dict[UUID, Backfill]:
    return {each.pk: each for each in Backfill.objects.filter(pk__among=job_ids, next_slot__isnull=False)}


def advance(backfill: Backfill) -> datetime:
    """Take its next slot. The caller makes the task, and saves the backfill, in one transaction."""
    slot = backfill.next_slot
    assert slot
    try:
        following = backfill.clock.next_after(slot)
    except CronError:
        # Its zone or calendar is no longer installed, and that must not stop beat's whole batch.
        following, backfill.is_cancelled = NEVER, True
    backfill.next_slot = None if following == NEVER else following
    backfill.started += 1
    return slot


def save(backfills: Collection[Backfill]) -> None:
    bulk.update(Backfill, bulk.rows_of(backfills))


def note_endings(ended: Sequence[Ended]) -> None:
    """Old runs are pruned, so the backfill itself says which slots need another try."""
    if not (ended := [end for end in ended if end.run.backfill]):
        return
    backfills = Backfill.objects.filter(is_cancelled=False).in_bulk({end.run.job_id for end in ended})
    changed = set()
    for end in ended:
        backfill = backfills.get(end.run.job_id)
        if not (backfill and end.run.slot and backfill.number == end.run.backfill):
            continue
        # One that is listed has been tried again by hand.
        is_listed = (slot := clock.iso(end.run.slot)) in backfill.failed_slots
        if end.verdict in (Verdict.FAILED, Verdict.CANCELLED) and not is_listed:
            backfill.failed += 1
            backfill.failed_slots = [*backfill.failed_slots, slot][:LISTED_FAILURES]
            changed.add(backfill)
        elif end.verdict is Verdict.COMPLETED and is_listed:
            backfill.failed -= 1
            backfill.failed_slots.remove(slot)
            changed.add(backfill)
    save(changed)
