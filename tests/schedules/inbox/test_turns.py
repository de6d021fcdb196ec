"""How inputs become tasks, and take turns with slots. The time starts at 12:00:30."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from horus.accounts.operations import create_account
from schedules.beat import claiming
from tasks_app.lifecycle.work import Result
from tasks_app.models import Agent, SkipReason, Task
from tasks_app.spending import ledger
from tests.schedules.inbox.conftest import Hooked, drain
from tests.support import engine
from tests.support.plans import FAILURE
from tests.support.spending import usage_of


def test_inputs_run_one_at_a_time_oldest_first_and_then_cost_beat_nothing(time, hooked):
    hooked.accept("a", "b", "c")
    engine.work(FAILURE)
    engine.tick()
    assert hooked.history == ["webhook running"]
    assert claiming.wake_times() == {}

    time.advance(seconds=30)
    assert hooked.inputs == ["a", "b", "c"]
    assert hooked.statuses == ["failed", *["succeeded"] * 3]
    assert claiming.wake_times() == {}


def test_slots_and_inputs_take_turns_by_age(time, operator):
    plan = Hooked(operator, cron="* * * * *")
    plan.accept("first", "older")
    engine.tick()
    running = engine.start()
    time.set("2026-06-01T12:01:10")
    plan.accept("newer")
    engine.tick()
    engine.finish(running)

    assert plan.inputs == ["first", "older", None, "newer"]
    assert plan.history[2] == "12:01 completed"


@pytest.mark.parametrize("policy", ["coalesce", "skip"])
def test_the_latest_slot_that_waited_for_an_input_runs(time, operator, policy):
    plan = Hooked(operator, cron="* * * * *", catch_up_policy=policy)
    plan.accept(1)
    engine.tick()
    running = engine.start()
    time.set("2026-06-01T12:03:50")
    engine.tick()
    engine.finish(running)
    drain()
    assert plan.history == ["webhook completed", "12:01-12:02 2 missed", "12:03 completed"]


def test_a_batch_closes_by_time_by_count_and_by_size(time, operator):
    plan = Hooked(operator, batch_secs=10)
    plan.accept(1)
    time.advance(seconds=9)
    plan.accept(2)
    assert plan.inputs == []
    time.advance(seconds=2)
    plan.accept(3)
    assert plan.inputs == [[1, 2]]
    time.advance(seconds=10)
    assert plan.inputs == [[1, 2], [3]]

    plan.accept(0)
    engine.tick()
    plan.accept(*range(1, 100))
    assert plan.inputs[2:] == [list(range(100))]
    plan.accept("x" * 100_000)
    engine.tick()
    plan.accept(*["x" * 100_000] * 2)
    assert len(plan.inputs) == 4
    time.advance(seconds=10)
    assert [len(batch) for batch in plan.inputs[3:]] == [2, 1]


def test_a_persons_runs_keep_apart_and_are_batched_meanwhile(time, owner):
    plan = Hooked(owner)
    plan.accept(1)
    assert plan.inputs == [1]
    time.advance(minutes=1)
    plan.accept(2, 3)
    time.advance(minutes=4, seconds=-1)
    assert plan.inputs == [1]
    time.advance(seconds=1)
    assert plan.inputs == [1, [2, 3]]


def test_inputs_wait_while_it_is_disabled_and_can_be_discarded(api, operator, hooked):
    client, path = api(operator), f"/schedules/{hooked.id}"
    hooked.edit(enabled=False)
    hooked.accept(1, 2)
    assert (hooked.inputs, client.get(path).json()["inputs_waiting"]) == ([], 2)
    assert client.delete(f"{path}/inputs").json() == {"discarded": 2}
    hooked.accept(3)
    hooked.edit(enabled=True)
    assert (hooked.inputs, client.get(path).json()["inputs_waiting"]) == ([3], 0)


def test_an_input_outlasts_a_suspension_that_its_own_run_met(hooked):
    hooked.accept(1, 2)
    engine.work(Result.skipped(SkipReason.SUSPENDED, "No right."))
    drain()
    assert (hooked.row.suspended_reason, hooked.statuses) == ("No right.", ["queued"])

    hooked.edit(enabled=True)
    assert (hooked.inputs, hooked.statuses) == ([1, 2], ["succeeded"] * 2)


def test_inputs_wait_for_a_spent_budget_to_lift(time, operator):
    Agent.objects.create(name="helper", model="tiny")
    alerted = {"alert_to": ["https://ops.example/alerts"], "daily_budget_usd": 1}
    plan = Hooked(operator, agent="helper", prompt="Look.", **alerted)
    ledger.record([usage_of(operator, "1", schedule_id=plan.id)])
    plan.accept(1, 2)
    for _ in range(2):
        time.advance(minutes=1)
        assert plan.inputs == []
    assert Task.objects.get().job.name.endswith("is out of budget")

    time.set("2026-06-02T00:00:10")
    assert plan.inputs == [1, 2]


def test_a_run_that_meets_a_spent_budget_as_it_starts_is_put_off(time, hooked):
    hooked.accept(1)
    engine.work(Result.skipped(SkipReason.BUDGET, "Spent."))
    time.advance(seconds=30)
    assert (hooked.inputs, hooked.statuses) == ([1], ["succeeded"])


def test_claiming_inputs_takes_no_more_statements_for_more_schedules(time):
    def statements(count):
        app = create_account({"name": f"app-{count}", "kind": "operator"})
        for _ in range(count):
            Hooked(app).accept(1)
        with CaptureQueriesContext(connection) as queries:
            assert claiming.fire_due_except([]).total() == count
        return len(queries)

    assert statements(2) == statements(9)
