"""Providers bill less for the part of a request that begins exactly as an earlier one did."""

import json
from itertools import pairwise

import pytest

from tests.support import engine
from tests.support.servers.model_server import Call, Hang, Say
from tests.support.waiting import wait_for

CLAUDES = ("anthropic", "bedrock-streamed", "openrouter:anthropic/claude-haiku-4.5")
MARKS = ("cache_control", "cachePoint")
UNSORTED = {"zebra": 1.0, "a": {"yy": "é\u2028", "x": [1e-7, None]}}


def unmarked(value):
    """The mark of what to cache moves on with each step, and is no part of the prompt."""
    if isinstance(value, dict):
        return {name: unmarked(inner) for name, inner in value.items() if name != "cache_control"}
    if isinstance(value, list):
        return [unmarked(item) for item in value if not (isinstance(item, dict) and "cachePoint" in item)]
    return value


def prompt_of(request):
    """Everything but the conversation, then each of its messages, with keys in the order sent."""
    body = unmarked(request.body)
    messages = body.pop("messages", None) or body.pop("input", None) or body.pop("contents")
    return [json.dumps(part) for part in (body, *messages)]


def is_marked(request):
    return any(mark in json.dumps(request.body) for mark in MARKS)


def test_each_request_begins_with_the_last_through_steps_a_resume_and_a_question(
    time, assistant, use, provider
):
    assistant.profile(tools=["ask_human", "divide"], instructions="Be brief.")
    use(
        provider,
        Call("divide", UNSORTED, text="First this."),
        Call("divide", {"b": 3, "a": 1}),
        Hang(),
        Call("ask_human", {"question": "More?"}),
        Say(),
    )
    run = assistant.queue()
    assistant.worker.begin()
    wait_for(lambda: len(assistant.server.requests) == 3, 60)
    assistant.worker.close()
    assistant.worker = engine.Worker({"agent": 5})
    try:
        time.advance(minutes=2)
        paused = assistant.outcome(run)
        time.advance(minutes=2)
        ended = assistant.answer(paused, answer="No.")
    finally:
        assistant.worker.close()

    assert (ended["status"], ended["resumes"], len(assistant.server.requests)) == ("succeeded", 1, 5)
    for earlier, later in pairwise(map(prompt_of, assistant.server.requests)):
        assert later[: len(earlier)] == earlier


def test_a_run_that_waited_long_for_a_person_is_told_the_new_time(time, assistant):
    assistant.profile(tools=["ask_human"])
    paused = assistant.run(Call("ask_human", {"question": "More?"}), Say())
    time.advance(days=1)
    assistant.answer(paused, answer="No.")
    assert ["It is Tuesday" in request.text for request in assistant.server.requests] == [False, True]


@pytest.mark.parametrize("model", CLAUDES)
def test_caching_is_asked_for_unless_the_settings_say_otherwise(call, model_server, model):
    own = f"{model.partition(':')[0].removesuffix('-streamed')}_cache_messages"
    for settings in ({}, {"cache": False}, {own: False}):
        assert call(model, Say(), **settings).text
    assert list(map(is_marked, model_server.requests)) == [True, False, False]


@pytest.mark.parametrize(
    "model", ["chat", "responses", "google", "openrouter", "bedrock:meta.llama3-8b-instruct-v1:0"]
)
def test_a_model_that_needs_no_asking_or_cannot_cache_is_not_asked(call, model_server, model):
    assert call(model, Say()).text
    assert "cache" not in json.dumps(model_server.requests[0].body).lower()
