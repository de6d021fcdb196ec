"""Runs use their own tenant's secrets and no other key, and nothing keeps a value."""

import asyncio
import socket
import sys

import pytest
from cryptography.fernet import Fernet

from horus.accounts.operations import create_account
from horus.core.errors import ValidationError
from tasks_app.model_calls.providers import clients
from tasks_app.operations.secrets import delete_secret, set_secret
from tasks_app.targets.agent.profiles import create_agent
from tests.support.deployment import Process
from tests.support.dumps import dump
from tests.support.servers import mcp_server
from tests.support.servers.model_server import Call, Fail, Say
from tests.support.servers.services import free_port
from tests.support.waiting import wait_for

KEYS = {"acme": "key-of-acme-0001", "globex": "key-of-globex-0002"}
WORKERS_KEY = "key-of-the-worker"


class Customers:
    """Two tenants with a secret named model_key, and one with none. All use the same agent."""

    def __init__(self, api, assistant):
        self.assistant = assistant
        self.clients = {
            name: api(create_account({"name": name, "kind": "operator", "tenant": name}))
            for name in (*KEYS, "keyless")
        }

    def run(self, *tenants, **target):
        """One task for each, all at once. Its prompt is the tenant's name."""
        tasks = []
        for name in tenants:
            body = {"max_attempts": 1, **(target or {"agent": "helper", "prompt": f"I am {name}."})}
            created = self.clients[name].post("/tasks", body)
            assert created.status_code == 201, created.json()
            tasks.append(created.json()["task_id"])
        self.assistant.worker.drain()
        return [self.assistant.client.get(f"/tasks/{id}").json()["runs"][-1] for id in tasks]

    def python(self, source, *tenants, **fields):
        return self.run(*tenants, task="python", payload=source, **fields)


@pytest.fixture
def customers(api, assistant, operator, key, monkeypatch):
    for protocol, url in (("OPENAI", assistant.server.openai_url), ("ANTHROPIC", assistant.server.url)):
        monkeypatch.setenv(f"{protocol}_API_KEY", WORKERS_KEY)
        monkeypatch.setenv(f"{protocol}_BASE_URL", url)
    everyone = Customers(api, assistant)
    for tenant, value in KEYS.items():
        set_secret(operator, tenant, "model_key", {"value": f"{value}\n"})
    assistant.profile(api_key_secret="model_key")
    return everyone


def key_in(request):
    (key,) = {
        request.headers[name].split()[-1]
        for name in ("authorization", "x-api-key")
        if name in request.headers
    }
    return key


def assert_nothing_keeps_a_key(*texts):
    everything = dump() + str(texts)
    assert [key for key in KEYS.values() if key in everything] == []


@pytest.mark.parametrize("model", ["tiny", "openai:tiny", "anthropic:tiny"])
def test_each_tenants_calls_carry_its_own_key_alone(customers, assistant, model, monkeypatch, caplog):
    monkeypatch.setenv("OPENAI_ORG_ID", WORKERS_KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"Authorization: Bearer {WORKERS_KEY}")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", f"X-Api-Key: {WORKERS_KEY}")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", WORKERS_KEY)
    assistant.profile(model=model, **({"base_url": ""} if ":" in model else {}))
    assistant.script(lambda request: Say(f"Your key is {key_in(request)}."))
    runs = customers.run(*KEYS, *KEYS)

    assert [run["output"] for run in runs] == ["Your key is ***."] * 4
    for request in assistant.server.requests:
        assert [name for name in KEYS if f"I am {name}." in request.text] == [key_in(request).split("-")[2]]
        assert WORKERS_KEY not in str(request.headers)
    assert_nothing_keeps_a_key(caplog.text)


def test_a_missing_secret_fails_the_run_by_name_and_no_other_key_is_tried(customers, assistant):
    assistant.profile(fallbacks=[{"model": "openai:spare", "api_key_env": "OPENAI_API_KEY"}])
    (run,) = customers.run("keyless")

    assert (run["status"], run["error"]) == (
        "failed",
        "tiny: The tenant keyless has no secret named model_key.",
    )
    assert assistant.server.requests == []


