"""Gives a free schedule its next input, or else the next slot of its backfill.

Inputs and due slots take turns by age. A backfill goes on only while neither is ready.
"""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import UUID

from horus.core.db import bulk
from schedules import alerts, backfill
from schedules.inbox import items
from schedules.models import Schedule, Trouble
from tasks_app.lifecycle import NewTask
from tasks_app.models import Trigger
from tasks_app.spending import budgets, totals

# A budget that is raised wakes no schedule, so a spent one is read again this often.
BUDGET_CHECK = timedelta(seconds=10)
# What is left over waits for the next claim.
BYTES_AT_ONCE = 8 * 1024 * 1024


class Turn(NamedTuple):
    pending_at: datetime | None
    task: NewTask | None = None


def take_turns(job_ids: Collection[UUID], now: datetime) -> dict[UUID, Turn]:
    """The jobs must be locked, enabled and free. The caller queues the tasks in this transaction."""
    if not job_ids:
        return {}
    schedules = list(Schedule.objects.filter(pk__among=job_ids).select_related("job__owner__tenant"))
    batches, backfills = items.next_batches(schedules, now), backfill.with_slots_left(job_ids)
    spent = _spent_budgets([each for each in schedules if each.id in batches or each.id in backfills], now)
    turns, taken, advanced, room = {}, {}, [], BYTES_AT_ONCE
    for schedule in schedules:
        job, batch, cursor = schedule.job, batches.get(schedule.id), backfills.get(schedule.id)
        slot_at = schedule.next_run_at + schedule.offset
        ready = batch if batch and batch.ready_at <= now else None
        if job.pk in spent:
            turns[job.pk] = Turn(now + BUDGET_CHECK)
        elif ready and room > 0 and (slot_at > now or ready.items[0].created_at < slot_at):
            taken[job.pk] = ready
            room -= sum(item.size for item in ready.items)
            task = NewTask(job.pk, job.owner_id, job.kind, Trigger(ready.items[0].trigger))
            turns[job.pk] = Turn(now if ready.leaves_more or cursor else None, task)
        elif cursor and not ready and slot_at > now:
            advanced.append(cursor)
            slot = backfill.advance(cursor)
            task = NewTask(job.pk, job.owner_id, job.kind, Trigger.BACKFILL, slot, backfill=cursor.number)
            turns[job.pk] = Turn(now if batch or cursor.next_slot else None, task)
        else:
            turns[job.pk] = Turn(now if cursor else batch and batch.ready_at)
    for job_id, input_json in items.take(taken).items():
        turns[job_id].task.input_json = input_json  # type: ignore[union-attr]
    backfill.save(advanced)
    bulk.update(Schedule, [{"job_id": id, "last_input_at": now} for id in taken])
    alerts.announce((alerts.Alert(id, Trouble.BUDGET, why) for id, why in spent.items()), now)
    return turns


def _spent_budgets(schedules: Sequence[Schedule], now: datetime) -> dict[UUID, str]:
    """Why each of the schedules that spend money must wait, if it must."""
    paying = [each.job for each in schedules if each.job.agent_id or each.job.has_budget]
    binding = [
        (job, budget)
        for job in paying
        for holder in (job, job.owner, job.owner.tenant)
        for budget in budgets.budgets_on(holder)
    ]
    if not binding:
        return {}
    used = totals.read({budget.key for _, budget in binding}, now)
    return {
        job.pk: str(budgets.Spent(budget, sums, now))
        for job, budget in binding
        if (sums := budget.sums_in(used)).spent + sums.written_off >= budget.limit
    }
