import asyncio
from importlib import import_module

from aiohttp import web
from django.apps import apps
from django.db import connection

from tasks_app.models import Agent, Run, Task, Usage
from tasks_app.targets.agent.profiles import create_agent
from tasks_app.targets.delivery.channels import create_channel, update_channel
from tests.horus_server.console.rows import usage_rows
from tests.support.servers.model_server import Call, Say


def calls_by_agent(assistant):
    return {
        group["agent"]: group["calls"] for group in assistant.client.get("/usage?by=agent").json()["usage"]
    }


def test_schedules_and_waiting_deliveries_follow_a_channel(time, assistant, receiver):
    channel = create_channel({"name": "équipe", "url": f"json://127.0.0.1:{receiver.port}/channel"})
    create_channel({"name": "équipe-2", "url": f"json://127.0.0.1:{receiver.port}/other"})
    assistant.edit(deliver_to=["équipe"])
    watched = assistant.add_schedule("watched", alert_to=["équipe-2", "équipe"])
    receiver.script("/channel", 500, 200)
    assistant.run(Say("Prices fell."))

    update_channel(channel, {"name": "team"})

    assert assistant.client.get(f"/schedules/{assistant.id}").json()["deliver_to"] == ["team"]
    assert assistant.client.get(f"/schedules/{watched}").json()["alert_to"] == ["équipe-2", "team"]
    time.advance(minutes=1)
    assistant.worker.drain()
    delivery = Task.objects.get(kind="delivery")
    assert (delivery.status, delivery.job.description) == ("completed", "To team")


def test_a_channels_rename_changes_the_etags_of_the_schedules_that_name_it(assistant):
    channel = create_channel({"name": "chat", "url": "json://127.0.0.1:9"})
    assistant.edit(deliver_to=["chat"])
    ids = assistant.id, assistant.add_schedule("watched", alert_to=["chat"]), assistant.add_schedule("apart")
    etags = {id: assistant.client.get(f"/schedules/{id}")["ETag"] for id in ids}

    update_channel(channel, {"name": "team"})

    changed = [assistant.client.get(f"/schedules/{id}")["ETag"] != etag for id, etag in etags.items()]
    assert changed == [True, True, False]


def test_usage_follows_an_agent_even_from_a_run_at_work(assistant, receiver):
    assistant.run(Say("One."))

    async def rename(incoming):
        await asyncio.to_thread(lambda: (assistant.profile(name="analyst"), connection.close()))
        return web.Response(text="Renamed.")

    receiver.script("/hook", rename)
    assistant.profile(tools=["fetch_url"], fetch_networks=["127.0.0.1"])
    assistant.run(Call("fetch_url", {"url": receiver.url()}), Say("Two."))
    assert calls_by_agent(assistant) == {"analyst": 3}


def test_an_upgrade_joins_the_usage_of_an_agent_that_was_renamed_before(assistant):
    pruned = assistant.run(Say("One."))
    assistant.run(Say("Two."))
    Run.objects.filter(pk=pruned["id"]).delete()
    Agent.objects.update(name="analyst")
    deleted = create_agent({"name": "gone", "model": "tiny", "base_url": assistant.server.openai_url})
    assistant.edit(agent="gone")
    assistant.run(Say("Three."))
    assistant.edit(agent="analyst")
    deleted.delete()

    import_module("tasks_app.migrations.0003_usage_of_renamed_agents").rename_usage(apps, None)
    assert calls_by_agent(assistant) == {"analyst": 2, "gone": 1}


def test_the_console_ranks_a_renamed_schedule_once(assistant, operator):
    assistant.run(Say("One."))
    assistant.edit(name="digest")
    assistant.run(Say("Two."))
    assistant.id = assistant.add_schedule("brief")
    assistant.run(Say("Three."))
    Usage.objects.update(cost_usd=1)
    assert usage_rows("schedule") == [("digest admin", 2), ("brief admin", 1)]
