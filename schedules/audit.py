"""The record of who changed which schedule, when, and through which way in."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple
from uuid import UUID

from horus.accounts.models import Account
from horus.core import change_source
from horus.core.db import bulk
from horus.core.ids import new_id
from schedules.models import Action, Change, Schedule
from tasks_app import pruning

KEPT = timedelta(days=365)

_OF_SCHEDULE = (
    *("cron", "timezone", "starts_at", "ends_at", "jitter_secs"),
    *("enabled", "catch_up_policy", "overlap", "alert_to"),
)
_OF_JOB = (
    *("name", "prompt", "gate", "remember", "output_schema", "handler_url", "method", "headers", "body"),
    *("payload", "deliver_to", "timeout_secs", "max_attempts", "retry_delay_secs"),
    *("max_cost_usd", "daily_budget_usd", "monthly_budget_usd"),
)


class Entry(NamedTuple):
    schedule_id: UUID
    schedule_name: str
    action: Action
    fields: Sequence[str] = ()


def settings_of(schedule: Schedule) -> dict[str, Any]:
    """What a caller can set, under the API's names, for telling what an edit has changed."""
    job = schedule.job
    return {
        **{name: getattr(schedule, name) for name in _OF_SCHEDULE},
        **{name: getattr(job, name) for name in _OF_JOB},
        "agent": job.agent_id,
        "task": job.handler,
    }


def record(actor: Account, entries: Iterable[Entry], now: datetime) -> None:
    shared = {"actor": actor.name, "way": change_source.current(), "created_at": now}
    bulk.insert(Change, [{"id": new_id(now), **entry._asdict(), **shared} for entry in entries])


def prune(now: datetime) -> bool:
    return pruning.delete_batch(Change.objects.filter(created_at__lt=now - KEPT))
