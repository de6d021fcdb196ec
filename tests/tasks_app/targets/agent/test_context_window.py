"""Conversations that outgrow the model's context window."""

import copy
import itertools
import random

import pytest
from pydantic_ai.messages import (
    ModelRequest,
    ModelResponse,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from tasks_app.models import Agent
from tasks_app.targets.agent.loop import trimming
from tests.support.servers.model_server import Call, Fail, Say

pytestmark = pytest.mark.slow

WINDOW = 8192


def words(tokens):
    return "tea " * tokens


def chat(assistant, messages):
    run, runs = None, []
    for message in messages:
        path = f"/conversations/{run['thread_id']}/messages" if run else "/conversations"
        body = {"message": message} if run else {"message": message, "agent": "helper"}
        runs.append(run := assistant.outcome(assistant.client.post(path, body).json()))
    return runs


def refused(assistant):
    return [each for each in assistant.server.requests if each.tokens > assistant.server.windows[each.model]]


def notes(assistant, run):
    return [step["output"] for step in assistant.steps(run) if step["name"] == "context window"]


@pytest.fixture
def fetch(assistant, receiver):
    """Returns a call whose result is the given text."""
    assistant.profile(tools=["fetch_url"], fetch_networks=["127.0.0.1/32"], max_steps=50)
    paths = (f"/{number}" for number in itertools.count())

    def call(text):
        receiver.script(path := next(paths), (200, {}, text))
        return Call("fetch_url", {"url": receiver.url(path)})

    return call


# Only a retired model has a known window this small.
@pytest.mark.filterwarnings("ignore:Model .* is deprecated")
@pytest.mark.parametrize(
    ("window_is", "refusals"), [("set", 0), ("known", 0), ("stated", 1), ("unstated", 1)]
)
def test_a_chat_ten_times_the_window_goes_on(assistant, monkeypatch, window_is, refusals):
    name = "gpt-4" if window_is == "known" else "tiny"
    assistant.profile(instructions="Be terse.")
    if window_is == "set":
        Agent.objects.update(context_tokens=WINDOW)
    if window_is == "known":
        monkeypatch.setenv("OPENAI_BASE_URL", assistant.server.openai_url)
        monkeypatch.setenv("OPENAI_API_KEY", "key-for-openai")
        assistant.profile(model="openai:gpt-4", base_url="")
    if window_is != "unstated":
        assistant.server.windows[name] = WINDOW
    too_long = Fail(400, message="the request exceeds the available context size, try increasing it")
    assistant.server.script(name, lambda sent: too_long if sent.tokens > WINDOW else Say(words(WINDOW // 4)))
    messages = [f"Message {number}: {words(WINDOW // 4)}" for number in range(20)]
    runs = chat(assistant, messages)

    assert [run["status"] for run in runs] == ["succeeded"] * 20
    assert len(assistant.server.requests) == 20 + refusals
    last = assistant.server.requests[-1].text
    assert all(part in last for part in ("Be terse.", trimming.TURNS_LEFT_OUT, messages[-1]))
    assert "Message 0:" not in last and "Messages left out" in notes(assistant, runs[-1])[0]
    assert [text for role, text in assistant.transcript(runs[-1]) if role == "user"] == messages


def test_a_long_run_loses_its_oldest_results_and_keeps_its_prompt(assistant, model, fetch):
    Agent.objects.update(context_tokens=WINDOW)
    assistant.server.windows[model] = WINDOW
    pages = [f"Page {number}: {words(500)}" for number in range(16)]
    assistant.server.script(model, *map(fetch, pages), Say())
    run = assistant.run()

    assert run["status"] == "succeeded" and not refused(assistant)
    last = assistant.server.requests[-1]
    assert "Brief me." in last.text and len(last.tool_results) == 16
    assert (last.tool_results[0], last.tool_results[-2:]) == (trimming.RESULT_LEFT_OUT, pages[-2:])
    assert 1 <= len(notes(assistant, run)) <= 4
    assert [text for role, text in assistant.transcript(run) if role == "tool"] == pages


def test_a_result_larger_than_the_window_is_cut(assistant, model, fetch):
    assistant.server.windows[model] = WINDOW
    assistant.server.script(model, fetch(page := "茶" * 20_000), Say())
    run = assistant.run()

    (result,) = assistant.server.requests[-1].tool_results
    assert run["status"] == "succeeded" and len(refused(assistant)) == 1
    assert result.startswith("茶" * 2000) and result.endswith(trimming.RESULT_CUT)
    assert ("tool", page) in assistant.transcript(run)


@pytest.mark.parametrize(("context_tokens", "calls"), [(WINDOW, 0), (None, 1)])
def test_a_message_that_cannot_fit_fails_with_advice_and_the_chat_goes_on(assistant, context_tokens, calls):
    Agent.objects.update(context_tokens=context_tokens)
    assistant.server.windows["tiny"] = WINDOW
    too_long, short = chat(assistant, [words(2 * WINDOW), "Hello."])

    assert "Shorten the prompt" in too_long["error"] and len(assistant.steps(too_long)) == calls
    assert short["status"] == "succeeded"


def test_a_fallback_has_a_window_of_its_own(assistant):
    fallback = {"model": "large", "base_url": assistant.server.openai_url}
    assistant.profile(fallbacks=[fallback])
    Agent.objects.update(context_tokens=WINDOW)
    assistant.edit(prompt=words(2 * WINDOW))
    assert assistant.run()["status"] == "succeeded"
    assert [request.model for request in assistant.server.requests] == ["large"]


def test_a_server_that_refuses_any_size_gets_few_calls(assistant):
    too_long = Fail(400, message="the request exceeds the available context size")
    assistant.script(*[Say(words(1000))] * 8, too_long)
    runs = chat(assistant, ["Go on."] * 9)
    assert "Shorten the prompt" in runs[-1]["error"] and len(assistant.server.requests) <= 8 + 8


def grow(rng, steps):
    """Yields a random conversation at each point where a model would be called, with its present prompt."""
    messages, ids = [ModelRequest([prompt := UserPromptPart("Begin.")])], map(str, itertools.count())
    for _ in range(steps):
        yield messages, prompt
        calls = [ToolCallPart("look", {}, next(ids)) for _ in range(rng.choice([0, 1, 1, 1, 1, 3]))]
        parts = [
            ToolReturnPart("look", "é" * rng.choice([1, 300, 900, 900, 30_000]), call.tool_call_id)
            for call in calls
        ]
        if not calls or rng.random() < 0.02:
            parts.append(prompt := UserPromptPart(next(ids) * rng.randrange(1, 500)))
        messages = [*messages, ModelResponse([TextPart("Hm."), *calls]), ModelRequest(parts)]


@pytest.mark.parametrize("seed", range(10))
def test_what_is_kept_fits_is_well_formed_and_is_the_same_after_a_resume(seed):
    rng = random.Random(seed)
    trimmer = trimming.Trimmer(room := rng.randrange(5000, 40_000))
    for messages, prompt in grow(rng, 60):
        before = copy.deepcopy(messages[-3:])
        kept = trimmer.trim(messages)
        parts = [part for message in kept for part in message.parts]

        assert sum(map(trimming.size_of, parts)) <= room and parts.count(prompt) == 1
        assert [message.kind for message in kept] == ["request", "response"] * (len(kept) // 2) + ["request"]
        calls = [[], *([call.tool_call_id for call in reply.tool_calls] for reply in kept[1::2])]
        results = [
            [p.tool_call_id for p in sent.parts if isinstance(p, ToolReturnPart)] for sent in kept[::2]
        ]
        assert calls == results
        assert contents(trimming.Trimmer(room).trim(messages)) == contents(kept)
        assert messages[-3:] == before
    assert trimmer.results_left_out and trimmer.results_cut


def contents(messages):
    return [getattr(part, "content", None) or part.tool_call_id for each in messages for part in each.parts]


def test_most_steps_only_add_to_the_last_request_and_measure_only_what_they_add(monkeypatch):
    measured, size_of = [], trimming.size_of
    monkeypatch.setattr(trimming, "size_of", lambda part: measured.append(part) or size_of(part))
    trimmer, messages = trimming.Trimmer(60_000), [ModelRequest([UserPromptPart("Begin.")])]
    last, changes = [], 0
    for step in map(str, range(400)):
        call, result = ToolCallPart("look", {}, step), ToolReturnPart("look", step + words(500), step)
        messages += [ModelResponse([call]), ModelRequest([result])]
        sent = contents(trimmer.trim(messages))
        last, changes = sent, changes + (sent[: len(last)] != last)

    assert last[:2] == ["Begin.", trimming.TURNS_LEFT_OUT]
    assert changes <= 400 / 10 and len(measured) <= 400 * 6
