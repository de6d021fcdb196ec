"""Clock changes: the wall times that a zone skips or repeats, and the instant at which it does so."""

from bisect import bisect_left
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo


class Change(NamedTuple):
    """At the instant `at`, the wall times from `start` up to `end` are skipped or begin again."""

    at: datetime
    start: datetime
    end: datetime
    repeats: bool

    def first_pass(self, wall: datetime) -> datetime:
        return self.at - (self.end - wall)

    def second_pass(self, wall: datetime) -> datetime:
        return self.at + (wall - self.start)


def wall_time(instant: datetime, zone: ZoneInfo) -> datetime:
    local = instant.astimezone(zone)
    return datetime.combine(local, local.time())


def instant_of(wall: datetime, zone: ZoneInfo) -> datetime:
    return datetime.combine(wall, wall.time(), zone).astimezone(UTC)


def change_over(wall: datetime, zone: ZoneInfo) -> Change | None:
    """The change that skips or repeats this wall time, if there is one."""
    old, new = zone.utcoffset(wall.replace(fold=0)), zone.utcoffset(wall.replace(fold=1))
    if old == new or old is None or new is None:
        return None
    # zoneinfo does not list its transitions, but this one lies between the two readings of the wall time.
    earliest = (wall - max(old, new)).replace(tzinfo=UTC)
    seconds = bisect_left(
        range(int(abs(new - old).total_seconds())),
        True,
        key=lambda second: (earliest + timedelta(seconds=second)).astimezone(zone).utcoffset() == new,
    )
    at = earliest + timedelta(seconds=seconds)
    naive = at.replace(tzinfo=None)
    return Change(at, start=naive + min(old, new), end=naive + max(old, new), repeats=new < old)
