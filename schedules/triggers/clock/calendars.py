"""The days on which a schedule has no slots: its skipped dates, and a public calendar's holidays."""

from dataclasses import dataclass
from datetime import date
from difflib import get_close_matches
from functools import cache, lru_cache

from schedules.triggers.clock.cron.errors import CronError, quoted

# Some holidays are not known beyond it, so a schedule with a calendar ends there.
LAST_KNOWN_YEAR = 2100

Days = tuple[date, date]


@dataclass(frozen=True, slots=True)
class Calendar:
    ranges: tuple[Days, ...]
    holidays: str | None

    @staticmethod
    @lru_cache(maxsize=1024)
    def of(skip_dates: tuple[str, ...], holidays: str | None) -> "Calendar":
        return Calendar(tuple(map(read_days, skip_dates)), holidays)

    def days_off_around(self, day: date) -> Days | None:
        """The first and the last of some days off that include this one. None if it is not one."""
        for first, last in self.ranges:
            if first <= day <= last:
                return first, last
        if self.holidays and day.year > LAST_KNOWN_YEAR:
            return date(LAST_KNOWN_YEAR + 1, 1, 1), date(9000, 12, 31)
        return (day, day) if self.holidays and day in _holidays(self.holidays, day.year) else None


def read_days(text: str) -> Days:
    try:
        first, *rest = (date.fromisoformat(part.strip()) for part in text.split("..", 1))
    except ValueError:
        raise CronError(
            f"{quoted(text)} is not a date such as 2027-12-24, or a range such as 2027-12-24..2027-12-31."
        ) from None
    last = rest[0] if rest else first
    if last < first:
        raise CronError(f"The range {quoted(text)} ends before it begins.")
    if first.year < 1970 or last.year > 9000:
        raise CronError("The year must be between 1970 and 9000.")
    return first, last


def calendar_name(text: str) -> str:
    """The name as it is stored."""
    known = _calendars()
    if name := next((name for name in known if name.upper() == text.upper()), None):
        return name
    by_words = {words.upper(): name for name in reversed(known) for words in (name, known[name])}
    near = dict.fromkeys(by_words[words] for words in get_close_matches(text.upper(), by_words, 5))
    advice = f"Did you mean {', '.join(near)}?" if near else "Names are such as US, DE-BY and NYSE."
    raise CronError(f"There is no calendar named {quoted(text)}. {advice}")


@cache
def _calendars() -> dict[str, str]:
    """Each name, with the words by which someone might look for it. Few processes need the import."""
    import holidays
    from holidays.registry import COUNTRIES, FINANCIAL

    words = {code: title for title, *codes in (*COUNTRIES.values(), *FINANCIAL.values()) for code in codes}
    names = {}
    for code, regions in (holidays.list_supported_countries() | holidays.list_supported_financial()).items():
        names[code] = words.get(code, code)
        names |= {f"{code}-{region}": f"{code}-{region}" for region in regions if len(code) != 3}
    return names


@lru_cache(maxsize=4096)
def _holidays(name: str, year: int) -> frozenset[date]:
    import holidays

    code, _, region = name.partition("-")
    try:
        # It finds markets too.
        return frozenset(holidays.country_holidays(code, region or None, years=year))
    except NotImplementedError:
        raise CronError(f"The installed holidays package has no calendar named {quoted(name)}.") from None
