"""`horus agent test`, with a worker that does its work while the command waits."""

import json
from types import SimpleNamespace

import pytest

from tasks_app.management import waiting
from tasks_app.models import Run, Usage
from tests.support.servers.model_server import Call, Empty, Fail, Refuse, Say

HELLO = Call("say", {"text": "Hello!"}, input_tokens=1000, output_tokens=100)


@pytest.fixture
def try_agent(assistant, horus, heartbeats_of_a_server, monkeypatch):
    monkeypatch.setattr(waiting, "time", SimpleNamespace(sleep=lambda seconds: assistant.worker.drain()))

    def attempt(*replies, options=()):
        assistant.script(*replies)
        return horus.attempt("agent", "test", "helper", *options)

    return attempt


def test_one_call_shows_the_answer_the_price_and_that_tools_work(assistant, try_agent):
    assistant.profile(input_price=3, output_price=15, tools=["pay"], instructions="Pay everyone.")

    printed = try_agent(HELLO)

    assert printed.code == 0
    for expected in ("Hello!", "They work.", "$3.00 in, $15.00 out", "the agent's own", "$0.004500"):
        assert expected in printed.out
    (request,) = assistant.server.requests
    assert [tool["function"]["name"] for tool in request.body["tools"]] == ["say"]
    assert "Pay everyone." not in json.dumps(request.body)
    assert Usage.objects.get().agent == "helper"


def test_a_known_model_has_the_price_of_the_table(assistant, try_agent):
    assistant.profile(model="gpt-4o")
    assistant.server.script("gpt-4o", HELLO)

    found = json.loads(try_agent(options=["--json"]).out)

    assert (found["input_price"], found["output_price"], found["has_own_prices"]) == (2.5, 10, False)


@pytest.mark.parametrize(
    ("replies", "cause"),
    [
        ([Say("Hello!")], "did not call the tool"),
        ([Call("say", {"text": "Hel"}, text="Hello!", stopped="cut")], "Raise max_output_tokens"),
        ([Fail(400, message="tiny does not support tools"), Say("Hello!")], "does not support tools"),
    ],
)
def test_a_model_without_tools_still_answers(try_agent, replies, cause):
    printed = try_agent(*replies)

    assert printed.code == 0
    for expected in ("Hello!", "They failed.", cause, "Unknown, so no budget"):
        assert expected in printed.out


@pytest.mark.parametrize("arguments", ['{"text": "Hel', {"message": "Hello!"}, {"text": ["Hello!"]}, "[1]"])
def test_a_call_with_wrong_arguments_is_shown_as_the_reason_that_tools_fail(try_agent, arguments):
    printed = try_agent(Call("say", arguments))

    assert printed.code == 0
    assert "They failed. The model called the tool with wrong arguments" in printed.out


@pytest.mark.parametrize(
    ("reply", "cause"), [(Refuse("Not that."), "The provider refused: Not that."), (Empty(), "empty")]
)
def test_a_broken_reply_fails_the_test_with_its_cause(try_agent, reply, cause):
    printed = try_agent(reply)

    assert printed.code == 1 and cause in printed.err


def test_a_fallback_does_not_hide_that_the_model_fails(assistant, try_agent):
    assistant.profile(fallbacks=[{"model": "spare", "base_url": assistant.server.openai_url}])

    printed = try_agent(Fail(401, message="Wrong key."))

    assert (printed.code, printed.out) == (1, "")
    assert "401: Wrong key." in printed.err
    assert len(assistant.server.requests) == 1


def test_nothing_is_queued_without_a_worker(horus):
    horus("agent", "create", "helper", "--model", "openai:gpt-4o")

    assert "horus serve" in horus.refused("agent", "test", "helper")
    assert not Run.objects.exists()
