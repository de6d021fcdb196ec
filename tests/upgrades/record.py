"""Stores this release's data and OpenAPI document. docs/contributing.md says how to run it."""

import json
import os
import socket
from decimal import Decimal
from importlib.metadata import version

import pytest
from django.apps import apps
from django.contrib.sessions.backends.db import SessionStore
from django.db import connection, transaction

from horus.accounts import keys
from horus.core import clock
from horus.core.ids import new_id
from schedules.operations import entries
from tasks_app import lifecycle
from tasks_app.lifecycle import staging
from tasks_app.lifecycle.work import Result
from tasks_app.models import Origin, Run, RunStatus, SkipReason, Stage, Task, TaskStatus, Trigger
from tasks_app.spending import budgets
from tasks_app.targets.delivery.channels import create_channel
from tests.support import engine
from tests.support.plans import FAILURE, Plan
from tests.support.servers.model_server import Call, Say
from tests.upgrades import contract, stored


def talk(assistant, receiver):
    assistant.profile(
        tools=["ask_human", "divide"], needs_approval=["divide"], input_price=3, output_price=15
    )
    assistant.edit(remember=2, daily_budget_usd=5, deliver_to=[receiver.url()], alert_to=[receiver.url()])
    asked = assistant.run(Call("divide", {"a": 1, "b": 4}), Say("Un quart: ¼ 日本"))
    assistant.answer(asked, approve=True)
    assistant.run(Call("nothing_to_report"))
    assistant.run(Call("report_failure", {"reason": "No data."}))
    assistant.run(Call("ask_human", {"question": "Which one?"}))
    assistant.run(Call("divide", {"a": 1, "b": 2}))
    assistant.script(Say("Hello."), Call("divide", {"a": 9, "b": 3}), Say("Three each."))
    chat = assistant.outcome(
        assistant.client.post("/conversations", {"agent": "helper", "message": "Hi"}).json()
    )
    turn = assistant.client.post(f"/conversations/{chat['thread_id']}/messages", {"message": "Share nine."})
    assistant.answer(assistant.outcome(turn.json()), approve=True)


def call_and_handle(assistant, receiver):
    callback = {"handler_url": receiver.url(), "method": "PUT", "headers": {"X-Token": "s3cret"}, "body": [1]}
    for name, target in (("call", callback), ("handle", {"task": "echo", "payload": "née"})):
        made = assistant.client.post("/schedules", {"name": name, "cron": "@weekly", **target}).json()
        assistant.client.post(f"/schedules/{made['id']}/runs")
    assistant.client.post("/tasks", {"task": "echo", "payload": {"big": 2**70}})
    assistant.worker.drain()


def leave_runs_in_every_state(operator, owner):
    def begun(**fields):
        plan = Plan(operator, **{"cron": "@yearly", **fields})
        plan.run_now()
        return plan

    begun(max_attempts=2)
    engine.finish(engine.start(), Result(RunStatus.INTERRUPTED, error="Its worker stopped answering."))
    begun().cancel()
    begun(agent="helper", prompt="Go on.", max_cost_usd=1)
    (work,) = engine.start()
    budgets.reserve(work, budgets.budgets_of(work), new_id(), Decimal("0.25"), "tiny")
    held, now = Plan(operator, cron="@every 90m", jitter_secs=60), clock.now()
    lifecycle.enqueue([lifecycle.NewTask(held.id, operator.pk, "task", Trigger.CRON, now)], now)
    engine.finish(engine.start(), FAILURE)
    held.edit(enabled=False)
    for stage in (Stage.CAPPED, Stage.SENT, Stage.READY):
        staging.restage(Run.objects.filter(job=begun(agent="helper", prompt="Wait.").id), stage)
    for reason in SkipReason:
        plan = Plan(owner, cron="0 9 * * MON#2", timezone="Asia/Kathmandu")
        lifecycle.record_skips([lifecycle.Skip(plan.id, owner.pk, "task", reason, now, now)], now)


@pytest.fixture(autouse=True)
def nameless_host(monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "host")


def test_record(assistant, receiver, operator, owner, shop, request):
    talk(assistant, receiver)
    call_and_handle(assistant, receiver)
    assistant.worker.close()
    with transaction.atomic():
        leave_runs_in_every_state(operator, owner)
    entries.register(
        operator, {"name": "sync", "cron": "every 5m", "handler_url": "https://shop.example/?k=1"}
    )
    create_channel({"name": "ops", "url": "ntfy://ntfy.example/ops"})
    SessionStore().create()
    Plan(operator, cron="@monthly", deliver_to=["ops"], alert_to=["ops"])
    key = keys.issue(operator)

    ours = [
        model
        for app in ("accounts", "tasks_app", "schedules")
        for model in apps.get_app_config(app).get_models()
    ]
    assert [model for model in ours if not model.objects.exists()] == []
    for model, column, states in (
        *((Run, "status", RunStatus), (Run, "stage", Stage), (Task, "job__origin", Origin)),
        *((Task, "status", TaskStatus), (Task, "trigger", Trigger), (Task, "reason", SkipReason)),
    ):
        assert set(model.objects.values_list(column, flat=True)) >= set(states.values)

    if connection.vendor == "sqlite":
        ours, deployment = (
            stored.SQLite(connection.settings_dict["NAME"]),
            request.getfixturevalue("embedded"),
        )
    else:
        ours, deployment = stored.PostgreSQL(os.environ["DATABASE_URL"]), request.getfixturevalue("scaled")
    stored.database_of(deployment).restore(script := ours.dump())
    servers = {"model": assistant.server.openai_url, "receiver": receiver.url()}
    recorded = {"key": key, "servers": servers, "answers": stored.answers(deployment, key)}

    folder = stored.RELEASES / version("horus-scheduler") / connection.vendor
    folder.mkdir(parents=True)
    (folder / "database.sql").write_text(script)
    for path, content in (
        (folder / "api.json", recorded),
        (folder.parent / "openapi.json", contract.present_document()),
    ):
        path.write_text(json.dumps(content, separators=(",", ":")) + "\n")
