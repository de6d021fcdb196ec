import json
from bisect import bisect_right
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path
from random import Random

import pytest

from schedules.triggers.clock.cron import Clock, CronError, normalise, zone
from tests.schedules.triggers.clock.cron import reference
from tests.schedules.triggers.clock.cron.reference import SECOND

CASES = json.loads(Path(__file__).with_name("cases.json").read_text())
JUNE = datetime(2026, 6, 1, tzinfo=UTC)

CHANGING = {
    "America/New_York": (2006, 2026, 2040),
    "Europe/Rome": (2027, 2099),
    "Europe/Dublin": (2026,),  # Its saving is negative, in winter.
    "Africa/Casablanca": (2024,),
    "Australia/Lord_Howe": (2026, 2031),  # By half an hour.
    "America/Caracas": (2007, 2016),
    "Asia/Kathmandu": (1985,),  # By a quarter of an hour.
    "Antarctica/Troll": (2026,),  # By two hours.
    "America/Santiago": (2026, 2029),  # At midnight.
    "America/Havana": (2026,),
    "Africa/Cairo": (2026,),
    "Asia/Beirut": (2028,),
    "America/St_Johns": (2006,),  # At a minute past midnight, so back into the day before.
    "Pacific/Chatham": (2026,),  # At a quarter to the hour.
    "Pacific/Apia": (2011,),  # It skipped a whole day.
}


@pytest.mark.parametrize("case", CASES["fires"], ids=lambda case: f"{case['cron']} {case['timezone']}")
def test_known_slots_are_found_forwards_and_backwards(case):
    clock = Clock.of(normalise(case["cron"]), case["timezone"])
    slots = [datetime.fromisoformat(slot) for slot in case["upcoming"]]

    assert clock.upcoming(datetime.fromisoformat(case["after"]), len(slots)) == slots
    assert [clock.latest_by(slot - SECOND) for slot in slots[1:]] == slots[:-1]
    assert clock.count(slots[0], slots[-1]) == (len(slots), True)


@pytest.mark.parametrize("cron", CASES["refused"])
def test_known_mistakes_are_refused(cron):
    with pytest.raises(CronError):
        normalise(cron)


def compare_around(midnight, timezone, expressions):
    """Returns how many slots the clock and the reference agreed on."""
    random = Random(f"{timezone} {midnight}")
    minutes = reference.minutes_around(midnight, zone(timezone))
    change, wall = next(now for before, now in pairwise(minutes) if now[1] - before[1] != reference.MINUTE)
    agreed = 0
    for _ in range(expressions):
        expression = reference.expression_near(wall, random)
        if len(slots := expression.slots(minutes)) < 2:
            continue
        clock, where = Clock.of(str(expression), timezone), f"'{expression}' in {timezone}"
        nearby = slots[max(bisect_right(slots, change) - 70, 0) :][:140]
        assert clock.upcoming(nearby[0], len(nearby) - 1) == nearby[1:], where
        assert clock.count(nearby[0], nearby[-1]) == (len(nearby), True), where
        offsets = [-1, -0.001, 0, 1, *(random.uniform(-9000, 9000) for _ in range(20))]
        for moment in (change + offset * SECOND for offset in offsets):
            if 0 < (passed := bisect_right(slots, moment)) < len(slots):
                local = moment.astimezone(zone(timezone))
                assert clock.latest_by(local) == slots[passed - 1], f"{where} by {moment}"
                assert clock.next_after(local) == slots[passed], f"{where} after {moment}"
        agreed += len(nearby)
    return agreed


@pytest.mark.parametrize("timezone", CHANGING)
def test_the_clock_agrees_with_a_minute_by_minute_reference_around_changes(timezone):
    for year in CHANGING[timezone]:
        midnights = reference.changes(zone(timezone), year)
        assert midnights, f"nothing changes in {year}"
        for midnight in midnights:
            assert compare_around(midnight, timezone, expressions=25) > 0


def test_the_smallest_gap_agrees_with_the_reference():
    random = Random(1)
    for _ in range(40):
        expression = reference.expression_near(JUNE + timedelta(hours=random.randrange(8760)), random)
        # Weekdays and leap years repeat every 28 years.
        expected = expression.smallest_gap(JUNE.date(), years=29)
        assert Clock.of(str(expression), "Europe/Rome").smallest_gap(JUNE) == expected, str(expression)


@pytest.mark.parametrize(
    ("cron", "gap"),
    [
        ("*/59 * * * *", timedelta(minutes=1)),
        ("0,59 0,23 * * *", timedelta(minutes=1)),
        ("0,59 0,23 * * MON", timedelta(minutes=59)),
        ("0,59 0,23 1,31 1,12 *", timedelta(minutes=1)),
        ("0 9 * * *", timedelta(days=1)),
        ("0 0 29 2 *", timedelta(days=1461)),
    ],
)
def test_the_smallest_gap_spans_hours_days_and_years_but_ignores_clock_changes(cron, gap):
    assert Clock.of(cron, "Europe/Rome").smallest_gap(JUNE) == gap


def test_a_count_is_exact_up_to_its_limit_and_a_lower_bound_past_it():
    clock = Clock.of("* * * * * *", "UTC")
    assert clock.count(JUNE, JUNE + 9 * SECOND, limit=10) == (10, True)
    assert clock.count(JUNE, JUNE + 10 * SECOND, limit=10) == (10, False)
    assert clock.count(JUNE + SECOND, JUNE) == (0, True)


def test_the_rarest_date_is_found_across_a_century_without_a_leap_day():
    clock = Clock.of("0 0 * 2 MON#5", "UTC")
    assert [slot.year for slot in clock.upcoming(JUNE, 3)] == [2044, 2072, 2112]


def test_an_expression_whose_every_time_is_skipped_says_so():
    with pytest.raises(CronError, match="can never fire in America/New_York"):
        Clock.of("* 2 * 3 SUN#2", "America/New_York").next_after(JUNE)


def test_the_ends_of_the_calendar_are_no_crash():
    clock = Clock.of("0 9 1 6 *", "Pacific/Kiritimati")
    assert clock.latest_by(datetime(1, 1, 2, tzinfo=UTC)) is None
    with pytest.raises(CronError, match="no slot after"):
        clock.next_after(datetime(9999, 12, 31, 23, tzinfo=UTC))
