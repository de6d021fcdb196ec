"""horus-sdk, installed as users install it, on the oldest Python that it supports."""

import json
import os
import subprocess
from importlib.metadata import version

import pytest

from tests.packaging.installers import SDK_INSTALLERS, oldest_python
from tests.support.deployment import ROOT
from tests.support.servers.telemetry import sentry_dsn, sentry_events
from tests.support.waiting import wait_for

pytestmark = pytest.mark.timeout(900)

SURVEY = """
import importlib, importlib.metadata, json, pkgutil, sys
import horus

for module in pkgutil.walk_packages(horus.__path__, "horus."):
    importlib.import_module(module.name)
files = importlib.metadata.files("horus-sdk")
print(json.dumps({
    "python": sys.version_info[:2],
    "packages": {each.name.lower(): each.version for each in importlib.metadata.distributions()},
    "files": [str(file) for file in files if file.suffix in (".py", ".typed")],
}))
"""

JOBS = """
import sys
import horus

@horus.task("echo")
async def echo(ctx, payload):
    return payload

@horus.task("fail")
def fail(ctx, payload):
    raise LookupError(sys.version_info[:2])
"""

PROGRAM = """
import datetime, decimal
import horus, horus.testing
from horus.client import Client, NotFound

@horus.task("count")
async def count(ctx: horus.Context, payload):
    ctx.state["n"] += payload
    return {"at": ctx.slot, "price": decimal.Decimal("1.50")}

slot = datetime.datetime.fromisoformat("2027-01-01T09:00+01:00")
result = horus.testing.run("count", 2, state={"n": 1}, slot=slot)
print(result.output, result.state)

with Client() as client:
    schedule = client.schedules.create("s", "@daily", task="echo", payload=[1])
    run = client.runs.wait(client.schedules.run(schedule.id).id)
    print(run.status, schedule.next_run_at.utcoffset(), [each.name for each in client.schedules.list()])
    client.schedules.delete(schedule.id)
    try:
        client.schedules.get(schedule.id)
    except NotFound:
        print("gone")
"""


@pytest.fixture(scope="module", params=SDK_INSTALLERS)
def environment(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sdk")
    SDK_INSTALLERS[request.param](folder, oldest_python())
    return folder / "env"


def python(environment, code, **variables):
    command = [environment / "bin/python", "-I", "-c", code]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_it_is_small_and_whole(environment):
    found = json.loads(python(environment, SURVEY))
    assert found["python"] == [3, 10]
    assert found["packages"]["horus-sdk"] == version("horus-scheduler")
    assert not found["packages"].keys() & {"django", "celery", "openai", "anthropic", "pydantic-ai-slim"}
    assert {"horus/py.typed", "horus/testing.py", "horus/sdk/channel.py", "horus/client/client.py"} <= {
        *found["files"]
    }
    assert all((ROOT / file).exists() for file in found["files"])
    assert sum(file.lstat().st_size for file in environment.rglob("*")) < 30_000_000


@pytest.mark.parametrize("environment", ["wheel"], indirect=True)
def test_a_project_runs_and_tests_its_handlers_and_calls_the_api(environment, embedded, receiver):
    (folder := embedded.folder / "project").mkdir()
    (folder / "jobs.py").write_text(JOBS)
    embedded.serve(
        HORUS_TASK_PYTHON=str(environment / "bin/python"),
        HORUS_TASK_PATH=str(folder),
        HORUS_TASK_MODULES="jobs",
        SENTRY_DSN=sentry_dsn(receiver),
    )
    assert python(environment, PROGRAM, HORUS_URL=embedded.url, HORUS_API_KEY=embedded.key).splitlines() == [
        "{'at': '2027-01-01T08:00:00Z', 'price': '1.50'} {'n': 3}",
        "succeeded 0:00:00 ['s']",
        "gone",
    ]
    # The project has no sentry-sdk, and needs none.
    embedded.api("POST", "/tasks", {"task": "fail", "max_attempts": 1})
    (event,) = wait_for(lambda: sentry_events(receiver), 60)
    assert [(each["type"], each["value"]) for each in event["exception"]["values"]] == [
        ("LookupError", "(3, 10)")
    ]
