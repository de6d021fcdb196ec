"""What becomes of the slots that fell due while an input's or a backfill's run held their schedule.

Beat lets them wait, and this decides as that run ends. Each slot up to `delayed_until` is then run, whatever
the schedule's policies say.
"""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

from horus.core.db import bulk
from schedules.models import Schedule
from schedules.triggers.clock import catch_up
from schedules.triggers.clock.cron import CronError
from schedules.triggers.clock.policies import CatchUp
from tasks_app import lifecycle
from tasks_app.lifecycle import Ended
from tasks_app.lifecycle.verdicts import RunState
from tasks_app.models import NEVER_DROPPED, SkipReason


def delays_slots(trigger: str, slot: datetime | None, delayed_until: datetime | None) -> bool:
    """Whether slots wait for this task, rather than overlap it. A delayed slot passes its delay on."""
    return trigger in NEVER_DROPPED or bool(slot and delayed_until and slot <= delayed_until)


def note_endings(ended: Sequence[Ended], now: datetime) -> None:
    """Of runs that delay slots, whose schedules are locked and enabled, and have a slot due."""
    schedules = Schedule.objects.in_bulk([end.run.job_id for end in ended]) if ended else {}
    skips = []
    for end in ended:
        run, schedule = end.run, schedules[end.run.job_id]
        # Beat suspends one whose timing is broken, and says so.
        with suppress(CronError):
            if drop := _settle(schedule, end, now):
                budget = end.result.spent_budget
                skips.append(
                    lifecycle.Skip(run.job_id, run.owner_id, run.job_kind, **vars(drop), budget=budget)
                )
    bulk.update(Schedule, bulk.rows_of(schedules.values()))
    lifecycle.record_skips(skips, now)


def _settle(schedule: Schedule, end: Ended, now: datetime) -> catch_up.Drop | None:
    run, reason, slot_time = end.run, end.result.skip, now - schedule.offset
    if run.trigger not in NEVER_DROPPED:
        if _would_have_fitted(run, schedule, now):
            schedule.delayed_until = slot_time
        return None
    if reason:
        # What keeps this run waiting would have dropped the slots too. Kept, they would be a bill to come.
        if reason != SkipReason.BUDGET and run.keeps_slots:
            return None
        decision = catch_up.drop_backlog(schedule.clock, schedule.next_run_at, slot_time, reason)
        schedule.next_run_at = decision.next_run_at
        return decision.drop
    if run.backfill:
        schedule.delayed_until = slot_time
    elif schedule.catch_up_policy == CatchUp.SKIP:
        # The latest slot has only waited its turn, so it is not too late to run.
        decision = catch_up.coalesce(schedule.clock, schedule.next_run_at, slot_time)
        schedule.next_run_at = schedule.delayed_until = decision.fire or schedule.next_run_at
        return decision.drop
    return None


def _would_have_fitted(run: RunState, schedule: Schedule, now: datetime) -> bool:
    """On time, it would have ended before the next slot. So the delay shrinks as it is passed on."""
    return bool(run.slot and run.started_at and run.slot + (now - run.started_at) < schedule.next_run_at)
