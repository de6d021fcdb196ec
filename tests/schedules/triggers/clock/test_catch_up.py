"""Slots that pass while Horus is down or the schedule is off. The time starts at 12:00:30."""

from datetime import timedelta

import pytest

from schedules.triggers.clock.cron.clock import COUNT_LIMIT
from tests.support import engine
from tests.support.engine import at
from tests.support.plans import Plan


@pytest.mark.parametrize(
    ("policy", "history"),
    [
        ("coalesce", ["12:01-14:59 179 missed", "15:00 completed"]),
        ("skip", ["12:01-15:00 180 missed"]),
    ],
)
def test_three_hours_down_leave_a_record_and_the_schedule_carries_on(time, operator, policy, history):
    plan = Plan(operator, catch_up_policy=policy)
    time.set("2026-06-01T15:00:45")
    engine.work()
    assert engine.work() == []

    time.set("2026-06-01T15:01")
    engine.work()

    assert plan.history == [*history, "15:01 completed"]


def test_all_runs_three_hours_of_slots_one_at_a_time_in_order_and_carries_on(time, operator):
    plan = Plan(operator, catch_up_policy="all")
    time.set("2026-06-01T15:00:45")

    rounds = [[work.slot for work in engine.work()] for _ in range(181)]

    first = at("2026-06-01T12:01")
    assert rounds == [*([first + timedelta(minutes=late)] for late in range(180)), []]
    time.set("2026-06-01T15:01")
    engine.work()
    assert plan.history[180:] == ["15:01 completed"]


@pytest.mark.parametrize(
    ("tick", "now", "history"),
    [
        (1, "12:01:30", ["12:01 completed"]),
        (1, "12:01:30.001", ["12:01-12:01 1 missed"]),
        (1, "12:03:10", ["12:01-12:02 2 missed", "12:03 completed"]),
        (50, "12:01:50", ["12:01 completed"]),
    ],
)
def test_skip_fires_a_slot_up_to_thirty_seconds_or_one_tick_late(
    time, operator, settings, tick, now, history
):
    settings.SCHEDULE_TICK_SECONDS = tick
    plan = Plan(operator, catch_up_policy="skip")
    time.set(f"2026-06-01T{now}")
    engine.work()
    assert plan.history == history


def test_a_year_of_seconds_is_not_counted_one_by_one(time, api, operator):
    Plan(operator, cron="* * * * * *")
    time.advance(days=365)

    engine.tick()

    fired, record = api(operator).get("/tasks").json()["tasks"]
    assert (fired["slot"], fired["status"]) == ("2027-06-01T12:00:30Z", "pending")
    assert (record["status"], record["reason"]) == ("cancelled", "missed")
    assert (record["slot"], record["last_slot"]) == ("2026-06-01T12:00:31Z", "2027-06-01T12:00:29Z")
    assert (record["missed_slots"], record["missed_slots_exact"]) == (COUNT_LIMIT, False)


@pytest.mark.parametrize(
    ("policy", "history"),
    [
        ("coalesce", ["12:01-12:02 2 disabled"]),
        ("skip", ["12:01-12:02 2 disabled"]),
        ("all", ["12:01 completed", "12:02 completed"]),
    ],
)
def test_only_all_runs_the_slots_that_passed_while_it_was_disabled(time, operator, policy, history):
    plan = Plan(operator, catch_up_policy=policy)
    plan.edit(enabled=False)
    time.set("2026-06-01T12:02:05")
    assert engine.work() == []

    plan.edit(enabled=True)
    for _ in range(3):
        engine.work()

    assert plan.history == history
    assert plan.row.next_run_at == at("2026-06-01T12:03")


def test_consecutive_drops_share_a_record_until_a_run_or_another_reason_comes_between(time, operator):
    plan = Plan(operator, catch_up_policy="skip")

    def look(*moments):
        for moment in moments:
            time.set(f"2026-06-01T{moment}")
            engine.work()

    look("12:01:45", "12:03:45", "12:04:00", "12:05:45")
    plan.edit(enabled=False)
    look("12:06:45")
    plan.edit(enabled=True)
    look("12:07:45")

    assert plan.history == [
        "12:01-12:03 3 missed",
        "12:04 completed",
        "12:05-12:05 1 missed",
        "12:06-12:06 1 disabled",
        "12:07-12:07 1 missed",
    ]


def test_a_lower_bound_stays_one_when_an_exact_count_joins_it(time, operator):
    plan = Plan(operator, catch_up_policy="skip")
    for moment in ("2026-06-03T12:00:45", "2026-06-03T12:02:45"):
        time.set(moment)
        engine.tick()

    record = plan.tasks.get()
    assert (record.missed_slots, record.missed_slots_exact) == (COUNT_LIMIT + 2, False)
