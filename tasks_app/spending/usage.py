"""Sums of the usage ledger."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from enum import StrEnum
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Count, Exists, F, Max, OuterRef, Q, QuerySet, Subquery, Sum, Value
from django.db.models.functions import Coalesce, NullIf, Round, TruncDate
from rest_framework import serializers

from horus.accounts import rights
from horus.accounts.models import Account, Erasure, Tenant
from horus.core import clock
from horus.core.errors import ValidationError
from horus.core.inputs import Input, Moment, Name
from tasks_app.models import Job, Usage

TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
SUMS = ("calls", "unpriced_calls", *TOKENS, "cost_usd")
OVERVIEW_CALLS = 20_000
OVERVIEW_GROUPS = 50
DEFAULT_PERIOD = timedelta(days=7)

_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_PLACES = 10
_SUMS = {
    "calls": Count("pk"),
    "unpriced_calls": Count("pk", filter=Q(cost_usd=None)),
    **{f"{name}__sum": Sum(name, default=0) for name in TOKENS},
    # In whole units of the last place, because SQLite adds floats, and fractions would gather errors.
    "cost_usd__sum": Sum(Round(F("cost_usd") * 10**_PLACES)),
}


class By(StrEnum):
    SCHEDULE = "schedule"
    AGENT = "agent"
    MODEL = "model"
    OWNER = "owner"
    TENANT = "tenant"
    DAY = "day"


_ONE_BY = f"({'|'.join(By)})"


class Grouping(serializers.RegexField):
    def __init__(self, **options: Any) -> None:
        wrong = f"Give one or more of {', '.join(By)}, separated by commas."
        super().__init__(f"^{_ONE_BY}(, ?{_ONE_BY})*$", error_messages={"invalid": wrong}, **options)

    def run_validation(self, data: Any = serializers.empty) -> list[By]:
        return list(dict.fromkeys(By(name.strip()) for name in super().run_validation(data).split(",")))


class When(serializers.CharField):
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
    since = When(
        required=False,
        help_text="A period back from now, a date or a time. A week before `until`, unless run_id is given.",
    )
    until = When(required=False, help_text="Like `since`. Calls at this moment or later are left out.")
    by = Grouping(default=By.SCHEDULE.value, help_text=f"Any of {', '.join(By)}, separated by commas.")
    run_id = serializers.UUIDField(required=False)
    tenant = Name(required=False, help_text="A tenant's name.")
    owner = Name(max_length=500, required=False, help_text="An account's name.")
    schedule = Name(required=False, help_text="A schedule's id or name.")
    agent = Name(required=False, help_text="An agent's name.")

    def validate(self, query: dict[str, Any]) -> dict[str, Any]:
        if "since" in query and "until" in query and query["until"] < query["since"]:
            raise ValidationError({"until": "It must not be before since."})
        return query


class Overview(NamedTuple):
    by: list[By]
    groups: list[dict[str, Any]]
    days: list[dict[str, Any]]
    total: dict[str, Any]
    calls: QuerySet[Usage]
    # Earlier calls were left out.
    cut_at: datetime | None


def usage_for(actor: Account) -> QuerySet[Usage]:
    scheduled = Q(schedule_id__isnull=False)
    return Usage.objects.filter(rights.visible_to(actor, owner="owner_id", scheduled=scheduled))


def report(actor: Account, data: Mapping[str, Any]) -> dict[str, Any]:
    """The calls that the actor may see, in groups and in total. A cost sums the calls that have a price."""
    query = UsageQuery.check(data)
    groups = _groups(usage_for(actor).filter(*_conditions(query)), query["by"])
    return {"by": query["by"], "usage": groups, "total": _total(groups)}


def overview(actor: Account, data: Mapping[str, Any], *, counts_all: bool = False) -> Overview:
    """A report at a bounded cost, however long the ledger: the first groups, of the latest calls."""
    query = UsageQuery.check(data)
    # No index finds an agent's calls, so the bound is on all that have to be read to find them.
    of_agent = {"agent": query.pop("agent")} if "agent" in query else {}
    calls, cut_at = usage_for(actor).filter(*_conditions(query)), None
    if not counts_all:
        latest_first = calls.order_by("-created_at").values_list("created_at")
        times = list(latest_first[OVERVIEW_CALLS - 1 : OVERVIEW_CALLS + 1])
        if len(times) > 1:
            calls = calls.filter(created_at__gte=(cut_at := times[0][0]))
    calls = calls.filter(**of_agent)
    days = _groups(calls, [By.DAY])
    return Overview(
        query["by"], _groups(calls, query["by"], OVERVIEW_GROUPS), days, _total(days), calls, cut_at
    )


def labels(by: Sequence[By]) -> list[str]:
    """The fields that tell people which group a row is."""
    owner = ["owner"] if By.SCHEDULE in by and By.OWNER not in by else []
    return [*by, *owner, *(["tenant_erased_at"] if By.TENANT in by else [])]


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


def by_schedule(calls: QuerySet[Usage], *keys: str) -> QuerySet[Any, Any]:
    """A schedule that was renamed is still one group, and one that was deleted keeps a name."""
    name = Subquery(Job.objects.filter(pk=OuterRef("schedule_id")).values("name"))
    shown = Coalesce(name, _of_schedule("schedule_name"))
    groups: QuerySet[Any, Any] = calls.values("schedule_id", *keys).annotate(schedule=shown)
    return groups


def start_of_day(now: datetime) -> datetime:
    return now.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)


def start_of_month(now: datetime) -> datetime:
    return start_of_day(now).replace(day=1)


def start_of_next_month(now: datetime) -> datetime:
    return start_of_month(start_of_month(now) + timedelta(days=31))


def _conditions(query: Mapping[str, Any]) -> Iterator[Q]:
    if "since" in query:
        yield Q(created_at__gte=query["since"])
    elif "run_id" not in query:
        yield Q(created_at__gte=query.get("until", clock.now()) - DEFAULT_PERIOD)
    if "until" in query:
        yield Q(created_at__lt=query["until"])
    for name in query.keys() & {"run_id", "agent"}:
        yield Q(**{name: query[name]})
    if "tenant" in query:
        yield Q(tenant_id__in=_tenant_ids(query["tenant"]))
    if "owner" in query:
        yield Q(owner_id__in=list(Account.objects.filter(name=query["owner"]).values_list("pk", flat=True)))
    if "schedule" in query:
        yield _schedule_called(query["schedule"])


def _tenant_ids(name: str) -> list[int]:
    """A tenant that has taken an erased one's name is not billed for it."""
    erased = Erasure.objects.filter(account_id=None, tenant_name=name).values_list("tenant_id", flat=True)
    return list(Tenant.objects.filter(name=name).values_list("pk", flat=True) or erased)


