"""Quartz's cron and EventBridge's, which add a year and count weekdays from Sunday as 1."""

import re

from schedules.triggers.clock.cron.dialects.translation import WEEKDAY_NAMES, Translation, as_cron

YEAR = re.compile(r"\*|[0-9]{4}([-,/][0-9]+)*")

_WRAPPED = re.compile(r"cron ?\((.*)\)", re.IGNORECASE)
# A number after / is a step, and one after # is a week.
_WEEKDAY_NUMBER = re.compile(r"(?<![/#0-9])[0-9]+")


def with_names(weekday_field: str, *, sunday: int) -> str | None:
    """The field with names for its numbers, or None if a number is no weekday in that way of counting."""
    if not all(sunday <= int(number) <= 7 for number in _WEEKDAY_NUMBER.findall(weekday_field)):
        return None
    return _WEEKDAY_NUMBER.sub(lambda number: WEEKDAY_NAMES[(int(number[0]) - sunday) % 7], weekday_field)


def read_eventbridge(text: str) -> Translation | None:
    wrapped = _WRAPPED.match(text)
    fields = (wrapped[1] if wrapped else text).upper().split()
    whole = len(fields) == 6 and YEAR.fullmatch(fields[5])
    if not wrapped and not (whole and "?" in (fields[2], fields[4])):
        return None
    dialect = "an EventBridge cron expression"
    if not whole or (wrapped and wrapped.end() < len(text)):
        return Translation(dialect)
    return _translate(dialect, ["0", *fields], "EventBridge uses UTC unless told otherwise, so set timezone.")


def read_quartz(text: str) -> Translation | None:
    """Without its year, an expression of Quartz's is also one of Horus's, and gets a warning instead."""
    fields = text.upper().split()
    if len(fields) == 7 and YEAR.fullmatch(fields[6]) and "?" in (fields[3], fields[5]):
        return _translate("a Quartz expression with a year", fields)
    return None


def _translate(dialect: str, fields: list[str], advice: str = "") -> Translation:
    second, minute, hour, day, month, weekday, year = fields
    if year != "*":
        return Translation(dialect, otherwise="Leave out the year, and set starts_at and ends_at.")
    # By itself, L is the last day of the week.
    names = "SAT" if weekday == "L" else with_names(weekday.replace("?", "*"), sunday=1)
    return Translation(
        dialect, names and as_cron(second, minute, hour, day.replace("?", "*"), month, names), advice
    )
