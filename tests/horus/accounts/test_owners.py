"""Every fire resolves its owner again."""

import threading

import pytest

from horus import Identity
from horus.accounts.models import Account
from horus.accounts.operations import update_account
from tasks_app.models import Agent, Run, Task
from tasks_app.worker import authorization
from tests.support import engine


@pytest.fixture
def agent(db, model_server):
    return Agent.objects.create(name="helper", model="tiny", base_url=model_server.openai_url)


@pytest.fixture
def fire(time, worker):
    def fire():
        time.advance(hours=1)
        engine.tick()
        worker.drain()

    return fire


def schedule(client, name="brief"):
    made = client.post("/schedules", {"name": name, "cron": "@hourly", "agent": "helper", "prompt": "Hello"})
    assert made.status_code == 201, made.json()
    return f"/schedules/{made.json()['id']}"


def history():
    return list(Task.objects.order_by("pk").values_list("status", "reason"))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda owner: update_account(owner, {"roles": []}), "no role that may schedule"),
        (lambda owner: update_account(owner, {"is_active": False}), "is inactive"),
        (lambda owner: Agent.objects.update(roles=["analyst"]), "may no longer use the agent"),
        (lambda owner: Agent.objects.update(tenants=["elsewhere"]), "may no longer use the agent"),
        (lambda owner: Agent.objects.update(active=False), "may no longer use the agent"),
        (lambda owner: Agent.objects.all().delete(), "agent was deleted"),
    ],
)
def test_an_owner_who_lost_a_right_is_suspended(
    fire, api, owner, operator, agent, model_server, change, cause
):
    path = schedule(api(owner))
    change(owner)
    fire()

    shown = api(operator).get(path).json()
    assert shown["enabled"] is False and cause in shown["suspended_reason"]
    assert (history(), model_server.requests) == ([("cancelled", "suspended")], [])


@pytest.mark.parametrize(
    ("today", "cause"),
    [
        (None, "has no credentials"),
        (Identity("reader", roles=["guest"]), "no role that may schedule"),
        (Identity("other", roles=["member"]), "belong to someone else"),
        (Identity("reader", "elsewhere", ["member"]), "belong to someone else"),
        (Identity("reader", roles="member"), "cannot be used"),
    ],
)
def test_the_hosts_word_at_the_fire_overrules_the_stored_account(fire, host, api, agent, today, cause):
    reader = host.sign_in(api)
    path = schedule(reader)
    host.people["reader"] = today
    fire()

    assert Account.objects.get().roles == {"member"}
    assert cause in reader.get(path).json()["suspended_reason"]
    assert history() == [("cancelled", "suspended")]
    assert cause in reader.patch(path, {"enabled": True}).json()["detail"]
    assert host.sign_in(api).patch(path, {"enabled": True}).json()["enabled"] is True


def test_fresh_roles_count_even_where_the_stored_ones_would_not(fire, host, api, agent):
    schedule(host.sign_in(api))
    update_account(Account.objects.get(), {"roles": []})
    fire()

    assert history() == [("completed", None)]
    assert host.asked == [("reader", True), ("reader", False)]


def test_an_outage_skips_only_its_own_fires(fire, host, api, agent, caplog):
    reader = host.sign_in(api)
    path = schedule(reader)
    person, host.people["reader"] = host.people["reader"], OSError("refresh token r-123456 failed")
    fire()
    fire()
    host.people["reader"] = person
    fire()

    assert history() == [("cancelled", "owner_unavailable"), ("completed", None)]
    assert Task.objects.get(status="cancelled").missed_slots == 2
    assert reader.get(path).json()["enabled"] is True
    assert "OSError" in caplog.text and "r-123456" not in caplog.text


def test_a_host_that_hangs_or_answers_nonsense_is_an_outage(fire, host, api, agent, monkeypatch):
    schedule(host.sign_in(api))
    over = threading.Event()
    monkeypatch.setattr(authorization, "HOST_TIMEOUT_SECONDS", 0.2)
    for answer in (lambda: over.wait(30), lambda: "a token", lambda: {"Authorization": None}):
        monkeypatch.setattr(host, "credentials_for", lambda *_, answer=answer, **__: answer())
        fire()
    over.set()

    assert (history(), Task.objects.get().missed_slots) == ([("cancelled", "owner_unavailable")], 3)


def test_local_accounts_and_hosts_without_a_provider_fire_as_stored(fire, host, api, owner, agent, settings):
    schedule(api(owner))
    fire()
    settings.HORUS_CREDENTIALS_PROVIDER = ""
    schedule(host.sign_in(api))
    host.people.clear()
    fire()

    assert (history(), host.asked) == ([("completed", None)] * 3, [])


def test_the_provider_sees_only_the_owners_own_requests(host, api, agent):
    path = schedule(host.sign_in(api))
    manager = host.sign_in(api, "manager", roles=["manager"])

    assert manager.patch(path, {"prompt": "Changed"}).status_code == 200
    assert manager.post(f"{path}/runs").status_code == 201
    assert host.asked == [("reader", True)]
    assert Run.objects.get().owner.subject == "reader"


def test_the_owner_is_released_with_the_last_schedule(host, api, agent, transactional_db):
    reader = host.sign_in(api)
    first, last = schedule(reader, "first"), schedule(reader, "last")

    reader.delete(first)
    assert host.released == []
    reader.delete(last)
    assert host.released == ["reader"]
