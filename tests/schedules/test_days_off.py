"""Holidays, skipped dates and pauses. The time starts at 12:00:30 on Monday 1 June 2026."""

import random
from datetime import date, timedelta
from zoneinfo import ZoneInfo

import pytest

from horus.core.errors import ValidationError, explain
from schedules.operations.bulk_enable import switch_all
from schedules.triggers.clock.timing import NEVER, Timing
from tests.support import engine
from tests.support.plans import Plan

# Corpus Christi is on 4 June. At 00:30 in Munich it is still the day before in UTC.
BAVARIAN = {"cron": "30 0 * * *", "timezone": "Europe/Berlin", "holidays": "de-by"}
BAVARIAN |= {"skip_dates": ["2026-06-06..2026-06-07"]}


def days(moments):
    return [moment.astimezone(ZoneInfo("Europe/Berlin")).day for moment in moments]


def live_through(time, hours):
    for _ in range(hours):
        time.advance(hours=1)
        engine.work()


def test_firing_upcoming_and_the_preview_agree(api, operator, time):
    fields = BAVARIAN | {"paused_until": "2026-06-03T00:30+02:00"}
    plan, client = Plan(operator, **fields), api(operator)
    shown = client.get(f"/schedules/{plan.id}").json()
    assert (shown["enabled"], shown["holidays"]) == (False, "DE-BY")
    assert shown["upcoming"] == client.post("/schedules/preview", fields).json()["upcoming"]
    assert shown["next_run_at"] == shown["upcoming"][0]

    live_through(time, 7 * 24)

    record, *ran = plan.tasks
    assert (days([record.slot]), record.missed_slots, record.reason) == ([2], 1, "disabled")
    assert [task.slot.isoformat().replace("+00:00", "Z") for task in ran] == shown["upcoming"]
    assert days(task.slot for task in ran) == [3, 5, 8]
    assert (plan.row.enabled, plan.row.paused_until) == (True, None)


@pytest.mark.parametrize(
    ("policy", "paused_until", "expected"),
    [
        ("all", None, [(2, 0), (3, 0), (5, 0), (8, 0)]),
        ("coalesce", None, [(2, 3), (8, 0)]),
        ("skip", None, [(2, 4)]),
        ("coalesce", "2026-06-02T12:00Z", [(2, 1), (3, 2), (8, 0)]),
    ],
)
def test_catching_up_knows_of_them(time, operator, policy, paused_until, expected):
    plan = Plan(operator, **BAVARIAN, catch_up_policy=policy, paused_until=paused_until)
    time.set("2026-06-08T12:00")
    while engine.work():
        pass
    assert [(*days([task.slot]), task.missed_slots) for task in plan.tasks] == expected


def test_a_change_of_the_days_off_keeps_the_slots_that_are_due(time, operator):
    plan = Plan(operator, cron="0 9 * * *", catch_up_policy="all", skip_dates=["2026-06-02"])
    plan.edit(skip_dates=None)
    time.set("2026-06-04T10:00")
    plan.edit(skip_dates=["2026-06-03"])
    while engine.work():
        pass
    assert days(task.slot for task in plan.tasks) == [2, 4]


def test_switching_it_either_way_ends_a_pause(time, operator):
    on, cleared, off = (Plan(operator, paused_until="2026-06-01T13:00Z") for _ in range(3))
    on.edit(enabled=True)
    cleared.edit(paused_until=None)
    off.edit(enabled=False)
    assert [plan.row.enabled for plan in (on, cleared, off)] == [True, True, False]
    on.edit(paused_until="2026-06-01T13:00Z")
    switch_all(operator, enabled=False)
    live_through(time, 2)
    assert [plan.row.enabled for plan in (on, cleared, off)] == [False] * 3


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"holidays": "NYES"}, "no calendar named 'NYES'. Did you mean XNYS, NYSE"),
        ({"holidays": "DE-BAY"}, "Did you mean DE-BY"),
        ({"holidays": "Germany"}, "Did you mean DE"),
        ({"skip_dates": ["2027-02-30"]}, "is not a date"),
        ({"skip_dates": ["2027-02-02..2027-02-01"]}, "ends before it begins"),
        ({"paused_until": "2026-06-01T12:00Z"}, "has passed"),
    ],
)
def test_refusals(time, operator, fields, cause):
    with pytest.raises(ValidationError) as refusal:
        Plan(operator, **fields)
    assert cause in explain(refusal.value)


def test_a_market_is_closed_on_good_friday_and_a_schedule_that_fires_only_on_holidays_never_does():
    before = engine.at("2026-04-02T20:00")
    assert Timing("0 9 * * MON-FRI", "America/New_York", holidays="NYSE").next_after(before).day == 6
    assert Timing("0 9 * * MON-FRI", "America/New_York", holidays="US").next_after(before).day == 3
    assert Timing("0 9 25 12 *", "UTC", holidays="DE").next_after(before) == NEVER
    assert Timing("* * * * * *", "UTC", skip_dates=("2026-01-01..9000-12-31",)).next_after(before) == NEVER


@pytest.mark.parametrize("zone", ["UTC", "America/Havana", "America/Santiago", "Pacific/Kiritimati"])
def test_its_slots_are_those_of_the_plain_clock_on_other_days(zone):
    """Two of these zones change their clocks at midnight."""
    chance = random.Random(zone)
    for first_day in (date(2026, 3, 5), date(2026, 4, 1), date(2026, 9, 3), date(2026, 10, 29)) * 3:
        start = engine.at(f"{first_day}T00:00")
        cron = chance.choice(["0 0 * * *", "*/30 0,23 * * *", "@every 7h"])
        plain = Timing(cron, zone, counted_from=start if "@" in cron else None)
        off = {first_day + timedelta(days=number) for number in chance.sample(range(7), 3)}
        timing = plain._replace(skip_dates=tuple(map(str, off)))
        slots = [slot for slot in plain.upcoming(start, 40) if slot.astimezone(plain.zone).date() not in off]

        assert timing.upcoming(start, len(slots)) == slots
        assert [timing.latest_by(slot - timedelta(seconds=1)) for slot in slots[1:]] == slots[:-1]
        assert timing.count_slots(slots[0], slots[-1]) == (len(slots), True)