def test_a_replaced_or_deleted_secret_counts_from_the_next_run(customers, assistant, operator):
    customers.run("acme")
    set_secret(operator, "acme", "model_key", {"value": "the-second-key"})
    customers.run("acme")
    set_secret(operator, "acme", "model_key", {"value": "two\nlines"})
    assert "one line of ASCII" in customers.run("acme")[0]["error"]
    delete_secret(operator, "acme", "model_key")
    assert "no secret named model_key" in customers.run("acme")[0]["error"]
    assert list(map(key_in, assistant.server.requests)) == [KEYS["acme"], "the-second-key"]


def test_a_fallback_uses_the_secret_that_it_names_or_else_its_providers(customers, assistant, operator):
    fallbacks = ["openai:same", {"model": "anthropic:other", "api_key_secret": "spare"}]
    assistant.profile(model="openai:tiny", base_url="", fallbacks=fallbacks)
    set_secret(operator, "acme", "spare", {"value": "spare-of-acme"})
    for model in ("tiny", "same"):
        assistant.server.script(model, lambda request: Fail(401, message=f"{key_in(request)} is wrong"))
    ours, theirs = customers.run("acme", "globex")

    sent = [(each.model, key_in(each)) for each in assistant.server.requests if "acme" in each.text]
    assert sent == [("tiny", KEYS["acme"]), ("same", KEYS["acme"]), ("other", "spare-of-acme")]
    assert ours["status"] == "succeeded"
    assert "*** is wrong" in theirs["error"] and "globex has no secret named spare" in theirs["error"]
    assert_nothing_keeps_a_key()


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"api_key_env": "MY_KEY"}, "leave the other empty"),
        ({"api_key_secret": "sk-proj-abcdef"}, "not its value"),
        ({"fallbacks": ["anthropic:other"]}, "Say whose key anthropic:other uses"),
        ({"mcp_servers": [{"command": "serve", "api_key_secret": "token"}]}, "goes with url"),
    ],
)
def test_a_profile_that_leaves_its_key_in_doubt_is_refused(db, fields, cause):
    with pytest.raises(ValidationError, match=cause):
        create_agent({"name": "helper", "model": "openai:tiny", "api_key_secret": "model_key", **fields})


def test_idle_connections_are_closed_and_one_in_use_is_not(customers, assistant, operator, monkeypatch):
    made = []
    connection = clients.Connection
    monkeypatch.setattr(clients, "Connection", lambda *given: made.append(connection(*given)) or made[-1])
    monkeypatch.setattr(clients, "MAX_IDLE_CONNECTIONS", 1)

    async def after_the_others(request):
        while len(assistant.server.requests) < 5:
            await asyncio.sleep(0.01)
        return Say("At last.")

    assistant.script(after_the_others, Say())
    slow = customers.clients["globex"].post("/tasks", {"agent": "helper", "prompt": "Hi"}).json()
    assistant.worker.begin()
    wait_for(lambda: assistant.server.requests, 60)
    for number in range(4):
        set_secret(operator, "acme", "model_key", {"value": f"key-number-{number}"})
        quick = customers.clients["acme"].post("/tasks", {"agent": "helper", "prompt": "Hi"}).json()
        assistant.worker.run_until(
            lambda id=quick["task_id"]: assistant.client.get(f"/tasks/{id}").json()["status"] == "completed"
        )
    assistant.worker.wait()

    assert assistant.client.get(f"/tasks/{slow['task_id']}").json()["runs"][-1]["output"] == "At last."
    assert [each.http.is_closed for each in made] == [False, True, True, False, False]


@pytest.mark.slow
def test_an_mcp_server_gets_each_tenants_token(customers, assistant, tmp_path):
    port = free_port()
    server = Process([sys.executable, mcp_server.__file__, str(port)], None, tmp_path / "mcp.log")
    try:
        wait_for(lambda: is_listening(port), 60, lambda: server.output)
        url = f"http://127.0.0.1:{port}/mcp"
        assistant.profile(api_key_secret="", mcp_servers=[{"url": url, "api_key_secret": "model_key"}])
        assistant.script(lambda request: Say(request.text) if "backwards" in request.text else Call("whoami"))
        *runs, keyless = customers.run(*KEYS, "keyless")
    finally:
        server.stop(9)

    for run, key in zip(runs, KEYS.values(), strict=True):
        assert f"Bearer ***; backwards: {key[::-1]}" in run["output"]
    assert "keyless has no secret named model_key" in keyless["error"]
    assert_nothing_keeps_a_key()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


