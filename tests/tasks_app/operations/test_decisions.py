"""A decision is for the question that its sender saw, and leaves a record."""

import json

import pytest

from horus.core import clock
from tasks_app.models import Run
from tests.support.servers.model_server import Call, Say

ASK = Call("ask_human", {"question": "Which?"})


def divide(a):
    return Call("divide", {"a": a, "b": 1})


@pytest.fixture(autouse=True)
def tools(assistant):
    assistant.profile(tools=["ask_human", "divide", "fetch_url"], needs_approval=["divide", "fetch_url"])


def reply(assistant, run, **fields):
    return assistant.client.post(f"/runs/{run['id']}/answer", {"question_id": run["question_id"], **fields})


def conversation(assistant, run):
    return assistant.client.get(f"/conversations/{run['thread_id']}").json()


def calls_made(assistant, run):
    return [step["input"] for step in assistant.steps(run) if step["type"] == "tool"]


def decisions(assistant, run):
    """Those of the transcript, which the trace must have too."""
    told = [each["decision"] for each in conversation(assistant, run)["messages"] if each["decision"]]
    assert told == [step["output"] for step in assistant.steps(run) if step["type"] == "log"]
    return told


@pytest.mark.parametrize("later", [divide(9000), divide(10), ASK], ids=["another", "the same", "a question"])
def test_a_late_approval_is_not_taken_for_what_was_asked_since(assistant, later):
    first = assistant.run(divide(10), later, Say())
    assert conversation(assistant, first)["question_id"] == first["question_id"]
    assert reply(assistant, first, approve=True).status_code == 200
    second = assistant.outcome(first)

    for seen in (first["question_id"], None):
        refused = reply(assistant, first, approve=True, question_id=seen)
        assert refused.status_code == 409 and "something else" in refused.json()["detail"]
    assert reply(assistant, first, approve=True, question_id="first").status_code == 400
    assert assistant.outcome(first) == second and second["question_id"] != first["question_id"]
    assert calls_made(assistant, first) == [{"a": 10, "b": 1}] and len(decisions(assistant, first)) == 1


def test_a_message_answers_only_the_question_that_its_sender_saw(assistant):
    first = assistant.run(ASK, ASK, Say())

    def send(question_id):
        path = f"/conversations/{first['thread_id']}/messages"
        return assistant.client.post(path, {"message": "Blue", "question_id": question_id}).status_code

    assert [send(None), send(first["question_id"])] == [409, 201]
    second = assistant.outcome(first)
    assert [send(first["question_id"]), send(second["question_id"])] == [409, 201]
    assert assistant.outcome(first)["question_id"] is None
    assert [send(second["question_id"]), send(None)] == [409, 201]
    assert [each["verdict"] for each in decisions(assistant, first)] == ["answered"] * 2


def test_who_decided_when_and_on_what_stays_with_each_call_of_a_reply(assistant):
    also = [("missing", {}), ("divide", {"a": 2, "b": 1}), ("ask_human", {"question": "Which?"})]
    run, asked, began = assistant.run(Call("divide", {"a": 1, "b": 1}, also=also), Say()), [], clock.now()
    for fields in ({"approve": True, "reason": "Cheap."}, {"approve": False}, {"answer": "Blue"}):
        asked.append(run)
        run = assistant.answer(run, **fields)

    told = decisions(assistant, run)
    assert [(each["verdict"], each["by"], each["reason"]) for each in told] == [
        ("approved", "admin", "Cheap."),
        ("denied", "admin", None),
        ("answered", "admin", None),
    ]
    assert [each["question_id"] for each in told] == [each["question_id"] for each in asked]
    assert all(clock.iso(began) <= each["at"] <= run["finished_at"] for each in told)
    assert [(step["name"], step["input"]) for step in assistant.steps(run) if step["type"] == "log"] == [
        (f"{verdict} by admin", each["question"])
        for verdict, each in zip(("Approved", "Denied", "Answered"), asked, strict=True)
    ]
    assert "Cheap." not in json.dumps(assistant.server.requests[-1].body)

    Run.objects.all().delete()
    calls = [each for each in conversation(assistant, run)["messages"] if each["arguments"] is not None]
    assert [each["decision"] for each in calls] == [told[0], None, *told[1:]]


def test_a_decision_is_kept_though_the_run_never_goes_on(assistant):
    run = assistant.run(divide(1))
    reply(assistant, run, approve=True)
    assistant.client.post(f"/tasks/{run['task_id']}/cancel")
    assert assistant.outcome(run)["status"] == "cancelled" and not calls_made(assistant, run)
    assert [each["verdict"] for each in decisions(assistant, run)] == ["approved"]


def shown_arguments(run):
    return json.loads(run["question"].partition(" with ")[2].removesuffix("?"))


def test_what_cannot_be_seen_is_spelt_out_and_nothing_is_cut(assistant):
    hidden = "\u202e\u2066\u200b\u200f\u00ad\u00a0\u2028\x7f\x85\ufe0f\u3164\U000e0041\U000e0100"
    text = f"Zoë 日本{hidden}" + "x" * 99_000
    run = assistant.run(divide(text))
    assert "Zoë 日本\\u202e" in run["question"] and not set(hidden) & set(run["question"])
    assert shown_arguments(run) == {"a": text, "b": 1}

    assert assistant.run(divide("\u200b" * 50_000), Say())["status"] == "succeeded"
    assert "too long to be shown" in assistant.server.requests[-1].tool_results[0]


def test_a_repeated_key_is_shown_as_it_is_used(assistant):
    run = assistant.run(Call("divide", '{"a": 10, "b": 1, "a": 9000}'), Say())
    assert shown_arguments(run) == {"a": 9000, "b": 1}
    assistant.answer(run, approve=True)
    assert assistant.server.requests[-1].tool_results == ["9000.0"]


def test_storing_the_conversation_does_not_alter_an_approved_call(assistant, monkeypatch):
    """This protocol's arguments are stored as JSON values, and not as the model's text."""
    monkeypatch.setenv("ANTHROPIC_BASE_URL", assistant.server.anthropic_url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "key-for-anthropic")
    assistant.profile(model="anthropic:tiny", base_url="")
    run = assistant.run(divide(json.loads("[" * 61 + "1" + "]" * 61)), Say())
    assistant.answer(run, approve=True)
    assert calls_made(assistant, run) == [shown_arguments(run)]


def test_a_credential_spelt_with_escapes_is_not_approved_behind_a_mask(assistant, monkeypatch):
    monkeypatch.setenv("ODD_KEY", "sesame-street")
    assistant.profile(api_key_env="ODD_KEY")
    run = assistant.run(Call("fetch_url", '{"url": "\\u0073esame-street"}'))
    assert run["status"] == "failed" and "repeat a credential" in run["error"]


def test_an_approval_goes_on_from_a_checkpoint_without_arguments(assistant):
    """As release 0.1.0 stored it."""
    run = assistant.run(divide(3), Say())
    Run.objects.update(checkpoint={"steps": 1, "agent": str(assistant.agent.pk)})
    assert assistant.answer(run, approve=True, question_id=run["question_id"])["status"] == "succeeded"
    assert calls_made(assistant, run) == [{"a": 3, "b": 1}]
