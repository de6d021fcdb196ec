"""Bar charts. The database does the counting, and a template draws the bars."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Case, Count, F, FloatField, Func, IntegerField, QuerySet, Sum, When

from horus.core.ids import new_id
from horus_server.console.formats import cost, counted
from tasks_app.models import Run, RunStatus, Total
from tasks_app.spending.totals import Holder
from tasks_app.spending.usage import Overview

HOUR = 3600
# What the charts of runs read at most, so that their cost has a bound.
MOST_RUNS = 50_000
SPEND_DAYS = 31
MOST_BARS = 62

_OUTCOMES = {
    RunStatus.SUCCEEDED: "good",
    RunStatus.FAILED: "bad",
    RunStatus.INTERRUPTED: "bad",
    RunStatus.CANCELLED: "idle",
}
_OUTCOME_NAMES = {"good": "succeeded", "bad": "failed", "idle": "cancelled"}
_LATENESS = {0.1: "0.1 s", 0.5: "0.5 s", 1: "1 s", 5: "5 s", 30: "30 s", 300: "5 min"}


class Period(Func):
    """How many whole periods lie between 1970 and a time. Django's Trunc would run in Python on SQLite."""

    template = "CAST(floor(date_part('epoch', %(expressions)s) / %(seconds)d) AS integer)"
    output_field = IntegerField()

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        template = "CAST((julianday(%(expressions)s) - 2440587.5) * 86400 + 0.0005 AS integer) / %(seconds)d"
        return self.as_sql(compiler, connection, template=template, **context)


class SecondsBetween(Func):
    template, arg_joiner = "date_part('epoch', %(expressions)s)", " - "
    output_field = FloatField()

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        template = "(julianday(%(expressions)s)) * 86400"
        return self.as_sql(compiler, connection, template=template, arg_joiner=") - julianday(", **context)


class Spend(NamedTuple):
    usd: Decimal = Decimal()
    unpriced_calls: int = 0


@dataclass(frozen=True)
class Bar:
    label: str
    title: str
    amounts: Mapping[str, float]


@dataclass(frozen=True)
class Chart:
    title: str
    headline: str
    caption: str
    bars: Sequence[Bar]
    when_empty: str

    @property
    def tallest(self) -> float:
        return max(sum(bar.amounts.values()) for bar in self.bars)

    def columns(self) -> Iterator[tuple[Bar, list[tuple[str, str]]]]:
        tallest = self.tallest
        for bar in self.bars:
            yield bar, [(tone, f"{100 * size / tallest:.1f}") for tone, size in bar.amounts.items() if size]


