import pytest
from aiohttp import web

from tasks_app.models import Run, Task
from tests.support import engine
from tests.support.servers.model_server import Say


@pytest.mark.parametrize(("size", "status"), [(9000, "succeeded"), (65_000, "succeeded"), (70_000, "failed")])
def test_a_reply_may_have_a_large_header(tasks, worker, receiver, size, status):
    async def reply(incoming):
        return web.Response(headers={"Content-Security-Policy": "x" * size})

    receiver.script("/hook", reply)
    tasks.add(handler_url=receiver.url(), max_attempts=1)
    worker.drain()
    run = Run.objects.get()
    assert run.status == status
    assert run.error is None or "headers are too large" in run.error


@pytest.mark.parametrize("attempts", [3, None])
def test_a_callback_is_not_retried_after_410(tasks, worker, receiver, attempts):
    receiver.script("/hook", 410, 200)
    tasks.add(handler_url=receiver.url(), max_attempts=attempts, retry_delay_secs=0)
    worker.drain()
    assert (Task.objects.get().status, len(receiver.requests)) == ("error", 1)


def test_a_delivery_is_not_retried_after_410(assistant, receiver):
    assistant.edit(deliver_to=[receiver.url()], retry_delay_secs=0)
    receiver.script("/hook", 410, 200)
    assistant.run(Say("Prices fell."))
    assert (Task.objects.get(kind="delivery").status, len(receiver.requests)) == ("error", 1)


def test_an_entry_is_retried_after_410(tasks, worker, receiver, time):
    receiver.script("/hook", 410, 200)
    tasks.client.post("/entries", {"name": "sync", "cron": "0 * * * *", "handler_url": receiver.url()})
    for delta in ({"hours": 1}, {"minutes": 1}):
        time.advance(**delta)
        engine.tick()
        worker.drain()
    assert (Task.objects.get().status, len(receiver.requests)) == ("completed", 2)