def _schedule_called(id_or_name: str) -> Q:
    try:
        return Q(schedule_id=UUID(id_or_name))
    except ValueError:
        job = Job.objects.filter(pk=OuterRef("schedule_id"))
        deleted = Q(~Exists(job), schedule_id__isnull=False, schedule_name=id_or_name)
        return Q(Exists(job.filter(name=id_or_name))) | deleted


def _of_schedule(column: str) -> NullIf:
    return NullIf(Max(column, filter=Q(schedule_id__isnull=False)), Value(""))


def _groups(calls: QuerySet[Usage], by: Sequence[By], most: int | None = None) -> list[dict[str, Any]]:
    """The newest day comes first, and otherwise the dearest group."""
    keys = ["tenant_id" if key == By.TENANT else key.value for key in by if key != By.SCHEDULE]
    worked_out = {"owner": NullIf("owner_name", Value("")), "day": TruncDate("created_at")}
    calls = calls.annotate(**{key: worked_out[key] for key in keys if key in worked_out})
    rows = by_schedule(calls, *keys) if By.SCHEDULE in by else calls.values(*keys)
    if By.SCHEDULE in by and By.OWNER not in by:
        rows = rows.annotate(owner=_of_schedule("owner_name"))
    order = [
        *(["-day"] if By.DAY in by else []),
        *(F("cost_usd__sum").desc(nulls_last=True), "-input_tokens__sum"),
        *(["schedule"] if By.SCHEDULE in by else []),
        *keys,
    ]
    groups = list(map(_named, rows.annotate(**_SUMS).order_by(*order)[:most]))
    if By.TENANT in by:
        _name_tenants(groups)
    return groups


def _name_tenants(groups: Sequence[dict[str, Any]]) -> None:
    ids = {group["tenant_id"] for group in groups}
    # In this order, so that one whose erasure finishes meanwhile is still found.
    names = dict(Tenant.objects.filter(pk__in=ids).values_list("pk", "name"))
    erasures = {each.tenant_id: each for each in Erasure.objects.filter(account_id=None, tenant_id__in=ids)}
    for group in groups:
        erasure = erasures.get(id := group.pop("tenant_id"))
        group["tenant"] = erasure.tenant_name if erasure else names.get(id)
        group["tenant_erased_at"] = erasure and clock.iso(erasure.created_at)


def _named(sums: Mapping[str, Any]) -> dict[str, Any]:
    named = {name.removesuffix("__sum"): value for name, value in sums.items()}
    if named["cost_usd"] is not None:
        named["cost_usd"] = Decimal(named["cost_usd"]).scaleb(-_PLACES)
    return named


def _total(groups: list[dict[str, Any]]) -> dict[str, Any]:
    """Summed here, so that it agrees with the groups even while calls are being added."""
    total = {name: sum(group[name] or 0 for group in groups) for name in SUMS}
    return total | ({"cost_usd": None} if 0 < total["calls"] == total["unpriced_calls"] else {})
