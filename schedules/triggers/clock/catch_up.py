"""Decides what becomes of a schedule's due slots. It takes the time as an argument and reads no table."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from schedules.triggers.clock.policies import CatchUp, Overlap
from schedules.triggers.clock.timing import Timing
from tasks_app.models import SkipReason

MAX_WAITING_QUESTIONS = 3
_ONE_SECOND = timedelta(seconds=1)


@dataclass(frozen=True)
class Situation:
    clock: Timing
    # The first slot that has been neither run nor dropped.
    due: datetime
    catch_up: str
    overlap: str
    # When the task that keeps the schedule busy was made, if there is one.
    busy_since: datetime | None = None
    waiting_questions: int = 0


@dataclass(frozen=True)
class Drop:
    reason: SkipReason
    first: datetime
    last: datetime
    count: int
    exact: bool


@dataclass(frozen=True)
class Decision:
    next_run_at: datetime
    fire: datetime | None = None
    drop: Drop | None = None
    # There is nothing more to decide until the schedule is free.
    wait: bool = False


def decide(situation: Situation, now: datetime, grace: timedelta) -> Decision:
    clock, due = situation.clock, situation.due
    if due > now:
        return Decision(due)
    if situation.busy_since:
        # A slot from before the busy spell is backlog, not overlap.
        if situation.overlap == Overlap.WAIT or due <= situation.busy_since:
            return Decision(due, wait=True)
        return drop_backlog(clock, due, now, SkipReason.OVERLAP)
    if situation.waiting_questions >= MAX_WAITING_QUESTIONS:
        return drop_backlog(clock, due, now, SkipReason.AWAITING_ANSWER)

    following = clock.next_after(due)
    if situation.catch_up == CatchUp.ALL:
        return Decision(following, fire=due, wait=following <= now)
    latest = due if following > now else _latest(clock, due, now)
    if situation.catch_up == CatchUp.SKIP and now - latest > grace:
        return drop_backlog(clock, due, now, SkipReason.MISSED)
    if latest == due:
        return Decision(following, fire=due)
    return coalesce(clock, due, now)


def coalesce(clock: Timing, due: datetime, now: datetime) -> Decision:
    """Fire the latest of the slots from `due` until now, and drop the others."""
    latest = _latest(clock, due, now)
    missed = _drop(clock, due, latest - _ONE_SECOND, SkipReason.MISSED) if latest > due else None
    return Decision(clock.next_after(latest), fire=latest, drop=missed)


def drop_backlog(clock: Timing, due: datetime, now: datetime, reason: SkipReason) -> Decision:
    """Drop every slot from `due` until now."""
    if due > now:
        return Decision(due)
    return Decision(clock.next_after(now), drop=_drop(clock, due, now, reason))


def _drop(clock: Timing, first: datetime, until: datetime, reason: SkipReason) -> Drop:
    last = _latest(clock, first, until)
    count, exact = clock.count_slots(first, last)
    return Drop(reason, first, last, max(count, 1), exact)


def _latest(clock: Timing, due: datetime, until: datetime) -> datetime:
    return max(due, clock.latest_by(until) or due)
