"""A watched source's news reaches the model once, whatever becomes of the runs."""

import re

import pytest
from aiohttp import web

from schedules.inputs import masked
from tasks_app import lifecycle
from tasks_app.leases import expiry
from tasks_app.models import ConversationMessage, Job, Origin, Process, Sighting, Step, Task, Usage
from tests.support import engine
from tests.support.servers.model_server import Call, Fail, Hang, Say
from tests.support.waiting import wait_for
from tests.support.web_pages import HTML, STORY, news_page, rss

ASK = Call("ask_human", {"question": "Shall I?"})


class Watcher:
    def __init__(self, assistant, receiver):
        self.assistant, self.receiver = assistant, receiver
        assistant.profile(fetch_networks=["127.0.0.1/32"], tools=["ask_human"])
        self.watch("/feed")
        self.publish("One")

    def watch(self, *paths):
        return self.assistant.edit(watch=[self.receiver.url(path) for path in paths])

    def publish(self, *titles, path="/feed"):
        self.receiver.script(path, (200, {"Content-Type": "application/rss+xml"}, rss(*titles)))

    def told(self, *replies, body=None):
        """Run it. The titles that the model was given, or None if it was not called."""
        requests = self.assistant.server.requests
        before = len(requests)
        self.run = self.assistant.run(*replies or [Say()], body=body)
        self.prompt = requests[before].body["messages"][-1]["content"] if requests[before:] else None
        return self.prompt and re.findall("^## (.*)", self.prompt, re.M)


@pytest.fixture
def watcher(assistant, receiver):
    yield Watcher(assistant, receiver)
    assistant.worker.close()


def test_a_new_entry_reaches_the_model_once(watcher):
    assert watcher.told() == ["One"]
    assert watcher.told() is None
    assert (watcher.run["status"], watcher.run["outcome"], Usage.objects.count()) == (
        "succeeded",
        "nothing",
        1,
    )
    watcher.publish("One", "Two")
    assert watcher.told(Call("nothing_to_report")) == ["Two"]
    watcher.publish("Two", "One")
    assert watcher.told() is None
    # One that has left the feed is not new when it comes back.
    watcher.publish("Three")
    assert watcher.told() == ["Three"]
    watcher.publish("Three", "One")
    assert watcher.told() is None and Sighting.objects.count() == 1


def test_a_page_calls_the_model_only_when_its_text_changes(watcher, receiver):
    pages = news_page(), news_page(), news_page(build="b2"), news_page([*STORY, "The bridge is open."])
    receiver.script("/feed", *((200, HTML, page) for page in pages))
    assert [watcher.told() is not None for _ in pages] == [True, False, False, True]
    assert "+ The bridge is open." in watcher.prompt and STORY[0] not in watcher.prompt


def test_a_failure_a_trial_and_a_gates_no_leave_it_new(watcher, assistant):
    assert watcher.told(Fail(400)) == ["One"]
    assert watcher.told(Call("report_failure", {"reason": "No."})) == ["One"]
    assert watcher.told(body={"deliver": False}) == ["One"]
    assistant.edit(gate="echo")
    assert watcher.told() is None and watcher.run["outcome"] == "nothing"
    assistant.edit(gate=None)
    assert watcher.told() == ["One"]
    assert watcher.told() is None


def test_a_gates_no_on_a_retry_leaves_new_what_the_first_attempt_saw(watcher, assistant):
    assert watcher.told(Call("report_failure", {"reason": "No."})) == ["One"]
    assistant.edit(gate="echo")
    lifecycle.retry(Task.objects.get())
    assistant.worker.drain()
    assert Task.objects.get().status == "completed" and len(assistant.server.requests) == 1
    assistant.edit(gate=None)
    assert watcher.told() == ["One"]


