"""The one file survives what a laptop does to it."""

import resource
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.faults.steps import one_off, statuses, wait_for_a_new_slot
from tests.support.servers.receiver import HANG
from tests.support.waiting import wait_for


def query(embedded, sql):
    with closing(sqlite3.connect(embedded.folder / "data/horus.sqlite3", timeout=30)) as database:
        return database.execute(sql).fetchall()


def keep_busy(embedded, receiver, schedules):
    """Entries that are always due, so that the database is written to without a pause."""
    entries = [
        {"name": f"e{n}", "cron": "* * * * * *", "handler_url": receiver.url()} for n in range(schedules)
    ]
    embedded.api("POST", "/entries", entries)
    receiver.wait_for(schedules, "/hook", timeout=60)


def assert_whole(embedded, receiver):
    assert query(embedded, "PRAGMA integrity_check") == [("ok",)]
    assert query(embedded, "PRAGMA foreign_key_check") == []
    assert "locked" not in embedded.logs and "Traceback" not in embedded.logs
    slots = {}
    for body in [request.json for request in receiver.at("/hook")]:
        slots.setdefault(body["name"], {})[body["slot"]] = None
    assert all(list(seen) == list(range(min(seen), max(seen) + 1)) for seen in slots.values())


def test_kill_9_leaves_the_file_whole_and_the_next_start_recovers_at_once(embedded, receiver):
    receiver.script("/hang", HANG)
    server = embedded.serve()
    task = one_off(embedded, receiver.url("/hang"), retry_delay_secs=0, max_attempts=10)
    keep_busy(embedded, receiver, 200)
    for kills in range(1, 4):
        receiver.wait_for(kills, "/hang")
        server.stop(signal.SIGKILL)
        server = embedded.serve()
        wait_for(lambda: statuses(embedded, task) == ["interrupted"] * kills + ["running"])  # noqa: B023
    assert_whole(embedded, receiver)


ASKS_FIVE_TIMES = """
def handle(ctx):
    import json, time, urllib.request

    for number in range(5):
        body = json.dumps({"model": "tiny", "messages": [{"role": "user", "content": str(number)}]}).encode()
        url, key = f"{ctx.model.base_url}/chat/completions", ctx.model.api_key
        urllib.request.urlopen(urllib.request.Request(url, body, {"Authorization": f"Bearer {key}"}))
    if ctx.attempt == 1:
        open("asked", "w")
        time.sleep(600)
"""


def test_a_metered_handler_whose_worker_is_killed_pays_for_no_call_again(embedded, model_server):
    server = embedded.serve()
    embedded.horus("agent", "create", "tiny", "--model", "tiny", "--base-url", model_server.openai_url)
    fields = {"task": "python", "payload": ASKS_FIVE_TIMES, "meter": "tiny", "retry_delay_secs": 0}
    task = embedded.api("POST", "/tasks", fields)["task_id"]
    wait_for((embedded.folder / "asked").exists, 60)

    server.stop(signal.SIGKILL)
    embedded.serve()

    wait_for(lambda: statuses(embedded, task) == ["interrupted", "succeeded"], 60)
    assert len(model_server.requests) == 5
    assert query(embedded, "SELECT count(*), sum(input_tokens) FROM tasks_app_usage") == [(5, 50)]


def test_commands_that_write_during_a_herd_all_succeed(embedded, receiver):
    embedded.serve()
    keep_busy(embedded, receiver, 1000)

    def write(number):
        embedded.horus("schedule", "create", f"s{number}", "--cron", "@daily", "--task", "echo")
        embedded.horus("schedule", "delete", f"e{number}")

    with ThreadPoolExecutor(3) as terminals:
        list(terminals.map(write, range(3)))
    assert query(embedded, "SELECT count(*), sum(name LIKE 's%') FROM tasks_app_job") == [(1000, 3)]
    assert_whole(embedded, receiver)


@pytest.mark.skipif(
    not hasattr(resource, "prlimit"), reason="Only Linux can change another process's limits."
)
def test_a_full_disk_is_a_503_and_work_resumes_when_there_is_room(embedded, receiver):
    server = embedded.serve()
    keep_busy(embedded, receiver, 20)
    # A cap on the size of files makes writes fail as a full disk does. This one is below the files' size.
    resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    status, answer = embedded.request("POST", "/api/tasks", {"task": "echo"})
    assert status == 503 and answer["detail"]
    assert embedded.request("GET", "/api/schedules")[0] == 200

    resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    wait_for_a_new_slot(receiver, timeout=30)
    assert query(embedded, "SELECT count(*) FROM tasks_app_task WHERE trigger = 'api'") == [(0,)]
    assert query(embedded, "PRAGMA integrity_check") == [("ok",)]
    assert server.stop() == 0
