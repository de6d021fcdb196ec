"""A real deployment, turned on and off by the standard variables."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from horus.core import extras, sentry
from tasks_app.telemetry.observer import Observer
from tests.support.servers.telemetry import ENVELOPES, sentry_dsn, sentry_events, spans
from tests.support.waiting import wait_for

CARELESS = """
def handle(ctx):
    import os
    local = "private-" + "local"
    try:
        {}[ctx.secret("stripe")]
    except KeyError as error:
        raise ValueError(f"Refused: {os.environ['SHOP_TOKEN']} at {os.environ['SHOP_URL']}") from error
"""


@pytest.mark.slow
def test_traces_exceptions_and_bugs_arrive_without_secrets(embedded, receiver):
    server = embedded.serve(
        SENTRY_DSN=sentry_dsn(receiver),
        SENTRY_ENVIRONMENT="staging",
        OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url(""),
        OTEL_SERVICE_NAME="scheduler",
        SHOP_TOKEN="private-token",
        SHOP_URL="postgres://shop:private%2Fword@db/shop",
    )
    embedded.api("PUT", "/tenants/default/secrets/stripe", {"value": "private-secret"})
    task = embedded.api("POST", "/tasks", {"task": "python", "payload": CARELESS, "max_attempts": 1})
    (raised,) = wait_for(lambda: sentry_events(receiver), 60, lambda: server.output)

    cause, error = raised["exception"]["values"]
    assert (cause["type"], cause["value"]) == ("KeyError", "'***'")
    assert (error["type"], error["value"]) == ("ValueError", "Refused: *** at postgres://shop:***@db/shop")
    outer, inner = error["stacktrace"]["frames"][-2:]
    assert outer["context_line"] == 'return names["handle"](ctx)' and inner["function"] == "handle"
    assert (raised["tags"]["horus.handler"], raised["tags"]["horus.task_id"]) == ("python", task["task_id"])
    assert raised["environment"] == "staging"

    assert embedded.request("GET", "/api/tasks?status=nonsense")[0] == 400
    assert embedded.request("GET", "/admin/login/?" + "a&" * 2000)[0] == 400
    # Nothing in Horus expects this value, so reading it is a bug.
    with closing(sqlite3.connect(embedded.folder / "data/horus.sqlite3", timeout=60)) as database, database:
        database.execute("UPDATE tasks_app_job SET metadata = '7'")
    assert embedded.request("GET", f"/api/tasks/{task['task_id']}?private-query")[0] == 500
    assert server.stop() == 0

    _, bug = sentry_events(receiver)
    assert bug["tags"] == {"horus.bug": "django.request"} and bug["exception"]["values"][-1]["stacktrace"]
    everything = b"".join(request.body for request in receiver.at(ENVELOPES))
    assert b"private" not in everything and embedded.key.encode() not in everything
    assert [(span.service, span.name, span.is_error) for span in spans(receiver)] == [
        ("scheduler", "handler python", True),
        ("scheduler", "run handler", True),
    ]


@pytest.mark.slow
def test_turned_off_they_import_nothing(embedded):
    code = """if True:
        import sys, horus.celery
        from horus.core import sentry
        from tasks_app.worker import runner
        sentry.start()
        observer = runner.Observer.if_needed()
        print(observer, [name for name in sys.modules if name.startswith(("sentry", "opentelemetry"))])
    """
    off = {"OTEL_EXPORTER_OTLP_ENDPOINT": embedded.url, "OTEL_SDK_DISABLED": "true"}
    done = subprocess.run(
        [sys.executable, "-c", code], env=embedded.env | off, capture_output=True, text=True
    )
    assert done.stdout == "None []\n", done.stderr


@pytest.mark.parametrize(
    ("given", "is_installed", "advice"),
    [
        ({"SENTRY_DSN": "http://key@127.0.0.1/1"}, False, "pip install 'horus-scheduler[sentry]'"),
        ({"SENTRY_DSN": "hunter2"}, True, "SENTRY_DSN must be a DSN"),
        ({"HORUS_TRACING": True}, False, "pip install 'horus-scheduler[otel]'"),
        ({"HORUS_TRACING": True, "HORUS_TRACING_PROTOCOL": "grpc"}, True, "as http/protobuf, and not grpc"),
    ],
)
def test_a_setting_that_cannot_work_is_explained_and_stops_nothing(
    given, is_installed, advice, settings, monkeypatch, caplog
):
    for name, value in given.items():
        setattr(settings, name, value)
    monkeypatch.setattr(extras, "is_installed", lambda module: is_installed)
    sentry.start()
    assert Observer.if_needed() is None
    (warning,) = caplog.messages
    assert advice in warning and "hunter2" not in warning
