"""iCalendar's recurrence rules (RFC 5545), which take whatever they leave unsaid from their start."""

import re

from schedules.triggers.clock.cron.dialects.translation import WEEKDAY_NAMES, Translation, as_cron

_DIALECT = "an iCalendar RRULE"
_RULE = re.compile(r"(^|[;: ])FREQ=")
_NUMBERS = r"[0-9]+(,[0-9]+)*"
_DAY = r"(\+?[1-5]|-1)?(SU|MO|TU|WE|TH|FR|SA)"
# The parts that an expression can stand for. COUNT, UNTIL and BYSETPOS are among those that it cannot.
_PART = re.compile(
    rf"FREQ=((SECOND|MINUTE|HOUR|DAI|WEEK|MONTH|YEAR)LY)|INTERVAL=[0-9]+|WKST=[A-Z]+"
    rf"|BY(SECOND|MINUTE|HOUR|MONTH)={_NUMBERS}|BYMONTHDAY=(-1|[0-9]+)(,(-1|[0-9]+))*|BYDAY={_DAY}(,{_DAY})*"
)
_UNITS = {"SECONDLY": "s", "MINUTELY": "m", "HOURLY": "h"}
_NAMES = {name[:2]: name for name in WEEKDAY_NAMES}


def read(text: str) -> Translation | None:
    text = text.upper()
    if not _RULE.search(text):
        return None
    parts = text.removeprefix("RRULE:").rstrip(";").split(";")
    rule = dict(part.split("=") for part in parts if _PART.fullmatch(part))
    if len(rule) < len(parts):
        return Translation(_DIALECT)
    frequency, interval = rule["FREQ"], int(rule.get("INTERVAL", 1))
    if frequency in _UNITS and not any(name.startswith("BY") for name in rule):
        return Translation(
            _DIALECT, f"@every {interval}{_UNITS[frequency]}", "Set starts_at to the rule's start."
        )
    return _on_the_calendar(frequency, rule) if interval == 1 else Translation(_DIALECT)


def _on_the_calendar(frequency: str, rule: dict[str, str]) -> Translation:
    days = re.findall(_DAY, rule.get("BYDAY", ""))
    if any(week for week, _ in days) and frequency not in ("MONTHLY", "YEARLY"):
        return Translation(_DIALECT)
    if _takes_its_hour_or_date_from_its_start(frequency, rule):
        return Translation(_DIALECT, otherwise="The rule leaves its hour or its date to its start.")
    second = rule.get("BYSECOND", "*" if frequency == "SECONDLY" else None)
    minute = rule.get("BYMINUTE", "*" if frequency in ("SECONDLY", "MINUTELY") else None)
    equal = as_cron(
        second or "0",
        minute or "0",
        rule.get("BYHOUR", "*"),
        rule.get("BYMONTHDAY", "*").replace("-1", "L"),
        rule.get("BYMONTH", "*"),
        ",".join(_weekday(week, day) for week, day in days) or "*",
    )
    if not equal or (second and minute):
        return Translation(_DIALECT, equal)
    return Translation(
        _DIALECT, equal, f"That holds if the rule starts on the {'minute' if minute else 'hour'}."
    )


def _takes_its_hour_or_date_from_its_start(frequency: str, rule: dict[str, str]) -> bool:
    if frequency in _UNITS:
        return False
    has_day = frequency == "DAILY" or "BYDAY" in rule or (frequency != "WEEKLY" and "BYMONTHDAY" in rule)
    return not ("BYHOUR" in rule and has_day and (frequency != "YEARLY" or "BYMONTH" in rule))


def _weekday(week: str, day: str) -> str:
    if week == "-1":
        return f"{_NAMES[day]}L"
    return f"{_NAMES[day]}#{int(week)}" if week else _NAMES[day]