METERED = """
import json, os
from urllib.request import Request, urlopen

def handle(ctx):
    body = json.dumps({"model": "tiny", "messages": [{"role": "user", "content": ctx.owner}]}).encode()
    headers = {"Authorization": f"Bearer {ctx.model.api_key}"}
    urlopen(Request(f"{ctx.model.base_url}/chat/completions", body, headers)).read()
    return [os.getpid(), "key-of-" + ctx.owner in str(os.environ)]
"""


@pytest.mark.slow
def test_the_meter_calls_with_the_key_of_the_run_that_a_process_is_serving(customers, assistant, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", WORKERS_KEY)
    assistant.profile(model="openai:tiny", base_url="")
    first, second, keyless = (
        customers.python(METERED, name, meter="helper")[0] for name in (*KEYS, "keyless")
    )

    assert first["output"] == second["output"] == [first["output"][0], False]
    assert [(each.text, key_in(each)) for each in assistant.server.requests] == list(KEYS.items())
    assert WORKERS_KEY not in str([each.headers for each in assistant.server.requests])
    assert "keyless has no secret named model_key" in keyless["error"]
    assert_nothing_keeps_a_key()


CARELESS = """
from concurrent.futures import ThreadPoolExecutor

def handle(ctx):
    with ThreadPoolExecutor() as threads:
        key, pem = threads.map(ctx.secret, ["model_key", "pem"])
    ctx.log(f"Using {key}")
    ctx.log(pem.splitlines()[1])
    return {"key": key, "backwards": key.strip()[::-1], "quoted": repr(pem)}
"""
# One run's context is used while its process is serving the next tenant's run.
LEFT_OVER = """
import builtins

def handle(ctx):
    earlier, builtins.earlier = getattr(builtins, "earlier", None), ctx
    return earlier and earlier.secret("model_key")[::-1]
"""


@pytest.mark.slow
def test_a_handler_reads_its_tenants_secrets_and_they_are_masked(
    customers, assistant, operator, settings, caplog
):
    for tenant, key in KEYS.items():
        set_secret(operator, tenant, "pem", {"value": f"BEGIN\nprivate-part-of-{tenant}\nEND"})
        (run,) = customers.python(CARELESS, tenant)
        assert run["output"] == {"key": "***", "backwards": key[::-1], "quoted": "'***'"}
    logs = [step["output"] for step in assistant.steps(run) if step["type"] == "log"]
    assert logs == ["Using ***", "***"]

    (run,) = customers.python(CARELESS, "keyless")
    assert run["error"] == "LookupError: The tenant keyless has no secret named model_key."
    (run,) = customers.python(
        "def handle(ctx): raise OSError('x' * 19_980 + ctx.secret('model_key'))", "acme"
    )
    assert run["error"].endswith("x***")

    customers.python(LEFT_OVER, "acme")
    assert "after its run has ended" in customers.python(LEFT_OVER, "globex")[0]["error"]

    settings.HORUS_ENCRYPTION_KEYS = (Fernet.generate_key().decode(),)
    for run in (*customers.python(CARELESS, "acme"), *customers.run("acme")):
        assert "The secret model_key of the tenant acme cannot be decrypted. The key" in run["error"]
    assert_nothing_keeps_a_key(caplog.text)
    assert "private-part" not in dump()


@pytest.mark.slow
def test_a_gate_and_a_tool_read_secrets_that_the_model_never_sees(customers, assistant, operator):
    set_secret(operator, "acme", "for_gate", {"value": "the-gates-token"})
    set_secret(operator, "acme", "for_tool", {"value": "the-tools-token"})
    assistant.profile(tools=["repeat_secret"])
    assistant.client = customers.clients["acme"]
    assistant.id = assistant.add_schedule("gated", gate="repeat-secret")
    run = assistant.run(Call("repeat_secret", {"name": "for_tool"}), Say("Done."))

    assert run["output"] == "Done."
    told = assistant.server.requests[-1].text
    assert "*** nekot-setag-eht" in told and "*** nekot-sloot-eht" in told
    assert "s-token" not in told + dump()
