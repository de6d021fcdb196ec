"""The README's commands and the examples, typed as a user would type them."""

import os
import re
import subprocess

import pytest

from tests.support.deployment import BIN, ROOT
from tests.support.servers.model_server import Call, Say
from tests.support.servers.services import free_port
from tests.support.web_pages import rss


@pytest.fixture
def shell(embedded):
    def run(script):
        ports = {"PORT": str(embedded.port), "INBOX_PORT": str(free_port())}
        env = embedded.env | ports | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
        done = subprocess.run(
            ["sh", "-ec", script], env=env, cwd=ROOT, capture_output=True, text=True, timeout=150
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def test_the_readme(shell, embedded, model_server, receiver):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    script = "".join(block for block in blocks if not block.startswith(("make", "export")))
    stand_ins = {
        "http://127.0.0.1:11434/v1": f"{model_server.openai_url} --fetch-network 127.0.0.1/32",
        "https://lwn.net/headlines/rss": receiver.url("/feed"),
        "ntfy://pick-a-topic": f"json://127.0.0.1:{receiver.port}/phone",
    }
    for real, stand_in in stand_ins.items():
        assert real in script
        script = script.replace(real, stand_in)
    receiver.script("/feed", (200, {}, rss("Water")))
    # The shop's address must not be called, should its slot come meanwhile.
    embedded.serve(HORUS_OS_DISABLE_SCHEDULER="true")
    model_server.script("llama3.2", Say("Drink water."))
    printed = shell(script.replace("http://127.0.0.1:8765", embedded.url))
    assert printed.count("Drink water.") == 1
    assert re.findall(r'"name":"(\w+)"', printed) == ["summary", "sync", "digest"]
    assert "Drink water." in receiver.wait_for(path="/phone", timeout=60)[0].json["message"]
    shell("horus schedule run digest --wait")
    (only_call,) = model_server.requests
    assert "About Water." in only_call.text


def test_agents(shell, model_server):
    tea = {"product": "tea"}
    model_server.script("tiny", Call("count_stock", tea), Call("reorder", tea), Say("I ordered tea."))
    printed = shell(f"examples/agents/run.sh tiny {model_server.openai_url}")
    assert "May the agent call reorder" in printed
    assert model_server.requests[-1].tool_results == ["3", "More tea is on its way."]


def test_watch(shell, model_server):
    model_server.script("tiny", Say("It was released."), Say("It has a dark theme."))
    printed = shell(f"examples/watch/run.sh tiny {model_server.openai_url}")
    assert re.findall("Delivered report: '(.*)'", printed) == ["It was released.", "It has a dark theme."]
    _, second = model_server.requests
    assert "It was released." in second.text
    assert "Version 1.1" in second.text


def test_triggers(shell, model_server):
    model_server.script("tiny", Say("The cafe spent 42."))
    printed = shell(f"examples/triggers/run.sh tiny {model_server.openai_url}")
    assert "Delivered report: 'The cafe spent 42.'" in printed
    (only_call,) = model_server.requests
    assert '"output": {"customer": "Corner Cafe", "total": 42}' in only_call.body["messages"][-1]["content"]


def test_meter(shell, model_server):
    model_server.script("tiny", Say("Test them."))
    printed = shell(f"examples/meter/run.sh tiny {model_server.openai_url}")
    assert "Test them.\n" * 3 in printed
    assert re.search(r"failed .* 10/5 .*cost limit.*\n.*succeeded .* 30/15 +\$0.000315", printed)


def test_accounts(shell):
    assert re.search("succeeded.*no role.*returned", shell("examples/accounts/run.sh"), re.DOTALL)


def test_embedding(shell):
    assert re.search("3 unread messages.*has no role", shell("python examples/embedding/run.py"), re.DOTALL)
