"""A worker that lacks what another has published leaves the run to it, for as long as that may come."""

import pytest

from horus.core import clock
from horus.core.ids import new_id
from tasks_app.model_calls.recall import recall_parked
from tasks_app.models import Kind, Publication, Run, Stage
from tasks_app.targets.agent.profiles import create_agent
from tasks_app.targets.handler import published

NEWER = {"handlers": {"new": [], "python": ["shop"]}, "tools": ["new_tool"], "schedules": []}
CASES = {
    "handler": ({"task": "new"}, "This worker has no handler named new"),
    "gate": ({"agent": "plain", "prompt": "Hi", "gate": "new"}, "This worker has no handler named new"),
    "tool": ({"agent": "handy", "prompt": "Hi"}, "This worker has no tool named new_tool"),
    "right": ({"task": "python"}, "may no longer use the handler python"),
}


@pytest.mark.parametrize("lacks", CASES)
def test_a_run_waits_at_no_cost_until_the_other_worker_is_long_gone(
    time, worker, api, operator, shop, settings, lacks
):
    target, error = CASES[lacks]
    published.publish(other := new_id(clock.now()), NEWER, Kind.values)
    create_agent({"name": "plain", "model": "tiny", "base_url": "http://127.0.0.1:1"})
    create_agent({"name": "handy", "model": "tiny", "base_url": "http://127.0.0.1:1", "tools": ["new_tool"]})
    assert (
        api(shop if lacks == "right" else operator).post("/tasks", target | {"max_attempts": 1}).status_code
        < 300
    )

    worker.drain()
    assert list(Run.objects.values_list("stage", "attempt", "started_at")) == [(Stage.PARKED, 1, None)]

    time.advance(seconds=301)
    settings.SCHEDULE_CLAIM_SECONDS = 300
    published.forget_stale()
    assert not Publication.objects.filter(pk=other).exists()
    recall_parked(clock.now())
    worker.drain()
    assert error in Run.objects.get().error


def test_a_worker_that_takes_other_queues_is_not_waited_for(worker, api, operator):
    published.publish(new_id(clock.now()), NEWER, [Kind.HTTP])
    api(operator).post("/tasks", {"task": "new", "max_attempts": 1})
    worker.drain()

    assert "This worker has no handler named new" in Run.objects.get().error


@pytest.mark.parametrize(
    ("gate", "tools", "is_left"),
    [
        ("new", ["divide"], False),
        ("count-runs", ["new_tool"], False),
        (None, ["divide", "new_tool"], False),
        ("horus.summary", ["new_tool", "fetch_url"], True),
    ],
)
def test_a_run_is_left_only_to_a_worker_that_has_all_it_needs(worker, api, operator, gate, tools, is_left):
    published.publish(new_id(clock.now()), NEWER, Kind.values)
    create_agent({"name": "handy", "model": "tiny", "base_url": "http://127.0.0.1:1", "tools": tools})
    api(operator).post("/tasks", {"agent": "handy", "prompt": "Hi", "gate": gate, "max_attempts": 1})
    worker.drain()

    run = Run.objects.get()
    assert run.stage == Stage.PARKED if is_left else "This worker has no" in run.error
