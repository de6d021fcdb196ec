"""The model is told that a call's outcome is unknown when the tool may have acted, and only then."""

import os
import shlex
import signal
import sys

import pytest

from tests.support import engine
from tests.support.servers.model_server import Call, Say
from tests.support.servers.receiver import HANG
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

DYING_MCP_SERVER = """
import os
from mcp.server.mcpserver import MCPServer
server = MCPServer("dying")
server.add_tool(lambda: os._exit(1), "charge")
server.run()
"""


@pytest.fixture
def replace_worker(assistant):
    def replace(grace_seconds):
        assistant.worker.close(grace_seconds)
        assistant.worker = engine.Worker({"agent": 5})

    yield replace
    assistant.worker.close()


def told(assistant):
    return assistant.server.requests[-1].tool_results[0]


def test_a_call_that_still_waits_for_a_process_has_not_begun(assistant, receiver, settings, replace_worker):
    settings.HORUS_CONCURRENCY = settings.HORUS_CONCURRENCY | {"task": 1}
    assistant.profile(tools=["pay"])
    receiver.script("/slow", HANG)
    assistant.script(*(Call("pay", {"url": receiver.url(path)}) for path in ("/slow", "/next")), Say())
    assistant.queue()
    assistant.worker.begin()
    receiver.wait_for(path="/slow", timeout=60)
    assistant.id = assistant.add_schedule("next")
    waiting = assistant.queue()
    assistant.worker.begin()
    wait_for(lambda: len(assistant.server.requests) == 2 and assistant.steps(waiting))

    replace_worker(grace_seconds=0)

    assert receiver.at("/next") == []
    assert assistant.outcome(waiting)["status"] == "succeeded"
    assert ("tool", "Paid.") in assistant.transcript(assistant.reread(waiting))
    assert len(receiver.at("/next")) == 1


def test_a_tool_whose_process_dies(assistant, tmp_path):
    assistant.profile(tools=["spin"])
    pid = tmp_path / "pid"
    assistant.script(Call("spin", {"path": str(pid)}), Say())
    run = assistant.queue()
    assistant.worker.begin()

    os.kill(int(wait_for(lambda: pid.exists() and pid.read_text(), 60)), signal.SIGKILL)

    assert assistant.outcome(run)["status"] == "succeeded"
    assert "killed by signal 9. The outcome of this call is unknown" in told(assistant)


def test_an_mcp_server_that_dies_in_a_call(assistant):
    assistant.profile(mcp_servers=[{"command": shlex.join([sys.executable, "-c", DYING_MCP_SERVER])}])
    assert assistant.run(Call("charge"), Say())["status"] == "succeeded"
    assert "The outcome of this call is unknown" in told(assistant)


def test_a_repeatable_call_that_cannot_be_repeated_without_its_credential(
    assistant, receiver, monkeypatch, replace_worker
):
    monkeypatch.setenv("MODEL_KEY", "a-secret-key")
    assistant.profile(tools=["pay_with_key"], api_key_env="MODEL_KEY")
    receiver.script("/a-secret-key", HANG)
    assistant.script(Call("pay_with_key", {"url": receiver.url("/a-secret-key")}), Say())
    run = assistant.queue()
    assistant.worker.begin()
    receiver.wait_for(timeout=60)

    replace_worker(grace_seconds=0)

    assert assistant.outcome(run)["status"] == "succeeded" and len(receiver.requests) == 1
    assert "The outcome of this call is unknown" in told(assistant)
