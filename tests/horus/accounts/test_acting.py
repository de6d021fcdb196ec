"""An operator's request with Horus-Account."""

import pytest

from horus import Identity
from horus.accounts import host_accounts
from horus.accounts.operations import create_account, update_account, update_tenant
from schedules.models import Change, Schedule
from tasks_app.lifecycle.work import Result
from tasks_app.models import Agent, RunStatus, Step
from tests.support import engine
from tests.support.plans import Plan

SCHEDULE = {"name": "job", "cron": "@daily", "agent": "helper", "prompt": "Hi"}


@pytest.fixture(autouse=True)
def agent(db):
    Agent.objects.create(name="helper", model="tiny")


def acting(name):
    return {"headers": {"Horus-Account": name}}


def test_it_has_the_accounts_rights_and_limits_and_the_record_names_both(api, operator, owner, teammate):
    admin, theirs = api(operator), Plan(teammate, **SCHEDULE)
    made = admin.post("/schedules", SCHEDULE, **acting("owner")).json()
    assert made["owner"] == "owner"
    too_often = admin.patch(f"/schedules/{made['id']}", {"cron": "* * * * *"}, **acting("owner"))
    assert "the minimum is 5 minutes" in too_often.json()["detail"]
    assert admin.get(f"/schedules/{theirs.id}", **acting("owner")).status_code == 404
    assert admin.get("/accounts", **acting("owner")).status_code == 403
    me = admin.get("/me", **acting("owner")).json()
    assert (me["account"]["name"], me["acting_operator"]) == ("owner", "admin")

    admin.patch(f"/schedules/{made['id']}", {"enabled": False})
    admin.delete(f"/schedules/{made['id']}", **acting("owner"))
    changes = Change.objects.filter(schedule_id=made["id"]).order_by("pk")
    assert [change.who for change in changes] == ["admin as owner", "admin", "admin as owner"]


def test_an_approval_names_both(api, operator, owner):
    run = Plan(owner, **SCHEDULE).run_now()
    engine.finish(engine.start(), Result(RunStatus.PAUSED, question="Pay?", awaiting="approval"))
    api(operator).post(f"/runs/{run.pk}/answer", {"approve": True}, **acting("owner"))
    assert Step.objects.get().name == "Approved by admin as owner"


def test_a_header_that_cannot_be_honoured_does_nothing(api, operator, owner, teammate, outsider):
    update_account(teammate, {"active": False})
    update_tenant(outsider.tenant, {"active": False})
    for sender, name, status, cause in [
        (operator, "", 400, "must hold the name"),
        (operator, "a\0", 400, "must hold the name"),
        (operator, "missing", 400, "no account named missing"),
        (operator, "teammate", 403, "account teammate is inactive"),
        (operator, "outsider", 403, "tenant elsewhere is inactive"),
        (owner, "owner", 403, "Only an operator"),
        (owner, "missing", 403, "Only an operator"),
    ]:
        answer = api(sender).post("/schedules", SCHEDULE, **acting(name))
        assert answer.status_code == status and cause in answer.json()["detail"], name
    assert not Schedule.objects.exists()


def test_it_holds_for_sessions_and_a_hosts_tokens(client, api, operator, owner, host):
    client.force_login(operator)
    assert client.get("/api/me", **acting("owner")).json()["account"]["name"] == "owner"
    client.force_login(owner)
    assert client.get("/api/me", **acting("admin")).status_code == 403
    assert host.sign_in(api).get("/me", **acting("admin")).status_code == 403


def test_the_operators_key_is_not_shown_to_the_credentials_provider(api, operator, host, monkeypatch):
    shown = []
    monkeypatch.setattr(host, "credentials_for", lambda self, owner, request: shown.append(request))
    reader = host_accounts.account_of(Identity("reader", roles=["member"]))
    assert api(operator).post("/schedules", SCHEDULE, **acting(reader.name)).status_code == 201
    assert shown == []
    api(reader).post("/tasks", {"agent": "helper", "prompt": "Hi"})
    assert len(shown) == 1


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_a_name_need_not_be_ascii(api, operator, encoding):
    create_account({"name": "zoë"})
    me = api(operator).get("/me", **acting("zoë".encode(encoding).decode("latin-1"))).json()
    assert me["account"]["name"] == "zoë"


def test_a_listed_origin_may_send_it(client, settings):
    settings.CORS_ALLOWED_ORIGINS = [origin := "https://app.example"]
    allowed = client.options("/api/me", headers={"Origin": origin, "Access-Control-Request-Method": "GET"})
    assert "horus-account" in allowed["Access-Control-Allow-Headers"]
