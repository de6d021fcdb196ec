"""True intervals, such as `@every 90m`: slots a fixed time apart, whatever the wall clock does."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from schedules.triggers.clock.cron.errors import CronError, quoted

PREFIX = "@every"
LONGEST_DAYS = 3660

_FORM = re.compile(r"@every ([0-9]{1,9}) ?([smhd])")
_UNITS = {"s": "second", "m": "minute", "h": "hour", "d": "day"}


@dataclass(frozen=True, slots=True)
class Interval:
    """Has the methods of `Clock`. Its first slot is `start`."""

    period: timedelta
    start: datetime

    def next_after(self, moment: datetime) -> datetime:
        return self._slot(max((moment - self.start) // self.period + 1, 0))

    def latest_by(self, moment: datetime) -> datetime | None:
        return self._slot((moment - self.start) // self.period) if moment >= self.start else None

    def count(self, first: datetime, last: datetime) -> tuple[int, bool]:
        latest = self.latest_by(last)
        return ((latest - first) // self.period + 1 if latest and latest >= first else 0), True

    def estimate(self, first: datetime, last: datetime) -> int:
        return self.count(first, last)[0]

    def smallest_gap(self, after: datetime) -> timedelta:
        return self.period

    def _slot(self, number: int) -> datetime:
        return (self.start + number * self.period).astimezone(UTC)


def is_interval(text: str) -> bool:
    return text.lstrip().lower().startswith(PREFIX)


def period_of(text: str) -> timedelta:
    count, unit = _read(text)
    return timedelta(**{f"{_UNITS[unit]}s": count})


def normalise(text: str) -> str:
    count, unit = _read(text)
    if period_of(text) > timedelta(days=LONGEST_DAYS):
        raise CronError(f"An interval may be at most {LONGEST_DAYS} days long.")
    return f"{PREFIX} {count}{unit}"


def describe(text: str) -> str:
    count, unit = _read(text)
    return f"Every {_UNITS[unit]}" if count == 1 else f"Every {count} {_UNITS[unit]}s"


def _read(text: str) -> tuple[int, str]:
    match = _FORM.fullmatch(" ".join(text.lower().split()))
    if not match or not int(match[1]):
        raise CronError(
            f"{quoted(text)} is not an interval. Write one number above zero and s, m, h or d, "
            "such as '@every 90m'."
        )
    return int(match[1]), match[2]
