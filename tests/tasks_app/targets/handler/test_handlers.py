import inspect
import subprocess
import textwrap

import psutil
import pytest

import horus
from horus.sdk import declarations
from tasks_app.targets.handler import catalog, interpreters
from tests.support import engine
from tests.support.waiting import wait_for


def target(function):
    """The fields that make a worker's child process run this function, which must import what it needs."""
    source = f"{textwrap.dedent(inspect.getsource(function))}\nhandle = {function.__name__}"
    return {"task": "python", "payload": source}


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


def spin_beside_a_child(ctx):
    import os
    import subprocess

    ctx.log(f"{os.getpid()} {subprocess.Popen(['sleep', '120']).pid}")
    while True:
        pass


def logged_pids(tasks, id):
    steps = tasks.trace(id).get("steps", ())
    return [pid for step in steps if step["type"] == "log" for pid in step["output"].split()]


def test_a_handler_gets_its_context_and_its_log_joins_the_trace(tasks, worker, time):
    def describe(ctx):
        ctx.log("first")
        ctx.log({"rows": 2})
        return [ctx.task_id, ctx.run_id, ctx.attempt, ctx.slot, ctx.trigger, ctx.schedule, ctx.owner]

    tasks.client.post("/schedules", {"name": "report", "cron": "* * * * *", **target(describe)})
    time.set("2026-06-01T12:01:00")
    engine.tick()
    worker.drain()

    id = tasks.client.get("/tasks").json()["tasks"][0]["task_id"]
    run = tasks.run(id)
    assert run["output"] == [id, run["id"], 1, "2026-06-01T12:01:00Z", "cron", "report", "admin"]
    assert [(step["type"], step["output"]) for step in tasks.trace(id)["steps"]] == [
        ("handler", run["output"]),
        ("log", "first"),
        ("log", "{'rows': 2}"),
    ]


def test_one_process_serves_run_after_run_however_each_ends(tasks, worker):
    def run(function):
        id = tasks.add(**target(function))
        worker.drain()
        return tasks.run(id) | {"steps": tasks.trace(id)["steps"]}

    def pid(ctx):
        return __import__("os").getpid()

    def fail(ctx):
        raise ValueError("no\0rows")

    def leave(ctx):
        raise SystemExit(3)

    def unstorable(ctx):
        ctx.log("a\0\ud800")
        return {"k\0": ["\ud800", float("nan"), b"a\xff"]}

    def not_json(ctx):
        return object()

    def verbose(ctx):
        for number in range(1100):
            ctx.log(number)
        return "😀" * 2_000_000

    first = run(pid)["output"]
    failed = run(fail)
    assert (failed["status"], failed["error"]) == ("failed", "ValueError: no\ufffdrows")
    assert "in fail" in failed["steps"][0]["error"]
    assert run(leave)["error"] == "SystemExit: 3"
    cleaned = run(unstorable)
    assert cleaned["output"] == {"k\ufffd": ["\ufffd", None, "a\ufffd"]}
    assert cleaned["steps"][1]["output"] == "a\ufffd\ufffd"
    assert "result is not JSON" in run(not_json)["error"]
    long = run(verbose)
    assert "[cut: " in long["output"][-50:]
    assert [step["output"] for step in long["steps"][-2:]] == ["999", "[cut: more than 1,000 lines]"]
    assert run(pid)["output"] == first


def test_plain_and_async_handlers_use_the_orm_each_on_a_fresh_connection(tasks, worker):
    def write(ctx):
        from django.contrib.auth.models import Group

        Group.objects.create(name="made-by-a-handler")

    async def read_then_lose_the_connection(ctx):
        from asgiref.sync import sync_to_async
        from django.contrib.auth.models import Group
        from django.db import connection

        count = await Group.objects.filter(name="made-by-a-handler").acount()
        await sync_to_async(lambda: connection.connection.close())()
        return count

    outputs = []
    for function in (write, read_then_lose_the_connection, read_then_lose_the_connection):
        id = tasks.add(**target(function))
        worker.drain()
        outputs.append((tasks.run(id)["output"], tasks.run(id)["error"]))

    assert outputs == [(None, None), (1, None), (1, None)]


@pytest.mark.slow
def test_a_handler_that_kills_itself_spends_its_attempts_and_harms_no_other(tasks, worker):
    def die(ctx):
        import os

        os.kill(os.getpid(), 9)

    doomed, bystander = tasks.add(**target(die), max_attempts=3), tasks.add(task="echo", payload=[1])
    worker.drain()

    task = tasks.task(doomed)
    assert task["status"] == "error"
    assert [run["error"] for run in task["runs"]] == ["The handler's process was killed by signal 9."] * 3
    assert tasks.run(bystander)["output"] == [1]


@pytest.mark.slow
def test_a_timeout_and_a_cancel_each_end_the_process_and_its_children(tasks, worker):
    timed = tasks.add(**target(spin_beside_a_child), timeout_secs=1)
    cancelled = tasks.add(**target(spin_beside_a_child), max_attempts=3)
    worker.begin()
    assert all(map(is_running, wait_for(lambda: logged_pids(tasks, cancelled), 60)))
    tasks.client.post(f"/tasks/{cancelled}/cancel")
    worker.drain()

    assert (tasks.run(timed)["status"], tasks.run(timed)["error"]) == ("failed", "Timed out after 1 s.")
    assert [run["status"] for run in tasks.task(cancelled)["runs"]] == ["cancelled"]
    pids = logged_pids(tasks, timed) + logged_pids(tasks, cancelled)
    assert len(pids) == 4
    wait_for(lambda: not any(map(is_running, pids)))


def test_a_handler_imports_whatever_its_worker_can(tasks, worker, tmp_path, monkeypatch):
    def use_project_code(ctx):
        return __import__("project_code").ROWS

    (tmp_path / "project_code.py").write_text("ROWS = 12")
    monkeypatch.syspath_prepend(tmp_path)
    id = tasks.add(**target(use_project_code))
    worker.drain()

    assert tasks.run(id)["output"] == 12


def test_horuss_own_django_leaves_nothing_that_stops_a_fork(tasks, worker):
    def parent(ctx):
        return __import__("os").getppid()

    id = tasks.add(**target(parent))
    worker.drain()

    assert psutil.Process(tasks.run(id)["output"]).parent() == psutil.Process()


def test_a_process_that_does_not_start_fails_the_run_with_the_cause(tasks, worker, monkeypatch):
    monkeypatch.setattr(interpreters, "BOOT_SECONDS", 0)
    id = tasks.add(task="echo")
    worker.drain()

    assert tasks.run(id)["error"] == "The handler's process did not start within 0 s."


def test_access_is_checked_on_creation_and_again_before_the_run(tasks, worker, api, shop, monkeypatch):
    assert api(shop).post("/tasks", {"task": "python"}).status_code == 403
    assert api(shop).post("/tasks", {"task": "undeclared"}).status_code == 400
    id = api(shop).post("/tasks", {"task": "echo", "max_attempts": 1}).json()["task_id"]
    echo = catalog.handlers()["echo"]
    monkeypatch.setitem(catalog.handlers(), "echo", declarations.Handler(frozenset(), echo.function))
    worker.drain()

    assert "may no longer use the handler" in tasks.run(id)["error"]
    assert tasks.trace(id)["steps"] == []


def test_a_mistaken_declaration_is_refused():
    catalog.load_modules()
    with pytest.raises(ValueError, match=r"already declared in tests\.support\.handlers"):
        horus.task("echo")(lambda ctx, payload: None)
    with pytest.raises(TypeError, match="accounts="):
        horus.task("report", accounts="shop")
