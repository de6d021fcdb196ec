"""What an OTLP collector gets from a worker."""

import json

import pytest

from tests.support import engine
from tests.support.servers.model_server import Call, Fail, Say
from tests.support.servers.services import free_port
from tests.support.servers.telemetry import TRACES, spans

METERED = """
def handle(ctx):
    import json, urllib.request
    calls = [
        ("chat/completions", {"model": "tiny", "messages": [{"role": "user", "content": "private words"}]}),
        ("embeddings", {"model": "tiny", "input": "private words"}),
    ]
    headers = {"Authorization": f"Bearer {ctx.model.api_key}", "Content-Type": "application/json"}
    for path, body in calls:
        request = urllib.request.Request(f"{ctx.model.base_url}/{path}", json.dumps(body).encode(), headers)
        urllib.request.urlopen(request).read()
"""


@pytest.fixture
def worker(transactional_db, settings, receiver, monkeypatch):
    settings.HORUS_TRACING = True
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.url(""))
    running = engine.Worker(settings.HORUS_CONCURRENCY)
    yield running
    running.close()


@pytest.fixture
def collected(worker, receiver):
    """A worker that stops sends what it still holds."""
    return lambda: worker.close() or spans(receiver)


def sent(receiver):
    return b"".join(request.body for request in receiver.at(TRACES))


def test_an_agents_run_is_one_trace_across_a_pause_and_holds_no_text(assistant, receiver, collected):
    receiver.script("/private", (200, {}, "private page"))
    assistant.profile(tools=["fetch_url", "ask_human"], fetch_networks=["127.0.0.1/32"])
    assistant.edit(prompt="A private prompt.")
    paused = assistant.run(
        Fail(500, "private error"),
        Call("fetch_url", {"url": receiver.url("/private")}),
        Call("ask_human", {"question": "A private question?"}),
        Say("A private reply. " * 2000),
    )
    run = assistant.answer(paused, answer="A private answer.")

    found = collected()
    assert [(span.name, span.is_error) for span in found] == [
        ("chat tiny", True),
        ("chat tiny", False),
        ("GET", False),
        ("execute_tool fetch_url", False),
        ("chat tiny", False),
        ("invoke_agent helper", False),
        ("execute_tool ask_human", False),
        ("chat tiny", False),
        ("invoke_agent helper", False),
    ]
    roots = {span.id: span for span in found if not span.parent}
    assert [root.attributes["horus.status"] for root in roots.values()] == ["paused", "succeeded"]
    assert {
        (root.attributes["horus.run_id"], root.attributes["horus.schedule"]) for root in roots.values()
    } == {(run["id"], "brief")}
    assert len({span.trace for span in found}) == 1
    for span in found:
        since, until = roots[span.parent or span.id].times
        assert since <= span.times[0] <= span.times[1] <= until
    calls = [span.attributes for span in found if span.name == "chat tiny" and not span.is_error]
    assert {(call["gen_ai.provider.name"], call["gen_ai.request.model"]) for call in calls} == {
        ("openai", "tiny")
    }
    for tokens in ("input_tokens", "output_tokens"):
        assert sum(call[f"gen_ai.usage.{tokens}"] for call in calls) == run["usage"][tokens] > 0
    assert b"private" not in sent(receiver)
    assert "traceparent" not in receiver.at("/private")[0].headers


def test_text_is_sent_on_request_with_keys_masked(assistant, receiver, collected, settings, monkeypatch):
    settings.HORUS_TRACING_CONTENT = True
    monkeypatch.setenv("OWN_KEY", "the-own-key")
    assistant.profile(api_key_env="OWN_KEY")
    assistant.run(Say("Hello, the-own-key."))

    call = collected()[0].attributes
    (asked,), (said,) = (json.loads(call[f"gen_ai.{way}.messages"]) for way in ("input", "output"))
    assert "Brief me." in asked["parts"][0]["content"] and said["parts"][0]["content"] == "Hello, ***."
    assert b"the-own-key" not in sent(receiver)


@pytest.mark.slow
def test_a_metered_handlers_calls_are_spans(assistant, tasks, worker, receiver, collected):
    assistant.script(Say("private reply"))
    id = tasks.add(task="python", payload=METERED, meter="helper")
    worker.drain()

    assert tasks.run(id)["status"] == "succeeded"
    found = {span.name: span for span in collected()}
    assert found.keys() == {"chat tiny", "embeddings tiny", "handler python", "run handler"}
    assert {span.parent for span in found.values()} == {"", found["run handler"].id}
    assert found["chat tiny"].attributes["gen_ai.usage.output_tokens"] > 0
    assert b"private" not in sent(receiver)


def test_a_callbacks_receiver_can_join_the_trace(tasks, worker, receiver, collected):
    receiver.script("/down", 503)
    urls = [receiver.url("/hook?token=private"), receiver.url("/down"), f"http://127.0.0.1:{free_port()}/"]
    for url in urls:
        tasks.add(handler_url=url, title="A private title", deliver_to=[receiver.url("/private-path")])
    tasks.add(handler_url=receiver.url("/own"), headers={"Traceparent": "mine"})
    worker.drain()

    found = collected()
    by_url = {span.attributes.get("url.full"): span for span in found if span.name == "POST"}
    hook, down, closed = by_url[receiver.url("/hook?***")], by_url[urls[1]], by_url[urls[2]]
    assert receiver.at("/hook")[0].headers["traceparent"].startswith(f"00-{hook.trace}-{hook.id}-")
    assert [span.attributes.get("error.type") for span in (hook, down, closed)] == [
        None,
        "503",
        "Unreachable",
    ]
    runs = {span.id: span for span in found if span.name == "run callback"}
    assert [runs[span.parent].is_error for span in (hook, down, closed)] == [False, True, True]
    assert len({span.trace for span in runs.values()}) == 4
    assert receiver.at("/own")[0].headers.getall("traceparent") == ["mine"]
    assert "run delivery" in {span.name for span in found} and b"private" not in sent(receiver)