@pytest.mark.parametrize("attempts", [1, 2])
def test_a_retry_that_goes_on_saves_what_its_first_attempt_saw(watcher, assistant, receiver, attempts):
    assistant.edit(max_attempts=attempts, retry_delay_secs=0)
    receiver.script("/feed", (200, {}, rss("One")), (200, {}, rss("Two", "One")))
    assert watcher.told(Call("think"), Fail(400), Say()) == ["One"]
    if attempts == 1:
        lifecycle.retry(Task.objects.get())
        assistant.worker.drain()
    assert Task.objects.get().status == "completed" and len(receiver.requests) == 1
    assert watcher.told() == ["Two"]


def test_a_resumed_run_saves_what_it_saw_before(watcher, assistant):
    assistant.script(Hang(), Say())
    run = assistant.queue()
    assistant.worker.begin()
    wait_for(lambda: assistant.server.requests, 60)
    watcher.publish("Two", "One")
    Process.objects.all().delete()
    expiry.interrupt_lost_runs()
    assistant.worker.close()
    assistant.worker = engine.Worker({"agent": 5})

    assert assistant.outcome(run)["status"] == "succeeded"
    assert watcher.told() == ["Two"]


@pytest.mark.parametrize("is_answered", [True, False])
def test_later_runs_leave_an_entry_to_the_paused_run_that_has_it(watcher, assistant, is_answered):
    assert watcher.told(ASK) == ["One"]
    paused = watcher.run
    assert watcher.told() is None
    watcher.publish("Two", "One")
    assert watcher.told() == ["Two"]

    if is_answered:
        assert assistant.answer(paused, answer="Yes.")["status"] == "succeeded"
    else:
        assistant.client.post(f"/tasks/{paused['task_id']}/cancel")
    assert watcher.told() == (None if is_answered else ["One"])


def test_a_run_that_was_paused_does_not_bring_back_an_older_page(watcher, assistant, receiver):
    receiver.script("/feed", (200, HTML, "<h2>Old"), (200, HTML, "<h2>Old"), (200, HTML, "<h2>New"))
    assert watcher.told(ASK) == ["Old"]
    paused = watcher.run
    assert [watcher.told(), watcher.told()] == [None, ["New"]]
    assert assistant.answer(paused, answer="Yes.")["status"] == "succeeded"
    assert watcher.told() is None


def test_requests_are_conditional_on_the_last_success(watcher, assistant, receiver):
    date = "Mon, 01 Jun 2026 08:00:00 GMT"
    version = '"1"'

    async def serve(request):
        if request.headers.get("If-None-Match") == version:
            return web.Response(status=304)
        return web.Response(text=rss("One"), headers={"ETag": version, "Last-Modified": date})

    receiver.script("/feed", serve)
    assert [watcher.told(Fail(400)), watcher.told(), watcher.told()] == [["One"], ["One"], None]
    assert [step["output"] for step in assistant.steps(watcher.run)] == ["Not modified."]
    version = '"2"'
    assert [watcher.told(), watcher.told()] == [None, None]
    sent = [request.headers.get("If-None-Match") for request in receiver.requests]
    assert sent == [None, None, '"1"', '"1"', '"2"']
    assert receiver.requests[-1].headers["If-Modified-Since"] == date

    receiver.script("/feed", (302, {"Location": "/other"}, ""))
    watcher.publish("Two", path="/other")
    assert watcher.told() == ["Two"] and "If-None-Match" not in receiver.at("/other")[0].headers


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (503, "answered 503"),
        (304, "answered 304"),
        ((200, {}, rss("One")[:-30]), "cut short"),
        ((200, {}, rss("One") + " " * 6_000_000), "larger than 5 MB"),
    ],
    ids=["down", "unasked", "broken", "huge"],
)
def test_a_source_that_cannot_be_read_fails_the_run(watcher, receiver, reply, cause):
    receiver.script("/feed", reply)
    assert watcher.told() is None and watcher.run["status"] == "failed"
    assert (
        f"Could not read {receiver.url('/feed')}." in watcher.run["error"] and cause in watcher.run["error"]
    )


