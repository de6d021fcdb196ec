"""A schedule's slots: those of its expression or interval, from its start to its end, but for days off."""

import zlib
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

from schedules.triggers.clock.calendars import Calendar, Days
from schedules.triggers.clock.cron import Clock, CronError, intervals, zone
from schedules.triggers.clock.cron.clock import COUNT_LIMIT

# The next slot of a schedule that has ended, or has no clock.
NEVER = datetime(9999, 1, 1, tzinfo=UTC)

_SECOND = timedelta(seconds=1)
_DAY = timedelta(days=1)
_LAST_YEAR = 9000
_HOUR_SECONDS = 3600


class Timing(NamedTuple):
    """The fields are columns of a schedule. Both ends are inclusive, and an empty `cron` has no slots."""

    cron: str
    timezone: str
    starts_at: datetime | None = None
    ends_at: datetime | None = None
    counted_from: datetime | None = None
    skip_dates: tuple[str, ...] = ()
    holidays: str | None = None

    @classmethod
    def of(cls, row: Any) -> "Timing":
        """From a schedule, or a row with its columns."""
        calendar = tuple(row.skip_dates or ()), row.holidays
        return cls(row.cron, row.timezone, row.starts_at, row.ends_at, row.counted_from, *calendar)

    @property
    def zone(self) -> ZoneInfo:
        return zone(self.timezone)

    def next_after(self, moment: datetime) -> datetime:
        if moment >= NEVER - _SECOND or not self.cron:
            return NEVER
        slot = self._clock().next_after(max(moment, self.starts_at - _SECOND) if self.starts_at else moment)
        while days_off := self._days_off_around(slot):
            if days_off[1].year >= _LAST_YEAR:
                return NEVER
            slot = self._clock().next_after(max(slot, self._midnight(days_off[1] + _DAY) - _SECOND))
        return NEVER if self.ends_at and slot > self.ends_at else slot

    def latest_by(self, moment: datetime) -> datetime | None:
        slot = self._clock().latest_by(min(moment, self.ends_at or NEVER)) if self.cron else None
        while slot and (days_off := self._days_off_around(slot)):
            slot = self._clock().latest_by(min(slot, self._midnight(days_off[0])) - _SECOND)
        return slot

    def count_slots(self, first: datetime, last: datetime) -> tuple[int, bool]:
        """How many lie from the slot `first` to `last`, and whether that is all of them."""
        total = 0
        for start, end in self._stretches(first, last):
            if total >= COUNT_LIMIT:
                return total, False
            count, exact = self._clock().count(start, end)
            total += count
            if not exact:
                return total, False
        return total, True

    def estimate_slots(self, after: datetime, before: datetime) -> int:
        """About how many lie between the two, at a cost that does not depend on how many."""
        first, last = self.next_after(after), min(before - _SECOND, self.ends_at or NEVER)
        return sum(self._clock().estimate(start, end) for start, end in self._stretches(first, last))

    def upcoming(self, after: datetime, count: int) -> list[datetime]:
        slots: list[datetime] = []
        while len(slots) < count and (after := self.next_after(after)) != NEVER:
            slots.append(after)
        return slots

    def smallest_gap(self, after: datetime) -> timedelta:
        return self._clock().smallest_gap(after) if self.cron else timedelta.max

    def offset_secs(self, schedule_id: UUID, jitter_secs: int, now: datetime) -> int:
        """How long after each slot this schedule fires: always the same, and before the next slot."""
        if not (jitter_secs and self.cron):
            return 0
        gap = self.smallest_gap(now).total_seconds()
        # On the day that clocks go forward, a gap of hours is an hour shorter.
        if gap > _HOUR_SECONDS and self.timezone != "UTC" and not self.counted_from:
            gap -= _HOUR_SECONDS
        return zlib.crc32(schedule_id.bytes) % int(min(jitter_secs + 1, gap))

    def _stretches(self, first: datetime, last: datetime) -> Iterator[tuple[datetime, datetime]]:
        """The time from a slot to `last`, in parts that begin with a slot and hold no day off."""
        while first <= last:
            end = last
            if self.skip_dates or self.holidays:
                tomorrow = self._midnight(first.astimezone(self.zone).date() + _DAY)
                end = min(last, max(first, tomorrow - _SECOND))
            yield first, end
            first = NEVER if end == last else self.next_after(end)

    def _days_off_around(self, slot: datetime) -> Days | None:
        if not (self.skip_dates or self.holidays):
            return None
        return Calendar.of(self.skip_dates, self.holidays).days_off_around(slot.astimezone(self.zone).date())

    def _midnight(self, day: date) -> datetime:
        return datetime.combine(day, time(), self.zone).astimezone(UTC)

    def _clock(self) -> Clock | intervals.Interval:
        if not intervals.is_interval(self.cron):
            return Clock.of(self.cron, self.timezone)
        if self.counted_from is None:
            raise CronError("The interval has no time to count from.")
        return intervals.Interval(intervals.period_of(self.cron), self.counted_from)


def counted_from(cron: str, start: datetime) -> datetime | None:
    """Null for cron, so that a herd's timings are equal and are worked out once."""
    return start.replace(microsecond=0) if intervals.is_interval(cron) else None
