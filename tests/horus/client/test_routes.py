"""The client against the real API."""

from datetime import UTC, date, datetime
from uuid import uuid4

import pytest

from horus import client
from horus.client import waiting
from tasks_app.lifecycle.work import Result
from tasks_app.models import RunStatus
from tasks_app.targets.agent.profiles import create_agent
from tests.support import engine
from tests.support.servers.model_server import Call, Say


@pytest.fixture
def no_pauses(monkeypatch):
    monkeypatch.setattr(waiting, "FIRST_PAUSE_SECONDS", 0)


def test_a_schedule_is_changed_only_if_nobody_has_edited_it(horus):
    read = horus.schedules.create("sync", "@daily", task="echo")
    paused = horus.schedules.update(read.id, enabled=False, if_match=read.etag)
    assert list(horus.schedules.list()) == [paused]
    for call in (horus.schedules.update, horus.schedules.delete):
        with pytest.raises(client.PreconditionFailed):
            call(read.id, if_match=read.etag)
    horus.schedules.delete(read.id, if_match=paused.etag)
    assert list(horus.schedules.list()) == []


def test_a_schedule_from_creation_to_deletion(horus, time):
    made = horus.schedules.create("tømme", "0 8 * * *", task="echo", payload=[1], timezone="Europe/Oslo")
    assert (made.name, made.payload, made.next_run_at) == ("tømme", [1], engine.at("2026-06-02T06:00"))
    assert horus.schedules.get(made.id) == made

    changed = horus.schedules.update(
        str(made.id), max_attempts=None, ends_at=datetime(2030, 1, 1, tzinfo=UTC)
    )
    assert (changed.max_attempts, changed.ends_at.year, changed.payload) == (None, 2030, [1])

    horus.schedules.delete(made.id)
    assert list(horus.schedules.list()) == []


def test_preview_rights_and_health(horus, connect, owner, time):
    preview = horus.schedules.preview("@yearly", after=datetime(2030, 6, 1, tzinfo=UTC), count=1)
    assert preview.upcoming == [datetime(2031, 1, 1, tzinfo=UTC)]
    assert connect(owner).schedules.rights().model_dump() == {"can_schedule": True, "can_view_tenant": False}
    assert horus.health().scheduler == "stalled"
    with pytest.raises(client.Unavailable, match="beat"):
        horus.scheduler_health()


def test_a_list_fetches_pages_as_they_are_needed_and_keeps_its_filter(connect, owner, manager, wire, time):
    for number in range(5):
        time.advance(seconds=1)
        connect(owner).schedules.create(f"s{number}", "@daily", task="echo")
    wire.requests.clear()

    listed = connect(manager).schedules.list(scope="tenant", page_size=2)
    assert (next(listed).name, len(wire.requests)) == ("s4", 1)
    assert ([schedule.name for schedule in listed], len(wire.requests)) == (["s3", "s2", "s1", "s0"], 3)


def test_paging_stays_at_the_given_address_when_the_public_one_differs(horus, wire, settings):
    settings.HORUS_PUBLIC_URL = "https://public.example"
    horus.entries.register({"name": name, "cron": "@daily", "task": "echo"} for name in "abc")
    assert sorted(entry.name for entry in horus.entries.list(page_size=1)) == ["a", "b", "c"]
    assert {request.url.host for request in wire.requests} == {"testserver"}


@pytest.mark.parametrize("name", ["a/b", "50% off?#", "v1.2", "日次"])
def test_an_entry_is_cancelled_by_exactly_its_name(horus, name):
    horus.entries.register([{"name": name, "cron": "@daily", "task": "echo"}])
    assert [horus.entries.cancel(other) for other in (f"{name}/", f"x/../{name}", "..", "")] == [False] * 4
    assert horus.entries.cancel(name)


def test_entries_are_pruned_only_when_asked(horus):
    for name, prune, left in (("a", False, 1), ("b", False, 2), ("c", True, 1)):
        horus.entries.register([{"name": name, "cron": "@daily", "task": "echo"}], prune=prune)
        assert len(list(horus.entries.list())) == left


