"""Listing runs."""

import pytest

from schedules import operations
from tasks_app.lifecycle.work import Result
from tasks_app.models import Agent, RunStatus
from tasks_app.operations import conversations
from tests.support import engine

TARGET = {"agent": "helper", "prompt": "Hi"}


@pytest.fixture
def runs(time, owner, teammate):
    """Oldest first, a day apart."""
    Agent.objects.create(name="helper", model="tiny")
    made = {}
    for name, account, result in (
        ("failed", owner, RunStatus.FAILED),
        ("theirs", teammate, RunStatus.SUCCEEDED),
    ):
        schedule = operations.create_schedule(account, {"name": name, "cron": "@yearly", **TARGET})
        made[name] = operations.run_now(account, schedule.id)
        engine.finish(engine.start(), Result(result))
        time.advance(days=1)
    made["chat"] = conversations.begin_chat(owner, {"agent": "helper", "message": "Hi"})
    return made


@pytest.fixture
def listed(api, runs):
    def names(account, query=""):
        by_id = {str(run.pk): name for name, run in runs.items()}
        return [by_id[run["id"]] for run in api(account).get(f"/runs?{query}").json()["runs"]]

    return names


def test_each_filter_narrows_the_list(listed, runs, operator):
    assert listed(operator) == ["chat", "theirs", "failed"]
    assert listed(operator, "status=failed") == ["failed"]
    assert listed(operator, f"schedule={runs['theirs'].job_id}") == ["theirs"]
    assert listed(operator, "owner=owner") == ["chat", "failed"]
    assert listed(operator, "since=36h") == ["chat", "theirs"]
    assert listed(operator, f"since={runs['chat'].due_at:%Y-%m-%dT%H:%M:%SZ}") == ["chat"]
    assert listed(operator, "owner=owner&since=36h&status=queued&schedule=") == ["chat"]


def test_no_filter_shows_more_than_the_caller_may_see(listed, runs, owner, manager, outsider):
    assert listed(owner) == ["chat", "failed"]
    assert listed(manager, "owner=owner") == ["failed"]
    assert listed(owner, "owner=teammate") == listed(owner, "owner=nobody") == []
    assert listed(outsider, f"schedule={runs['theirs'].job_id}") == []


def test_the_next_page_keeps_the_filters(api, runs, operator):
    client = api(operator)
    first = client.get("/runs?owner=owner&limit=1").json()
    second = client.client.get(first["next"]).json()

    assert first["runs"] == [client.get(f"/runs/{runs['chat'].pk}").json()]
    assert ([run["id"] for run in second["runs"]], second["next"]) == ([str(runs["failed"].pk)], None)


@pytest.mark.parametrize("query", ["status=done", "schedule=daily", "since=yesterday", "owner=%00"])
def test_a_bad_filter_is_named(api, owner, query):
    assert list(api(owner).get(f"/runs?{query}").json()["errors"]) == [query.partition("=")[0]]
