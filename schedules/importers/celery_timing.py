"""Turns django-celery-beat's four kinds of schedule into Horus's timing fields."""

from collections.abc import Mapping, Set
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import groupby
from typing import Any

from celery.schedules import ParseException, crontab

from schedules.importers.report import LeftOut
from schedules.triggers.clock.cron import Clock, zone
from schedules.triggers.clock.cron.fields import DAY, HOUR, MINUTE, MONTH, WEEKDAY, Field
from tasks_app.targets.handler.built_in.celery_relay import WEEKDAYS

CRONTAB_FIELDS = ("minute", "hour", "day_of_month", "month_of_year", "day_of_week")

_UNITS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
# The dates on which a weekday comes for the first to the fifth time in a month.
_WEEKS = {number: set(range(7 * number - 6, min(7 * number, 31) + 1)) for number in range(1, 6)}


@dataclass(frozen=True)
class Calendar:
    cron: str
    # Where the expression cannot say so itself, a slot counts only on these.
    only_on: tuple[str, ...] = ()

    def next_after(self, moment: datetime, timezone: str) -> datetime:
        while True:
            moment = Clock.of(self.cron, timezone).next_after(moment)
            if (
                not self.only_on
                or WEEKDAYS[moment.astimezone(zone(timezone)).isoweekday() % 7] in self.only_on
            ):
                return moment


def calendar(row: Mapping[str, Any]) -> Calendar:
    """Celery's own parser reads the fields, because its syntax is not cron's."""
    try:
        parsed: Any = crontab(**{name: row[name] for name in CRONTAB_FIELDS})
    except (ValueError, IndexError, ParseException) as error:
        raise LeftOut(f"Celery cannot read its crontab: {error}") from None
    day, weekday, only_on = _days(parsed.day_of_month, parsed.day_of_week)
    minute, hour = _field(parsed.minute, MINUTE), _field(parsed.hour, HOUR)
    return Calendar(f"{minute} {hour} {day} {_field(parsed.month_of_year, MONTH)} {weekday}", only_on)


def _days(dates: Set[int], weekdays: Set[int]) -> tuple[str, str, tuple[str, ...]]:
    """Celery wants both day fields to match. Cron takes either, unless one of them starts with a star."""
    day, weekday = _field(dates, DAY), _field(weekdays, WEEKDAY)
    if day.startswith("*") or weekday.startswith("*"):
        return day, weekday, ()
    names = tuple(WEEKDAYS[number] for number in sorted(weekdays))
    weeks = [number for number, week in _WEEKS.items() if week <= dates]
    if dates == set().union(*(_WEEKS[number] for number in weeks)):
        return "*", ",".join(f"{name}#{number}" for name in names for number in weeks), ()
    # A step of the field's whole size adds the star, and names only the first value.
    if DAY.low in dates:
        return f"*/{DAY.size},{day}", weekday, ()
    if WEEKDAY.low in weekdays:
        return day, f"*/{WEEKDAY.size},{weekday}", ()
    return day, "*", names


def _field(values: Set[int], field: Field) -> str:
    ordered = sorted(values)
    if len(ordered) == field.size:
        return "*"
    if len(ordered) > 2 and ordered == list(
        range(field.low, field.high + 1, step := ordered[1] - ordered[0])
    ):
        return f"*/{step}"
    runs = [[value for _, value in run] for _, run in groupby(enumerate(ordered), lambda at: at[1] - at[0])]
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def interval(row: Mapping[str, Any]) -> timedelta:
    try:
        length = timedelta(**{row["period"]: row["every"]})
    except OverflowError:
        raise LeftOut("Its interval is too long.") from None
    if length < timedelta(seconds=1) or length.microseconds:
        raise LeftOut(
            f"Its interval of {length.total_seconds():g} s is not a whole number of seconds from 1."
        )
    return length


def every(length: timedelta) -> str:
    seconds = int(length.total_seconds())
    return next(f"@every {seconds // size}{unit}" for unit, size in _UNITS.items() if seconds % size == 0)


def once(moment: datetime) -> tuple[str, datetime, datetime]:
    """An expression in UTC, and the start and end between which it has this one slot."""
    at = moment.astimezone(UTC).replace(microsecond=0)
    cron = f"{at.second} {at.minute} {at.hour} {at.day} {at.month} *".removeprefix("0 ")
    return cron, at, at + timedelta(minutes=1)
