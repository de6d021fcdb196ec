"""`transfer_to` hands over schedules, and nothing else."""

import pytest
from cryptography.fernet import Fernet

from horus.accounts.models import Account, Erasure
from horus.accounts.operations import create_account
from schedules.erasure import removal, transfer
from schedules.models import Change, Schedule
from tasks_app.lifecycle.work import Result
from tasks_app.models import Agent, JobState, Outcome, RunStatus
from tests.support import engine
from tests.support.plans import Plan
from tests.support.tables import contents, places_of

AGENT = {"agent": "helper", "prompt": "Brief me", "cron": "@hourly"}
HOOK = "https://shop.example/cron"


@pytest.fixture
def leaver(db):
    Agent.objects.create(name="helper", model="tiny")
    Agent.objects.create(name="legal", model="tiny", roles=["lawyer"])
    fields = {"kind": "app", "roles": ["lawyer"], "email": "leaver@example.com", "callback_prefixes": [HOOK]}
    return create_account({"name": "leaver", **fields})


def test_the_heir_gets_them_disabled_without_their_history(
    api, operator, leaver, teammate, time, upkeep, monkeypatch
):
    monkeypatch.setattr(transfer, "BATCH", 2)
    plans = [Plan(leaver, **AGENT, name=name, remember=3) for name in ("brief", "brief (2)", "x" * 200)]
    own = [Plan(teammate, **AGENT, name=name, enabled=False) for name in ("brief", "x" * 200)]
    JobState.objects.create(job_id=plans[0].id, value='{"cursor": 7}')
    time.advance(hours=1)
    engine.work(Result(RunStatus.SUCCEEDED, outcome=Outcome.REPORT, output="For the leaver"))
    api(leaver).post("/conversations", {"agent": "helper", "message": "From the leaver"})
    plans[0].run_now()
    under_way = engine.start()

    assert api(operator).delete("/accounts/leaver?transfer_to=teammate").status_code == 202
    upkeep()
    engine.finish(under_way)

    assert places_of("leaver") == set()
    heir = api(teammate)
    shown = [heir.get(f"/schedules/{plan.id}").json() for plan in (*plans, *own)]
    assert [each["name"] for each in shown] == [
        "brief (3)",
        "brief (2)",
        "x" * 196 + " (2)",
        "brief",
        "x" * 200,
    ]
    assert {(each["owner"], each["enabled"], each["prompt"]) for each in shown} == {
        ("teammate", False, "Brief me")
    }
    assert JobState.objects.get().value == '{"cursor": 7}'
    assert list(Change.objects.filter(schedule_id=plans[0].id).values_list("actor", "fields")) == [
        ("(erased)", ["owner", "enabled"])
    ]
    time.advance(hours=1)
    assert engine.work() == [] and heir.get("/tasks").json()["tasks"] == []
    assert heir.patch(f"/schedules/{plans[0].id}", {"enabled": True}).status_code == 200
    time.advance(hours=1)
    assert [(work.job.pk, work.job.owner) for work in engine.work()] == [(plans[0].id, teammate)]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        (AGENT | {"agent": "legal"}, "legal"),
        (AGENT | {"catch_up_policy": "all"}, "coalesce or skip"),
        (AGENT | {"max_attempts": 9}, "at most 3 attempts"),
        (AGENT | {"deliver_to": ["email"]}, "deliver_to: The account teammate has no email"),
        (AGENT | {"alert_to": [HOOK]}, "alert_to: "),
        ({"handler_url": HOOK, "cron": "@hourly"}, "handler_url: "),
        ({"handler_url": HOOK, "cron": "* * * * * *"}, "the minimum is"),
    ],
)
def test_one_that_the_heir_could_not_have_refuses_it_all(api, operator, leaver, teammate, fields, cause):
    Plan(leaver, **AGENT)
    Plan(leaver, name="odd", **{"max_attempts": 1} | fields)
    client, before = api(operator), contents()["schedules_schedule"]

    refused = client.delete("/accounts/leaver?transfer_to=teammate")

    (message,) = refused.json()["errors"]["transfer_to"]
    assert message.startswith("The schedule odd cannot be handed over.") and cause in message
    assert Account.objects.get(name="leaver").is_active and not Erasure.objects.exists()
    assert contents()["schedules_schedule"] == before


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("transfer_to=outsider", "no other account named outsider"),
        ("transfer_to=leaver", "no other account named leaver"),
        ("transfer_to=guest", "no role that may schedule"),
        ("transfer_to=teammate", "at most 1 schedules"),
        ("transfer_to=", "may not be blank"),
        ("transfer_to=%00", "NUL"),
        ("transferTo=teammate", "Unknown field"),
    ],
)
def test_a_bad_heir_erases_nothing(api, operator, leaver, teammate, outsider, settings, query, cause):
    settings.SCHEDULE_MAX_PER_OWNER = 1
    create_account({"name": "guest"})
    Plan(leaver, **AGENT), Plan(teammate, **AGENT)

    refused = api(operator).delete(f"/accounts/leaver?{query}")

    assert refused.status_code == 400 and cause in refused.json()["detail"]
    assert not Erasure.objects.exists()


@pytest.mark.parametrize("field", ["handler_url", "deliver_to", "alert_to"])
def test_a_missing_key_is_named_as_the_cause(api, operator, leaver, settings, field):
    create_account({"name": "heir", "kind": "app", "callback_prefixes": [HOOK]})
    settings.HORUS_ENCRYPTION_KEYS = (Fernet.generate_key().decode(),)
    url = f"{HOOK}?token=1"
    Plan(leaver, cron="@daily", **{"handler_url": HOOK, field: url if field == "handler_url" else [url]})
    settings.HORUS_ENCRYPTION_KEYS = ()

    refused = api(operator).delete("/accounts/leaver?transfer_to=heir")

    assert refused.status_code == 400 and "is not in HORUS_ENCRYPTION_KEYS" in refused.json()["detail"]


def test_a_transfer_under_way_keeps_its_heir_until_the_whole_tenant_goes(
    api, leaver, teammate, owner, upkeep, monkeypatch
):
    monkeypatch.setattr(transfer, "BATCH", 1)
    Plan(leaver, **AGENT), Plan(leaver, **AGENT)
    client = api(create_account({"name": "staff", "kind": "operator", "tenant": "staff"}))
    begun = client.delete("/accounts/leaver?transfer_to=teammate").json()
    next(removal.batches(Erasure.objects.get()))

    assert client.delete("/accounts/leaver?transfer_to=teammate").json() == begun
    assert client.delete("/accounts/leaver?transfer_to=owner").status_code == 409
    assert client.delete("/accounts/teammate").status_code == 409
    assert client.delete("/tenants/default").status_code == 202
    upkeep()
    assert not Schedule.objects.exists() and not Erasure.objects.filter(finished_at=None).exists()
