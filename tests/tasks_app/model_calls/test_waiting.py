"""Agent runs against a provider that limits them."""

import json
import shlex
import sys
import time
from itertools import pairwise

import pytest

from horus.core import clock, redis
from tasks_app.model_calls import rate_limits
from tasks_app.model_calls.recall import recall_parked
from tasks_app.models import ACTIVE, Reservation, Run, Stage, Task, Trigger
from tasks_app.spending import budgets
from tasks_app.targets.agent.profiles import create_agent
from tests.support import engine
from tests.support.servers import mcp_server
from tests.support.servers.model_server import Call, Hang, OutOfCredit, Overloaded, RateLimit, Say
from tests.support.servers.rate_limits import FixedWindow
from tests.support.servers.services import free_port
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def impatient(monkeypatch):
    """A wait of a second is a long one."""
    monkeypatch.setattr(rate_limits, "PATIENCE_SECONDS", 0.6)
    monkeypatch.setattr(rate_limits, "NOTICE_SECONDS", 0.3)


def row(run):
    return Run.objects.get(pk=run["id"])


def state(run):
    return Run.objects.values_list("status", "stage", "waiting_for").get(pk=run["id"])


def queue(assistant, count, agent="helper"):
    schedules = [assistant.add_schedule(f"{agent}-{n}", agent=agent, prompt=f"No. {n}") for n in range(count)]
    return [assistant.client.post(f"/schedules/{id}/runs").json() for id in schedules]


def finish_all(assistant):
    assistant.worker.run_until(lambda: not Run.objects.filter(ACTIVE).exists())


def test_a_herd_that_passes_the_limit_all_succeeds(any_redis, assistant, impatient):
    limit = FixedWindow(6, 1)
    assistant.script(limit.reply())
    queue(assistant, 12)
    finish_all(assistant)
    assert list(Run.objects.values_list("status", "attempt", "waiting_for")) == [("succeeded", 1, None)] * 12
    assert len(limit.accepted) == 12 and limit.refused


def test_waiting_counts_towards_neither_the_tries_nor_the_timeout(assistant):
    assistant.run(Say())
    assistant.edit(timeout_secs=2)
    run = assistant.run(Overloaded(), *[RateLimit(1)] * 4, Say())
    assert run["status"] == "succeeded" and row(run).provider_wait_ms > 2000


def test_a_long_wait_parks_the_run_which_then_goes_on_where_it_was(assistant, impatient, tmp_path):
    (gate := tmp_path / "gate").write_text(json.dumps("news"))
    assistant.edit(name=str(gate), gate="read-gate")
    assistant.profile(tools=["divide"])
    run = assistant.run(Call("divide", {"a": 6, "b": 3}), RateLimit(2), Say())
    assert state(run) == ("queued", "parked", "provider")

    gate.unlink()
    finish_all(assistant)
    assert state(run) == ("succeeded", None, None)
    assert (row(run).resumes, assistant.reread(run)["started_at"]) == (0, run["started_at"])
    _, refused, last = assistant.server.requests
    assert last.time - refused.time >= 2 and last.tool_results == ["2.0"]
    assert [step["name"] for step in assistant.steps(run)][-4:] == ["tiny", "divide", "tiny", "tiny"]


def test_a_retry_that_is_under_way_is_not_held_when_it_has_to_wait(assistant, impatient):
    assistant.script(RateLimit(2, delay=1), Say())
    run = assistant.queue()
    Task.objects.update(trigger=Trigger.CRON)
    Run.objects.update(attempt=2)
    assistant.worker.begin()
    wait_for(lambda: assistant.server.requests, 60)

    assistant.edit(enabled=False)

    assistant.worker.wait()
    assert state(run) == ("queued", "parked", "provider")
    finish_all(assistant)
    assert state(run) == ("succeeded", None, None)


def test_others_wait_out_a_retry_after_without_calling_or_opening_their_servers(assistant, tmp_path):
    assistant.run(RateLimit(60))
    opened = tmp_path / "opened"
    script = f"touch {opened}; exec {shlex.join([sys.executable, mcp_server.__file__])}"
    assistant.profile(mcp_servers=[{"command": shlex.join(["sh", "-c", script])}])
    (other,) = queue(assistant, 1)
    assistant.worker.drain()
    assert state(other) == ("queued", "parked", "provider")
    assert len(assistant.server.requests) == 1 and not opened.exists() and not assistant.steps(other)


def test_waiting_runs_leave_places_for_agents_on_another_provider(assistant):
    create_agent({"name": "other", "model": "free", "base_url": assistant.server.openai_url})
    assistant.run(Say())
    assistant.script(RateLimit(8))
    small = engine.Worker({"agent": 2})
    try:
        waiting, (other,) = queue(assistant, 3), queue(assistant, 1, "other")
        small.begin()
        wait_for(lambda: row(other).status == "succeeded")
        expected = [("queued", "parked", "provider")] * 2 + [("running", None, "provider")]
        wait_for(lambda: sorted(map(state, waiting)) == expected, 4)
    finally:
        small.close()


