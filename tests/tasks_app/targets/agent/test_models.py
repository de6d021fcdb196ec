"""Model calls, through the real SDKs."""

import pytest

from horus.core import clock
from tasks_app.lifecycle import caps
from tasks_app.models import Run, Usage
from tests.support import engine
from tests.support.servers.model_server import Call, Empty, Fail, Hang, Refuse, Say
from tests.support.servers.services import free_port
from tests.support.waiting import wait_for


def test_an_answer_leaves_a_trace_a_conversation_and_its_cost(assistant, model):
    assistant.profile(instructions="Be terse.", tools=["fetch_url"], max_output_tokens=700)
    tokens = {"input_tokens": 1000, "output_tokens": 100, "cache_read_tokens": 400}
    assistant.server.script(model, Call("fetch_url", {"url": "nonsense"}, **tokens), Say("Calm.", **tokens))

    run = assistant.run()

    assert (run["status"], run["outcome"], run["output"]) == ("succeeded", "report", "Calm.")
    cost = {"tiny": None, "gpt-4o": 0.006, "claude-haiku-4-5": 0.00228}[model]
    assert run["usage"] == {name: 2 * n for name, n in tokens.items()} | {
        "cache_write_tokens": 0,
        "cost_usd": cost,
    }
    assert [step["type"] for step in assistant.steps(run)] == ["model", "tool", "model"]
    assert [role for role, _ in assistant.transcript(run)] == ["user", "assistant", "tool", "assistant"]
    last = assistant.server.requests[-1]
    assert "Be terse." in last.text and "must start with http" in last.tool_results[0]
    assert last.body["max_output_tokens" if last.format == "responses" else "max_tokens"] == 700


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Fail(401, message="Bad key."), "answered 401: Bad key."),
        (Empty(), "empty"),
        (Refuse("No."), "refused: No."),
    ],
)
def test_a_failure_has_a_readable_cause_and_is_not_repeated(assistant, model, reply, cause):
    assistant.server.script(model, reply)
    run = assistant.run()
    assert (run["status"], run["outcome"]) == ("failed", "failed") and cause in run["error"]
    assert len(assistant.server.requests) == len(assistant.steps(run)) == 1
    assert assistant.transcript(run) == [("user", "Brief me."), ("error", run["error"])]
    assert (run["usage"] is None) == isinstance(reply, Fail)


@pytest.mark.parametrize(("status", "calls"), [(402, 1), (404, 1), (500, 5)])
def test_a_constant_error_causes_no_storm(assistant, status, calls):
    assert f"answered {status}" in assistant.run(Fail(status))["error"]
    assert len(assistant.server.requests) == calls


def test_retry_after_is_honoured(assistant):
    run = assistant.run(Fail(429, {"Retry-After": "2"}), Say())
    first, second = assistant.server.requests
    assert run["status"] == "succeeded" and second.time - first.time >= 2


def test_fallbacks_are_tried_in_order_and_kept_to(assistant):
    url = assistant.server.openai_url
    asleep = {"model": "asleep", "base_url": f"http://127.0.0.1:{free_port()}/v1"}
    assistant.profile(
        fallbacks=[asleep, {"model": "spare", "base_url": url, "input_price": 1, "output_price": 2}]
    )
    assistant.server.script("spare", Call("unknown"), Say())

    run = assistant.run(Fail(503))

    calls = [step["name"] for step in assistant.steps(run) if step["type"] == "model"]
    assert calls == ["tiny"] * 3 + ["asleep"] * 3 + ["spare"] * 2
    assert (run["status"], run["usage"]["cost_usd"]) == ("succeeded", 0.00004)


def test_a_model_that_only_calls_tools_stops_at_max_steps(assistant):
    assistant.profile(max_steps=10)
    run = assistant.run(Call("again"))
    assert run["status"] == "failed" and "10 model calls" in run["error"]
    assert len(assistant.server.requests) == Usage.objects.count() == 10


def test_a_slow_model_is_left_at_the_time_limit(assistant):
    assistant.edit(timeout_secs=2)
    run = assistant.run(Say(delay=10))
    assert (run["status"], run["error"], run["output"]) == ("failed", "Timed out after 2 s.", None)
    (request,) = assistant.server.requests
    wait_for(lambda: request.abandoned)
    assert assistant.steps(run)[0]["error"] == "Stopped before it answered."


def test_a_cancel_stops_the_call_and_a_follow_up_still_works(assistant):
    assistant.script(Hang(), Say("Back."))
    run = assistant.queue()
    assistant.worker.begin()
    wait_for(lambda: assistant.server.requests, timeout=60)
    assistant.client.post(f"/tasks/{run['task_id']}/cancel")
    run = assistant.outcome(run)
    assert run["status"] == "cancelled"

    follow_up = assistant.client.post(f"/conversations/{run['thread_id']}/messages", {"message": "Hello?"})
    assert assistant.outcome(follow_up.json())["output"] == "Back."
    assert "Brief me." in assistant.server.requests[-1].text
    assert assistant.server.requests[-1].tools == []


def test_text_that_cannot_be_stored_is_cleaned(assistant):
    run = assistant.run(Call("x\0", {"a": "\ud800"}), Say("a\0b\ud800"))
    assert (run["status"], run["output"]) == ("succeeded", "a\ufffdb\ufffd")
    assert assistant.transcript(run)[-1] == ("assistant", "a\ufffdb\ufffd")


def test_a_base_url_gets_only_the_key_that_is_named(assistant, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "for-openai-alone")
    monkeypatch.setenv(
        "OPENAI_CUSTOM_HEADERS", "X-Gateway: for-openai-alone\nAuthorization: for-openai-alone"
    )
    assistant.run()
    assert "for-openai-alone" not in str(assistant.server.requests[0].headers)

    assistant.profile(api_key_env="LOCAL_KEY")
    assert "LOCAL_KEY is not set" in assistant.run()["error"]
    monkeypatch.setenv("LOCAL_KEY", "local-secret")
    run = assistant.run(Fail(401, message="local-secret is wrong"))
    assert assistant.server.requests[-1].headers["Authorization"] == "Bearer local-secret"
    assert "*** is wrong" in run["error"] and "local-secret" not in str(assistant.steps(run))


def test_the_model_is_told_the_time_the_zone_and_the_slot(time, assistant):
    assistant.edit(cron="0 9 * * *", timezone="Asia/Tokyo")
    time.set("2026-06-02T00:00:07")
    engine.tick()
    assistant.worker.drain()
    told = assistant.server.requests[0].text
    assert "Tuesday 2026-06-02T09:00:07+09:00" in told and "Asia/Tokyo" in told
    assert "slot Tuesday 2026-06-02T09:00:00+09:00" in told


def test_a_call_without_token_counts_has_an_unknown_cost(assistant):
    assistant.profile(input_price=1, output_price=1)
    assert assistant.run(Say(input_tokens=0, output_tokens=0))["usage"]["cost_usd"] is None


def test_an_agents_runs_are_held_to_its_concurrency(assistant):
    assistant.profile(max_concurrency=2)
    assistant.script(Say(delay=0.2))
    for _ in range(5):
        assistant.client.post("/tasks", {"agent": "helper", "prompt": "Hi"})
    assistant.worker.drain()
    assert len(assistant.server.requests) == 2

    for served in (4, 5):
        caps.release(clock.now())
        caps.release(clock.now())
        assert len(engine.ready_runs("agent")) == served - len(assistant.server.requests)
        assistant.worker.drain()
    assert list(Run.objects.values_list("status", "attempt")) == [("succeeded", 1)] * 5
