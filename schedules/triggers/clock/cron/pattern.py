"""A parsed expression, and the search for its readings on a wall clock that never changes."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from itertools import pairwise

from schedules.triggers.clock.cron.days import Days

_DAY_SECONDS = 86_400
# Long enough to hold two of the rarest date: 29 February on one weekday, up to 40 years apart.
HORIZON_YEARS = 100


@dataclass(frozen=True, slots=True)
class Pattern:
    """Datetimes here are naive. A search that runs off the calendar raises OverflowError."""

    seconds: tuple[int, ...]
    minutes: tuple[int, ...]
    hours: tuple[int, ...]
    days: Days
    # Neither the minute nor the hour starts with `*`, which decides what a clock change does.
    fixed_time: bool

    def first_from(self, wall: datetime) -> datetime:
        today = wall.date()
        for day in self.days.onwards(today):
            found = self._first_time_from(wall.time() if day == today else time.min)
            if found is not None:
                return datetime.combine(day, found)
        raise OverflowError

    def last_by(self, wall: datetime) -> datetime:
        today = wall.date()
        for day in self.days.backwards(today):
            found = self._last_time_by(wall.time() if day == today else time.max)
            if found is not None:
                return datetime.combine(day, found)
        raise OverflowError

    def count(self, first: datetime, last: datetime) -> int:
        """How many readings lie in [first, last]. It takes a step for each day, not for each reading."""
        whole_day, counted = len(self.hours) * len(self.minutes) * len(self.seconds), 0
        for day in self.days.onwards(first.date()):
            if day > last.date():
                break
            counted += (
                self._times_before(last.hour, last.minute, last.second + 1)
                if day == last.date()
                else whole_day
            )
            if day == first.date():
                counted -= self._times_before(first.hour, first.minute, first.second)
        return max(counted, 0)

    def smallest_gap(self, start: date) -> timedelta:
        gaps: list[int] = []
        # Seconds from the first slot to the last: within a minute, then an hour, then a day.
        spread = 0
        for values, unit in ((self.seconds, 1), (self.minutes, 60), (self.hours, 3600)):
            gaps += [(later - earlier) * unit - spread for earlier, later in pairwise(values)]
            spread += (values[-1] - values[0]) * unit
        for earlier, later in pairwise(self.days.onwards(start)):
            gaps.append((later - earlier).days * _DAY_SECONDS - spread)
            if (later - earlier).days == 1 or later.year > start.year + HORIZON_YEARS:
                break
            if gaps[0] <= _DAY_SECONDS - spread:
                break  # Even consecutive days would not come closer.
        return timedelta(seconds=min(gaps)) if gaps else timedelta.max

    def _times_before(self, hour: int, minute: int, second: int) -> int:
        minutes = bisect_left(self.hours, hour) * len(self.minutes)
        if hour in self.hours:
            minutes += bisect_left(self.minutes, minute)
        is_named = hour in self.hours and minute in self.minutes
        return minutes * len(self.seconds) + (bisect_left(self.seconds, second) if is_named else 0)

    def _first_time_from(self, start: time) -> time | None:
        for hour in self.hours[bisect_left(self.hours, start.hour) :]:
            if hour > start.hour:
                return time(hour, self.minutes[0], self.seconds[0])
            for minute in self.minutes[bisect_left(self.minutes, start.minute) :]:
                if minute > start.minute:
                    return time(hour, minute, self.seconds[0])
                if self.seconds[-1] >= start.second:
                    return time(hour, minute, self.seconds[bisect_left(self.seconds, start.second)])
        return None

    def _last_time_by(self, end: time) -> time | None:
        for hour in reversed(self.hours[: bisect_right(self.hours, end.hour)]):
            if hour < end.hour:
                return time(hour, self.minutes[-1], self.seconds[-1])
            for minute in reversed(self.minutes[: bisect_right(self.minutes, end.minute)]):
                if minute < end.minute:
                    return time(hour, minute, self.seconds[-1])
                if self.seconds[0] <= end.second:
                    return time(hour, minute, self.seconds[bisect_right(self.seconds, end.second) - 1])
        return None
