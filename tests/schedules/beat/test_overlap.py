"""Slots that come while the schedule is busy. The time starts at 12:00:30."""

import pytest
from django.db import IntegrityError, transaction

from schedules.beat import claiming
from tasks_app import lifecycle
from tasks_app.lifecycle.work import Result
from tasks_app.models import Awaiting, RunStatus, Trigger
from tasks_app.operations import answer_run
from tests.support import engine
from tests.support.plans import FAILURE, Plan

QUESTION = Result(RunStatus.PAUSED, question="Which?", awaiting=Awaiting.ANSWER, checkpoint={})


def tick_each_minute(time, *minutes):
    for minute in minutes:
        time.set(f"2026-06-01T12:{minute:02}")
        engine.tick()


@pytest.mark.parametrize(
    ("policies", "afterwards"),
    [
        ({}, ["12:02-12:03 2 overlap"]),
        ({"catch_up_policy": "skip"}, ["12:02-12:03 2 overlap"]),
        ({"catch_up_policy": "all", "overlap": "skip"}, ["12:02-12:03 2 overlap"]),
        ({"overlap": "wait"}, ["12:02-12:02 1 missed", "12:03 completed"]),
        ({"catch_up_policy": "skip", "overlap": "wait"}, ["12:02-12:03 2 missed"]),
        ({"catch_up_policy": "all"}, ["12:02 completed", "12:03 completed"]),
    ],
    ids=str,
)
def test_slots_during_a_long_run_are_dropped_or_left_to_the_catch_up_policy(
    time, operator, policies, afterwards
):
    plan = Plan(operator, **policies)
    tick_each_minute(time, 1)
    long_run = engine.start()
    tick_each_minute(time, 2, 3)
    assert plan.statuses == ["running"]

    time.advance(seconds=45)
    engine.finish(long_run)
    for _ in range(3):
        engine.work()

    assert plan.history == ["12:01 completed", *afterwards]


@pytest.mark.parametrize("cause", ["queued slot", "waiting retry", "run-now"])
def test_any_queued_run_makes_it_busy(time, operator, cause):
    plan = Plan(operator, retry_delay_secs=600)
    if cause == "run-now":
        plan.run_now()
    tick_each_minute(time, 1)
    if cause == "waiting retry":
        engine.work(FAILURE)

    tick_each_minute(time, 2)

    assert plan.statuses.count("queued") == 1
    assert plan.history[-1] == ("12:01-12:02 2 overlap" if cause == "run-now" else "12:02-12:02 1 overlap")


def test_a_slot_that_was_due_before_a_run_now_is_not_lost_to_it(time, operator):
    plan = Plan(operator)
    time.set("2026-06-01T12:01:01")
    plan.run_now()

    engine.work()
    engine.work()

    assert plan.history == ["manual completed", "12:01 completed"]


def test_a_schedule_that_waits_or_is_disabled_costs_beat_nothing(time, operator):
    Plan(operator, enabled=False)
    Plan(operator, overlap="wait")
    tick_each_minute(time, 1, 2)
    assert claiming.wake_times() == {}

    engine.finish(engine.start())
    assert list(claiming.wake_times().values()) == [time.now]


def test_the_database_itself_refuses_a_second_active_run(time, operator):
    run = Plan(operator).run_now()
    second = lifecycle.NewTask(run.job_id, operator.pk, run.kind, Trigger.MANUAL)
    with pytest.raises(IntegrityError), transaction.atomic():
        lifecycle.enqueue([second], time.now)


def test_questions_block_no_slot_until_three_wait_and_an_answer_goes_first(time, operator):
    plan = Plan(operator)
    for minute in range(1, 6):
        tick_each_minute(time, minute)
        engine.work(QUESTION)
    assert plan.statuses == ["paused"] * 3
    assert plan.history[-1] == "12:04-12:05 2 awaiting_answer"

    time.set("2026-06-01T12:06")
    plan.edit(overlap="wait")
    answer_run(operator, plan.runs[0].pk, {"answer": "That one."})

    assert [work.run_id for work in engine.work()] == [plan.runs[0].pk]
    assert [work.slot for work in engine.work()] == [time.now]
