"""The schedule tools, called by a model through a real worker."""

import json

import pytest

from horus.accounts.models import Account
from horus.accounts.operations import update_account
from schedules.models import Schedule
from tasks_app.models import Agent, Conversation, Run
from tasks_app.targets.handler import catalog
from tests.support import engine
from tests.support.servers.model_server import Call, OutOfCredit, Say

NAMES = ["schedule_create", "schedule_list", "schedule_update", "schedule_delete"]
WEEKLY = {"name": "weekly", "cron": "0 8 * * FRI", "prompt": "Every Friday, summarise my inbox."}


@pytest.fixture
def call(schedule_tools, time, worker, model_server):
    """Have the model call a tool in the turn that `begin` queues. Returns what the model is told."""
    for name in ("helper", "other"):
        Agent.objects.create(name=name, model="tiny", base_url=model_server.openai_url, tools=NAMES)

    def call(begin, tool, **arguments):
        model_server.script("tiny", Call(tool, arguments), Say())
        begin()
        worker.drain()
        assert Run.objects.latest("pk").error is None
        return model_server.requests[-1].tool_results[-1]

    return call


def chat(client):
    return lambda: client.post("/conversations", {"agent": "helper", "message": "Please"})


def test_the_tools_are_off_by_default():
    assert catalog.tools().keys().isdisjoint(NAMES)


def test_a_schedule_made_in_a_chat_fires_as_that_person_while_they_have_the_role(
    call, api, owner, time, worker
):
    def friday():
        time.advance(days=7)
        engine.tick()
        worker.drain()
        return client.get(path).json()

    client = api(owner)
    assert (
        json.loads(call(chat(client), "schedule_create", **WEEKLY))["upcoming"][0] == "2026-06-05T08:00:00Z"
    )
    path = f"/schedules/{Schedule.objects.get().id}"
    fires = Run.objects.filter(task__trigger="cron", status="succeeded", owner=owner)

    assert (friday()["agent"], fires.count()) == ("helper", 1)
    update_account(owner, {"roles": []})
    assert ("no role that may schedule" in friday()["suspended_reason"], fires.count()) == (True, 1)
    update_account(owner, {"roles": ["member"]})
    assert client.patch(path, {"enabled": True}).json()["suspended_reason"] is None
    assert (friday()["enabled"], fires.count()) == (True, 2)


def test_schedules_are_listed_changed_and_deleted_by_name(call, api, owner):
    turn = chat(api(owner))
    call(turn, "schedule_create", **WEEKLY, agent="other", timezone="Europe/Rome")
    call(turn, "schedule_update", name="weekly", new_name="paused", enabled=False)

    (listed,) = json.loads(call(turn, "schedule_list"))["schedules"]
    assert [listed[key] for key in ("name", "agent", "timezone", "enabled")] == [
        "paused",
        "other",
        "Europe/Rome",
        False,
    ]
    assert call(turn, "schedule_delete", name="paused") == "Deleted the schedule paused."
    assert not Schedule.objects.exists()


def test_the_apis_refusals_reach_the_model(call, api, owner):
    turn = chat(api(owner))
    refusals = {
        "the minimum is 5 minutes": call(turn, "schedule_create", **WEEKLY | {"cron": "* * * * *"}),
        "no active agent named gone": call(turn, "schedule_create", **WEEKLY, agent="gone"),
        "no schedule named weekly": call(turn, "schedule_delete", name="weekly"),
        "no more than 200 characters": call(turn, "schedule_update", name="x" * 201),
    }

    assert all(told.startswith("Not done: ") and cause in told for cause, told in refusals.items()), refusals
    assert not Schedule.objects.exists()


def test_the_tools_refuse_anywhere_in_an_unattended_conversation(call, api, owner, time):
    client = api(owner)
    client.post("/schedules", {**WEEKLY, "agent": "helper"})
    time.advance(days=7)
    second = WEEKLY | {"name": "second"}

    def follow_up():
        client.post(f"/conversations/{Conversation.objects.get().pk}/messages", {"message": "Do it"})

    told = [
        call(engine.tick, "schedule_create", **second),
        call(follow_up, "schedule_create", **second),
        call(follow_up, "schedule_list"),
        call(follow_up, "schedule_update", name="weekly", enabled=False),
        call(follow_up, "schedule_delete", name="weekly"),
        call(lambda: client.post("/tasks", {"agent": "helper", "prompt": "Go"}), "schedule_create", **second),
    ]

    assert set(told) == {"Not done: Schedules are managed in a chat, not in a scheduled run's conversation."}
    assert list(Schedule.objects.values_list("job__name", "enabled")) == [("weekly", True)]


