"""Which dates an expression's day-of-month, month and day-of-week fields select."""

import re
from calendar import monthrange
from collections.abc import Iterator
from datetime import MAXYEAR, MINYEAR, date
from functools import lru_cache
from typing import NamedTuple

from schedules.triggers.clock.cron.errors import CronError, quoted
from schedules.triggers.clock.cron.fields import DAY, MONTH, WEEKDAY

# As a day of the month and as the position of a weekday in its month.
LAST = -1

_POSITIONED = re.compile(r"([0-9]+|[A-Z]{3,})(?:#([0-9]+)|L)")
_COMMON_YEAR, _LEAP_YEAR = 2001, 2004


class Days(NamedTuple):
    of_month: frozenset[int]
    months: frozenset[int]
    weekdays: frozenset[int]
    # (weekday, position) pairs: MON#2 is (1, 2).
    positioned: frozenset[tuple[int, int]]
    # Whether one day field is enough, or a date must satisfy both.
    either: bool

    @classmethod
    def read(cls, day_field: str, month_field: str, weekday_field: str) -> "Days":
        day_field, weekday_field = ("*" if field == "?" else field for field in (day_field, weekday_field))
        of_month: set[int] = set()
        for item in day_field.split(","):
            of_month.update([LAST] if item == "L" else DAY.read_item(item))
        months = MONTH.read(month_field)
        weekdays: set[int] = set()
        positioned: set[tuple[int, int]] = set()
        for item in weekday_field.split(","):
            if match := _POSITIONED.fullmatch(item):
                positioned.add((WEEKDAY.value(match[1]), _position(match[2], item)))
            else:
                weekdays.update(WEEKDAY.read_item(item))
        either = not day_field.startswith("*") and not weekday_field.startswith("*")
        return cls(frozenset(of_month), frozenset(months), frozenset(weekdays), frozenset(positioned), either)

    def ever_occur(self) -> bool:
        # Over the years every month starts on every weekday, at each of its lengths.
        return any(
            _in_month(self, starts_on, monthrange(year, month)[1])
            for month in self.months
            for year in (_COMMON_YEAR, _LEAP_YEAR)
            for starts_on in range(7)
        )

    def onwards(self, start: date) -> Iterator[date]:
        """The selected dates from `start` to the end of the calendar."""
        year, month, earliest = start.year, start.month, start.day
        while year <= MAXYEAR:
            if month in self.months:
                for day in _in_month(self, *monthrange(year, month)):
                    if day >= earliest:
                        yield date(year, month, day)
            year, month, earliest = year + month // 12, month % 12 + 1, 1

    def backwards(self, start: date) -> Iterator[date]:
        """The selected dates from `start` back to the beginning of the calendar."""
        year, month, latest = start.year, start.month, start.day
        while year >= MINYEAR:
            if month in self.months:
                for day in reversed(_in_month(self, *monthrange(year, month))):
                    if day <= latest:
                        yield date(year, month, day)
            year, month, latest = year - (month == 1), (month - 2) % 12 + 1, 31


def _position(text: str | None, item: str) -> int:
    if text is None:
        return LAST
    if not 1 <= int(text) <= 5:
        raise CronError(f"{quoted(item)} names a week that no month has. Use #1 to #5, as in MON#2.")
    return int(text)


@lru_cache(maxsize=4096)
def _in_month(days: Days, starts_on: int, length: int) -> tuple[int, ...]:
    """The selected days of a month. `starts_on` counts from Monday, as the calendar module does."""
    selected = []
    for day in range(1, length + 1):
        weekday = (starts_on + day) % 7
        by_date = day in days.of_month or (day == length and LAST in days.of_month)
        by_weekday = (
            weekday in days.weekdays
            or (weekday, (day + 6) // 7) in days.positioned
            or (day + 7 > length and (weekday, LAST) in days.positioned)
        )
        if (by_date or by_weekday) if days.either else (by_date and by_weekday):
            selected.append(day)
    return tuple(selected)
