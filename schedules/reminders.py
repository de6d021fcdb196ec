"""A reminder is an agent's one-off task that waits for its time. Agents' tools know it by its name."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from django.db.models import QuerySet

from horus.accounts.models import Account
from horus.core import clock
from horus.core.errors import ValidationError
from horus.core.zones import zone
from tasks_app import operations
from tasks_app.models import Kind, Run, Stage, Trigger


def waiting(owner: Account) -> QuerySet[Run]:
    runs = Run.objects.filter(owner=owner, stage=Stage.WAITING, kind=Kind.AGENT, task__trigger=Trigger.API)
    return runs.select_related("job__agent").order_by("due_at")


def create(owner: Account, name: str, run_at: str, timezone: str, fields: Mapping[str, Any]) -> Run:
    task = operations.create_one_off(owner, {**fields, "title": name, "run_at": _moment(run_at, timezone)})
    return task.runs.select_related("job__agent").get()


def _moment(text: str, timezone: str) -> str:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ValidationError({"run_at": "Give a date and a time, such as 2030-01-31T09:00."}) from None
    moment = moment if moment.tzinfo else moment.replace(tzinfo=zone(timezone))
    if moment <= (now := clock.now()):
        raise ValidationError({"run_at": f"That has passed. It is now {spelt(now, timezone)}."})
    return moment.isoformat()


def spelt(moment: datetime, timezone: str) -> str:
    return f"{moment.astimezone(zone(timezone)):%A %Y-%m-%d %H:%M} in {timezone}"
