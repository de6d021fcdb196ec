import os
import re
import shlex
import sys

import pytest

from horus.accounts.operations import update_account
from schedules.models import Change, Schedule
from tasks_app.targets.agent.profiles import create_agent
from tasks_app.targets.agent.tools import toolbox
from tests.support import engine
from tests.support.servers import mcp_server
from tests.support.servers.model_server import Call, Say
from tests.support.web_pages import unmarked

MCP_COMMAND = shlex.join([sys.executable, mcp_server.__file__])


def results(assistant):
    return assistant.server.requests[-1].tool_results


def test_python_tools_get_typed_arguments_and_their_errors_reach_the_model(assistant, tmp_path):
    assistant.profile(tools=["append_line", "divide"])
    run = assistant.run(
        Call("append_line", {"path": str(tmp_path / "log"), "day": "2026-06-01"}),
        Call("divide", {"a": 1, "b": 4}),
        Call("divide", {"a": 1, "b": 0}),
        Call("divide", {"a": "one"}),
        Call("spin", {"path": "x"}),
        Say(),
    )

    assert run["status"] == "succeeded" and (tmp_path / "log").read_text() == "admin Monday\n"
    expected = ("2026-06-01", "0.25", "ZeroDivisionError", "valid integer", "no tool named spin")
    assert all(part in result for part, result in zip(expected, results(assistant), strict=True))
    offered = assistant.server.requests[0].body["tools"][0]["function"]
    assert offered["description"] == "Add a line to a file."
    assert list(offered["parameters"]["properties"]) == ["path", "day"]
    assert "appending" in [step["output"] for step in assistant.steps(run)]


def test_a_tool_that_spins_is_killed_at_the_time_limit(assistant, tmp_path):
    assistant.profile(tools=["spin"])
    assistant.edit(timeout_secs=2)
    run = assistant.run(Call("spin", {"path": str(tmp_path / "pid")}))
    assert run["error"] == "Timed out after 2 s."
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)

    follow_up = assistant.client.post(f"/conversations/{run['thread_id']}/messages", {"message": "Well?"})
    assistant.script(Say())
    assert assistant.outcome(follow_up.json())["status"] == "succeeded"
    assert "ended before this call had a result" in results(assistant)[0]


def test_a_question_pauses_the_run_and_its_limits_span_the_pause(assistant):
    assistant.profile(tools=["ask_human"], max_steps=2)
    run = assistant.run(Call("ask_human", {"question": "Which city?"}))
    assert (run["status"], run["question"], run["awaiting"]) == ("paused", "Which city?", "answer")

    run = assistant.answer(run, answer="Lagos")
    assert run["status"] == "paused" and results(assistant) == ["Lagos"]
    run = assistant.answer(run, answer="Lima")
    assert "2 model calls" in run["error"] and run["usage"]["input_tokens"] == 20


def test_a_denied_tool_never_runs_and_an_approved_one_runs_once(assistant, tmp_path):
    assistant.profile(tools=["append_line"], needs_approval=["append_line"])
    log = tmp_path / "log"
    call = Call("append_line", {"path": str(log), "day": "2026-06-01"})

    run = assistant.run(call, call, Say())
    assert run["awaiting"] == "approval" and str(log) in run["question"]
    run = assistant.answer(run, approve=False, reason="Not today.")
    assert run["status"] == "paused" and "Not today." in results(assistant)[0] and not log.exists()
    run = assistant.answer(run, approve=True)
    assert run["status"] == "succeeded" and log.read_text() == "admin Monday\n"


def test_an_approval_covers_one_call_of_several(assistant, tmp_path):
    assistant.profile(tools=["append_line", "divide"], needs_approval=["append_line"])
    log = tmp_path / "log"
    monday, friday = (("append_line", {"path": str(log), "day": day}) for day in ("2026-06-01", "2026-06-05"))

    run = assistant.run(Call("divide", {"a": 1, "b": 2}, also=[monday, friday]), Say())
    run = assistant.answer(run, approve=True)
    assert "2026-06-05" in run["question"] and log.read_text() == "admin Monday\n"
    assert assistant.answer(run, approve=False)["status"] == "succeeded"
    assert len(results(assistant)) == 3 and log.read_text() == "admin Monday\n"


