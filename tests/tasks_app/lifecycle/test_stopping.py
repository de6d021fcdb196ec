"""Cancelling and deleting tasks, and what time does to questions and one-offs."""

import pytest

from tasks_app import lifecycle, pruning
from tasks_app.leases import expiry
from tasks_app.lifecycle.verdicts import CANCELLED
from tasks_app.lifecycle.work import Result
from tasks_app.models import Awaiting, Run, RunStatus, Task
from tasks_app.operations import create_one_off, delete_task
from tests.support import engine
from tests.support.plans import FAILURE, Plan

QUESTION = Result(RunStatus.PAUSED, question="Which?", awaiting=Awaiting.ANSWER)


@pytest.fixture
def plan(time, operator):
    """Its 12:01 slot is queued, and 12:02 waits for it."""
    plan = Plan(operator, catch_up_policy="all")
    time.set("2026-06-01T12:02")
    engine.tick()
    return plan


def test_a_run_that_is_cancelled_on_its_way_to_a_worker_never_starts(plan):
    on_its_way = engine.ready_runs("task")
    plan.cancel()

    [following] = engine.work()

    assert lifecycle.start(on_its_way, "task", following.lease) == []
    assert plan.history == ["12:01 cancelled", "12:02 completed"]


@pytest.mark.parametrize(("result", "before"), [(FAILURE, ["failed"]), (QUESTION, [])])
def test_cancelling_a_waiting_retry_or_a_question_ends_the_task_at_once(plan, result, before):
    engine.work(result)

    plan.cancel()

    assert plan.statuses == [*before, "cancelled"]
    engine.work()
    assert plan.history == ["12:01 cancelled", "12:02 completed"]


@pytest.mark.parametrize(
    ("result", "status"),
    [(CANCELLED, "cancelled"), (FAILURE, "cancelled"), (QUESTION, "cancelled"), (None, "completed")],
)
def test_a_cancelled_run_keeps_its_schedule_busy_until_it_stops_and_is_never_retried(plan, result, status):
    works = engine.start()
    plan.cancel()
    assert engine.work() == []
    assert plan.statuses == ["running"]

    engine.finish(works, result)

    engine.work()
    assert plan.history == [f"12:01 {status}", "12:02 completed"]
    assert plan.runs.count() == 2


def test_a_cancel_holds_when_the_worker_dies_before_it_hears(time, plan, settings):
    engine.start()
    plan.cancel()
    time.advance(seconds=settings.SCHEDULE_CLAIM_SECONDS)
    expiry.interrupt_lost_runs()
    assert (plan.history, plan.statuses) == (["12:01 cancelled"], ["cancelled"])


def test_deleting_a_task_whose_worker_is_silent_frees_its_schedule(plan, operator, monkeypatch):
    monkeypatch.setattr("tasks_app.operations.STOPPING_SECONDS", 0)
    [work] = engine.start()

    delete_task(operator, work.task_id)

    assert engine.finish([work], FAILURE) == []
    engine.work()
    assert plan.history == ["12:02 completed"]


def test_a_question_is_cancelled_after_seven_days(time, plan):
    engine.work(QUESTION)
    time.advance(days=7)
    pruning.expire_questions(time.now)
    assert plan.statuses == ["paused"]

    time.advance(seconds=1)
    pruning.expire_questions(time.now)
    assert (plan.history, plan.runs[0].error) == (["12:01 cancelled"], "Nobody answered within 7 days.")


def test_a_one_off_is_kept_for_thirty_days_from_its_end(time, plan, operator):
    def one_off(run_at=None):
        return create_one_off(operator, {"task": "echo", "run_at": run_at}).pk

    old, recent, waiting = one_off(), one_off("2026-06-03T00:00:00Z"), one_off("2027-01-01T00:00:00Z")
    engine.finish(engine.start())
    time.advance(days=2)
    engine.finish(engine.start())
    time.advance(days=29)

    pruning.prune_one_offs(time.now)

    assert {task.pk for task in Task.objects.all()} == {recent, waiting, plan.tasks.get().pk}
    assert not Run.objects.filter(task=old).exists()