def test_one_source_that_is_down_is_reported_and_holds_back_no_other(watcher, assistant, receiver, operator):
    operator.email = "admin@shop.example"
    operator.save()
    assistant.edit(alert_to=["email"], max_attempts=2, retry_delay_secs=0)
    watcher.watch("/feed", "/second")
    receiver.script("/second", 500)
    assert watcher.told(Say("Fine.")) == ["One"] and "answered 500" in watcher.prompt
    assert (watcher.run["status"], watcher.run["output"]) == ("succeeded", "Fine.")
    assert "/second. The server answered 500." in watcher.run["error"]
    assert watcher.told() is None and watcher.run["status"] == "failed"

    watcher.publish("Late", path="/second")
    assert watcher.told() == ["Late"] and watcher.run["error"] is None
    alerts = Job.objects.filter(origin=Origin.DELIVERY).order_by("pk")
    assert [alert.name for alert in alerts] == ["brief is failing", "brief has recovered"]
    assert "answered 500" in alerts[0].body["text"]


def test_editing_the_list_keeps_what_stays_and_forgets_what_goes(watcher, assistant):
    watcher.publish("Other", path="/second")
    watcher.told()
    watcher.watch("/second", "/feed")
    assert watcher.told() == ["Other"]
    watcher.watch("/second")
    watcher.watch("/feed", "/second")
    assert watcher.told() == ["One"]

    assert assistant.edit(watch=None)["watch"] == [] and not Sighting.objects.exists()
    assert watcher.told() == []
    watcher.watch("/feed")
    watcher.told()
    assert assistant.edit(task="echo")["watch"] is None and not Sighting.objects.exists()


def test_a_urls_query_is_sent_and_shows_nowhere_else(watcher, assistant, receiver):
    watcher.watch("/feed?token=hush-hush&keywords=python#top")
    receiver.script("/feed", (200, HTML, "<h2>Your hush-hush python <a href='#x'>news</a></h2>"), 500)
    assert watcher.told() == ["Your *** python news"]
    assert receiver.requests[0].target == "/feed?token=hush-hush&keywords=python"
    stored = [watcher.prompt, watcher.told(), watcher.run]
    stored += [list(model.objects.values()) for model in (Step, Sighting, ConversationMessage)]
    assert "/feed?***" in watcher.run["error"] and "hush" not in str(stored)


def test_a_masked_list_can_be_sent_back(watcher, assistant, receiver):
    shown = watcher.watch("/feed?id=1", "/feed?id=2")
    one, two = masked(shown)["watch"]
    assert one == two == receiver.url("/feed?***")
    assert assistant.edit(watch=[one, two])["watch"] == shown["watch"]
    refused = assistant.client.patch(f"/schedules/{assistant.id}", {"watch": [one]})
    assert "Give those to keep in full" in refused.json()["errors"]["watch"][0]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"watch": [f"https://news.example/{n}" for n in range(11)]}, "no more than 10"),
        ({"watch": "https://news.example/"}, "Expected a list"),
        ({"watch": ["news.example?key=hush"]}, "must start with http"),
        ({"watch": ["https://news.example/?***"]}, "Give the query"),
        ({"watch": ["http://127.0.0.1/"]}, "neither public nor in an allowed network"),
        ({"watch": ["https://news.example/"], "task": "echo"}, "It goes with agent"),
    ],
)
def test_a_bad_list_is_refused(assistant, fields, cause):
    refused = assistant.client.patch(f"/schedules/{assistant.id}", fields)
    assert refused.status_code == 400 and cause in refused.json()["errors"]["watch"][0]
    assert "hush" not in refused.content.decode()


def test_the_address_is_checked_again_as_it_is_fetched(watcher, assistant, receiver):
    assistant.profile(fetch_networks=[])
    assert watcher.told() is None and "neither public" in watcher.run["error"] and not receiver.requests
