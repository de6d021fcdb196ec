"""An expression in words, made from the values that it selects and never from how it was spelt."""

from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from itertools import groupby, product

from schedules.triggers.clock.cron import intervals
from schedules.triggers.clock.cron.days import LAST, Days
from schedules.triggers.clock.cron.fields import DAY, HOUR, MINUTE, MONTH, SECOND, WEEKDAY, Field
from schedules.triggers.clock.cron.parser import parse
from schedules.triggers.clock.cron.pattern import Pattern

_POSITIONS = {1: "first", 2: "second", 3: "third", 4: "fourth", 5: "fifth", LAST: "last"}
_MOST_TIMES_LISTED = 6


@lru_cache(maxsize=4096)
def describe(cron: str) -> str:
    if intervals.is_interval(cron):
        return intervals.describe(cron)
    pattern = parse(cron)
    sentence = ", ".join(
        part for part in (_times(pattern), _days(pattern.days), _months(pattern.days)) if part
    )
    return sentence[0].upper() + sentence[1:]


def _times(pattern: Pattern) -> str:
    hours, minutes, seconds = pattern.hours, pattern.minutes, pattern.seconds
    on_the_minute = seconds == (0,)
    if on_the_minute and minutes == (0,) and len(hours) > 2 and (every := _every(hours, HOUR)):
        return every
    if len(hours) * len(minutes) * len(seconds) <= _MOST_TIMES_LISTED:
        shape = "{:02}:{:02}" if on_the_minute else "{:02}:{:02}:{:02}"
        return "at " + _joined([shape.format(*parts) for parts in product(hours, minutes, seconds)])
    if on_the_minute and len(minutes) == 1 and len(hours) < HOUR.size:
        times = _joined(_spans(_cyclic_runs(hours, HOUR), lambda hour: f"{hour:02}:{minutes[0]:02}"))
        return f"every hour, {times}" if "through" in times else f"at {times}"
    if len(hours) == HOUR.size:
        return _within_the_hour(seconds, minutes, " of every hour")
    windows = [f"from {run[0]:02}:00 to {run[-1]:02}:59" for run in _cyclic_runs(hours, HOUR)]
    return f"{_within_the_hour(seconds, minutes)}, {_joined(windows)}"


def _within_the_hour(seconds: Sequence[int], minutes: Sequence[int], of_hour: str = "") -> str:
    in_minutes = _counted(minutes, "minute") + of_hour
    if seconds == (0,):
        return _every(minutes, MINUTE) or f"at {in_minutes}"
    any_minute = len(minutes) == MINUTE.size
    if every := _every(seconds, SECOND):
        return every if any_minute else f"{every} during {in_minutes}"
    return f"at {_counted(seconds, 'second')} of {'every minute' if any_minute else in_minutes}"


def _days(days: Days) -> str:
    dates = sorted(days.of_month - {LAST})
    any_date, any_weekday = len(dates) == DAY.size, len(days.weekdays) == WEEKDAY.size
    if (any_date or any_weekday) if days.either else (any_date and any_weekday):
        return ""
    by_date = [_counted(dates, "day")] if dates else []
    by_date += ["the last day"] if LAST in days.of_month else []
    on_dates = f"on {_joined(by_date)} of the month"
    if any_weekday:
        return on_dates
    if any_date:
        return f"on {weekdays_in_words(days)}"
    if days.either:
        return f"{on_dates}, and also on {weekdays_in_words(days)}"
    return f"{on_dates}, but only if it is {weekdays_in_words(days, 'or')}"


def weekdays_in_words(days: Days, conjunction: str = "and") -> str:
    names = _spans(_cyclic_runs(days.weekdays, WEEKDAY), WEEKDAY.label)
    names += [
        f"the {_POSITIONS[position]} {WEEKDAY.label(weekday)} of the month"
        for weekday, position in sorted(days.positioned)
    ]
    return _joined(names, conjunction)


def _months(days: Days) -> str:
    if len(days.months) == MONTH.size:
        return ""
    return "only in " + _joined(_spans(_cyclic_runs(days.months, MONTH), MONTH.label))


def _every(values: Sequence[int], field: Field) -> str | None:
    """Say "every" only of values that are evenly spaced all the way round, which `*/59` is not."""
    step, remainder = divmod(field.size, len(values))
    if remainder or len(values) == 1 or list(values) != list(range(0, field.size, step)):
        return None
    return f"every {field.name}" if step == 1 else f"every {step} {field.name}s"


def _counted(values: Sequence[int], noun: str) -> str:
    return f"{noun}{'s' if len(values) > 1 else ''} {_joined(_spans(_runs(values), str))}"


def _runs(values: Collection[int]) -> list[list[int]]:
    """The values in order, split wherever one is missing."""
    groups = groupby(enumerate(sorted(values)), key=lambda pair: pair[1] - pair[0])
    return [[value for _, value in group] for _, group in groups]


def _cyclic_runs(values: Collection[int], field: Field) -> list[list[int]]:
    runs = _runs(values)
    if len(runs) > 1 and field.low in values and field.high in values:
        return [*runs[1:-1], runs[-1] + runs[0]]
    return runs


def _spans(runs: list[list[int]], label: Callable[[int], str]) -> list[str]:
    spans: list[str] = []
    for run in runs:
        spans += [f"{label(run[0])} through {label(run[-1])}"] if len(run) > 2 else map(label, run)
    return spans


def _joined(items: Sequence[str], conjunction: str = "and") -> str:
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} {conjunction} {items[-1]}"
