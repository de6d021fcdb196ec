"""Agent runs on real processes that are killed, restarted and crowded."""

import signal
import subprocess

import pytest
import redis

from tests.support.ledger import count, rows
from tests.support.servers import mcp_server
from tests.support.servers.model_server import Call, Hang, Say
from tests.support.servers.receiver import HANG
from tests.support.servers.services import find_program, free_port
from tests.support.waiting import wait_for


@pytest.fixture
def define(horus, model_server):
    base = ("agent", "create", "helper", "--model", "tiny", "--base-url", model_server.openai_url)
    return lambda *options: horus.horus(*base, *options)


def ask(horus, key=None, **fields):
    return horus.api("POST", "/tasks", {"agent": "helper", "prompt": "Go.", **fields}, key)["runs"][0]["id"]


def run_when(horus, run, status, timeout=90):
    def reached():
        found = horus.api("GET", f"/runs/{run}")
        return found["status"] == status and found

    return wait_for(reached, timeout, lambda: horus.logs[-3000:])


def test_a_paused_run_survives_a_restart_of_everything(
    horus, define, model_server, database_server, redis_server
):
    define("--tool", "ask_human")
    model_server.script("tiny", Call("ask_human", {"question": "Tea?"}), Say("Tea it is."))
    horus.start("beat", "worker")
    run = ask(horus)
    run_when(horus, run, "paused")

    for process in horus.processes:
        process.stop(signal.SIGKILL)
    database_server.restart()
    redis_server.restart()
    horus.start("web", "beat", "worker")
    horus.api("POST", f"/runs/{run}/answer", {"answer": "Green"})

    ended = run_when(horus, run, "succeeded")
    assert (ended["output"], ended["usage"]["input_tokens"]) == ("Tea it is.", 20)
    assert model_server.requests[-1].tool_results == ["Green"]


def test_a_killed_worker_loses_no_paid_call_and_a_long_call_outlives_the_lease(horus, define, model_server):
    """Of an agent that does not resume. test_resuming.py has those that do."""
    define("--input-price", "1", "--output-price", "1", "--no-resume")
    model_server.script("tiny", Call("think"), Call("think"), Hang(), Say(delay=35))
    _, doomed = horus.start("beat", "worker")
    killed = ask(horus, max_cost_usd=5)
    wait_for(lambda: len(model_server.requests) == 3, 90)
    doomed.stop(signal.SIGKILL)
    horus.start("worker")
    patient = ask(horus)

    assert run_when(horus, killed, "interrupted")["usage"]["input_tokens"] == 20
    assert [step["type"] for step in horus.api("GET", f"/traces/{killed}")["steps"]].count("model") == 2
    assert count(horus, "true", "tasks_app_reservation") == 1
    assert run_when(horus, patient, "succeeded")["attempt"] == 1 and len(model_server.requests) == 4


def test_fifty_runs_on_two_workers_pass_a_budget_by_at_most_one_call(horus, define, model_server):
    define("--input-price", "0", "--output-price", "1000", "--max-output-tokens", "70")
    horus.horus("tenant", "edit", "default", "--daily-budget", "1")
    model_server.script("tiny", Say(output_tokens=70, delay=0.5))
    horus.start("worker", "worker", HORUS_AGENT_CONCURRENCY="25")
    for _ in range(50):
        ask(horus)
    horus.start("beat")

    wait_for(lambda: count(horus, "finished_at IS NOT NULL") == 50, 120)
    assert horus.api("GET", "/usage")["total"]["cost_usd"] == 1.05 and len(model_server.requests) == 15
    assert count(horus, "reason = 'budget'", "tasks_app_task") == 35
    assert rows(horus, "SELECT count(DISTINCT lease) FROM tasks_app_run") == [(2,)]


def test_a_worker_killed_right_after_the_result_loses_no_delivery(horus, define, model_server, receiver):
    define()
    horus.start("beat")
    worker = horus.spawn("horus", "worker", "--queues", "agent")
    run_when(horus, ask(horus, deliver_to=[receiver.url()]), "succeeded")
    worker.stop(signal.SIGKILL)
    assert not receiver.requests

    horus.start("worker")
    wait_for(lambda: count(horus, "kind = 'delivery' AND status = 'completed'", "tasks_app_task"), 60)
    assert len(receiver.requests) == len(model_server.requests) == 1


def test_hanging_agents_and_callbacks_do_not_keep_another_account_waiting(
    horus, define, model_server, receiver
):
    define()
    model_server.script("tiny", Hang())
    receiver.script("/stuck", HANG)
    horus.horus("account", "create", "shop", "--operator")
    key = horus.horus("key", "create", "shop").stdout.strip()
    for _ in range(200):
        ask(horus)
        horus.api("POST", "/tasks", {"handler_url": receiver.url("/stuck"), "timeout_secs": 600})
    horus.start("beat", "worker")
    wait_for(lambda: len(model_server.requests) == 50 and len(receiver.at("/stuck")) == 200, 90)

    for name, target in (("call", {"handler_url": receiver.url()}), ("code", {"task": "echo"})):
        horus.api("POST", "/schedules", {"name": name, "cron": "* * * * * *", **target}, key)
    for kind in ("http", "task"):
        wait_for(lambda kind=kind: count(horus, f"kind = '{kind}' AND status = 'succeeded'") >= 2, 60)
    assert count(horus, "status = 'running' AND kind = 'agent'") == 50
    assert not any(request.abandoned.is_set() for request in receiver.at("/stuck"))


def test_a_minted_token_reaches_the_mcp_server_and_is_kept_nowhere(horus, define, model_server, redis_server):
    port = free_port()
    server = horus.spawn("python", mcp_server.__file__, str(port))
    horus.processes.remove(server)
    try:
        define("--mcp", f'{{"url": "http://127.0.0.1:{port}/mcp", "owner_credentials": true}}')
        model_server.script("tiny", Call("whoami"), Say())
        plugin = "tests.support.host.MintingHost"
        horus.processes[0].stop()
        horus.start(
            "web",
            "beat",
            "worker",
            HORUS_IDENTITY_RESOLVER=plugin,
            HORUS_CREDENTIALS_PROVIDER=plugin,
            HORUS_LOG_LEVEL="DEBUG",
        )
        run_when(horus, ask(horus, key="minted-at-sign-in"), "succeeded")
        token = server.expect(r"Bearer (minted-\w{32})")[1]
    finally:
        server.stop(signal.SIGKILL)

    dump = subprocess.run(
        [find_program("pg_dump"), horus.env["DATABASE_URL"]], capture_output=True, check=True
    ).stdout.decode()
    broker = redis.Redis.from_url(redis_server.url())
    assert token[::-1] in dump
    assert token not in str([dump, horus.logs, [broker.dump(key) for key in broker.scan_iter()]])
