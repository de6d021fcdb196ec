"""`ctx.state`, `ctx.record_usage` and `horus.NOTHING`."""

import json
import math
from decimal import Decimal

import pytest

import horus
from horus.sdk.context import encode_state
from tasks_app.models import JobState, Task, Usage
from tests.support import engine
from tests.support.plans import Plan
from tests.support.servers.model_server import Call, Fail, Say
from tests.tasks_app.targets.handler.test_handlers import target


def states():
    return [json.loads(state.value) for state in JobState.objects.all()]


def count_then_misbehave(ctx):
    seen = dict(ctx.state)
    ctx.state |= {"runs": seen.get("runs", 0) + 1, "odd": "\0\ud800"}
    if ctx.schedule == "raises":
        raise ValueError("It broke.")
    ctx.state |= {"large": {"x": "é" * 140_000}, "set": {"x": {1}}}.get(ctx.schedule, {})
    return seen.get("runs")


def test_state_is_saved_by_a_success_alone(operator, api, worker):
    plan = Plan(operator, name="counts", max_attempts=1, **target(count_then_misbehave))

    def run(name, deliver=True):
        plan.edit(name=name)
        api(operator).post(f"/schedules/{plan.id}/runs", {"deliver": deliver})
        worker.drain()
        return plan.runs.last().error or plan.runs.last().output

    assert [run("counts"), run("counts"), run("trial", deliver=False)] == [None, 1, 2]
    assert run("raises") == "ValueError: It broke."
    assert run("large").startswith("ctx.state is 280,0")
    assert run("set") == "ctx.state is not JSON: Object of type set is not JSON serializable."
    assert states() == [{"runs": 2, "odd": "\0\ud800"}]


@pytest.mark.parametrize(
    ("state", "cause"),
    [([], "must be a dict"), ({"a": [{1: 2}]}, "the key 1 is not a string"), ({"a": math.nan}, "not JSON")],
)
def test_a_state_that_would_not_come_back_is_refused(state, cause):
    with pytest.raises(ValueError, match=cause):
        encode_state(state)


@pytest.mark.slow
def test_a_gates_state_reaches_the_tools_outlasts_a_pause_and_is_lost_with_a_failure(assistant):
    assistant.profile(tools=["ask_human", "read_state"])
    assistant.edit(gate="count-runs")
    assert assistant.run(Fail(400))["status"] == "failed"

    paused = assistant.run(Call("ask_human", {"question": "Go on?"}), Call("read_state"), Say())
    assert states() == []
    assert assistant.answer(paused, answer="Yes.")["status"] == "succeeded"
    assert json.loads(assistant.server.requests[-1].tool_results[-1]) == {"runs": 1}
    assert states() == [{"runs": 1}]


def find_nothing(ctx):
    import horus

    ctx.state["looked"] = True
    return horus.NOTHING


def test_nothing_succeeds_saves_the_state_and_delivers_nothing(operator, worker):
    plan = Plan(operator, deliver_to=["https://shop.example/reports"], **target(find_nothing))
    plan.run_now()
    worker.drain()

    run = plan.runs.get()
    assert (run.status, run.outcome, run.output, Task.objects.count()) == ("succeeded", "nothing", None, 1)
    assert states() == [{"looked": True}]


def spend_and_die(ctx):
    import os

    ctx.record_usage("a-search", cost_usd=0.25)
    ctx.record_usage("gpt-4o", input_tokens=1000, output_tokens=1000)
    ctx.record_usage("unheard-of", input_tokens=5)
    os._exit(1)


@pytest.mark.slow
def test_reported_usage_outlasts_a_crash_and_counts_towards_the_budget(operator, worker, time):
    plan = Plan(operator, max_attempts=1, daily_budget_usd=0.25, **target(spend_and_die))
    for _ in range(2):
        time.advance(minutes=1)
        engine.tick()
        worker.drain()

    costs = {"a-search": Decimal("0.25"), "gpt-4o": Decimal("0.0125"), "unheard-of": None}
    assert dict(Usage.objects.filter(schedule_id=plan.id).values_list("model", "cost_usd")) == costs
    assert [task.reason for task in plan.tasks] == [None, "budget"]


@pytest.mark.parametrize(
    "wrong",
    [{"model": ""}, {"input_tokens": -1}, {"output_tokens": 1.5}, {"cost_usd": math.nan}, {"cost_usd": "1"}],
)
def test_usage_that_cannot_be_counted_is_refused_by_name(wrong):
    context = horus.Context("task", "run", 1, None, "api", None, "admin")
    with pytest.raises(ValueError, match=f"record_usage: {next(iter(wrong))} must be"):
        context.record_usage(**{"model": "tiny"} | wrong)
