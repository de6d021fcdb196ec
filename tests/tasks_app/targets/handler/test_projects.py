"""Handlers in an interpreter of the user's, and the fork server that they come from."""

import os
import shutil
import signal
import sys

import psutil
import pytest

from tasks_app.models import Run
from tasks_app.targets.agent.profiles import create_agent
from tasks_app.targets.handler import catalog, forking
from tests.support import engine
from tests.support.waiting import wait_for

JOBS = """
import horus, os

IMPORTED_BY = os.getpid()

@horus.task("evaluate")
def evaluate(ctx, expression):
    return eval(expression)
"""


@pytest.fixture
def start(project, api, operator, transactional_db, settings):
    """Starts a worker on the module. What it returns has an expression evaluated by a handler."""
    workers = []

    def evaluate(expression=None, **target):
        target = target or {"task": "evaluate", "payload": expression}
        id = api(operator).post("/tasks", target | {"max_attempts": 1}).json()["task_id"]
        workers[0].drain()
        run = Run.objects.get(task=id)
        return run.error or run.output

    def start(more=""):
        project.write("jobs.py", JOBS + more)
        workers.append(engine.Worker(settings.HORUS_CONCURRENCY))
        return evaluate

    yield start
    workers[0].close()


def test_a_project_has_its_own_packages_and_variables_and_built_in_handlers_still_work(
    project, start, monkeypatch
):
    project.write("schedules/__init__.py", "WHOSE = 'ours'")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    monkeypatch.setenv("HORUS_TASK_ENV_DATABASE_URL", "postgres://ours")
    evaluate = start("import schedules\nfrom importlib.util import find_spec")

    assert evaluate("schedules.WHOSE") == "ours"
    assert evaluate("[n for n in ('django', 'tasks_app', 'horus.settings', 'pytest') if find_spec(n)]") == []
    names = "DATABASE_URL", "SECRET_KEY", "DJANGO_SETTINGS_MODULE", "HORUS_TZ"
    assert evaluate(f"list(map(os.getenv, {names}))") == ["postgres://ours", None, None, "UTC"]
    assert evaluate(task="horus.summary")["by_status"] == {"succeeded": 3}
    assert "jobs" not in sys.modules


def test_forks_do_not_repeat_each_others_random_numbers(start):
    evaluate = start("import random, secrets, tempfile\nrandom.random(), tempfile.mktemp()")
    draw = "IMPORTED_BY, os.getpid(), random.random(), tempfile.mktemp()"
    first = evaluate(draw)
    evaluate("os._exit(0)")

    assert [a == b for a, b in zip(first, evaluate(draw), strict=True)] == [True, False, False, False]


def test_children_are_forked_from_one_import_and_a_lost_fork_server_is_replaced(start):
    evaluate = start("log = open(os.path.dirname(__file__) + '/log', 'a')")
    server, first = evaluate("IMPORTED_BY, os.getpid()")
    assert evaluate("os._exit(7)") == "The handler's process exited with code 7."
    again, second = evaluate("IMPORTED_BY, os.getpid()")
    assert again == server and len({server, first, second}) == 3
    assert not psutil.pid_exists(first)

    child = psutil.Process(second)
    os.kill(server, signal.SIGKILL)
    wait_for(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)
    assert psutil.Process(evaluate("IMPORTED_BY")).ppid() == os.getpid()


@pytest.mark.parametrize(
    "at_import",
    [
        "import threading\nthreading.Timer(600, print).start()",
        "import _thread, time\n_thread.start_new_thread(time.sleep, (600,))",
        "import socket\nconnection = socket.socketpair()",
        "import sqlite3\nconnection = sqlite3.connect(__file__ + '.db')",
        "import multiprocessing\nlock = multiprocessing.get_context('fork').Lock()",
        "import random\ndice = random.Random()",
    ],
)
def test_a_module_that_holds_what_forks_cannot_share_is_imported_by_each_child(start, at_import):
    assert start(at_import)("IMPORTED_BY == os.getpid()") is True


@pytest.mark.parametrize("hook", ["before", "after_in_child"])
def test_a_fork_that_hangs_fails_its_run_and_not_the_next(project, start, monkeypatch, hook):
    monkeypatch.setattr(forking, "BOOT_SECONDS", 0.5)
    project.write("hang", "")
    hangs = f"os.path.exists('{project.folder}/hang') and time.sleep(600)"
    evaluate = start(f"import time\nos.register_at_fork({hook}=lambda: {hangs})")
    assert evaluate("1") == "The handler's process was not forked within 0.5 s."

    monkeypatch.setattr(forking, "BOOT_SECONDS", 120)
    (project.folder / "hang").unlink()
    server, child = evaluate("IMPORTED_BY, os.getpid()")
    wait_for(lambda: [each.pid for each in psutil.Process(server).children()] == [child])


