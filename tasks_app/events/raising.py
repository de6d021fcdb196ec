"""Turns what the lifecycle announces into events."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any
from uuid import NAMESPACE_URL, UUID, uuid5

from django.db.models import QuerySet

from horus.core import clock
from tasks_app.events.outbox import Audience, Event, enqueue
from tasks_app.lifecycle import Ended, Skip
from tasks_app.lifecycle.ending import states
from tasks_app.lifecycle.verdicts import Verdict
from tasks_app.lifecycle.work import ReachedBudget, Result
from tasks_app.models import EventType, Job, Run, RunStatus, Subscription, Trigger
from tasks_app.models.runs import question_id_of
from tasks_app.spending import usage

# A run that is retried, resumed or put off has not ended its task. A dropped one leaves a skip record.
_TYPES = {
    Verdict.COMPLETED: EventType.TASK_COMPLETED,
    Verdict.FAILED: EventType.TASK_FAILED,
    Verdict.CANCELLED: EventType.TASK_CANCELLED,
    Verdict.PAUSED: EventType.RUN_PAUSED,
}
_DELETED = Result(RunStatus.CANCELLED, error="Deleted before it ended.")


def of_endings(ended: Sequence[Ended], now: datetime, **signal: Any) -> None:
    ended = [end for end in ended if end.run.any_subscription and end.run.trigger != Trigger.DELIVERY]
    if not ended:
        return
    audience = Audience(end.run.owner_id for end in ended)
    heard = [
        end for end in ended if (type := _TYPES.get(end.verdict)) and audience.of(type, end.run.owner_id)
    ]
    used = _usage_by_task([end.run.task_id for end in heard])
    events = [_of_ending(end, used.get(end.run.task_id), now) for end in heard]
    events += [_of_budget(end, budget) for end in ended if (budget := end.result.reached_budget)]
    enqueue(events, audience, now)


def of_discarded_runs(runs: QuerySet[Run], **signal: Any) -> None:
    if Subscription.objects.exists():
        of_endings([Ended(run, _DELETED, Verdict.CANCELLED) for run in states(runs)], clock.now())


def of_skips(skips: Mapping[UUID, Skip], now: datetime, **signal: Any) -> None:
    audience = Audience(skip.owner_id for skip in skips.values())
    heard = {id: skip for id, skip in skips.items() if audience.of(EventType.SLOTS_SKIPPED, skip.owner_id)}
    enqueue([_of_skip(record_id, skip) for record_id, skip in heard.items()], audience, now)


def of_suspensions(jobs: QuerySet[Job], reasons: Mapping[UUID, str], now: datetime) -> None:
    if Subscription.objects.exists():
        owners = dict(jobs.values_list("pk", "owner"))
        events = [
            Event(EventType.SCHEDULE_SUSPENDED, id, owner_id, {"error": reasons[id]})
            for id, owner_id in owners.items()
        ]
        enqueue(events, Audience(owners.values()), now)


def _of_ending(end: Ended, used: dict[str, Any] | None, now: datetime) -> Event:
    run, result = end.run, end.result
    data = {
        "task_id": str(run.task_id),
        "run_id": str(run.id),
        "thread_id": run.thread_id and str(run.thread_id),
        "trigger": run.trigger,
        "trial": run.trial,
        "slot": run.slot and clock.iso(run.slot),
        "attempt": run.attempt,
        "outcome": result.outcome,
        "reason": result.skip,
        "output": result.output,
        "error": result.error,
        "usage": used,
    }
    if end.verdict is Verdict.PAUSED:
        question_id = str(question_id_of(run.id, now))
        data |= {"question": result.question, "question_id": question_id, "awaiting": result.awaiting}
    return Event(_TYPES[end.verdict], run.job_id, run.owner_id, data)


def _of_budget(end: Ended, budget: ReachedBudget) -> Event:
    """A spent budget may stop thousands of runs. It is news once in its period, or again at a new limit."""
    lifts_at = clock.iso(budget.lifts_at)
    id = uuid5(NAMESPACE_URL, f"horus:budget:{budget.key}:{budget.period}:{budget.limit:.9f}:{lifts_at}")
    data = {
        "error": end.result.error,
        "budget": {
            "holder": budget.holder,
            "name": budget.name,
            "period": budget.period,
            "limit_usd": float(budget.limit),
            "lifts_at": lifts_at,
        },
    }
    # A slot that the budget dropped has left no task.
    if end.verdict is not Verdict.DROPPED:
        data |= {"task_id": str(end.run.task_id), "run_id": str(end.run.id)}
    return Event(EventType.BUDGET_REACHED, end.run.job_id, end.run.owner_id, data, id, budget.lifts_at)


def _of_skip(record_id: UUID, skip: Skip) -> Event:
    data = {
        "task_id": str(record_id),
        "reason": skip.reason,
        "slot": clock.iso(skip.first),
        "last_slot": clock.iso(skip.last),
        "missed_slots": skip.count,
        "missed_slots_exact": skip.exact,
    }
    return Event(EventType.SLOTS_SKIPPED, skip.job_id, skip.owner_id, data)


def _usage_by_task(task_ids: Collection[UUID]) -> dict[UUID, dict[str, Any]]:
    """Of all its attempts. The cost is null if that of any call is unknown."""
    task_of = dict(Run.objects.filter(task__among=task_ids).values_list("pk", "task"))
    attempts = defaultdict(list)
    for run_id, used in usage.by_run(list(task_of)).items():
        attempts[task_of[run_id]].append(used)
    sums = {}
    for task_id, runs in attempts.items():
        costs = [run["cost_usd"] for run in runs]
        tokens = {name: sum(run[name] for run in runs) for name in usage.TOKENS}
        sums[task_id] = {**tokens, "cost_usd": None if None in costs else float(sum(costs))}
    return sums
