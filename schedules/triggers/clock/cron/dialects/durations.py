"""Lengths of time and single moments, as EventBridge and ISO 8601 write them."""

import re

from schedules.triggers.clock.cron.dialects.translation import Translation

_RATE = re.compile(r"rate ?\( ?([0-9]+) ?(minute|hour|day)s? ?\)")
_ISO = re.compile(r"(r[0-9]*/(.+/)?)?p(?=t?[0-9])[0-9.ymwdths]+")
_ISO_TIME = re.compile(r"(?:r/)?pt(?:([0-9]+)h)?(?:([0-9]+)m)?(?:([0-9]+)s)?")


def read(text: str) -> Translation | None:
    text = text.lower()
    if re.match(r"rate ?\(", text):
        rate = _RATE.fullmatch(text)
        return Translation("an EventBridge rate", rate and f"@every {rate[1]}{rate[2][0]}")
    if re.match(r"at ?\(", text):
        return Translation("an EventBridge one-time schedule", otherwise="Use a one-off task to run once.")
    if _ISO.fullmatch(text):
        return Translation("an ISO 8601 duration", _iso_interval(text))
    return None


def _iso_interval(text: str) -> str | None:
    """Days and longer units follow the calendar, so they are no true interval."""
    if not (match := _ISO_TIME.fullmatch(text)):
        return None
    hours, minutes, seconds = map(int, match.groups("0"))
    if seconds:
        return f"@every {hours * 3600 + minutes * 60 + seconds}s"
    return f"@every {hours * 60 + minutes}m" if minutes else f"@every {hours}h"
