import signal
import socket
import sqlite3
import stat

import pytest

from tests.support.servers.model_server import Say
from tests.support.servers.receiver import HANG
from tests.support.waiting import wait_for


def test_the_demo_works_stops_cleanly_and_keeps_everything(embedded, model_server):
    model_server.script("tiny", Say("A tip."))
    server = embedded.serve("--demo", HORUS_DEMO_MODEL="tiny", HORUS_DEMO_BASE_URL=model_server.openai_url)
    for name in ("demo-summary", "demo-callback", "demo-agent"):
        server.expect(f"{name}: succeeded")
    assert f"{embedded.url}/admin/" in server.output and "Password" in server.output
    assert stat.S_IMODE((embedded.folder / "data").stat().st_mode) == 0o700
    wait_for(
        lambda: len({task["kind"] for task in embedded.api("GET", "/tasks?status=completed")["tasks"]}) == 3
    )
    assert embedded.request("POST", "/demo/receiver", {"forged": True})[0] == 401
    assert embedded.api("GET", "/health/scheduler")["scheduler"] == "ok"

    second = embedded.horus("serve", "--port", "0", check=False)
    assert (second.returncode, second.stderr.count("\n")) == (1, 1)
    assert "Another `horus serve`" in second.stderr

    mine = embedded.api("POST", "/schedules", {"name": "mine", "cron": "@yearly", "task": "echo"})
    assert server.stop(signal.SIGINT) == 0
    assert "Traceback" not in server.output

    server = embedded.serve()
    assert "Password" not in server.output
    assert embedded.api("GET", "/schedules")["schedules"] == [mine]
    assert embedded.request("POST", "/demo/receiver", {})[0] == 404


@pytest.mark.slow
def test_sigterm_lets_short_work_end_and_interrupts_the_rest(embedded, receiver):
    receiver.script("/hang", HANG)
    server = embedded.serve(HORUS_SHUTDOWN_SECONDS="3", HORUS_OS_DISABLE_SCHEDULER="true")
    assert embedded.api("GET", "/health/scheduler")["scheduler"] == "disabled"
    unfired = embedded.api("POST", "/schedules", {"name": "off", "cron": "* * * * * *", "task": "echo"})
    stuck = embedded.api("POST", "/tasks", {"handler_url": receiver.url("/hang")})["task_id"]
    short = embedded.api("POST", "/tasks", {"task": "wait-for-file", "payload": "go"})["task_id"]
    receiver.wait_for(path="/hang")
    wait_for((embedded.folder / "go.waiting").exists)

    server.signal(signal.SIGTERM)
    server.expect("Stopping")
    (embedded.folder / "go").touch()
    assert server.wait() == 0

    embedded.serve(SCHEDULE_TICK_SECONDS="0")
    assert embedded.api("GET", f"/tasks/{short}")["status"] == "completed"
    assert [run["status"] for run in embedded.api("GET", f"/tasks/{stuck}")["runs"]] == [
        "queued",
        "interrupted",
    ]
    assert embedded.api("GET", f"/schedules/{unfired['id']}/runs")["runs"] == []


def assert_one_line(done, *words):
    assert done.returncode == 1
    assert done.stderr.startswith("horus: ") and done.stderr.count("\n") == 1, done.stderr
    assert all(word in done.stderr for word in words), done.stderr
    assert "hunter2" not in done.stderr


@pytest.mark.parametrize(
    ("command", "variables", "words"),
    [
        ("serve", {"SCHEDULE_CLAIM_SECONDS": "29"}, ["SCHEDULE_CLAIM_SECONDS", "30"]),
        ("serve", {"HORUS_TASK_MODULES": "nowhere"}, ["HORUS_TASK_MODULES", "nowhere"]),
        (
            "serve",
            {"DATABASE_URL": "postgres://horus:hunter2@127.0.0.1:{port}/horus"},
            ["database", "refused"],
        ),
        ("serve", {"REDIS_URL": "redis://:hunter2@127.0.0.1:{port}"}, ["REDIS_URL", "refused"]),
        ("worker", {}, ["DATABASE_URL", "REDIS_URL", "SECRET_KEY"]),
    ],
)
@pytest.mark.slow
def test_a_bad_start_is_one_line_and_writes_nothing(embedded, command, variables, words):
    # A port that is bound but not listening refuses connections, and nothing else can take it.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        variables = {name: value.format(port=closed.getsockname()[1]) for name, value in variables.items()}
        arguments = ("--port", str(embedded.port)) if command == "serve" else ()
        assert_one_line(embedded.horus(command, *arguments, check=False, **variables), *words)
    assert not (embedded.folder / "data").exists()


@pytest.mark.slow
def test_a_port_in_use_is_one_line_and_writes_nothing(embedded):
    with socket.create_server(("127.0.0.1", embedded.port)):
        done = embedded.horus("serve", "--port", str(embedded.port), check=False)
    assert_one_line(done, str(embedded.port), "in use")
    assert not (embedded.folder / "data").exists()


@pytest.mark.slow
def test_another_applications_database_is_left_alone(embedded):
    path = embedded.folder / "shop.sqlite3"
    with sqlite3.connect(path) as database:
        database.execute("CREATE TABLE django_migrations (id INTEGER PRIMARY KEY, app, name, applied)")
        database.execute("INSERT INTO django_migrations VALUES (1, 'basket', '0001_initial', '2026-01-01')")
    done = embedded.horus(
        "serve", "--port", str(embedded.port), check=False, DATABASE_URL=f"sqlite:///{path}"
    )
    assert_one_line(done, "another application")
    assert database.execute("SELECT name FROM sqlite_master").fetchall() == [("django_migrations",)]
    database.close()
