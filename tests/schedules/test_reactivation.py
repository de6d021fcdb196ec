"""An inactive tenant stops, and comes back."""

import math

import pytest

from horus.accounts.models import Tenant
from horus.accounts.operations import create_account, update_account, update_tenant
from schedules import reactivation
from schedules.beat.clock_jumps import ClockWatch
from schedules.beat.upkeep import Upkeep
from schedules.models import Schedule
from tasks_app.lifecycle.work import Result
from tasks_app.models import Agent, Run, SkipReason
from tasks_app.operations import conversations
from tests.support import engine
from tests.support.plans import Plan

REASON = "The tenant acme is inactive."


@pytest.fixture
def app(operator):
    return create_account({"name": "shop", "kind": "app", "tenant": "acme"})


@pytest.fixture
def set_active(api, operator):
    def send(active):
        assert api(operator).patch("/tenants/acme", {"active": active}).status_code == 200

    return send


def refuse(works):
    engine.finish(works, Result.skipped(SkipReason.SUSPENDED, REASON))


def test_keys_and_sessions_stop_and_come_back(api, client, set_active):
    boss = create_account({"name": "boss", "kind": "operator", "tenant": "acme"})
    boss.set_password("long enough")
    boss.save()
    by_key = api(boss)
    client.force_login(boss)

    def statuses():
        pages = [client.get(path).status_code for path in ("/api/me", "/", "/admin/")]
        return by_key.get("/me").status_code, *pages

    def signs_in():
        return (
            api(None).client.post("/login", {"username": "boss", "password": "long enough"}).status_code
            == 302
        )

    set_active(False)
    assert (statuses(), signs_in()) == ((401, 401, 302, 302), False)
    assert by_key.get("/me").json()["detail"] == REASON
    set_active(True)
    assert (statuses(), signs_in()) == ((200, 200, 200, 200), True)


def test_a_hosts_people_are_refused_too(api, host, operator):
    reader = host.sign_in(api, tenant="acme")
    assert reader.get("/me").status_code == 200
    update_tenant(Tenant.objects.get(name="acme"), {"active": False})
    assert reader.get("/me").json()["detail"] == REASON


def test_schedules_stop_and_only_those_that_it_stopped_come_back(time, worker, app, operator, set_active):
    def minute():
        time.advance(minutes=1)
        engine.tick()
        worker.drain()

    leaver = create_account({"name": "owner", "kind": "app", "tenant": "acme"})
    plain, patient, paused = Plan(app), Plan(app, catch_up_policy="all"), Plan(app, enabled=False)
    left, neighbour = Plan(leaver), Plan(operator)
    update_account(leaver, {"active": False})
    paused.run_now()
    set_active(False)
    minute()
    minute()
    assert [plan.row.suspended_reason for plan in (plain, patient, paused)] == [REASON, REASON, None]
    assert set(Run.objects.filter(status="succeeded").values_list("job", flat=True)) == {neighbour.id}

    set_active(True)
    assert [plan.row.enabled for plan in (plain, patient, paused, left)] == [True, True, False, False]
    for _ in range(3):
        engine.tick()
        worker.drain()
    minute()
    assert plain.history == ["12:01-12:02 2 suspended", "12:03 completed"]
    assert patient.history == ["12:01 completed", "12:02 completed", "12:03 completed"]


def test_one_that_is_switched_off_meanwhile_stays_off(transactional_db, time, app, api, operator, set_active):
    off, other = Plan(app), Plan(app)
    set_active(False)
    time.advance(minutes=1)
    engine.tick()
    refuse(engine.start())
    api(operator).patch(f"/schedules/{off.id}", {"enabled": False})
    set_active(True)
    assert (off.row.enabled, other.row.enabled) == (False, True)


def test_a_waiting_chat_turn_does_not_reach_the_model(worker, app, model_server, set_active):
    Agent.objects.create(name="helper", model="tiny", base_url=model_server.openai_url, tenants=["*"])
    conversations.begin_chat(app, {"agent": "helper", "message": "Hi"})
    set_active(False)
    worker.drain()
    assert (Run.objects.get().error, model_server.requests) == (REASON, [])


def test_upkeep_brings_back_the_rest_and_one_that_was_suspended_late(
    transactional_db, time, app, set_active, monkeypatch, settings
):
    monkeypatch.setattr(reactivation, "CHUNK", 2)
    plans = [Plan(app) for _ in range(6)]
    set_active(False)
    time.advance(minutes=1)
    engine.tick()
    late, *others = engine.start()
    refuse(others)
    set_active(True)
    assert Schedule.objects.filter(enabled=False).count() == 3

    Upkeep(ClockWatch()).do_round(until=math.inf)
    assert not Schedule.objects.filter(enabled=False).exists()
    reactivation.resume_rest(math.inf)
    refuse([late])
    assert Schedule.objects.filter(enabled=False).count() == 1
    reactivation.resume_rest(math.inf)
    assert all(plan.row.enabled for plan in plans)

    time.advance(seconds=settings.SCHEDULE_CLAIM_SECONDS + 1)
    reactivation.resume_rest(math.inf)
    assert Tenant.objects.get(name="acme").reactivated_at is None
