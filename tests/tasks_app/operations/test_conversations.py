"""Chats and follow-ups through the API, with a real worker and the real SDK."""

import subprocess
import sys
from collections import Counter

import pytest

from tasks_app.models import Agent, Conversation, Job, Run
from tasks_app.targets.agent import transcript
from tests.support.racing import at_once
from tests.support.servers.model_server import Call, Fail, Hang, Say
from tests.support.tables import places_of
from tests.support.waiting import wait_for


@pytest.fixture
def client(api, owner, model_server):
    Agent.objects.create(name="helper", model="tiny", base_url=model_server.openai_url, tools=["ask_human"])
    return api(owner)


def chat(client, message="Hello"):
    begun = client.post("/conversations", {"agent": "helper", "message": message})
    assert begun.status_code == 201, begun.json()
    return f"/conversations/{begun.json()['thread_id']}"


def run_schedule(client):
    fields = {"name": "brief", "cron": "@daily", "agent": "helper", "prompt": "Brief me"}
    path = f"/schedules/{client.post('/schedules', fields).json()['id']}"
    client.post(f"{path}/runs")
    return path


def thread():
    return f"/conversations/{Conversation.objects.get().pk}"


def say(client, path, message="And then?"):
    return client.post(f"{path}/messages", {"message": message})


def said(client, path):
    return [(message["role"], message["content"]) for message in client.get(path).json()["messages"]]


def test_a_chat_remembers_its_turns_and_shows_a_queued_message_once(client, worker, model_server):
    model_server.script("tiny", Say("Hi"), Say("Again"))
    path = chat(client)
    assert said(client, path) == [("user", "Hello")]
    worker.drain()
    run = say(client, path, "Hello").json()
    assert said(client, path) == [("user", "Hello"), ("assistant", "Hi"), ("user", "Hello")]
    worker.drain()

    assert said(client, path)[2:] == [("user", "Hello"), ("assistant", "Again")]
    assert "Hi" in model_server.requests[-1].text
    assert all(message["created_at"].endswith("Z") for message in client.get(path).json()["messages"])
    assert client.get(f"/tasks/{run['task_id']}").json()["trigger"] == "chat"
    assert [row["title"] for row in client.get("/conversations").json()["conversations"]] == ["Hello"]


def test_errors_stand_after_the_turn_that_they_ended(client, worker, model_server):
    model_server.script("tiny", Fail(401), Say("Better"))
    path = chat(client, "First")
    worker.drain()
    client.post(f"/tasks/{say(client, path, 'Second').json()['task_id']}/cancel")
    say(client, path, "Third")
    worker.drain()

    first, failure, *rest = said(client, path)
    assert first == ("user", "First") and failure[0] == "error" and "401" in failure[1]
    assert rest == [("user", "Second"), ("error", "Cancelled."), ("user", "Third"), ("assistant", "Better")]


def test_a_fires_conversation_is_unlisted_and_can_be_followed_up(client, worker, model_server):
    model_server.script("tiny", Say("News"), Say("More"))
    schedule = run_schedule(client)
    worker.drain()
    assert say(client, thread()).json()["schedule_id"] is None
    assert client.post(f"{schedule}/runs").status_code == 201, "a follow-up does not make it busy"
    path = thread()
    worker.drain()

    assert [content for _, content in said(client, path)] == ["Brief me", "News", "And then?", "More"]
    assert (client.get(path).json()["title"], client.get(path).json()["unattended"]) == ("brief", True)
    assert client.get("/conversations").json()["conversations"] == []
    client.delete(schedule)
    assert (client.get(path).status_code, Job.objects.count()) == (404, 0)


def test_a_schedule_admin_reads_the_scheduled_turn_and_no_follow_up(
    client, api, manager, worker, model_server
):
    model_server.script("tiny", Say("News"), Say("Private"), Call("ask_human", {"question": "Private?"}))
    run_schedule(client)
    worker.drain()
    for message in ("Brief me", "Private"):
        say(client, thread(), message)
        worker.drain()

    shown = api(manager).get(thread())
    assert said(api(manager), thread()) == [("user", "Brief me"), ("assistant", "News")]
    assert b"Private" not in shown.content and client.get(thread()).json()["question"] == "Private?"
    assert api(manager).get(f"/runs/{shown.json()['run_id']}").json()["output"] == "News"


def test_refusals_name_no_id(client):
    schedule, path = run_schedule(client), chat(client)
    refusals = [
        client.post(f"{schedule}/runs"),
        say(client, path),
        client.get(path.replace("conversations", "runs")),
    ]
    assert [refusal.json()["detail"] for refusal in refusals] == [
        "A run of brief is already queued.",
        "A turn is under way: wait for the agent to finish.",
        "There is no such run. It may have been deleted.",
    ]


