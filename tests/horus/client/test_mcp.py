"""`horus mcp`, driven by the MCP SDK's own client."""

import asyncio
import json

import jsonschema
import mcp
import pytest

from horus.client import Client
from horus_server.mcp.server import build
from tasks_app.lifecycle.work import Result
from tasks_app.models import Awaiting, Run, RunStatus
from tests.cli.conftest import horus_without_database  # noqa: F401
from tests.support import engine
from tests.support.deployment import Deployment

pytestmark = pytest.mark.slow


async def result_of(session, tool, **arguments):
    reply = await session.call_tool(tool, arguments)
    assert not reply.is_error, reply.content
    assert json.loads(reply.content[0].text) == reply.structured_content
    return reply.structured_content


class Assistant:
    """Talks to the server in this process."""

    def __init__(self, horus):
        self._server = build(horus)

    def within(self, act):
        async def connected():
            async with mcp.Client(self._server) as session:
                return await act(session)

        return asyncio.run(connected())

    def __call__(self, tool, **arguments):
        return self.within(lambda session: result_of(session, tool, **arguments))

    def refused(self, tool, **arguments):
        reply = self.within(lambda session: session.call_tool(tool, arguments))
        assert reply.is_error
        return reply.content[0].text


@pytest.fixture
def assistant(transactional_db, connect, owner):
    return Assistant(connect(owner))


def test_a_real_client_creates_and_runs_a_schedule_over_stdio(embedded, tmp_path):
    embedded.serve()
    (tmp_path / "laptop").mkdir()
    laptop = Deployment(tmp_path / "laptop", HORUS_API_KEY=embedded.key)
    command = mcp.StdioServerParameters(
        command=str(laptop.bin / "horus"), args=["mcp", "--url", embedded.url], env=laptop.env
    )

    async def converse():
        async with mcp.Client(command) as session:
            await result_of(
                session, "create_schedule", name="hi", cron="@yearly", task="echo", payload="Καλή"
            )
            run = await result_of(session, "run_schedule", schedule="hi", wait_secs=50)
            return run, await result_of(session, "get_trace", trace_id=run["trace_id"])

    run, trace = asyncio.run(converse())
    assert (run["status"], run["output"]) == ("succeeded", "Καλή")
    assert "echoing" in json.dumps(trace["steps"])
    assert embedded.api("GET", f"/schedules/{run['schedule_id']}")["name"] == "hi"
    assert list(laptop.folder.iterdir()) == []


def test_each_tool_is_described_and_says_whether_it_writes(assistant):
    tools = assistant.within(lambda session: session.list_tools()).tools
    for tool in tools:
        jsonschema.Draft202012Validator.check_schema(tool.input_schema)
        assert tool.description
    writers = {tool.name for tool in tools if not tool.annotations.read_only_hint}
    assert writers == {"create_schedule", "update_schedule", "delete_schedule", "run_schedule"}


def test_schedules_are_previewed_changed_listed_and_deleted(assistant, time):
    preview = assistant("preview_schedule", cron="0 8 * * *", timezone="Asia/Tokyo", count=1)
    assert preview["upcoming"] == ["2026-06-01T23:00:00Z"]
    made = assistant("create_schedule", name="Brief", cron="@daily", task="echo", payload='{"as": "text"}')
    assistant("create_schedule", name="other", cron="@daily", task="echo", metadata={"user": "42"})
    assert [one["name"] for one in assistant("list_schedules", metadata={"user": "42"})["schedules"]] == [
        "other"
    ]

    assistant("update_schedule", schedule="Brief", name="Briefing", enabled=False)
    shown = assistant("get_schedule", schedule=made["id"])
    assert (shown["name"], shown["enabled"], shown["payload"]) == ("Briefing", False, '{"as": "text"}')
    assert [one["id"] for one in assistant("list_schedules", containing="brief")["schedules"]] == [made["id"]]
    assert [assistant("list_schedules", limit=limit)["more"] for limit in (1, 2)] == [True, False]
    assert assistant("delete_schedule", schedule="Briefing") == {"deleted": "Briefing"}
    assert assistant("list_schedules", containing="brief")["schedules"] == []


