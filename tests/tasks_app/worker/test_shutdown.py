"""A shutdown whose grace has run out costs an attempt only to the runs that have begun their work."""

import asyncio

from tasks_app.models import Run, Step
from tasks_app.operations import cancel_task, create_one_off
from tasks_app.targets.handler import launcher
from tasks_app.targets.handler.reported_usage import ReportedUsage
from tests.support.servers.receiver import HANG
from tests.support.waiting import wait_for


def idle_runs(worker):
    return sum(execution.is_idle for execution in list(worker.runner._executions.values()))


def runs():
    return sorted(Run.objects.values_list("status", "attempt"))


def test_callbacks_that_wait_for_their_host_are_queued_again(
    worker, operator, receiver, settings, monkeypatch
):
    settings.HORUS_HOST_CONCURRENCY = 2
    monkeypatch.setattr("tasks_app.targets.callback.host_limits.MAX_WAIT_SECONDS", 60)
    receiver.script("/hook", HANG)
    for _ in range(5):
        create_one_off(operator, {"handler_url": receiver.url(), "max_attempts": 1})
    worker.begin()
    wait_for(lambda: (len(receiver.requests), idle_runs(worker)) == (2, 3))

    worker.close()

    assert runs() == [("interrupted", 1)] * 2 + [("queued", 1)] * 3
    assert len(receiver.requests) == 2


def test_a_handler_that_waits_for_its_process_is_queued_again(worker, operator, monkeypatch):
    monkeypatch.setattr(launcher, "take_alive", lambda _: asyncio.Event().wait())
    create_one_off(operator, {"task": "echo", "max_attempts": 1})
    worker.begin()
    wait_for(lambda: idle_runs(worker))

    worker.close()

    assert (runs(), Step.objects.count()) == ([("queued", 1)], 0)


def test_a_handler_that_is_cancelled_while_it_waits_says_so_in_its_trace(worker, operator, monkeypatch):
    monkeypatch.setattr(launcher, "take_alive", lambda _: asyncio.Event().wait())
    create_one_off(operator, {"task": "echo"})
    worker.begin()
    wait_for(lambda: idle_runs(worker))

    cancel_task(operator, Run.objects.get().task_id)
    worker.wait()

    assert runs() == [("cancelled", 1)]
    assert list(Step.objects.values_list("type", "error")) == [("handler", "Stopped before it returned.")]


def test_a_handler_that_waits_after_its_work_has_spent_its_attempt(worker, operator, monkeypatch):
    waiting = []

    async def slow_pricing(usage):
        with usage._execution.not_working():
            waiting.append(usage)
            await asyncio.Event().wait()

    monkeypatch.setattr(ReportedUsage, "recorded", slow_pricing)
    create_one_off(operator, {"task": "echo", "max_attempts": 1})
    worker.begin()
    wait_for(lambda: waiting)

    worker.close()

    assert runs() == [("interrupted", 1)]