def test_fetch_url_checks_the_address_and_each_redirect(assistant, receiver):
    receiver.script("/moved", (302, {"Location": "/page#top"}, ""))
    receiver.script("/page", (200, {}, "Hello"))
    receiver.script("/bounce", (302, {"Location": receiver.url("/hidden").replace("//", "//user:word@")}, ""))
    receiver.script("/loop", (302, {"Location": "/loop"}, ""))
    fetches = [Call("fetch_url", {"url": receiver.url(path)}) for path in ("/moved", "/bounce", "/loop")]

    assistant.profile(tools=["fetch_url"])
    assistant.run(fetches[0], Say())
    assert "neither public nor in an allowed network" in results(assistant)[0] and not receiver.requests

    assistant.profile(fetch_networks=["127.0.0.1/32"])
    assistant.run(*fetches, Say())
    page, bounced, looped = results(assistant)
    assert page == "Hello" and "credentials" in bounced and "5 redirects" in looped
    assert not receiver.at("/hidden")


def test_fetch_url_reads_a_page_in_its_declared_charset(assistant, receiver):
    pages = [
        ("text/html; charset=Shift_JIS", "日本語", "shift_jis"),
        ("text/html", '<meta charset="Shift_JIS">日本語', "shift_jis"),
        ("text/plain", "日本語", "utf-16"),
        ("text/plain; charset=unheard-of", "日本語", "utf-8"),
        ("application/json", '"日本語"', "utf-8"),
    ]
    receiver.script("/", *((200, {"Content-Type": kind}, text.encode(codec)) for kind, text, codec in pages))
    assistant.profile(tools=["fetch_url"], fetch_networks=["127.0.0.1/32"])
    assistant.run(*[Call("fetch_url", {"url": receiver.url("/")})] * len(pages), Say())
    assert [unmarked(result) for result in results(assistant)] == ["日本語"] * 4 + ['"日本語"']


def test_an_mcp_server_over_stdio_serves_one_run(assistant):
    assistant.profile(mcp_servers=[{"command": MCP_COMMAND, "prefix": "shop"}])
    run = assistant.run(Call("shop_stock", {"item": "tea"}), Call("shop_broken"), Call("shop_whoami"), Say())

    stock, broken, who = results(assistant)
    assert (run["status"], stock) == ("succeeded", "12 of tea") and "broken" in broken
    assert who.startswith("nobody") and "database: None" in who
    with pytest.raises(ProcessLookupError):
        os.kill(int(who.split()[-1]), 0)


def test_mcp_names_that_providers_refuse_are_mapped_and_approval_holds_by_either(assistant):
    def call(own):
        def reply(request):
            offered = {tool["function"]["description"]: tool["function"] for tool in request.body["tools"]}
            return Call(offered[own]["name"])

        return reply

    own = ["files_write", f"{mcp_server.LONG_NAME}1", f"{mcp_server.LONG_NAME}2", "files.read", "files.write"]
    assistant.profile(mcp_servers=[{"command": MCP_COMMAND}], needs_approval=["files_read", "files.write"])
    run = assistant.run(*map(call, own), Say())
    assert "call files_read with" in run["question"]
    run = assistant.answer(run, approve=True)
    assert "call files_write_" in run["question"]

    assert assistant.answer(run, approve=True)["status"] == "succeeded"
    assert results(assistant) == [f"I am {name}" for name in own]
    assert all(re.fullmatch(r"[\w-]{1,64}", name) for name in assistant.server.requests[0].tools)


def test_every_kind_of_mcp_content_reaches_the_model(assistant):
    def resource(**contents):
        return {"content": [{"type": "resource", "resource": {"uri": "file:///a", **contents}}]}

    def both(text):
        return {"content": [{"type": "text", "text": text}], "structuredContent": {"tea": 12}}

    link = {"type": "resource_link", "uri": "file:///a", "name": "Notes"}
    cases = [
        (resource(text="Tea"), "[resource file:///a]\nTea"),
        (resource(blob="VGVh"), "[resource file:///a]\nTea"),
        (resource(blob="/9j/"), "[resource file:///a is not text, and is not shown]"),
        ({"content": [link]}, '[resource link: {"name": "Notes", "uri": "file:///a"}]'),
        ({"content": [], "structuredContent": {"tea": 12}}, '{"tea":12}'),
        (both("One item."), 'One item.\n{"tea": 12}'),
        (both('{"tea": 12}'), '{"tea": 12}'),
    ]
    assistant.profile(mcp_servers=[{"command": MCP_COMMAND}])
    assistant.run(*(Call("echo", {"result": result}) for result, _ in cases), Say())
    assert results(assistant) == [shown for _, shown in cases]


