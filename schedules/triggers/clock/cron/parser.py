"""From what a user typed to the stored form and its pattern, or to a refusal that says what to write."""

import re
from functools import lru_cache

from schedules.triggers.clock.cron import dialects, intervals
from schedules.triggers.clock.cron.days import Days
from schedules.triggers.clock.cron.dialects.quartz import YEAR
from schedules.triggers.clock.cron.errors import CronError, quoted
from schedules.triggers.clock.cron.fields import HOUR, MINUTE, SECOND
from schedules.triggers.clock.cron.pattern import Pattern
from schedules.triggers.clock.cron.shorthand import expand
from schedules.triggers.clock.cron.zones import looks_like_a_zone, zone

MAX_LENGTH = 500

_EXAMPLE = "Write minute, hour, day of month, month and day of week, such as '0 9 * * MON-FRI'."
_ZONE_SETTING = re.compile(r"^(CRON_)?TZ=", re.IGNORECASE)
_COMMAND = re.compile(r"[A-Za-z]{2}|^[/.~$(\[]")
_WEEKDAY_NAME = re.compile(r"\b(SUN|MON|TUE|WED|THU|FRI|SAT)(L|[A-Z]*DAY)?\b", re.IGNORECASE)


def normalise(text: str) -> str:
    """The form to store: shorthand becomes cron and white space is tidied. Nothing else is rewritten."""
    text = _tidy(text)
    try:
        return _stored_form(text)
    except CronError:
        _refuse_dialect(text)
        _refuse_zone(text.split())
        raise


def _stored_form(text: str) -> str:
    if intervals.is_interval(text):
        return intervals.normalise(text)
    parse(text)
    return expand(text)


@lru_cache(maxsize=16_384)
def parse(text: str) -> Pattern:
    fields = expand(_tidy(text)).split()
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


def _refuse_dialect(text: str) -> None:
    if not (found := dialects.recognise(text)):
        return
    if found.equal and _is_accepted(found.equal):
        instead = f"Write '{found.equal}'. {found.advice}"
    else:
        instead = f"It has no equal expression to offer. {found.otherwise or _EXAMPLE}"
    raise CronError(
        f"This looks like {found.dialect}, which Horus does not read. {instead}".strip()
    ) from None


def _refuse_zone(words: list[str]) -> None:
    """Recognise a time zone before an expression, or after a good one."""
    for word, rest, leads in ((words[0], words[1:], True), (words[-1], words[:-1], False)):
        name, expression = _ZONE_SETTING.sub("", word).strip("()[]\"'"), " ".join(rest)
        if not (_ZONE_SETTING.match(word) or looks_like_a_zone(name)):
            continue
        if not (accepted := _is_accepted(expression)) and not leads:
            continue
        instead = f"Write '{expression}'" if accepted else "Remove it"
        try:
            advice = f"set timezone to {zone(name).key}."
        except CronError as error:
            advice = f"set timezone. {error}"
        raise CronError(
            f"{quoted(word)} names a time zone, and an expression holds only the timing. "
            f"{instead}, and {advice}"
        ) from None


def _is_accepted(text: str) -> bool:
    try:
        _stored_form(_tidy(text))
    except CronError:
        return False
    return True


def _refuse_surplus(fields: list[str]) -> None:
    """Recognise a good expression with a year or a command after it, as other schedulers write them."""
    for length in (6, 5):
        expression, surplus = fields[:length], fields[length:]
        if not surplus or not _is_valid(expression):
            continue
        instead = f"Write '{' '.join(expression)}'"
        # A sixth field of `*` is a day of the week.
        if len(surplus) == 1 and YEAR.fullmatch(surplus[0]) and (length == 6 or surplus != ["*"]):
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
