"""Sums of the usage ledger."""

import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Any
from uuid import UUID

from django.db.models import Count, F, Max, OuterRef, Q, QuerySet, Subquery, Sum
from django.db.models.functions import Coalesce, TruncDate
from rest_framework import serializers

from horus.accounts import rights
from horus.accounts.models import Account
from horus.core import clock
from horus.core.errors import ValidationError
from horus.core.inputs import Input, Moment
from tasks_app.models import Job, Usage

TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
DEFAULT_PERIOD = timedelta(days=7)

_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_SUMS = {
    "calls": Count("pk"),
    "unpriced_calls": Count("pk", filter=Q(cost_usd=None)),
    **{f"{name}__sum": Sum(name, default=0) for name in TOKENS},
    "cost_usd__sum": Sum("cost_usd"),
}


class By(StrEnum):
    SCHEDULE = "schedule"
    AGENT = "agent"
    MODEL = "model"
    OWNER = "owner"
    DAY = "day"


class Since(serializers.CharField):
    def run_validation(self, data: Any = serializers.empty) -> Any:
        text = super().run_validation(data)
        if period := re.fullmatch(r"([0-9]{1,4})([mhdw])", text):
            return clock.now() - timedelta(**{_UNITS[period[2]]: int(period[1])})
        try:
            return Moment().run_validation(f"{text}T00:00Z" if len(text) == len("2030-01-31") else text)
        except ValidationError:
            raise ValidationError(
                "Give a period such as 30m, 24h, 7d or 4w (at most 9999), a date, or a time with its offset."
            ) from None


class UsageQuery(Input):
    since = Since(required=False, help_text="A period, a date or a time. 7d, unless run_id is given.")
    by = serializers.ChoiceField([by.value for by in By], default=By.SCHEDULE.value)
    run_id = serializers.UUIDField(required=False)


def usage_for(actor: Account) -> QuerySet[Usage]:
    scheduled = Q(schedule_id__isnull=False)
    return Usage.objects.filter(rights.visible_to(actor, owner="owner_id", scheduled=scheduled))


def report(actor: Account, data: Mapping[str, Any]) -> dict[str, Any]:
    """The calls that the actor may see, in groups and in total. A cost sums the calls that have a price."""
    query = UsageQuery.check(data)
    calls = usage_for(actor)
    since: datetime | None = query.get("since")
    if "run_id" in query:
        calls = calls.filter(run_id=query["run_id"])
    else:
        since = since or clock.now() - DEFAULT_PERIOD
    groups = _groups(calls.filter(created_at__gte=since) if since else calls, By(query["by"]))
    return {"usage": groups, "total": _total(groups)}


def by_run(run_ids: Iterable[UUID]) -> dict[UUID, dict[str, Any]]:
    """Each run's tokens and cost. The cost is null if that of any of its calls is unknown."""
    runs = map(_named, Usage.objects.filter(run_id__in=run_ids).values("run_id").annotate(**_SUMS))
    return {
        run["run_id"]: {
            **{name: run[name] for name in TOKENS},
            "cost_usd": None if run["unpriced_calls"] else run["cost_usd"],
        }
        for run in runs
    }


def by_schedule(calls: QuerySet[Usage]) -> QuerySet[Any, Any]:
    """A schedule that was renamed is still one group, and one that was deleted keeps a name."""
    name = Subquery(Job.objects.filter(pk=OuterRef("schedule_id")).values("name"))
    recorded = Max("schedule_name", filter=Q(schedule_id__isnull=False))
    return calls.values("schedule_id").annotate(schedule=Coalesce(name, recorded))


def start_of_day(now: datetime) -> datetime:
    return now.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)


def start_of_month(now: datetime) -> datetime:
    return start_of_day(now).replace(day=1)


def start_of_next_month(now: datetime) -> datetime:
    return start_of_month(start_of_month(now) + timedelta(days=31))


def _groups(calls: QuerySet[Usage], by: By) -> list[dict[str, Any]]:
    """Days come newest first, and other groups dearest first."""
    groups: QuerySet[Any, Any]
    if by == By.SCHEDULE:
        groups = by_schedule(calls).annotate(owner=Max("owner_name", filter=Q(schedule_id__isnull=False)))
    elif by == By.OWNER:
        groups = calls.values(owner=F("owner_name"))
    elif by == By.DAY:
        groups = calls.values(day=TruncDate("created_at"))
    else:
        groups = calls.values(by.value)
    dearest = (F("cost_usd__sum").desc(nulls_last=True), "-input_tokens__sum", by.value)
    return list(map(_named, groups.annotate(**_SUMS).order_by(*(["-day"] if by == By.DAY else dearest))))


def _named(sums: Mapping[str, Any]) -> dict[str, Any]:
    return {name.removesuffix("__sum"): value for name, value in sums.items()}


def _total(groups: list[dict[str, Any]]) -> dict[str, Any]:
    """Summed here, so that it agrees with the groups even while calls are being added."""
    total = {name: sum(group[name] or 0 for group in groups) for name in _named(_SUMS)}
    return total | ({"cost_usd": None} if 0 < total["calls"] == total["unpriced_calls"] else {})