def test_only_tools_that_say_so_are_repeatable(assistant, monkeypatch):
    opened, build = [], toolbox.Toolbox
    monkeypatch.setattr(toolbox, "Toolbox", lambda *given: opened.append(build(*given)) or opened[0])
    tools = ["ask_human", "fetch_url", "append_line", "divide"]
    assistant.profile(tools=tools, mcp_servers=[{"command": MCP_COMMAND}])
    assistant.edit(output_schema={"type": "object"})
    assistant.run(Say("{}"))

    repeatable = {
        re.sub("_[0-9a-f]{8}$", "*", name) for name, tool in opened[0].tools.items() if tool.repeatable
    }
    endings = {"nothing_to_report", "report_failure", "final_result"}
    assert repeatable == {"ask_human", "fetch_url", "divide", "files_read", "files_write*", *endings}


def test_a_marked_stdio_server_gets_the_owners_token_and_nothing_keeps_it(assistant, api, host, capfd):
    assistant.profile(mcp_servers=[{"command": MCP_COMMAND, "owner_credentials": True}])
    assistant.client = host.sign_in(api)
    assistant.id = assistant.add_schedule("mine")
    run = assistant.run(Call("whoami"), Say())

    token = list(host.tokens)[-1]
    assert token[::-1] in results(assistant)[0]
    assert token not in str(
        [results(assistant), assistant.steps(run), assistant.transcript(run), capfd.readouterr()]
    )


def test_an_mcp_server_that_cannot_start_fails_the_run_before_any_call(assistant, tmp_path):
    assistant.profile(mcp_servers=[{"command": str(tmp_path / "missing")}])
    assert "missing cannot be used" in assistant.run()["error"]
    assert not assistant.server.requests


def test_a_chat_makes_a_schedule_that_fires_as_that_person(time, assistant, api, owner, schedule_tools):
    assistant.profile(tools=["schedule_create"])
    assistant.client.delete(f"/schedules/{assistant.id}")
    assistant.client = api(owner)
    create = Call(
        "schedule_create", {"name": "inbox", "cron": "0 8 * * *", "prompt": "Every Friday, sum up."}
    )
    assistant.script(create, Say("Set."), create, Say("Summed up."))
    assistant.outcome(
        assistant.client.post("/conversations", {"agent": "helper", "message": "Daily!"}).json()
    )
    assistant.id = Schedule.objects.get().id
    assert Change.objects.values_list("actor", "way").order_by("pk").last() == ("owner", "tool")

    def fire():
        time.advance(days=1)
        engine.tick()
        assistant.worker.drain()
        return assistant.client.get(f"/schedules/{assistant.id}/runs").json()["runs"]

    assert [run["output"] for run in fire()] == ["Summed up."]
    assert results(assistant)[0].startswith("Not done: ") and Schedule.objects.get().job.owner == owner

    update_account(owner, {"roles": []})
    assert len(fire()) == 1 and "no role" in Schedule.objects.get().suspended_reason
    update_account(owner, {"roles": ["member"]})
    assert assistant.edit(enabled=True)["suspended_reason"] is None
    assert [run["status"] for run in fire()] == ["succeeded"] * 2


@pytest.mark.parametrize("target", [{"agent": "other"}, {"task": "echo"}])
def test_an_approval_does_not_carry_over_to_another_target(assistant, tmp_path, target):
    profile = {"tools": ["append_line"], "needs_approval": ["*"]}
    assistant.profile(**profile)
    create_agent({"name": "other", "model": "tiny", "base_url": assistant.server.openai_url, **profile})
    paused = assistant.run(Call("append_line", {"path": str(tmp_path / "done"), "day": "2030-01-01"}), Say())
    assistant.edit(**target)

    assert assistant.answer(paused, approve=True)["status"] == "cancelled"
    assert not (tmp_path / "done").exists()
    assert assistant.edit()["enabled"]


def test_masking_changes_neither_an_approved_call_nor_a_conversations_structure(assistant, monkeypatch):
    monkeypatch.setenv("ODD_KEY", "response")
    assistant.profile(api_key_env="ODD_KEY", tools=["ask_human", "spin"], needs_approval=["spin"])
    paused = assistant.run(Call("ask_human", {"question": "Which?"}), Say("A response."))
    assert assistant.answer(paused, answer="This.")["output"] == "A ***."

    assert "repeat a credential" in assistant.run(Call("spin", {"path": "response"}))["error"]
