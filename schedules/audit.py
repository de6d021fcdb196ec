"""The record of who changed which schedule, when, and through which way in."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from operator import attrgetter
from typing import Any, NamedTuple
from uuid import UUID

from horus.accounts.models import Account
from horus.core import change_source
from horus.core.db import bulk
from horus.core.ids import new_id
from schedules.inputs import PATHS
from schedules.models import Action, Change, Schedule
from tasks_app import pruning
from tasks_app.targets.inputs import AGENT_FIELDS, FOREIGN_FIELDS

KEPT = timedelta(days=365)

# The kind follows from the target, and an agent or a leader stays the same one when it is renamed.
_PATHS = {name: path for name, path in PATHS.items() if name != "kind"}
_PATHS |= dict.fromkeys(AGENT_FIELDS, "job.agent_id") | {"after": "after_id"}
_read_settings = attrgetter(*_PATHS.values())


class Entry(NamedTuple):
    schedule_id: UUID
    schedule_name: str
    owner_id: int
    action: Action
    fields: Sequence[str] = ()


def settings_of(schedule: Schedule) -> dict[str, Any]:
    """What a caller can set, under the API's names, for telling what an edit has changed."""
    settings = dict(zip(_PATHS, _read_settings(schedule), strict=True))
    settings["cron"] = schedule.cron or None
    return settings | dict.fromkeys(FOREIGN_FIELDS[schedule.job.kind].intersection(AGENT_FIELDS))


def record(actor: Account, entries: Iterable[Entry], now: datetime) -> None:
    operator = actor.acting_operator.name if actor.acting_operator else ""
    shared = {"actor": actor.name, "operator": operator, "way": change_source.current(), "created_at": now}
    bulk.insert(Change, [{"id": new_id(now), **entry._asdict(), **shared} for entry in entries])


def prune(now: datetime) -> bool:
    return pruning.delete_batch(Change.objects.filter(created_at__lt=now - KEPT))
