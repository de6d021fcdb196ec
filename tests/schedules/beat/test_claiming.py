"""When a slot fires, and what may and may not move the next one. The time starts at 12:00:30."""

from functools import partial

import pytest

from horus.celery import app
from horus.core.db.compiled import compiled
from horus.core.errors import ValidationError
from schedules.beat import claiming
from schedules.beat.scheduler import Scheduler
from schedules.models import Schedule
from tasks_app import lifecycle
from tasks_app.models import Run, Task
from tests.support import engine
from tests.support.engine import at
from tests.support.plans import Plan
from tests.support.racing import at_once


def test_a_new_schedule_waits_for_its_slot_which_is_recorded_before_any_work(time, operator):
    time.set("2026-06-01T12:00:00")
    plan = Plan(operator)
    time.set("2026-06-01T12:00:59.999")
    engine.tick()
    assert plan.history == []

    time.set("2026-06-01T12:01:00")
    engine.tick()

    assert (plan.history, plan.statuses) == (["12:01 pending"], ["queued"])
    assert (plan.row.last_run_at, plan.row.next_run_at) == (time.now, at("2026-06-01T12:02"))


def test_three_beats_without_their_locks_make_one_task_for_each_slot(transactional_db, time, operator):
    ids = sorted(Plan(operator).id for _ in range(100))
    time.set("2026-06-01T12:01:00")

    at_once([engine.tick] * 3)

    assert sorted(Task.objects.values_list("job", flat=True)) == ids
    assert sorted(Run.objects.values_list("job", flat=True)) == ids


def test_editing_one_schedule_costs_the_others_no_slot(transactional_db, time, operator):
    edited, *others = (Plan(operator, cron="* * * * * *") for _ in range(10))
    Schedule.objects.update(partition=0)

    def edit():
        for step in range(1, 6):
            edited.edit(cron=f"*/{step} * * * * *")

    for _ in range(5):
        time.advance(seconds=1)
        at_once([engine.work, edit])

    every_second = [f"12:00:{second} completed" for second in range(31, 36)]
    assert [plan.history for plan in others] == [every_second] * 9


def test_reading_or_saving_a_due_schedule_does_not_lose_its_slot(time, api, operator):
    plan, client = Plan(operator, cron="every 1m"), api(operator)
    time.set("2026-06-01T12:01:05")

    [listed] = client.get("/schedules").json()["schedules"]
    unchanged = {name: listed[name] for name in ("name", "cron", "timezone", "enabled", "task", "overlap")}
    for fields in (unchanged, {"cron": "every 1m"}, {"name": "renamed", "payload": 1, "timeout_secs": 5}):
        saved = client.patch(f"/schedules/{plan.id}", fields).json()
        assert saved["next_run_at"] == "2026-06-01T12:01:00Z"
    engine.work()

    assert plan.history == ["12:01 completed"]


def test_a_new_expression_counts_from_now_and_not_from_the_last_run(time, operator):
    time.set("2026-06-01T11:00")
    plan = Plan(operator, cron="20 11 * * *")
    time.set("2026-06-01T11:20")
    engine.work()
    time.set("2026-06-01T11:30")

    plan.edit(cron="25 11 * * *")

    time.set("2026-06-02T11:24:59")
    assert engine.work() == []
    time.advance(seconds=1)
    assert [work.slot for work in engine.work()] == [at("2026-06-02T11:25")]


@pytest.mark.parametrize(
    ("change", "next_run_at"), [({"cron": "0 * * * *"}, "13:00"), ({"timezone": "Asia/Tokyo"}, "12:04")]
)
def test_new_timing_records_the_backlog_as_dropped(time, operator, change, next_run_at):
    plan = Plan(operator, catch_up_policy="all")
    time.set("2026-06-01T12:03:30")

    plan.edit(**change)
    engine.work()

    assert plan.history == ["12:01-12:03 3 rescheduled"]
    assert plan.row.next_run_at == at(f"2026-06-01T{next_run_at}")


def test_a_run_that_ends_within_its_slots_second_does_not_fire_again(time, operator):
    plan = Plan(operator, cron="0 13 * * *")
    time.set("2026-06-01T13:00:00.014")

    engine.work()
    engine.work()

    assert plan.history == ["13:00 completed"]
    assert plan.row.next_run_at == at("2026-06-02T13:00")


