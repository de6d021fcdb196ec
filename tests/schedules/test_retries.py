"""Retries, held retries and run-now. The time starts at 12:00:30."""

import pytest

from horus.core.errors import Conflict
from tasks_app.lifecycle.work import Result
from tests.support import engine
from tests.support.engine import at
from tests.support.plans import FAILURE, Plan


@pytest.fixture
def plan(time, operator):
    """Its 13:00 slot has just fired."""
    plan = Plan(operator, cron="@hourly")
    time.set("2026-06-01T13:00")
    engine.tick()
    return plan


def test_each_retry_is_a_new_run_of_the_same_task_after_the_delay(time, plan):
    for _ in range(2):
        engine.work(FAILURE)
        assert plan.history == ["13:00 running"]
        time.advance(seconds=29.999)
        assert engine.start() == []
        time.advance(seconds=0.001)
    assert plan.row.last_success_at is None

    [last] = engine.work()

    assert [(run.attempt, run.status) for run in plan.runs] == [
        (1, "failed"),
        (2, "failed"),
        (3, "succeeded"),
    ]
    assert plan.history == ["13:00 completed"]
    assert (plan.row.last_success_at, plan.row.last_trace_id) == (time.now, last.run_id)


@pytest.mark.parametrize(("result", "runs"), [(FAILURE, 3), (Result.failure("No.", retryable=False), 1)])
def test_a_task_that_has_failed_for_good_leaves_its_schedule_firing(time, plan, result, runs):
    for _ in range(5):
        engine.work(result)
        time.advance(seconds=30)
    assert plan.statuses == ["failed"] * runs

    time.set("2026-06-01T14:00")
    engine.work()
    assert plan.history == ["13:00 error", "14:00 completed"]


def test_no_limit_on_attempts_means_none(plan):
    plan.edit(max_attempts=None, retry_delay_secs=0)
    assert [work.attempt for _ in range(8) for work in engine.work(FAILURE)] == list(range(1, 9))


@pytest.mark.parametrize("disabled", ["while it runs", "while the retry waits", "once the retry is due"])
def test_disabling_holds_a_slots_retry_until_it_is_enabled(time, plan, disabled):
    first = engine.start()
    if disabled == "while it runs":
        plan.edit(enabled=False)
    engine.finish(first, FAILURE)
    if disabled == "once the retry is due":
        time.advance(seconds=30)
        assert engine.ready_runs("task")
    if disabled != "while it runs":
        plan.edit(enabled=False)
    time.advance(minutes=10)
    assert engine.work() == []

    plan.edit(enabled=True)

    assert [work.attempt for work in engine.work()] == [2]
    assert plan.history == ["13:00 completed"]


def test_enabling_does_not_cut_a_retrys_delay_short(time, plan):
    engine.work(FAILURE)
    plan.edit(enabled=False)
    plan.edit(enabled=True)
    assert engine.work() == []
    time.advance(seconds=30)
    assert len(engine.work()) == 1


def test_a_waiting_retry_takes_the_new_target_even_of_another_kind(time, plan):
    engine.work(FAILURE)
    plan.edit(handler_url="https://shop.example/cron")
    time.advance(seconds=30)

    [retry] = engine.work()

    assert (retry.attempt, retry.kind, retry.job.handler_url) == (2, "http", "https://shop.example/cron")


def test_run_now_on_a_disabled_schedule_runs_and_retries_but_leaves_the_clock(time, operator):
    plan = Plan(operator, cron="@hourly", enabled=False)
    plan.run_now()
    engine.work(FAILURE)
    time.advance(seconds=30)
    engine.work()

    assert (plan.history, plan.statuses) == (["manual completed"], ["failed", "succeeded"])
    assert (plan.row.enabled, plan.row.next_run_at) == (False, at("2026-06-01T13:00"))


@pytest.mark.parametrize("enabled", [True, False])
def test_run_now_starts_a_waiting_or_held_retry_instead_of_a_new_task(plan, enabled):
    engine.work(FAILURE)
    plan.edit(enabled=enabled)

    run = plan.run_now()

    assert [(work.run_id, work.attempt) for work in engine.work()] == [(run.pk, 2)]
    assert plan.history == ["13:00 completed"]


def test_run_now_is_refused_while_a_run_is_about_to_start_or_running(plan):
    with pytest.raises(Conflict, match="already queued"):
        plan.run_now()
    engine.start()
    with pytest.raises(Conflict, match="already running"):
        plan.run_now()
    assert plan.statuses == ["running"]


@pytest.mark.parametrize(
    ("delay", "backoff", "waits"),
    [(600, 1, [600] * 4), (600, 2.5, [600, 1500, 3600, 3600]), (7200, 2, [7200] * 4), (0, 100, [0] * 4)],
)
def test_backoff_multiplies_the_delay_up_to_an_hour(time, operator, delay, backoff, waits):
    plan = Plan(operator, cron=None, max_attempts=None, retry_delay_secs=delay, retry_backoff=backoff)
    plan.run_now()
    for wait in waits:
        engine.work(FAILURE)
        assert (plan.runs.last().due_at - time.now).total_seconds() == wait
        time.advance(seconds=wait)
    plan.runs.filter(status="queued").update(attempt=100_000)
    engine.work(FAILURE)
    assert (plan.runs.last().due_at - time.now).total_seconds() == waits[-1]
