import asyncio
import threading
from contextlib import closing

from aiohttp import web

from tasks_app.execution.places import Places
from tasks_app.models import Agent, Run
from tasks_app.operations.conversations import begin_chat
from tests.support import engine
from tests.support.servers.model_server import Call, Say
from tests.support.waiting import wait_for


def test_owners_take_turns_and_a_stopped_waiter_loses_no_place():
    async def scenario():
        places, order = Places(2), []

        async def work(owner):
            async with places.hold(owner):
                order.append(owner)
                await asyncio.sleep(0)
                await asyncio.sleep(0)

        async with places.hold(1), places.hold(1):
            tasks = [asyncio.create_task(work(owner)) for owner in (4, 5, 1, 1, 1, 1, 2, 2, 3)]
            await asyncio.sleep(0)
            tasks[0].cancel()
        # This one has been handed its place, and has not yet woken.
        tasks[1].cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        async with asyncio.timeout(5), places.hold(9), places.hold(9):
            return order

    assert asyncio.run(scenario()) == [1, 2, 3, 1, 2, 1, 1]


def test_a_tool_does_not_wait_behind_another_owners_backlog(
    transactional_db, settings, shop, owner, model_server, receiver, monkeypatch
):
    settings.HORUS_CONCURRENCY = {**settings.HORUS_CONCURRENCY, "task": 1}
    asked, all_are_waiting, hold = [], threading.Event(), Places.hold
    monkeypatch.setattr(Places, "hold", lambda places, id: asked.append(id) or hold(places, id))

    async def slowly(request):
        await asyncio.to_thread(all_are_waiting.wait, 60)
        return web.Response()

    def ask(account, times):
        call = Call("pay", {"url": receiver.url(f"/{account.name}")})
        model_server.script(account.name, lambda request: Say() if request.tool_results else call)
        model = {"model": account.name, "base_url": model_server.openai_url}
        Agent.objects.create(name=account.name, tools=["pay"], **model)
        for _ in range(times):
            begin_chat(account, {"agent": account.name, "message": "Pay."})
        worker.begin()
        wait_for(lambda: asked.count(account.pk) == times, 60)

    receiver.script("/shop", slowly)
    with closing(engine.Worker(settings.HORUS_CONCURRENCY)) as worker:
        ask(shop, 6)
        ask(owner, 1)
        all_are_waiting.set()
        worker.wait()
    assert [request.path for request in receiver.requests] == ["/shop"] * 2 + ["/owner"] + ["/shop"] * 4
    assert set(Run.objects.values_list("status", flat=True)) == {"succeeded"}