def test_a_run_gives_up_when_its_waits_add_up_to_the_limit(assistant, impatient, settings):
    settings.HORUS_PROVIDER_WAIT_SECONDS = 1.5
    run = assistant.run(RateLimit(1), RateLimit(600))
    finish_all(assistant)
    assert state(run) == ("failed", None, None) and len(assistant.server.requests) == 2
    assert "Gave up after waiting 1.5 s for tiny (HORUS_PROVIDER_WAIT_SECONDS)" in row(run).error
    assert row(run).provider_wait_ms > 500


def test_spent_credit_fails_at_once_and_slows_nobody(assistant):
    assert assistant.run(OutOfCredit())["status"] == "failed" and len(assistant.server.requests) == 1
    run = assistant.run(Say())
    assert (run["status"], row(run).provider_wait_ms) == ("succeeded", 0)


@pytest.mark.parametrize(("refusal", "tries"), [(RateLimit(1), 3), (RateLimit(600), 1)])
def test_a_fallback_takes_over_from_a_provider_that_limits_calls(assistant, refusal, tries):
    assistant.profile(fallbacks=[{"model": "spare", "base_url": assistant.server.openai_url}])
    assert assistant.run(refusal)["status"] == "succeeded"
    assert [request.model for request in assistant.server.requests] == ["tiny"] * tries + ["spare"]


def test_requests_per_minute_spaces_calls_and_is_no_reason_for_a_fallback(any_redis, assistant, impatient):
    assistant.run(Say())
    assistant.agent.requests_per_minute = 120
    assistant.agent.fallbacks = [{"model": "spare", "base_url": assistant.server.openai_url}]
    assistant.agent.save()
    began = time.time()
    queue(assistant, 4)
    finish_all(assistant)
    calls = assistant.server.calls("tiny")[1:]
    assert len(calls) == 4 and all(call.time - began >= n / 2 for n, call in enumerate(calls))


def test_parked_runs_come_back_when_redis_has_lost_the_line(any_redis, assistant):
    run = assistant.run(RateLimit(600), Say())
    recall_parked(clock.now())
    assert row(run).stage == Stage.PARKED
    redis.client().flushall()
    recall_parked(clock.now())
    assert assistant.outcome(run)["status"] == "succeeded"


def test_a_cancelled_run_leaves_the_line(assistant):
    run = assistant.run(RateLimit(600))
    assistant.client.post(f"/tasks/{run['task_id']}/cancel")
    assert state(run) == ("cancelled", None, None)
    recall_parked(clock.now())
    assert rate_limits.lines() == []


def test_without_redis_a_worker_still_honours_retry_after(any_redis, assistant, settings, monkeypatch):
    settings.REDIS_URL = f"redis://127.0.0.1:{free_port()}"
    monkeypatch.setattr(redis, "_avoid_until", 0)
    redis.client.cache_clear()
    assert assistant.run(RateLimit(1), Say())["status"] == "succeeded"
    assert all(b.time - a.time >= 1 for a, b in pairwise(assistant.server.requests))


def test_a_worker_that_shuts_down_hands_a_waiting_run_back_at_once(assistant):
    assistant.script(RateLimit(9))
    run = assistant.queue()
    assistant.worker.begin()
    wait_for(lambda: state(run) == ("running", None, "provider"))
    assistant.worker.close(grace_seconds=60)
    assert state(run) == ("queued", "ready", "provider") and len(assistant.server.requests) == 1


@pytest.fixture
def budgeted(assistant, operator):
    """One call's reservation leaves no room for another."""
    assistant.profile(input_price=0, output_price=1000, max_output_tokens=100)
    operator.daily_budget_usd = "0.05"
    operator.save()
    return assistant


def test_a_run_waits_parked_for_room_under_a_budget(budgeted, impatient):
    budgeted.script(Hang(), Say())
    first = budgeted.queue()
    budgeted.worker.begin()
    wait_for(lambda: budgeted.server.requests)
    (second,) = queue(budgeted, 1)
    budgeted.worker.begin()
    wait_for(lambda: state(second) == ("queued", "parked", "budget"))

    Reservation.objects.filter(run_id=first["id"]).delete()
    budgeted.worker.run_until(lambda: state(second) == ("succeeded", None, None))
    assert row(second).provider_wait_ms == 0


def test_a_shutdown_just_after_reserving_leaves_no_reservation(budgeted, monkeypatch):
    reserve = budgets.reserve

    def reserve_and_shut_down(*arguments):
        budgeted.worker.runner.refuse_new_work()
        return reserve(*arguments)

    monkeypatch.setattr(budgets, "reserve", reserve_and_shut_down)
    run = budgeted.queue()
    budgeted.worker.begin()
    budgeted.worker.wait()
    assert row(run).status == "queued" and not budgeted.server.requests and not Reservation.objects.exists()
