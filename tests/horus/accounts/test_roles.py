"""What a role grants is checked as each run starts."""

from django.db import connection
from django.test.utils import CaptureQueriesContext

from horus import Identity
from horus.accounts import rights, roles
from horus.accounts.operations import create_account
from schedules.models import Schedule
from tasks_app.models import Agent
from tests.support import engine
from tests.support.plans import Plan

TARGET = {"agent": "helper", "prompt": "Hi"}


def test_a_run_follows_the_role_as_it_is_now(time, worker):
    role = roles.create_role({"name": "analyst", "can_schedule": True})
    plan = Plan(create_account({"name": "owner", "roles": ["analyst"]}), cron="@hourly")
    for _ in range(2):
        time.advance(hours=1)
        engine.tick()
        worker.drain()
        roles.update_role(role, {"can_schedule": False})
    assert plan.history == ["13:00 completed", "14:00-14:00 1 suspended"]


def test_a_role_that_the_host_gives_only_at_the_fire_counts(time, worker, host, api, model_server):
    Agent.objects.create(name="helper", model="tiny", base_url=model_server.openai_url)
    roles.create_role({"name": "analyst", "can_schedule": True})
    host.sign_in(api).post("/schedules", {"name": "job", "cron": "@hourly", **TARGET})
    host.people["reader"] = Identity("reader", roles=["analyst"])
    time.advance(hours=1)
    engine.tick()
    worker.drain()
    assert Schedule.objects.get().last_success_at == time.now


def test_rights_cost_a_batch_the_same_however_many_people_it_has(time):
    Agent.objects.create(name="helper", model="tiny")
    roles.create_role({"name": "analyst", "can_schedule": True})

    def statements(size):
        for number in range(size):
            person = create_account({"name": f"{size}-{number}", "roles": ["analyst"]})
            Plan(person, cron="@daily", **TARGET).run_now()
        with CaptureQueriesContext(connection) as made:
            assert [rights.can_schedule(work.job.owner) for work in engine.start()] == [True] * size
        return len(made)

    assert statements(1) == statements(8)
