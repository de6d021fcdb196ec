"""What each kind of target must supply, wherever that is written down."""

import pytest
from django.conf import settings
from django.utils.module_loading import import_string

from horus_server.console.admin.schedules.facts import facts
from tasks_app import lifecycle, operations
from tasks_app.leases import heartbeats
from tasks_app.models import Agent, Kind, Role, TaskKind
from tasks_app.targets.registry import QUEUES, TARGETS
from tests.support.engine import ready_runs
from tests.support.plans import Plan


@pytest.mark.parametrize("kind", Kind.values)
def test_every_kind_has_an_executor_a_capacity_and_a_kind_of_task(kind):
    assert callable(import_string(QUEUES[kind].executor).execute)
    assert settings.HORUS_CONCURRENCY[kind] > 0
    assert kind not in TARGETS or TaskKind(kind).label == Kind(kind).label


def test_a_schedules_page_shows_its_targets_summary(operator):
    agent = Agent.objects.create(name="helper", model="openai:tiny")
    brief = facts(Plan(operator, agent="helper", prompt="Report.", remember=2, max_cost_usd=1).row)
    call = facts(Plan(operator, handler_url="https://shop.example/?key=1", headers={"X-Key": "2"}).row)

    assert f'{agent.pk}/change/">helper</a>' in brief["Agent"]
    assert ">2 reports</a>" in brief["Remembers"]
    assert brief["May spend"] == "$1.00 a run"
    assert (call["Calls"], call["Headers"]) == ("POST https://shop.example/?***", "X-Key: ***")
    assert facts(Plan(operator, task="echo").row)["Handler"] == "echo"


def test_a_kind_without_an_agent_or_a_handler_can_read_its_owners_roles(operator, django_assert_num_queries):
    """`lost_right` is asked on the worker's event loop, where Django refuses a query."""
    operations.create_one_off(operator, {"handler_url": "https://shop.example/"})
    lease = heartbeats.register(Role.WORKER, Kind.values)

    (work,) = lifecycle.start(ready_runs(Kind.HTTP), Kind.HTTP, lease, bare=False)

    with django_assert_num_queries(0):
        assert work.job.owner.roles == frozenset()