def test_a_one_off_is_made_once_then_cancelled_and_deleted(horus):
    first, again = (horus.tasks.create(task="echo", idempotency_key="order-1") for _ in range(2))
    assert again.task_id == first.task_id
    assert horus.tasks.cancel(first.task_id).status == "cancelled"
    assert [len(list(horus.tasks.list(status=status))) for status in ("cancelled", "pending")] == [1, 0]
    horus.tasks.delete(first.task_id)
    assert list(horus.tasks.list()) == []


def test_each_refusal_has_its_type(horus, connect, owner, wire):
    with pytest.raises(client.InvalidInput, match=r"^cron: ") as refusal:
        horus.schedules.create("x", "61 * * * *", task="echo")
    assert (refusal.value.status, list(refusal.value.errors)) == (400, ["cron"])
    with pytest.raises(client.InvalidInput, match="finite"):
        horus.tasks.create(task="echo", payload=float("nan"))
    with pytest.raises(client.InvalidInput, match="offset"):
        horus.tasks.create(task="echo", run_at=datetime.fromisoformat("2030-01-01T00:00"))
    with pytest.raises(client.Unauthenticated):
        client.Client("http://testserver", "revoked", transport=wire).usage()
    with pytest.raises(client.Forbidden):
        list(connect(owner).entries.list())
    with pytest.raises(client.NotFound):
        horus.runs.get(uuid4())
    with pytest.raises(client.Conflict):
        horus.runs.answer(horus.tasks.create(task="echo").runs[0].id, "Nobody asked.")


def test_waiting_follows_one_attempt_of_a_run_and_every_attempt_of_a_task(horus, wire, time, no_pauses):
    schedule = horus.schedules.create("flaky", "@yearly", task="echo", retry_delay_secs=0)
    run = horus.schedules.run(schedule.id)
    with pytest.raises(client.WaitTimeout, match="still queued"):
        horus.runs.wait(run.id, timeout=0)

    steps = [None, Result(RunStatus.FAILED, error="Not yet."), None, Result(RunStatus.SUCCEEDED)]
    wire.before_each = lambda request: steps and (result := steps.pop(0)) and engine.work(result)
    assert horus.runs.wait(run.id).error == "Not yet."
    assert horus.tasks.wait(run.task_id).status == "completed"
    assert sorted(one.status for one in horus.schedules.runs(schedule.id)) == ["failed", "succeeded"]


def test_a_chat_with_a_question_its_trace_and_its_usage(horus, worker, model_server):
    create_agent(
        {"name": "helper", "model": "tiny", "base_url": model_server.openai_url, "tools": ["ask_human"]}
    )
    questions = [Call("ask_human", {"question": text}) for text in ("Where?", "When?")]
    model_server.script("tiny", *questions, Say("Sunny."), Say("Welcome."))
    (agent,) = horus.agents.list()

    run = horus.conversations.begin(agent.name, "Weather?")
    worker.drain()
    assert horus.tasks.wait(run.task_id).runs[0].question == horus.runs.wait(run.id).question == "Where?"
    shown, transcript = horus.runs.get(run.id), horus.conversations.get(run.thread_id)
    horus.runs.answer(shown, "Oslo")
    worker.drain()
    for late in (
        lambda: horus.runs.answer(shown, "Lima"),
        lambda: horus.runs.answer(run.id, "Lima", question_id=shown.question_id),
        lambda: horus.conversations.send(transcript, "Lima"),
    ):
        with pytest.raises(client.Conflict, match="asked something else"):
            late()
    horus.runs.answer(run.id, "Today")
    worker.drain()
    assert horus.runs.wait(run.id).output == "Sunny."
    assert "model" in {step.type for step in horus.traces.get(next(horus.traces.list()).trace_id).steps}

    horus.conversations.send(next(horus.conversations.list()).id, "Thanks.")
    worker.drain()
    assert horus.conversations.get(run.thread_id).messages[-1].content == "Welcome."
    report = horus.usage(since=date(2020, 1, 1), by="agent")
    assert (report.usage[0].agent, report.total.calls) == ("helper", 4)