@pytest.mark.parametrize("begin", [chat, run_schedule])
def test_a_message_during_a_turn_is_a_conflict(client, worker, model_server, begin):
    model_server.script("tiny", Hang())
    begin(client)
    worker.begin()
    wait_for(lambda: model_server.requests, 60)

    assert say(client, thread()).status_code == 409
    assert [role for role, _ in said(client, thread())] == ["user"]


@pytest.mark.parametrize("reply", [Say(), Call("ask_human", {"question": "Which?"})], ids=["ended", "paused"])
@pytest.mark.parametrize("begin", [chat, run_schedule])
def test_one_of_several_simultaneous_messages_is_taken(
    client, api, owner, worker, model_server, begin, reply
):
    model_server.script("tiny", reply)
    begin(client)
    worker.drain()
    path = thread()

    answers = at_once(lambda sender=sender: say(sender, path) for sender in [api(owner) for _ in range(8)])

    assert Counter(answer.status_code for answer in answers) == {201: 1, 409: 7}
    assert Run.objects.filter(status="queued").count() == 1


@pytest.mark.parametrize("begin", [chat, run_schedule])
def test_a_message_answers_a_paused_question_in_the_same_run(client, worker, model_server, begin):
    model_server.script("tiny", Call("ask_human", {"question": "Which city?"}), Say("Sunny"))
    begin(client)
    worker.drain()
    paused = client.get(thread()).json()
    assert (paused["question"], paused["awaiting"]) == ("Which city?", "answer")

    assert say(client, thread(), "Rome").json()["id"] == paused["run_id"]
    worker.drain()

    shown = client.get(thread()).json()
    assert [
        (each["role"], each["tool"], each["arguments"] or each["content"]) for each in shown["messages"][1:]
    ] == [
        ("assistant", "ask_human", {"question": "Which city?"}),
        ("tool", "ask_human", "Rome"),
        ("assistant", None, "Sunny"),
    ]
    assert (shown["question"], Run.objects.get().status) == (None, "succeeded")


def test_a_message_is_no_approval(client, worker, model_server, receiver):
    Agent.objects.update(tools=["fetch_url"], needs_approval=["fetch_url"])
    model_server.script("tiny", Call("fetch_url", {"url": receiver.url()}))
    path = chat(client)
    worker.drain()

    refused = say(client, path, "yes")

    assert refused.status_code == 409 and "approval" in refused.json()["detail"]
    assert (client.get(path).json()["awaiting"], Run.objects.get().answer) == ("approval", None)


def test_a_conversation_stays_readable_when_its_agent_is_out_of_reach(client, worker):
    path = chat(client)
    worker.drain()

    Agent.objects.update(roles=["analyst"])
    assert (say(client, path).status_code, client.get("/agents").json()["agents"]) == (403, [])
    Agent.objects.all().delete()
    assert (say(client, path).status_code, len(said(client, path))) == (409, 2)


@pytest.mark.parametrize(
    "bad",
    [{"message": " \n"}, {"message": "a\0"}, {"message": "x" * 100_001}, {"message": 1}, {"agent": "other"}],
)
def test_a_bad_first_message_leaves_nothing(client, bad):
    answer = client.post("/conversations", {"agent": "helper", "message": "Hello"} | bad)

    assert (answer.status_code, answer.json()["errors"].keys()) == (400, bad.keys())
    assert not Conversation.objects.exists()


def test_agents_are_listed_without_their_configuration(client):
    assert [set(agent) for agent in client.get("/agents").json()["agents"]] == [{"id", "name", "description"}]


def test_a_transcript_hides_instructions_and_survives_broken_arguments():
    kinds = ("system-prompt", "thinking", "not-invented-yet")
    parts = [{"part_kind": kind, "content": "hidden"} for kind in kinds]
    parts += [
        {"part_kind": "tool-call", "tool_name": "t", "args": args} for args in ('{"a": ', '{"a": NaN}', None)
    ]

    shown = transcript.messages_of([{"parts": parts}], [])

    assert [message.arguments for message in shown] == ['{"a": ', {"a": None}, {}]


def test_the_web_process_never_imports_the_agent_library():
    code = (
        "import sys, django; django.setup(); import horus_server.urls; sys.exit('pydantic_ai' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_deleting_a_chat_stops_its_turn_and_leaves_only_its_usage(
    client, worker, model_server, api, operator, receiver
):
    api(operator).post("/subscriptions", {"url": receiver.url(), "types": ["task.completed"]})
    model_server.script("tiny", Say("Hi"), Say("Hi"), Hang())
    kept, path = chat(client), chat(client, "Something private")
    worker.drain()
    say(client, path, "More that is private")
    worker.begin()
    wait_for(lambda: len(model_server.requests) == 3)
    assert "tasks_app_job.body" in places_of("private")

    assert client.delete(path).status_code == 204
    worker.wait()

    assert places_of("private") == set()
    assert (client.get(path).status_code, client.delete(path).status_code) == (404, 404)
    assert said(client, kept) == [("user", "Hello"), ("assistant", "Hi")]
    assert client.get("/usage").json()["total"]["calls"] == 2