def test_the_assistant_is_not_shown_a_commands_env(transactional_db, connect, operator, settings):
    settings.HORUS_SHELL_HANDLER = True
    horus = connect(operator)
    horus.schedules.create("job", "@daily", task="horus.shell", payload={"env": {"TOKEN": "hunter2"}})

    assert Assistant(horus)("get_schedule", schedule="job")["payload"] == {"env": {"TOKEN": "***"}}


def test_a_run_that_outlasts_the_wait_is_read_later(assistant, worker):
    assistant("create_schedule", name="long", cron="@daily", task="echo", payload="x" * 2000)
    run = assistant("run_schedule", schedule="long", wait_secs=0)
    assert run["status"] == "queued"
    worker.drain()
    assert assistant("get_run", run_id=run["id"])["output"] == "x" * 2000
    assert "1,500 more characters" in assistant("list_runs", schedule="long")["runs"][0]["output"]


def test_a_paused_run_shows_its_questions_id(assistant):
    assistant("create_schedule", name="asks", cron="@daily", task="echo")
    run = assistant("run_schedule", schedule="asks", wait_secs=0)
    engine.work(Result(RunStatus.PAUSED, question="Which?", awaiting=Awaiting.ANSWER))
    assert assistant("get_run", run_id=run["id"])["question_id"] == str(Run.objects.get().question_id)


def test_the_apis_rules_hold_and_refusals_name_their_cause(assistant, connect, operator):
    theirs = connect(operator).schedules.create("theirs", "@daily", task="echo")
    new = {"name": "x", "cron": "@daily", "task": "echo"}
    assert "no schedule" in assistant.refused("delete_schedule", schedule=str(theirs.id))
    assert "may not use the handler" in assistant.refused("create_schedule", **new | {"task": "python"})
    assert assistant.refused("create_schedule", **new | {"cron": "61 * * * *"}).startswith("cron: ")
    assert assistant.refused("create_schedule", **new, timezon="Asia/Tokyo").startswith("timezon: ")
    assert assistant.refused("get_run", run_id="../schedules").startswith("run_id: ")
    assert assistant.refused("make_tea") == "There is no tool make_tea."
    assert assistant("list_schedules") == {"schedules": [], "more": False}
    assert assistant("list_agents") == {"agents": [], "more": False}


def test_secrets_are_hidden_from_the_assistant_and_survive_being_sent_back(transactional_db, horus):
    url, report = "https://shop.example/cron?token=hunter2", "https://shop.example/report?token=hunter2"
    made = horus.schedules.create(
        "sync", "@daily", handler_url=url, headers={"X-Key": "hunter2"}, alert_to=[report]
    )
    shown = Assistant(horus)("get_schedule", schedule="sync")
    assert "hunter2" not in json.dumps(shown)
    unchanged = {name: shown[name] for name in ("handler_url", "headers", "alert_to")}
    Assistant(horus)("update_schedule", schedule="sync", **unchanged)
    stored = horus.schedules.get(made.id)
    assert (stored.handler_url, stored.alert_to) == (url, made.alert_to)


def test_a_server_that_is_away_is_a_tools_error(receiver):
    receiver.script("/api/schedules", 502)
    with Client(receiver.url(""), "key") as horus:
        assert "answered 502" in Assistant(horus).refused("list_schedules")


def test_the_command_needs_a_key_and_an_address(horus_without_database):  # noqa: F811
    assert "HORUS_API_KEY" in horus_without_database.refused("mcp")
    assert "The address must be" in horus_without_database.refused("mcp", "--key", "k", "--url", "nowhere")


def test_a_warning_about_an_expression_reaches_the_client_and_the_assistant(assistant, horus):
    cron = "0 0 9 ? * 2-6"
    (warning,) = horus.schedules.preview(cron).warnings

    assert "MON-FRI" in warning
    assert horus.entries.register([{"name": "a", "cron": cron, "task": "echo"}]) == [f"a: {warning}"]
    assert assistant("preview_schedule", cron=cron)["warnings"] == [warning]
    assert assistant("create_schedule", name="b", cron=cron, task="echo")["warnings"] == [warning]
