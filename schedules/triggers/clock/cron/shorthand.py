"""`@daily` and `every 5m`, rewritten as cron."""

import re
from dataclasses import dataclass

from schedules.triggers.clock.cron.errors import CronError, quoted

_ALIASES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_EVERY = re.compile(r"every (?:([0-9]+) ?)?(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?)")
_DAY_SECONDS = 86_400


@dataclass(frozen=True)
class _Unit:
    seconds: int
    per_cycle: int
    template: str


_UNITS = {
    "s": _Unit(1, 60, "{} * * * * *"),
    "m": _Unit(60, 60, "{} * * * *"),
    "h": _Unit(3600, 24, "0 {} * * *"),
}
# Every interval that cron can keep evenly, by its length in seconds: how to write it, and its cron.
_INTERVALS = {
    count * unit.seconds: (f"every {count}{letter}", unit.template.format(f"*/{count}" if count > 1 else "*"))
    for letter, unit in _UNITS.items()
    for count in range(1, unit.per_cycle)
    if unit.per_cycle % count == 0
} | {_DAY_SECONDS: ("every 24h", _ALIASES["@daily"])}


def expand(text: str) -> str:
    """The cron that a shorthand stands for. Any other text comes back unchanged."""
    lowered = text.lower()
    if lowered in _ALIASES:
        return _ALIASES[lowered]
    if f"@{lowered}" in _ALIASES:
        raise CronError(f"{quoted(text)} needs an @ in front. Write '@{lowered}'.")
    if lowered.startswith("every"):
        return _interval(lowered)
    if lowered.startswith("@"):
        raise _unknown_alias(lowered)
    return text


def _unknown_alias(text: str) -> CronError:
    alias = text.split()[0]
    if alias in _ALIASES:
        return CronError(f"Nothing may follow {alias}, not even a command. Write '{alias}' alone.")
    if alias == "@reboot":
        return CronError("@reboot names no time, so it cannot be scheduled. Use a one-off task to run once.")
    return CronError(f"{quoted(text)} is not a known alias. Use one of {', '.join(_ALIASES)}.")


def _interval(text: str) -> str:
    match = _EVERY.fullmatch(text)
    if not match:
        raise CronError(
            f"{quoted(text)} is not an interval in seconds, minutes or hours. Write 'every 30s', 'every 5m' "
            "or 'every 2h', or '@every 3d' for days; for times of day use cron, such as '0 9 * * MON'."
        )
    count, unit = int(match[1] or 1), _UNITS[match[2][0]]
    seconds = count * unit.seconds
    if count and unit.per_cycle % count == 0:
        return _INTERVALS[seconds][1]
    if not count:
        raise CronError("An interval cannot be zero. Write, for example, 'every 5m'.")
    raise CronError(
        f"{quoted(text)} is not supported, because the number must divide {unit.per_cycle} for the slots "
        f"to be evenly spaced. {_instead_of(seconds, f'@every {count}{match[2][0]}')}"
    )


def _instead_of(seconds: int, interval: str) -> str:
    if seconds in _INTERVALS:
        return f"Write '{_INTERVALS[seconds][0]}'."
    return f"Write '{interval}' for a true interval, which is counted from the schedule's start."