@pytest.mark.parametrize(("stored", "fresh", "made"), [(["member"], [], 0), ([], ["member"], 1)])
def test_the_tools_go_by_the_roles_that_the_host_has_just_given(call, api, host, stored, fresh, made):
    client = host.sign_in(api, roles=stored)
    host.sign_in(api, roles=fresh)

    call(chat(client), "schedule_create", **WEEKLY)

    assert (Schedule.objects.count(), Account.objects.get().roles) == (made, set(stored))


def test_a_reminder_runs_once_in_the_persons_zone_and_reaches_them(
    call, api, owner, time, worker, model_server, mailbox
):
    update_account(owner, {"timezone": "Asia/Tokyo"})
    turn, reminder = (
        chat(api(owner)),
        {"name": "dentist", "prompt": "Remind me.", "run_at": "2026-06-02T09:00"},
    )
    made = json.loads(call(turn, "schedule_create", **reminder))
    assert (made["next_run"], made["deliver"]) == ("Tuesday 2026-06-02 09:00 in Asia/Tokyo", ["email"])
    assert "The time zone is Asia/Tokyo." in str(model_server.requests[-1].body)
    assert "already waiting" in call(turn, "schedule_create", **reminder)
    assert json.loads(call(turn, "schedule_list"))["reminders"] == [made]

    model_server.script("tiny", Say("Call the dentist."))
    for moment, mails in [("2026-06-01T23:59:59", 0), ("2026-06-02T00:00", 1), ("2027-06-02T00:00", 1)]:
        time.set(moment)
        engine.tick()
        worker.drain()
        assert len(mailbox.messages) == mails
    assert mailbox.recipients == [owner.email] and "Call the dentist." in mailbox.messages[0].as_string()


@pytest.mark.parametrize(("limits", "why"), [({}, "credit"), ({"daily_budget_usd": "0.01"}, "budget")])
def test_a_reminder_that_cannot_run_still_reaches_them(
    call, api, owner, time, worker, model_server, mailbox, limits, why
):
    Agent.objects.update(input_price=10_000, output_price=0)
    reminder = {"name": "dentist", "prompt": "Say to call the dentist.", "run_at": "2026-06-01T13:00"}
    call(chat(api(owner)), "schedule_create", **reminder)
    update_account(owner, limits)
    model_server.script("tiny", OutOfCredit())
    for _ in range(5):
        time.advance(hours=1)
        worker.drain()
    (mail,) = mailbox.messages
    text = mail.get_body(["plain"]).get_content()
    assert mail["Subject"] == "dentist could not run" and why in text and reminder["prompt"] in text
    assert f"/#/runs/{Run.objects.filter(kind='agent').latest('pk').pk}" in text


def test_a_reminder_is_checked_and_can_be_cancelled(call, api, teammate):
    turn, reminder = chat(api(teammate)), {"name": "dentist", "prompt": "Remind me."}
    assert "either cron" in call(turn, "schedule_create", **reminder)
    assert "It is now Monday 2026-06-01" in call(
        turn, "schedule_create", **reminder, run_at="2025-06-02T09:00"
    )
    assert "Give a date" in call(turn, "schedule_create", **reminder, run_at="tomorrow")
    reminder["run_at"] = "2026-06-02T09:00+02:00"
    assert "has no email" in call(turn, "schedule_create", **reminder, deliver="email")
    made = json.loads(call(turn, "schedule_create", **reminder))
    assert made["next_run"] == "Tuesday 2026-06-02 07:00 in UTC" and "will not be sent" in made["warnings"][0]
    assert call(turn, "schedule_delete", name="dentist") == "Deleted the reminder dentist."
    assert not Run.objects.filter(status="queued").exists()


def test_a_schedule_takes_the_persons_zone_and_email_unless_told_otherwise(call, api, owner):
    update_account(owner, {"timezone": "Asia/Tokyo"})
    made = json.loads(call(chat(api(owner)), "schedule_create", **WEEKLY))
    assert (made["next_run"], made["deliver"]) == ("Friday 2026-06-05 08:00 in Asia/Tokyo", ["email"])
    assert json.loads(call(chat(api(owner)), "schedule_update", name="weekly", deliver=[]))["deliver"] == []
