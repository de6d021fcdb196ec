"""An expression in a time zone: its slots as instants, across clock changes.

A fixed-time expression fires in the first pass of a repeated hour, and once at the end of a skipped one.
Any other fires whenever the wall clock matches: in both passes, and never for a skipped time.
"""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from schedules.triggers.clock.cron.daylight_saving import change_over, instant_of, wall_time
from schedules.triggers.clock.cron.errors import CronError
from schedules.triggers.clock.cron.parser import parse
from schedules.triggers.clock.cron.pattern import HORIZON_YEARS, Pattern
from schedules.triggers.clock.cron.zones import zone

COUNT_LIMIT = 1000

_SECOND = timedelta(seconds=1)


@dataclass(frozen=True, slots=True)
class Clock:
    """Takes aware datetimes in any zone, and answers in UTC."""

    pattern: Pattern
    zone: ZoneInfo

    @staticmethod
    @lru_cache(maxsize=16_384)
    def of(cron: str, timezone: str) -> "Clock":
        return Clock(parse(cron), zone(timezone))

    def next_after(self, moment: datetime) -> datetime:
        """The first slot strictly later than the moment."""
        try:
            return self._next_after(_whole_utc_second(moment))
        except OverflowError:
            raise CronError(
                f"The calendar has no slot after {moment.isoformat()}. Choose a time closer to the present."
            ) from None

    def latest_by(self, moment: datetime) -> datetime | None:
        """The last slot at or before the moment."""
        try:
            return self._latest_by(_whole_utc_second(moment))
        except OverflowError:
            return None

    def upcoming(self, after: datetime, count: int) -> list[datetime]:
        slots = []
        for _ in range(count):
            after = self.next_after(after)
            slots.append(after)
        return slots

    def count(self, first: datetime, last: datetime, limit: int = COUNT_LIMIT) -> tuple[int, bool]:
        """How many slots lie in [first, last], and whether that is exact. If not, there are over `limit`."""
        counted = 0
        slot = self.latest_by(last)
        while slot is not None and slot >= first:
            if counted >= limit:
                return counted, False
            counted += 1
            slot = self.latest_by(slot - _SECOND)
        return counted, True

    def estimate(self, first: datetime, last: datetime) -> int:
        """`count` without a limit. It may be wrong by the slots of an hour that clocks skip or repeat."""
        return self.pattern.count(wall_time(first, self.zone), wall_time(last, self.zone))

    def smallest_gap(self, after: datetime) -> timedelta:
        """The smallest gap between two consecutive slots in the century to come, on the wall clock.

        Clock changes do not count: a daily schedule has a gap of a day, though one day a year is shorter.
        """
        return self.pattern.smallest_gap(after.date())

    def _next_after(self, moment: datetime) -> datetime:
        pattern = self.pattern
        wall = wall_time(moment, self.zone)
        repeat = change_over(wall, self.zone)
        wall += _SECOND
        if repeat:
            if moment < repeat.at:
                if (found := pattern.first_from(wall)) < repeat.end:
                    return repeat.first_pass(found)
                wall = repeat.start
            if not pattern.fixed_time and (found := pattern.first_from(wall)) < repeat.end:
                return repeat.second_pass(found)
            wall = repeat.end
        while wall.year <= moment.year + HORIZON_YEARS:
            found = pattern.first_from(wall)
            change = change_over(found, self.zone)
            if not change:
                return instant_of(found, self.zone)
            if change.repeats:
                return change.first_pass(found)
            if pattern.fixed_time:
                return change.at
            wall = change.end
        raise CronError(
            f"The expression can never fire in {self.zone.key}, because the clocks there skip every time "
            "that it names. Choose another hour."
        )

    def _latest_by(self, moment: datetime) -> datetime | None:
        pattern = self.pattern
        wall = wall_time(moment, self.zone)
        if repeat := change_over(wall, self.zone):
            if moment >= repeat.at:
                if not pattern.fixed_time and (found := pattern.last_by(wall)) >= repeat.start:
                    return repeat.second_pass(found)
                wall = repeat.end - _SECOND
            if (found := pattern.last_by(wall)) >= repeat.start:
                return repeat.first_pass(found)
        while wall.year >= moment.year - HORIZON_YEARS:
            found = pattern.last_by(wall)
            change = change_over(found, self.zone)
            if not change:
                return instant_of(found, self.zone)
            if change.repeats:
                return change.first_pass(found) if pattern.fixed_time else change.second_pass(found)
            if pattern.fixed_time:
                return change.at
            wall = change.start - _SECOND
        return None


def _whole_utc_second(moment: datetime) -> datetime:
    if moment.tzinfo is None:
        raise TypeError("The clock needs an aware datetime.")
    return moment.astimezone(UTC).replace(microsecond=0)