def of_runs(now: datetime) -> list[Chart]:
    hours = range((last := int(now.timestamp()) // HOUR) - 23, last + 1)
    runs, scope = _recent_runs(datetime.fromtimestamp(hours[0] * HOUR, UTC))
    bounds = [When(late__lte=bound, then=index) for index, bound in enumerate(_LATENESS)]
    groups = runs.alias(late=SecondsBetween("started_at", "due_at")).values_list(
        Period("started_at", seconds=HOUR),
        "status",
        # An answer makes a run due again, after its start.
        Case(When(due_at__gt=F("started_at"), then=-1), *bounds, default=len(bounds)),
    )
    outcomes: Counter[tuple[int, str]] = Counter()
    lateness: Counter[int] = Counter()
    for hour, status, band, count in groups.annotate(count=Count("*")):
        if hour in hours and status in _OUTCOMES:
            outcomes[hour, _OUTCOMES[status]] += count
        lateness[band] += count
    return [_outcomes(hours, outcomes, scope), _lateness(lateness, scope)]


def _recent_runs(since: datetime) -> tuple[QuerySet[Run], str]:
    first = UUID(int=new_id(since).int >> 80 << 80)
    ids = Run.objects.filter(pk__gte=first).order_by("-pk").values_list("pk", flat=True)
    oldest = ids[MOST_RUNS - 1 : MOST_RUNS].first()
    scope = f"the latest {MOST_RUNS:,} runs" if oldest else "the runs kept from 24 hours"
    return Run.objects.filter(pk__gte=oldest or first, started_at__isnull=False), scope


def _outcomes(hours: range, counts: Counter[tuple[int, str]], scope: str) -> Chart:
    bars = []
    for hour in hours:
        amounts = {tone: counts[hour, tone] for tone in _OUTCOME_NAMES}
        words = ", ".join(f"{count:,} {_OUTCOME_NAMES[tone]}" for tone, count in amounts.items() if count)
        time = f"{hour % 24:02}:00"
        bars.append(Bar(time if hour % 6 == 0 else "", f"{time} UTC: {words or 'no runs'}", amounts))
    good, bad = (sum(counts[hour, tone] for hour in hours) for tone in ("good", "bad"))
    headline = f"{good:,} succeeded, {bad:,} failed"
    return Chart("Outcomes", headline, f"By hour (UTC), of {scope}", bars, "No run has ended in 24 hours.")


def _lateness(counts: Counter[int], scope: str) -> Chart:
    names = [*(f"≤ {name}" for name in _LATENESS.values()), "later"]
    bars = [
        Bar(name, f"{name}: {counted(counts[band], 'run')}", {"busy" if band < 4 else "ask": counts[band]})
        for band, name in enumerate(names)
    ]
    prompt = sum(counts[band] for band in range(bisect_left(list(_LATENESS), 1) + 1))
    share = 100 * prompt // max(sum(counts[band] for band in range(len(names))), 1)
    caption = f"From due to started, of {scope}"
    return Chart("Lateness", f"{share}% started within 1 s", caption, bars, "No run has started in 24 hours.")


def of_spend(now: datetime) -> Chart:
    """From the tenants' running totals, so it costs the same however many calls there were."""
    today = now.astimezone(UTC).date()
    first = today - timedelta(days=SPEND_DAYS - 1)
    # A range, because an index cannot serve LIKE under every collation.
    rows = Total.objects.filter(holder__range=(Holder.TENANT, f"{Holder.TENANT}z"), day__gte=first)
    sums = rows.values("day").annotate(cost_usd=Sum("spent_usd"), unpriced=Sum("unpriced_calls"))
    days = {row["day"]: Spend(row["cost_usd"], int(row["unpriced"])) for row in sums}
    month = _sum(spend for day, spend in days.items() if day >= today.replace(day=1))
    return _of_days({first: Spend(), today: Spend()} | days, f"{cost(*month)} this month")


def of_usage(found: Overview) -> Chart:
    days = {each["day"]: Spend(each["cost_usd"] or Decimal(), each["unpriced_calls"]) for each in found.days}
    return _of_days(days, f"{cost(*_sum(days.values()))} in {counted(found.total['calls'], 'call')}")


def _of_days(days: Mapping[date, Spend], headline: str) -> Chart:
    first, count = min(days), (max(days) - min(days)).days + 1
    width = math.ceil(count / MOST_BARS)
    starts = [first + timedelta(days=offset) for offset in range(0, count, width)]
    labelled = math.ceil(len(starts) / 5)
    bars = []
    for number, start in enumerate(starts):
        spend = _sum(each for day, each in days.items() if 0 <= (day - start).days < width)
        name = f"{start.day} {start:%b}"
        label = name if number % labelled == labelled // 2 else ""
        bars.append(Bar(label, f"{name}: {cost(*spend)}", {"busy": float(spend.usd)}))
    caption = "By day (UTC)" if width == 1 else f"Each bar is {width} days (UTC)"
    if unpriced := _sum(days.values()).unpriced_calls:
        caption += f"; {counted(unpriced, 'call')} had no price"
    return Chart("Spend", headline, caption, bars, "No priced calls." if unpriced else "Nothing was spent.")


def _sum(spends: Iterable[Spend]) -> Spend:
    every = list(spends)
    return Spend(sum((each.usd for each in every), Decimal()), sum(each.unpriced_calls for each in every))