def test_a_repeated_hour_fires_a_fixed_time_once_and_a_wildcard_in_both_passes(time, operator):
    time.set("2026-11-01T05:00")
    zoned = partial(Plan, operator, timezone="America/New_York")
    fixed, hourly = zoned(cron="30 1 * * *"), zoned(cron="30 * * * *")

    for _ in range(4):
        time.advance(minutes=30)
        engine.work()

    assert fixed.history == ["05:30 completed"]
    assert hourly.history == ["05:30 completed", "06:30 completed"]


@pytest.mark.parametrize("policy", ["coalesce", "all"])
def test_a_clock_that_is_set_back_repeats_no_slot_even_after_an_edit(time, operator, policy):
    plan = Plan(operator, catch_up_policy=policy)
    time.set("2026-06-01T12:01")
    engine.work()

    time.set("2026-06-01T12:00:40")
    plan.edit(cron="0-59 * * * *")
    for minute in (1, 2):
        time.set(f"2026-06-01T12:0{minute}")
        engine.work()

    assert plan.history == ["12:01 completed", "12:02 completed"]


def test_a_tick_that_fails_half_way_writes_nothing_and_the_next_one_fires(time, operator, monkeypatch):
    plan, enqueue = Plan(operator), lifecycle.enqueue
    time.set("2026-06-01T12:03")

    def enqueue_and_fail(*arguments):
        enqueue(*arguments)
        raise ConnectionError

    with monkeypatch.context() as patch, pytest.raises(ConnectionError):
        patch.setattr(lifecycle, "enqueue", enqueue_and_fail)
        engine.tick()
    assert plan.history == []

    engine.work()
    assert plan.history == ["12:01-12:02 2 missed", "12:03 completed"]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [({"cron": "0 0 30 2 *"}, "can never fire"), ({"timezone": "Mars/Olympus"}, "not a known time zone")],
)
def test_a_broken_row_is_suspended_alone_and_can_be_mended(time, api, operator, damage, cause):
    before, broken, after = (Plan(operator) for _ in range(3))
    Schedule.objects.update(partition=0)
    Schedule.objects.filter(pk=broken.id).update(**damage)
    time.set("2026-06-01T12:01")

    assert claiming.fire_due(0).total() == 3

    assert (before.history, broken.history, after.history) == (["12:01 pending"], [], ["12:01 pending"])
    shown = api(operator).get(f"/schedules/{broken.id}").json()
    assert shown["enabled"] is False
    assert cause in shown["suspended_reason"]
    with pytest.raises(ValidationError, match=cause):
        broken.edit(enabled=True)

    broken.edit(cron="* * * * *", timezone="UTC", enabled=True)
    time.advance(minutes=1)
    engine.work()
    assert (broken.history, broken.row.suspended_reason) == (["12:02 completed"], None)


@pytest.mark.parametrize(("cron", "seconds"), [("*/59 * * * *", 60), ("0,2 9 1 1 *", 120)])
def test_the_minimum_interval_is_held_against_the_smallest_gap(time, owner, cron, seconds):
    allowed = Plan(owner, cron="*/5 * * * *")

    for attempt in (partial(Plan, owner), allowed.edit):
        with pytest.raises(ValidationError, match=f"{seconds} seconds apart; the minimum is 5 minutes"):
            attempt(cron=cron)

    assert Schedule.objects.get().cron == "*/5 * * * *"


def test_a_lone_schedule_is_claimed_ahead_of_another_owners_older_herd(time, operator, shop, monkeypatch):
    monkeypatch.setattr("schedules.operations.edits.PARTITIONS", 1)
    monkeypatch.setattr(claiming, "BATCH", 3)
    # The limit is compiled in.
    monkeypatch.setattr(
        claiming, "_lock_due_of_partition", compiled(claiming._lock_due_of_partition.__wrapped__)
    )
    monkeypatch.setattr("schedules.beat.scheduler.CROWD", 2)
    monkeypatch.setattr("tasks_app.broker.dispatch.Dispatcher.dispatch", lambda self, now: None)
    herd = [Plan(operator) for _ in range(9)]
    lone = Plan(shop, cron="1 * * * * *")
    time.set("2026-06-01T12:01:02")

    Scheduler(app).look()

    assert (sum(len(plan.history) for plan in herd), lone.history) == (3, ["12:01:01 pending"])
