from typing import NamedTuple

from schedules.triggers.clock.cron.fields import WEEKDAY

WEEKDAY_NAMES = tuple(label[:3].upper() for label in WEEKDAY.labels)


class Translation(NamedTuple):
    # With its article, as in "an EventBridge rate".
    dialect: str
    # Only an expression that fires at the same times.
    equal: str | None = None
    # What goes with the equal expression, and what to do where there is none.
    advice: str = ""
    otherwise: str = ""


def as_cron(second: str, minute: str, hour: str, day: str, month: str, weekday: str) -> str | None:
    """For dialects in which a date must fit both day fields, where cron takes either."""
    if day != "*" and weekday != "*":
        return None
    return f"{second} {minute} {hour} {day} {month} {weekday}".removeprefix("0 ")
