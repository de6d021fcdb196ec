"""What the meter does with each call. The test is the client, through the real SDKs."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from functools import partial

import anthropic
import httpx2
import openai
import pytest
from yarl import URL

from tasks_app.models import Reservation, Run, Usage
from tasks_app.targets.agent.profiles import create_agent, delete_agent, update_agent
from tests.support.servers.model_server import Call, Fail, Hang, OutOfCredit, Overloaded, RateLimit, Say
from tests.support.waiting import wait_for
from tests.tasks_app.targets.handler.meter.conftest import KEY, PRICES

pytestmark = pytest.mark.slow

ERRORS = openai.APIStatusError, anthropic.APIStatusError
LONG = " ".join(["word"] * 300)
both = pytest.mark.parametrize("meter", ["openai", "anthropic"])


def refusal(call):
    with pytest.raises(ERRORS) as caught:
        call()
    return caught.value


def costs():
    return [cost and float(cost) for cost in Usage.objects.order_by("pk").values_list("cost_usd", flat=True)]


def test_openais_routes_pass_unchanged_and_are_priced(metered, model_server):
    model_server.script("tiny", Say("Hi there.", input_tokens=100, output_tokens=20, reasoning_tokens=30))
    with metered() as run:
        client = run.client
        assert run.chat(temperature=0.5).choices[0].message.content == "Hi there."
        assert client.responses.create(model="tiny", input="Hello").output_text == "Hi there."
        assert client.embeddings.create(model="tiny", input="x", encoding_format="float").data[0].embedding
        assert [model.id for model in client.models.list()] == ["tiny"]

    first = model_server.requests[0]
    assert first.body == {
        "model": "tiny",
        "temperature": 0.5,
        "messages": [{"role": "user", "content": "Hello"}],
    }
    assert first.headers["Authorization"] == f"Bearer {KEY}"
    assert costs() == [0.15, 0.15, 0.1]
    assert (run.run["status"], run.run["usage"]["cost_usd"]) == ("succeeded", 0.4)
    assert [(call["name"], call["input"]) for call in run.calls[:2]] == [("openai:tiny", "Hello")] * 2


def test_anthropics_routes_pass_with_their_headers_and_cached_tokens(metered, model_server, agents):
    update_agent(agents["anthropic"], {"cache_read_price": 100})
    model_server.script("tiny", Say(input_tokens=100, cache_read_tokens=90, output_tokens=1))
    with metered("anthropic") as run:
        asked = {"model": "tiny", "messages": [{"role": "user", "content": "Hello"}]}
        run.client.beta.messages.create(**asked, max_tokens=9, betas=["a-beta"], extra_query={"beta": "true"})
        assert run.client.messages.count_tokens(**asked).input_tokens == 7

    (request,) = model_server.requests
    assert KEY in str(request.headers) and request.headers["Anthropic-Beta"] == "a-beta"
    assert request.url.query == {"beta": "true"}
    assert costs() == [0.02]


def test_azure_is_called_at_its_deployment(metered, model_server, monkeypatch):
    for name, value in {
        "AZURE_OPENAI_ENDPOINT": model_server.url,
        "OPENAI_API_VERSION": "2024-10-21",
    }.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "key-for-azure")
    create_agent({"name": "azure", "model": "azure:tiny", **PRICES})
    with metered("azure") as run:
        run.chat()

    (request,) = model_server.requests
    assert str(request.url) == "/openai/deployments/tiny/chat/completions?api-version=2024-10-21"
    assert request.headers["api-key"] == "key-for-azure"


def test_a_stream_is_asked_for_its_usage_and_shows_it_only_to_a_client_that_asked(metered):
    with metered() as run:
        unasked = [chunk.to_dict() for chunk in run.chat(stream=True)]
        asked = list(run.chat(stream=True, stream_options={"include_usage": True}))

    assert all(chunk["choices"] and "usage" not in chunk for chunk in unasked)
    assert len(asked) == len(unasked) + 1 and asked[-1].usage.total_tokens == 15
    assert costs() == [0.015, 0.015]
    assert [(call["output"]["text"], call["error"]) for call in run.calls] == [("All is well.", None)] * 2


@both
def test_a_client_that_hangs_up_is_charged_for_what_was_made(metered, model_server, meter):
    model_server.script("tiny", Say(LONG, input_tokens=40, output_tokens=300, pause=0.25))
    with metered(meter) as run:
        with run.chat(stream=True) as stream:
            # The provider is still writing, so these were not held back.
            next(stream), next(stream), next(stream)
        wait_for(lambda: model_server.requests[0].abandoned)

    usage = Usage.objects.get()
    assert usage.input_tokens > 0 and usage.output_tokens > 0 and usage.cost_usd > 0
    assert "estimated" in run.calls[0]["error"]


def test_a_hang_up_near_the_end_is_charged_exactly(metered, model_server):
    model_server.script("tiny", Say("Short.", input_tokens=700, output_tokens=300, pause=0.02))
    with metered() as run, run.chat(stream=True) as stream:
        next(stream)

    assert costs() == [1]


def test_a_stream_that_its_provider_breaks_off_is_broken_for_the_client_too(metered, model_server):
    model_server.script("tiny", Say(LONG, breaks_after=100, pause=0.001))
    with metered() as run, pytest.raises(Exception, match=r"(?i)connection"):
        list(run.chat(stream=True))

    assert 100 < Usage.objects.get().output_tokens < 200


def test_a_call_that_outlives_its_run_is_stopped_and_written_off(metered, model_server):
    model_server.script("tiny", Hang())
    with metered(max_cost_usd=100) as run, pytest.raises(openai.APITimeoutError):
        run.chat(timeout=2)

    wait_for(lambda: model_server.requests[0].abandoned)
    assert Reservation.objects.get().forfeited
    assert run.calls[0]["error"] == "Stopped before it answered."


def test_a_call_that_hangs_does_not_hold_up_the_next_for_ever(metered, model_server):
    """The second waits for the first's reservation, which stops the run's clock."""
    model_server.script("tiny", Hang())
    with metered(max_cost_usd=1, timeout_secs=2) as run, ThreadPoolExecutor() as threads:
        calls = [threads.submit(refusal, partial(run.chat, timeout=20)) for _ in range(2)]
        statuses = sorted(call.result().status_code for call in calls)

    assert statuses == [402, 502]


def test_a_vast_limit_on_output_is_passed_on(metered, model_server):
    model_server.script("tiny", Fail(400))
    with metered(max_cost_usd=1) as run:
        assert refusal(partial(run.chat, max_tokens=2**63 - 1)).status_code == 400

    assert model_server.requests[0].body["max_tokens"] == 2**63 - 1


@both
def test_a_spent_budget_answers_402_and_fails_the_run_though_the_handler_returns(metered, meter):
    with metered(meter, max_cost_usd=0.02, max_attempts=3) as run:
        run.chat(), run.chat()
        error = refusal(run.chat)

    cause = "The cost limit of one run, $0.02, is spent."
    assert error.status_code == 402
    assert error.body == (
        {"type": "error", "error": {"type": "billing_error", "message": cause}}
        if meter == "anthropic"
        else {"type": "billing_error", "message": cause, "code": "insufficient_quota", "param": None}
    )
    assert (run.run["status"], run.run["error"], Run.objects.count()) == ("failed", cause, 1)
    assert costs() == [0.015, 0.015] and not Reservation.objects.exists()


def test_another_model_has_the_tables_price_and_under_a_budget_needs_one(metered, model_server):
    model_server.script("gpt-4o", Say(input_tokens=1000, output_tokens=1000))
    with metered(max_cost_usd=100) as run:
        run.chat(model="gpt-4o")
        error = refusal(lambda: run.chat(model="unheard-of"))

    assert Usage.objects.values_list("model", "cost_usd").get() == ("openai:gpt-4o", Decimal("0.0125"))
    assert error.status_code == 400 and "the price of openai:unheard-of is not known" in error.message
    assert len(model_server.requests) == 1


@both
def test_a_rate_limit_is_waited_out_and_other_errors_are_passed_on(metered, model_server, meter):
    wrong_key = Fail(401, message=f"The key {KEY} is wrong.")
    model_server.script("tiny", RateLimit(1), Overloaded(), Say(), OutOfCredit(), wrong_key)
    with metered(meter, max_cost_usd=100) as run:
        run.chat()
        assert refusal(run.chat).status_code in (400, 429)
        assert "The key *** is wrong." in refusal(run.chat).message

    first, second, *_ = model_server.requests
    assert second.time - first.time >= 1 and len(model_server.requests) == 5
    assert costs() == [0.015] and not Reservation.objects.exists()
    assert KEY not in json.dumps(run.calls)


def test_a_run_whose_provider_is_far_from_ready_waits_without_a_process(
    metered, model_server, tasks, worker, settings
):
    settings.HORUS_PROVIDER_WAIT_SECONDS = 1
    model_server.script("tiny", RateLimit(600))
    with metered() as run:
        assert refusal(run.chat).status_code == 429
    assert "Gave up after waiting 1 s" in run.run["error"]

    settings.HORUS_PROVIDER_WAIT_SECONDS = 3600
    later = tasks.add(task="echo", meter="openai")
    worker.drain()
    assert (tasks.run(later)["status"], tasks.run(later)["waiting_for"]) == ("queued", "provider")


@both
def test_bad_requests_are_refused_in_the_providers_shape(metered, model_server, meter):
    path = "/v1/messages" if meter == "anthropic" else "/v1/chat/completions"
    with metered(meter) as run:
        url = URL(run.model["base_url"])

        def post(path, content, key=run.model["api_key"]):
            reply = httpx2.post(str(url.with_path(path)), content=content, headers={"x-api-key": key})
            assert reply.json().get("type") == ("error" if meter == "anthropic" else None)
            return reply.status_code, reply.json()["error"]["message"]

        assert post(path, "{}", key="wrong")[0] == 401
        assert post(path, "{")[0] == post(path, "[" * 100_000)[0] == post(path, '{"model": 1}')[0] == 400
        status, cause = post("/v1/images/generations", '{"model": "tiny"}')
        assert status == 404 and "cannot price POST /v1/images/generations" in cause
        with socket.create_connection((url.host, url.port)) as connection:
            head = f"POST {path} HTTP/1.1\r\nHost: x\r\nx-api-key: {run.model['api_key']}\r\n"
            connection.sendall(f"{head}Content-Length: {2**30}\r\n\r\n".encode())
            assert connection.recv(4096).startswith(b"HTTP/1.1 413")

    assert post(path, '{"model": "tiny"}')[0] == 401
    assert not model_server.requests and run.run["status"] == "succeeded"


def test_the_transcript_has_each_message_once_and_can_be_followed_up(metered, model_server, tasks, worker):
    model_server.script("tiny", Call("add", {"a": 1}), Say("It is 2."), Say("Bye."), Say("Because."))
    with metered() as run:
        messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Add."}]
        asked = run.client.chat.completions.create(model="tiny", messages=messages).choices[0].message
        messages += [asked, {"role": "tool", "tool_call_id": asked.tool_calls[0].id, "content": "2"}]
        run.client.chat.completions.create(model="tiny", messages=messages)
        run.chat("Go.")

    path = f"/conversations/{run.run['thread_id']}"
    assert tasks.client.post(f"{path}/messages", {"message": "Why?"}).status_code == 201
    worker.drain()
    shown = tasks.client.get(path).json()["messages"]
    assert [(each["role"], each["content"], each["tool"]) for each in shown] == [
        *[("user", "Add.", None), ("assistant", "", "add"), ("tool", "2", "add")],
        *[("assistant", "It is 2.", None), ("user", "Go.", None), ("assistant", "Bye.", None)],
        *[("user", "Why?", None), ("assistant", "Because.", None)],
    ]


def test_a_meter_must_be_an_agent_that_the_owner_may_use_and_that_horus_can_speak_for(
    api, shop, tasks, agents
):
    create_agent({"name": "gemini", "model": "google:tiny"})
    update_agent(agents["openai"], {"tenants": ["elsewhere"]})

    def refusal_of(client, **fields):
        return client.post("/tasks", fields).json()["errors"]["meter"][0]

    assert "no active agent named openai" in refusal_of(api(shop), task="echo", meter="openai")
    assert "OpenAI-compatible address" in refusal_of(tasks.client, task="echo", meter="gemini")
    assert "It goes with task" in refusal_of(tasks.client, agent="openai", prompt="Hi", meter="openai")


def test_a_handler_whose_meter_was_deleted_does_not_run_without_one(tasks, worker, agents):
    id = tasks.add(task="echo", meter="openai")
    delete_agent(agents["openai"])
    worker.drain()

    assert (tasks.run(id)["status"], tasks.run(id)["error"]) == ("cancelled", "Its agent was deleted.")
