"""The calendar events of systemd's timers, as in `Mon..Fri *-*-* 09:00`."""

import re

from schedules.triggers.clock.cron.dialects.translation import WEEKDAY_NAMES, Translation, as_cron

_DIALECT = "a systemd calendar event"
_SETTING = re.compile(r"OnCalendar ?= ?", re.IGNORECASE)
_ELAPSED = re.compile(r"On[A-Z]+Sec ?=", re.IGNORECASE)
_NAMED = {
    "minutely": "* * * * *",
    "hourly": "0 * * * *",
    "daily": "0 0 * * *",
    "weekly": "0 0 * * MON",
    "monthly": "0 0 1 * *",
    "quarterly": "0 0 1 1,4,7,10 *",
    "semiannually": "0 0 1 1,7 *",
    "yearly": "0 0 1 1 *",
    "annually": "0 0 1 1 *",
}
_WEEKDAY = rf"(?:{'|'.join(WEEKDAY_NAMES)})[A-Z]*"
_VALUES = r"[0-9*][0-9,./]*"
_EVENT = re.compile(
    rf"(?:(?P<weekday>{_WEEKDAY}(?:(?:,|\.\.|-){_WEEKDAY})*),? )?"
    rf"(?:(?:(?P<year>{_VALUES})-)?(?P<month>{_VALUES})(?P<day>[-~]{_VALUES}) )?"
    rf"(?:(?P<hour>{_VALUES}):(?P<minute>{_VALUES})(?::(?P<second>{_VALUES}))? )?"
    r"(?:(?P<zone>UTC|[A-Z]+/[\w/+-]+) )?",
    re.IGNORECASE,
)
_DEFAULTS = {
    "weekday": "*",
    "year": "*",
    "month": "*",
    "day": "-*",
    "hour": "0",
    "minute": "0",
    "second": "0",
}


def read(text: str) -> Translation | None:
    if _ELAPSED.match(text):
        return Translation(
            "a systemd timer's delay", otherwise="The nearest is an interval, such as '@every 15m'."
        )
    setting = _SETTING.match(text)
    event = text[setting.end() :] if setting else text
    # The bare words that cron has too are more often an alias that lacks its @.
    if event.lower() in (_NAMED if setting else ("minutely", "quarterly", "semiannually")):
        return Translation(_DIALECT, _NAMED[event.lower()])
    match = _EVENT.fullmatch(f"{event} ")
    if match and (setting or match["hour"] or match["year"] or ".." in event):
        advice = f"Set timezone to {match['zone']}." if match["zone"] else ""
        return Translation(_DIALECT, _equal(match), advice)
    return Translation(_DIALECT) if setting else None


def _equal(event: re.Match[str]) -> str | None:
    parts = {name: _respelt(event[name] or default) for name, default in _DEFAULTS.items()}
    # After ~, days are counted from the end of the month.
    day = "L" if parts["day"] == "~1" else parts["day"].removeprefix("-")
    weekday = parts["weekday"]
    if parts["year"] != "*" or day.startswith("~"):
        return None
    weeks = ("1-7", "8-14", "15-21", "22-28")
    if day in weeks and weekday in WEEKDAY_NAMES:
        day, weekday = "*", f"{weekday}#{weeks.index(day) + 1}"
    return as_cron(parts["second"], parts["minute"], parts["hour"], day, parts["month"], weekday)


def _respelt(values: str) -> str:
    return re.sub(r"\b0+(?=[0-9])", "", values.upper().replace("..", "-"))
