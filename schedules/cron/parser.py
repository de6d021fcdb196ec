"""From what a user typed to the stored form and its pattern, or to a refusal that says what to write."""

import re
from functools import lru_cache

from schedules.cron import intervals
from schedules.cron.days import Days
from schedules.cron.errors import CronError, quoted
from schedules.cron.fields import HOUR, MINUTE, SECOND
from schedules.cron.pattern import Pattern
from schedules.cron.shorthand import expand

MAX_LENGTH = 500

_EXAMPLE = "Write minute, hour, day of month, month and day of week, such as '0 9 * * MON-FRI'."
_YEAR = re.compile(r"\*|[0-9]{4}([-,/][0-9]+)*")
_COMMAND = re.compile(r"[A-Za-z]{2}|^[/.~$(\[]")
_WEEKDAY_NAME = re.compile(r"\b(SUN|MON|TUE|WED|THU|FRI|SAT)(L|[A-Z]*DAY)?\b", re.IGNORECASE)


def normalise(text: str) -> str:
    """The form to store: shorthand becomes cron and white space is tidied. Nothing else is rewritten."""
    if intervals.is_interval(text):
        return intervals.normalise(_tidy(text))
    parse(text)
    return expand(_tidy(text))


@lru_cache(maxsize=16_384)
def parse(text: str) -> Pattern:
    fields = expand(_tidy(text)).split()
    if fields[0].upper().startswith(("TZ=", "CRON_TZ=")):
        raise CronError(f"Remove {quoted(fields[0])} from the expression, and set the time zone separately.")
    if len(fields) < 5:
        raise CronError(f"An expression needs five fields, and this has {len(fields)}. {_EXAMPLE}")
    try:
        return _read(fields)
    except CronError:
        _refuse_surplus(fields)
        raise


def _tidy(text: str) -> str:
    if len(text) > MAX_LENGTH:
        raise CronError(f"The expression is longer than {MAX_LENGTH} characters. Use ranges and steps.")
    tidied = " ".join(text.split())
    if not tidied:
        raise CronError(f"The expression is empty. {_EXAMPLE}")
    for character in tidied:
        if not " " <= character <= "~":
            raise CronError(f"The expression contains {character!a}. Retype it in plain ASCII characters.")
    return tidied


def _read(fields: list[str]) -> Pattern:
    if len(fields) > 6:
        raise CronError(
            f"An expression has five fields, or six with seconds first, and this has {len(fields)}. "
            + _EXAMPLE
        )
    second, minute, hour, day, month, weekday = [field.upper() for field in ["0", *fields][-6:]]
    pattern = Pattern(
        seconds=SECOND.read(second),
        minutes=MINUTE.read(minute),
        hours=HOUR.read(hour),
        days=Days.read(day, month, weekday),
        fixed_time=not minute.startswith("*") and not hour.startswith("*"),
    )
    if not pattern.days.ever_occur():
        raise CronError(
            "The expression can never fire, because no date fits its day and month fields. "
            "Choose a day that the month has, or write L for its last day."
        )
    return pattern


def _refuse_surplus(fields: list[str]) -> None:
    """Recognise a good expression with a year or a command after it, as other schedulers write them."""
    for length in (6, 5):
        expression, surplus = fields[:length], fields[length:]
        if not surplus or not _is_valid(expression):
            continue
        instead = f"Write '{' '.join(expression)}'"
        # A sixth field of `*` is a day of the week.
        if len(surplus) == 1 and _YEAR.fullmatch(surplus[0]) and (length == 6 or surplus != ["*"]):
            numbered = ", but note that Monday is 1 here and 2 in Quartz" * expression[-1][0].isdigit()
            raise CronError(
                f"The last field, {quoted(surplus[0])}, is a year, which is not supported. "
                f"{instead}{numbered}."
            ) from None
        if _COMMAND.search(surplus[0]) and not _WEEKDAY_NAME.match(surplus[0]):
            raise CronError(
                f"{quoted(' '.join(surplus))} looks like a crontab command, and an expression holds only "
                f"the timing. {instead}, and give the schedule its target separately."
            ) from None


def _is_valid(fields: list[str]) -> bool:
    try:
        _read(fields)
    except CronError:
        return False
    return True