@pytest.mark.parametrize(("age", "is_kept"), [(0, False), (600, True)])
@pytest.mark.slow
def test_connections_are_treated_as_between_requests(project, start, settings, age, is_kept):
    settings.HORUS_TASK_PYTHON, settings.HORUS_TASK_SETTINGS = "", "schedules.settings"
    database = {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": str(project.folder / "db"),
        "CONN_MAX_AGE": age,
    }
    project.write("schedules/__init__.py", "")
    project.write("schedules/settings.py", f"DEBUG = True\nDATABASES = {{'default': {database}}}")
    evaluate = start("from django.db import connection\nconnection.cursor().execute('SELECT 1')")
    query = "connection.cursor().execute('SELECT 1').fetchone()"

    assert evaluate(f"IMPORTED_BY != os.getpid(), connection.connection, {query}") == [True, None, [1]]
    assert evaluate("bool(connection.connection), connection.queries") == [is_kept, []]
    # Django closes a connection that was left out of autocommit.
    assert evaluate("connection.set_autocommit(False)") is None
    assert evaluate(f"connection.connection, {query}") == [None, [1]]


def test_a_metered_handler_gets_its_token_at_import_whatever_the_project_is_given(
    start, model_server, monkeypatch
):
    monkeypatch.setenv("HORUS_TASK_ENV_OPENAI_API_KEY", "the project's own")
    create_agent({"name": "paid", "model": "tiny", "base_url": model_server.openai_url})
    evaluate = start("KEY = os.getenv('OPENAI_API_KEY')")

    assert evaluate("KEY") == "the project's own"
    assert evaluate(task="evaluate", payload="KEY == ctx.model.api_key", meter="paid") is True


def test_only_an_operator_is_told_why_a_handler_is_missing(project, api, operator, shop):
    project.write("jobs.py", "raise ValueError('private')")

    told = [api(account).post("/tasks", {"task": "evaluate"}) for account in (operator, shop)]
    assert [(each.status_code, "private" in each.text) for each in told] == [(400, True), (400, False)]


def script(project, text):
    project.python.unlink()
    project.python.write_text(f"#!/bin/sh\n{text}\n")
    project.python.chmod(0o755)


def protocol(project, version):
    with (project.sdk / "sdk/protocol.py").open("a") as file:
        file.write(f"VERSION = {version}\n")


FAULTS = {
    "python cannot be run: No such file": lambda project: project.python.unlink(),
    "exited with code 3 before it had loaded the Horus SDK. Its last words: no libpython": lambda project: (
        script(project, "echo no libpython >&2; exit 3")
    ),
    "python has no Horus SDK. Install": lambda project: shutil.rmtree(project.sdk),
    "SDK that is too old for this worker. Install": lambda project: (project.sdk / "sdk/main.py").unlink(),
    "too old for this worker: it speaks protocol 1, and": lambda project: protocol(project, 1),
    "too new for this worker: it speaks protocol 99, and": lambda project: protocol(project, 99),
    "No module named 'jobs'. Check its name": lambda project: (project.folder / "jobs.py").unlink(),
    "jobs.py, line 1). Is it installed for": lambda project: project.write("jobs.py", "import requests"),
    "jobs cannot be imported: ZeroDivisionError": lambda project: project.write("jobs.py", "print(1)\n1 / 0"),
    "jobs cannot be imported: SystemExit: 2": lambda project: project.write("jobs.py", "raise SystemExit(2)"),
    "SyntaxError: '(' was never closed (jobs.py, line 1)": lambda project: project.write("jobs.py", "("),
    "signal 9 as it loaded": lambda project: project.write("jobs.py", "import os; os.kill(os.getpid(), 9)"),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_project_that_does_not_load_is_one_line_with_the_cause(project, capfd, cause):
    project.write("jobs.py", JOBS)
    FAULTS[cause](project)

    assert cause in catalog.why_not_loaded()
    assert catalog.why_not_loaded().startswith("HORUS_TASK_") and "\n" not in catalog.why_not_loaded()
    assert "horus.summary" in catalog.handlers()
    assert capfd.readouterr() == ("", "")


def test_settings_that_do_not_load_are_named_with_their_line(project, settings):
    settings.HORUS_TASK_PYTHON, settings.HORUS_TASK_SETTINGS = "", "ours"
    project.write("ours.py", "import os\nos.environ['SECRET_KEY']")

    assert catalog.why_not_loaded() == (
        f"HORUS_TASK_SETTINGS: ours cannot be loaded: KeyError: 'SECRET_KEY' "
        f"({project.folder}/ours.py, line 2). "
        "Horus's SECRET_KEY is not passed on: set HORUS_TASK_ENV_SECRET_KEY."
    )


def test_a_project_whose_settings_are_not_named_is_told_where_to_name_them(project, settings):
    settings.HORUS_TASK_PYTHON = sys.executable
    project.write("jobs.py", "from django.conf import settings\nsettings.DEBUG")

    assert catalog.why_not_loaded().endswith("name your settings in HORUS_TASK_SETTINGS instead.")
