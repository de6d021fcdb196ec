"""A slow and obvious clock to hold the real one to. It shares no parsing and no searching with it."""

from calendar import monthrange
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise, product

SECOND, MINUTE, DAY = timedelta(seconds=1), timedelta(minutes=1), timedelta(days=1)
WEEKDAYS = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"]


@dataclass
class Field:
    """Its spelling and its meaning are made together, so nothing has to be parsed."""

    text: str
    values: set

    @property
    def starred(self):
        return self.text[0] in "*?"


@dataclass
class Expression:
    second: Field
    minute: Field
    hour: Field
    day: Field
    month: Field
    weekday: Field

    def __str__(self):
        return " ".join(field.text for field in vars(self).values()).removeprefix("0 ")

    def names_date(self, day):
        if day.month not in self.month.values:
            return False
        days_left = monthrange(day.year, day.month)[1] - day.day
        weekday = day.isoweekday() % 7
        by_date = day.day in self.day.values or (days_left == 0 and "L" in self.day.values)
        names = {weekday, (weekday, (day.day - 1) // 7 + 1), (weekday, "L" if days_left < 7 else None)}
        by_weekday = bool(names & self.weekday.values)
        return by_date and by_weekday if self.day.starred or self.weekday.starred else by_date or by_weekday

    def names_minute(self, wall):
        return wall.minute in self.minute.values and wall.hour in self.hour.values and self.names_date(wall)

    def slots(self, minutes):
        """Wake every minute and look at the wall clock, as a cron daemon does."""
        fixed_time = not self.minute.starred and not self.hour.starred
        found, furthest = set(), minutes[0][1] - MINUTE
        for instant, wall in minutes:
            if fixed_time and wall <= furthest:
                continue
            while fixed_time and (furthest := furthest + MINUTE) < wall:
                if self.names_minute(furthest):
                    found.add(instant)
            if self.names_minute(wall):
                found.update(instant + second * SECOND for second in self.second.values)
        return sorted(found)

    def smallest_gap(self, start, years):
        units = (self.hour.values, self.minute.values, self.second.values)
        times = sorted(3600 * hour + 60 * minute + second for hour, minute, second in product(*units))
        every_day = range(start.toordinal(), start.replace(year=start.year + years).toordinal())
        days = [day for day in every_day if self.names_date(date.fromordinal(day))]
        gaps = [later - earlier for earlier, later in pairwise(times)]
        gaps += [(later - earlier) * 86_400 + times[0] - times[-1] for earlier, later in pairwise(days)]
        return min(gaps) * SECOND


def changes(zone, year):
    """The UTC midnight that precedes each change of the zone's clocks in this year."""
    midnights = [datetime(year, 1, 1, tzinfo=UTC) + day * DAY for day in range(366)]
    return [
        before
        for before, after in pairwise(midnights)
        if before.astimezone(zone).utcoffset() != after.astimezone(zone).utcoffset()
    ]


def minutes_around(midnight, zone):
    """Each minute of three days, with what the wall clock reads."""
    instants = (midnight + minute * MINUTE for minute in range(-1440, 2880))
    return [(instant, instant.astimezone(zone).replace(tzinfo=None, fold=0)) for instant in instants]


def expression_near(wall, random):
    """A random expression that is likely to name times close to this one."""
    hour, weekday = (wall.hour + random.randint(-1, 1)) % 24, wall.isoweekday() % 7
    name, week = WEEKDAYS[weekday], (wall.day - 1) // 7 + 1
    days = [_field(1, 31, wall.day, random), Field("L", {"L"}), Field("?", set(range(1, 32)))]
    weekdays = [
        _field(0, 7, weekday, random),
        Field(name.lower(), {weekday}),
        Field(f"{name}#{week}", {(weekday, week)}),
        Field(f"{name}L", {(weekday, "L")}),
    ]
    return Expression(
        second=random.choice([*[Field("0", {0})] * 4, Field("59", {59}), Field("*/30", {0, 30})]),
        minute=_field(0, 60, random.choice([0, 15, 30, 45, 59, random.randrange(60)]), random),
        hour=_field(0, 24, hour, random),
        day=random.choice(days + [_every(1, 31)] * 4),
        month=random.choice([_field(1, 12, wall.month, random)] + [_every(1, 12)] * 3),
        weekday=random.choice(weekdays + [_every(0, 7)] * 6),
    )


def _every(low, size):
    return Field("*", set(range(low, low + size)))


def _field(low, size, value, random):
    values = list(range(low, low + size))
    step, other = random.randint(2, size // 2), random.choice(values)
    wrapping = (values * 2)[value - low :][: random.randint(2, size // 2)]
    return random.choice(
        [
            _every(low, size),
            Field(f"*/{step}", set(values[::step])),
            Field(f"{value}", {value}),
            Field(f"{other},{value}", {other, value}),
            Field(f"{value}/{step}", set(values[value - low :: step])),
            Field(f"{value}-{wrapping[-1]}", set(wrapping)),
            Field(f"{value}-{wrapping[-1]}/2", set(wrapping[::2])),
        ]
    )
