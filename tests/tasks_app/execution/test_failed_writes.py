"""What the database refuses to store ends that run with the cause, and harms no other."""

import asyncio

import pytest
from django.db import OperationalError, connection

from horus.core.db import bulk
from tasks_app import lifecycle
from tasks_app.execution import journal
from tasks_app.execution.base import Execution
from tasks_app.execution.database import Database
from tasks_app.models import Conversation, Run, Step, Usage
from tests.support.plans import Plan
from tests.support.servers.model_server import Say
from tests.support.servers.receiver import HANG


def break_a_constraint():
    Step.objects.create(id=None)


def pass_a_program_limit():
    connection.cursor().execute(f"SELECT {', '.join(['1'] * 3000)}")


@pytest.fixture(params=[(break_a_constraint, "null"), (pass_a_program_limit, "too many|at most")])
def fault(request):
    """A statement that can never succeed, and a pattern for the database's own words about it."""
    return request.param


def refuse(monkeypatch, fail, chosen):
    insert = bulk.insert

    def picky_insert(model, rows, **options):
        if any(chosen(model, row) for row in rows):
            fail()
        return insert(model, rows, **options)

    monkeypatch.setattr(bulk, "insert", picky_insert)


def test_an_early_step_that_is_refused_stops_its_run_alone(worker, operator, receiver, monkeypatch, fault):
    receiver.script("/hang", HANG)
    urls = [receiver.url(), receiver.url("/hang"), receiver.url()]
    _, doomed, _ = (Plan(operator, cron="@yearly", handler_url=url).run_now() for url in urls)
    within_limits = Execution.within_limits

    def with_two_steps(execution, working):
        execution.step("log", "first")
        execution.step("log", "second")
        return within_limits(execution, working)

    monkeypatch.setattr(Execution, "within_limits", with_two_steps)
    refuse(monkeypatch, fault[0], lambda _, row: (row.get("run_id"), row.get("name")) == (doomed.pk, "first"))

    worker.begin()
    worker.wait(10)

    runs = Run.objects.order_by("pk")
    assert [(run.status, run.steps.count()) for run in runs] == [
        ("succeeded", 2),
        ("failed", 1),
        ("succeeded", 2),
    ]
    assert runs.get(error__iregex=f"^Its trace step could not be stored.*({fault[1]})") == doomed


@pytest.mark.parametrize("refused", [Step, Conversation, Usage])
def test_an_agents_run_fails_with_what_was_refused_and_keeps_its_usage(assistant, monkeypatch, refused):
    refuse(monkeypatch, break_a_constraint, lambda model, _: model is refused)
    if refused is Conversation:
        save = journal._save_progress
        # Only once the model has answered, so that there is usage to keep.
        monkeypatch.setattr(
            journal,
            "_save_progress",
            lambda rows: break_a_constraint() if rows and assistant.server.requests else save(rows),
        )

    run = assistant.run(Say("All is well."))

    assert run["status"] == "failed"
    assert run["error"].startswith(f"Its {refused._meta.verbose_name} could not be stored: IntegrityError")
    assert Usage.objects.count() == (refused is not Usage)


def test_a_result_that_is_refused_gives_way_to_the_cause(worker, operator, receiver, monkeypatch, fault):
    finish = lifecycle.finish
    monkeypatch.setattr(
        lifecycle, "finish", lambda endings: fault[0]() if endings[0].result.output else finish(endings)
    )
    run = Plan(operator, cron="@yearly", handler_url=receiver.url()).run_now()

    worker.begin()
    worker.wait(10)

    assert Run.objects.get(status="failed", error__iregex=f"^Its result could not.*({fault[1]})") == run


def test_a_statement_that_always_times_out_is_given_up(postgres, transactional_db):
    def too_slow():
        connection.close()
        connection.cursor().execute("SET statement_timeout = 1")
        connection.cursor().execute("SELECT pg_sleep(1)")

    database = Database(1)
    with pytest.raises(OperationalError, match="statement timeout"):
        asyncio.run(asyncio.wait_for(database.call(too_slow), 10))
    database.close()
