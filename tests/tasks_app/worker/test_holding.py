"""A message may bring more runs than a worker has places. Those wait unstarted, and not for long."""

import threading
from contextlib import closing

import pytest

from horus.core import clock
from tasks_app import lifecycle
from tasks_app.execution import database
from tasks_app.lifecycle import staging
from tasks_app.models import Kind, Run, Stage, Step
from tasks_app.operations import create_one_off
from tasks_app.worker import runner
from tests.support import engine
from tests.support.waiting import wait_for


@pytest.fixture
def two_places(transactional_db):
    with closing(engine.Worker({Kind.TASK: 2})) as worker:
        yield worker


def send_together(worker, operator, *tasks):
    runs = [create_one_off(operator, task).runs.get().pk for task in tasks]
    staging.take_ready(Kind.TASK, len(runs), 0, clock.now())
    worker.hand_over(Kind.TASK, runs)
    return Run.objects.order_by("pk")


def slow(path):
    return {"task": "wait-for-file", "payload": str(path)}


def test_a_slow_handler_holds_up_none_that_came_with_it(two_places, operator, tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "HOLD_SECONDS", 3600)
    runs = send_together(two_places, operator, slow(tmp_path / "go"), *[{"task": "echo"}] * 30)

    wait_for(lambda: runs.filter(status="succeeded").count() == 30)

    assert runs.first().status == "running"
    assert Step.objects.filter(type="handler").count() == 30
    (tmp_path / "go").touch()
    two_places.wait()


def test_runs_that_get_no_place_soon_are_given_back_at_no_cost(two_places, operator, tmp_path):
    runs = send_together(two_places, operator, *[slow(tmp_path / "go")] * 2, *[{"task": "echo"}] * 3)

    wait_for(lambda: runs.filter(stage=Stage.READY).count() == 3)
    assert list(runs.filter(stage=Stage.READY).values_list("attempt", "started_at")) == [(1, None)] * 3

    (tmp_path / "go").touch()
    two_places.drain()
    assert list(runs.values_list("status", "attempt")) == [("succeeded", 1)] * 5


def test_a_worker_takes_no_more_messages_while_the_database_keeps_its_start_waiting(
    two_places, operator, monkeypatch
):
    lane, answers, start = two_places.runner.lanes[Kind.TASK], threading.Event(), lifecycle.start
    monkeypatch.setattr(database, "STALLED_SECONDS", 0.01)
    monkeypatch.setattr(
        lifecycle, "start", lambda *given, **named: answers.wait(30) and start(*given, **named)
    )
    runs = send_together(two_places, operator, {"task": "echo"})

    wait_for(lambda: not lane.wait_for_room(0))
    assert lane.room == 1

    answers.set()
    two_places.wait()
    assert (runs.get().status, lane.wait_for_room(0)) == ("succeeded", True)
