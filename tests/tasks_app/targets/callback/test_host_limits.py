import asyncio
import socket
from types import SimpleNamespace
from uuid import UUID

import pytest
from django.db.models import F

from horus.core import clock
from tasks_app.lifecycle import caps
from tasks_app.models import Run
from tasks_app.targets.callback.host_limits import HostLimits
from tests.support.servers.receiver import HANG, Receiver
from tests.support.waiting import wait_for


@pytest.fixture(autouse=True)
def two_places(settings, monkeypatch):
    settings.HORUS_HOST_CONCURRENCY = 2
    monkeypatch.setattr("tasks_app.targets.callback.host_limits.MAX_WAIT_SECONDS", 0.1)


def test_a_full_host_puts_runs_off_without_an_attempt_and_holds_up_no_other(tasks, worker, receiver):
    with Receiver() as stuck:
        stuck.script("/hook", HANG)
        ids = [tasks.add(handler_url=stuck.url()) for _ in range(5)]
        others = [tasks.add(handler_url=receiver.url()) for _ in range(2)]
        worker.begin()

        wait_for(lambda: Run.objects.filter(stage="capped", attempt=1, started_at=None).count() == 2)
        wait_for(lambda: all(tasks.run(task)["status"] == "succeeded" for task in others))
        assert len(stuck.wait_for(2)) == 2
        caps.release(clock.now() + caps.SITTING_OUT)
        assert Run.objects.filter(stage="ready", due_at=F("task__created_at")).count() == 2
        assert [(task["status"], task["trace_id"]) for task in map(tasks.task, ids[3:])] == [
            ("pending", None)
        ] * 2


def test_owners_take_turns_and_each_ones_oldest_run_goes_first():
    async def served(*runs):
        hosts, order = HostLimits(), []

        async def call(owner, age):
            assert await hosts.enter(
                "host", SimpleNamespace(run_id=UUID(int=age), job=SimpleNamespace(owner_id=owner))
            )
            order.append((owner, age))
            await asyncio.sleep(0)
            hosts.leave("host")

        await asyncio.gather(*(call(*run) for run in runs))
        return order[2:]

    assert asyncio.run(served((1, 8), (1, 9), (1, 7), (1, 5), (1, 6), (2, 10))) == [
        (1, 5),
        (2, 10),
        (1, 6),
        (1, 7),
    ]


def test_a_tls_host_gains_places_only_while_requests_wait_and_up_to_the_limit(settings, monkeypatch):
    settings.HORUS_HOST_CONCURRENCY = 20
    monkeypatch.setattr("tasks_app.targets.callback.host_limits.MAX_WAIT_SECONDS", 3600)

    async def run():
        hosts, inside, full = HostLimits(), [], asyncio.Event()

        async def hang(age):
            work = SimpleNamespace(run_id=UUID(int=age), job=SimpleNamespace(owner_id=1))
            assert await hosts.enter("host", work, is_tls=True)
            inside.append(age)
            if len(inside) == 20:
                full.set()

        calls = [asyncio.create_task(hang(age)) for age in range(21)]
        await asyncio.sleep(0)
        assert inside == [0]
        await asyncio.wait_for(full.wait(), 30)
        assert inside == list(range(20))
        hosts.leave("host")
        await asyncio.wait_for(asyncio.gather(*calls), 30)

    asyncio.run(run())


def test_a_tls_host_that_finishes_no_handshake_gets_one_connection_and_its_runs_are_put_off(
    tasks, worker, settings, monkeypatch
):
    settings.HORUS_HOST_CONCURRENCY = 20
    monkeypatch.setattr("tasks_app.targets.callback.host_limits.GROWING_WAIT_SECONDS", 0.2)
    monkeypatch.setattr("tasks_app.targets.callback.host_limits.HANDSHAKE_SECONDS", 3600)
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        for _ in range(6):
            tasks.add(handler_url=f"https://127.0.0.1:{deaf.getsockname()[1]}/")
        worker.begin()

        # One is connecting, and the oldest of the others keeps its turn.
        wait_for(lambda: Run.objects.filter(stage="capped", attempt=1).count() == 4)
        deaf.setblocking(False)
        with deaf.accept()[0], pytest.raises(BlockingIOError):
            deaf.accept()


def test_a_handshake_that_hangs_holds_up_no_other_request_for_long(settings, monkeypatch):
    monkeypatch.setattr("tasks_app.targets.callback.host_limits.HANDSHAKE_SECONDS", 0.05)

    async def run():
        hosts = HostLimits(lambda host: 1)
        work = SimpleNamespace(run_id=UUID(int=1), job=SimpleNamespace(owner_id=1))
        return [await asyncio.wait_for(hosts.enter("host", work, is_tls=True), 30) for _ in range(2)]

    assert asyncio.run(run()) == [True, True]
