"""Running past slots. The time starts at 12:00:30 on 1 June 2026."""

import pytest

from tasks_app.lifecycle.work import Result
from tasks_app.models import Agent, JobState, Outcome, Report, RunStatus, SkipReason, Task
from tasks_app.spending import ledger
from tests.schedules.inbox.conftest import drain
from tests.support import engine
from tests.support.plans import FAILURE, Plan
from tests.support.spending import usage_of


class Filled(Plan):
    def __init__(self, api, owner, **fields):
        super().__init__(owner, **fields)
        self.client, self.path = api(owner), f"/schedules/{self.id}/backfill"

    def fill(self, since, until, **more):
        since, until = (text if "T" in text else f"2026-06-01T{text}Z" for text in (since, until))
        return self.client.post(self.path, {"from": since, "to": until, **more})

    def progress(self, *names):
        return tuple(map(self.client.get(self.path).json().get, names))


@pytest.fixture
def filled(api, operator, time):
    return lambda **fields: Filled(api, operator, **fields)


def test_every_slot_runs_in_order_even_if_it_ran_before_and_nothing_is_delivered(time, filled):
    plan = filled(deliver_to=["https://ops.example/reports"])
    time.set("2026-06-01T12:01:05")
    engine.work()
    succeeded_at = plan.row.last_success_at
    time.advance(seconds=5)

    for _ in range(2):
        answer = plan.fill("11:59", "12:01")
        assert (answer.status_code, answer.json()["slots"]) == (201, 3)
        assert plan.fill("11:00", "11:01").status_code == 409
        while engine.work(Result(RunStatus.SUCCEEDED, "A report")):
            pass

    assert plan.history[1:] == ["11:59 completed", "12:00 completed", "12:01 completed"] * 2
    assert [task.trigger for task in plan.tasks] == ["cron", *["backfill"] * 6]
    assert plan.progress("status", "done", "failed", "next_slot") == ("completed", 3, 0, None)
    assert (Task.objects.filter(trigger="delivery").count(), plan.row.last_success_at) == (0, succeeded_at)


@pytest.mark.parametrize("policy", ["coalesce", "skip"])
def test_live_slots_go_first_and_none_is_dropped_for_it(time, filled, policy):
    plan = filled(catch_up_policy=policy)
    plan.fill("09:00", "09:01")
    # The backfill's runs take 160 seconds, and the live ones 40.
    for _ in range(12):
        engine.tick()
        works = engine.start()
        for _ in range(8 if works and works[0].trigger == "backfill" else 2):
            time.advance(seconds=20)
            engine.tick()
        engine.finish(works)

    live = [f"12:{minute:02} completed" for minute in range(1, 11)]
    assert plan.history[:3] == ["09:00 completed", *live[:2]]
    assert [line for line in plan.history if line.startswith("12")][:10] == live
    assert "09:01 completed" in plan.history


def test_slots_that_it_delayed_still_run_when_it_is_cancelled(time, filled):
    plan = filled(retry_delay_secs=600)
    plan.fill("09:00", "09:05")
    engine.work(FAILURE)
    time.advance(minutes=2)
    engine.tick()
    plan.client.delete(plan.path)
    drain()
    assert plan.history == ["09:00 cancelled", "12:01 completed", "12:02 completed"]


def test_live_slots_do_not_pile_up_behind_a_run_that_waits_for_a_budget(time, filled):
    plan = filled()
    plan.fill("09:00", "09:00")
    for _ in range(4):
        engine.work(Result.skipped(SkipReason.BUDGET, "Spent."))
        time.advance(minutes=1)
    drain()
    assert plan.history == ["09:00 completed", "12:01-12:03 3 budget", "12:04 completed"]


def test_it_leaves_the_state_and_the_memory_alone(filled):
    Agent.objects.create(name="helper", model="tiny")
    filled(agent="helper", prompt="Look.", remember=1).fill("09:00", "09:00")
    (work,) = engine.work(
        Result(RunStatus.SUCCEEDED, "Old news", outcome=Outcome.REPORT, state='{"seen": 1}')
    )
    assert (work.trigger, JobState.objects.count(), Report.objects.count()) == ("backfill", 0, 0)


def test_it_keeps_the_slots_that_it_began_with_and_waits_while_disabled(filled):
    plan = filled(cron="0 9 * * *", timezone="Europe/Rome", skip_dates=["2026-03-28"], enabled=False)
    assert plan.fill("2026-03-27T08:00:00.5Z", "2026-03-30T07:00Z").json()["slots"] == 2
    drain()
    assert plan.progress("status", "done") == ("running", 0)

    plan.edit(cron="@hourly", enabled=True)
    drain()
    assert [f"{task.slot:%d %H}" for task in plan.tasks] == ["29 07", "30 07"]


def test_an_interval_goes_back_from_its_start(filled):
    plan = filled(cron="@every 90m")
    plan.fill("08:00", "12:00:30")
    drain()
    assert plan.history == ["09:00:30 completed", "10:30:30 completed", "12:00:30 completed"]


def test_it_lists_the_slots_that_failed_and_can_be_cancelled(filled):
    plan = filled(max_attempts=1)
    plan.fill("10:00", "10:09")
    engine.work(FAILURE)
    engine.work()
    engine.tick()

    assert plan.client.delete(plan.path).status_code == 204
    drain()
    assert plan.history == ["10:00 error", "10:01 completed", "10:02 cancelled"]
    assert plan.progress("status", "failed", "failed_slots") == ("cancelled", 1, ["2026-06-01T10:00:00Z"])
    assert plan.fill("10:00", "10:00").status_code == 201


def test_a_dry_run_counts_and_estimates_and_starts_nothing(filled, operator):
    Agent.objects.create(name="helper", model="tiny")
    plan = filled(agent="helper", prompt="Look.")
    run = plan.run_now()
    engine.work()
    ledger.record([usage_of(operator, run_id=run.pk, schedule_id=plan.id)])

    answer = plan.fill("10:00", "10:09", dry_run=True)
    assert (answer.status_code, answer.json()) == (
        200,
        {"slots": 10, "dry_run": True, "estimated_cost_usd": 2.5},
    )
    assert plan.client.get(plan.path).status_code == 404


@pytest.mark.parametrize(
    ("fields", "since", "until", "cause"),
    [
        ({}, "12:00", "12:01", "future"),
        ({}, "11:00", "10:00", "before from"),
        (
            {},
            "2026-05-01T00:00Z",
            "2026-05-07T22:40Z",
            "at most 10,000 slots. They end at 2026-05-07T22:39:00Z",
        ),
        ({"cron": None}, "10:00", "11:00", "no clock"),
    ],
)
def test_refusals(filled, fields, since, until, cause):
    answer = filled(**fields).fill(since, until)
    assert (answer.status_code, cause in answer.json()["detail"]) == (400, True)
