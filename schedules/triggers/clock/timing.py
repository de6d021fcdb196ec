"""A schedule's slots: those of its expression or interval, between its start and its end."""

import zlib
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

from schedules.triggers.clock.cron import Clock, CronError, intervals, zone

# The next slot of a schedule that has ended.
NEVER = datetime(9999, 1, 1, tzinfo=UTC)

_SECOND = timedelta(seconds=1)
_HOUR_SECONDS = 3600


class Timing(NamedTuple):
    """The fields are columns of a schedule. Both ends are inclusive."""

    cron: str
    timezone: str
    starts_at: datetime | None = None
    ends_at: datetime | None = None
    counted_from: datetime | None = None

    @property
    def zone(self) -> ZoneInfo:
        return zone(self.timezone)

    def next_after(self, moment: datetime) -> datetime:
        if moment >= NEVER - _SECOND:
            return NEVER
        slot = self._clock().next_after(max(moment, self.starts_at - _SECOND) if self.starts_at else moment)
        return NEVER if self.ends_at and slot > self.ends_at else slot

    def latest_by(self, moment: datetime) -> datetime | None:
        return self._clock().latest_by(min(moment, self.ends_at or NEVER))

    def count_slots(self, first: datetime, last: datetime) -> tuple[int, bool]:
        return self._clock().count(first, last)

    def estimate_slots(self, after: datetime, before: datetime) -> int:
        """About how many lie between the two, at a cost that does not depend on how many."""
        first, last = self.next_after(after), min(before - _SECOND, self.ends_at or NEVER)
        return self._clock().estimate(first, last) if first <= last else 0

    def upcoming(self, after: datetime, count: int) -> list[datetime]:
        slots: list[datetime] = []
        while len(slots) < count and (after := self.next_after(after)) != NEVER:
            slots.append(after)
        return slots

    def smallest_gap(self, after: datetime) -> timedelta:
        return self._clock().smallest_gap(after)

    def offset_secs(self, schedule_id: UUID, jitter_secs: int, now: datetime) -> int:
        """How long after each slot this schedule fires: always the same, and before the next slot."""
        if not jitter_secs:
            return 0
        gap = self.smallest_gap(now).total_seconds()
        # On the day that clocks go forward, a gap of hours is an hour shorter.
        if gap > _HOUR_SECONDS and self.timezone != "UTC" and not self.counted_from:
            gap -= _HOUR_SECONDS
        return zlib.crc32(schedule_id.bytes) % int(min(jitter_secs + 1, gap))

    def _clock(self) -> Clock | intervals.Interval:
        if not intervals.is_interval(self.cron):
            return Clock.of(self.cron, self.timezone)
        if self.counted_from is None:
            raise CronError("The interval has no time to count from.")
        return intervals.Interval(intervals.period_of(self.cron), self.counted_from)


def counted_from(cron: str, start: datetime) -> datetime | None:
    """Null for cron, so that a herd's timings are equal and are worked out once."""
    return start.replace(microsecond=0) if intervals.is_interval(cron) else None
