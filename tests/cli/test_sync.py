"""`horus sync`, and what a process without the modules knows from the workers."""

import pytest
from cryptography.fernet import Fernet

from schedules.models import Schedule
from tasks_app.leases import heartbeats
from tasks_app.models import Kind, Role
from tasks_app.targets.handler import catalog, published
from tests.support.tables import places_of


@pytest.fixture
def declare(project):
    def declare(*arguments, more=""):
        lines = [f"horus.task({each})(lambda ctx, payload: None)" for each in arguments]
        project.write("jobs.py", "\n".join(["import datetime, decimal, horus, zoneinfo", *lines, more]))
        project.reload()

    return declare


@pytest.fixture
def start_worker(project, time):
    def start(kinds=Kind.values):
        time.advance(seconds=1)
        lease = heartbeats.register(Role.WORKER, kinds)
        published.publish(lease, catalog.manifest(), kinds)
        return lease

    return start


@pytest.fixture
def lose_the_modules(project, settings):
    def lose():
        settings.HORUS_TASK_PYTHON, settings.HORUS_TASK_MODULES = "", []
        project.reload()

    return lose


def crons():
    return dict(Schedule.objects.values_list("job__name", "cron"))


def test_schedules_are_made_changed_and_pruned(horus, declare, owner):
    declare(
        "'plain'",
        "'hourly', cron='0 * * * *', owner='owner', accounts=['owner']",
        "'full', cron='0 3 * * *', timezone=zoneinfo.ZoneInfo('Europe/Oslo'), payload={'text': '${HOME}'},"
        " starts_at=datetime.datetime(2090, 1, 1, tzinfo=datetime.UTC), max_cost_usd=decimal.Decimal('0.5')",
    )
    assert "nothing was kept: 2 created" in horus("sync", "--dry-run").out
    assert crons() == {}
    assert "+ schedule full: 0 3 * * * in Europe/Oslo" in horus("sync").out
    full = Schedule.objects.get(job__name="full")
    assert (full.job.handler, full.job.payload, full.job.max_cost_usd) == ("full", {"text": "${HOME}"}, 0.5)
    assert full.starts_at.year == 2090
    assert horus("sync").out == "Synced: 0 created, 0 changed, 0 deleted, 2 unchanged.\n"

    horus("schedule", "create", "by-hand", "--cron", "0 0 * * *", "--task", "plain")
    declare("'full', cron='0 4 * * *'")
    assert "No longer declared, and kept without --prune: schedule hourly of owner." in horus("sync").err
    assert "- schedule hourly of owner" in horus("sync", "--prune").out
    assert crons() == {"full": "0 4 * * *", "by-hand": "0 0 * * *"}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ("cron='61 * * * *'", "cron: "),
        ("cron='@daily', timezon='UTC'", "timezon: "),
        ("max_attempts=1", "cron"),
        ("cron='@daily', payload={1}", "payload: It is not JSON"),
        ("cron='@daily', task='echo'", "task: Leave it out"),
        ("cron='@daily', owner='owner'", "may not use the handler bad"),
    ],
)
def test_a_refused_declaration_is_named_and_changes_nothing(horus, declare, owner, fields, cause):
    declare("'good', cron='@daily'", f"'bad', {fields}")

    refusal = horus.refused("sync")
    assert refusal.startswith("Line 3, schedule bad in jobs: ") and cause in refusal
    assert refusal in horus.attempt("doctor").out
    assert crons() == {}


def test_a_module_that_does_not_load_prunes_nothing(horus, declare):
    declare("'first', cron='@daily'", "'second', cron='@daily'")
    horus("sync")
    declare("'first', cron='@daily'", more="1 / 0")

    refusal = horus.refused("sync", "--prune")
    assert "jobs cannot be imported: ZeroDivisionError" in refusal
    assert horus.attempt("doctor").out.count(refusal) == 1
    assert crons().keys() == {"first", "second"}


def test_without_the_modules_the_workers_word_counts(
    horus, declare, start_worker, lose_the_modules, owner, shop
):
    declare("'kept', cron='0 1 * * *', accounts=['shop']", "'dropped', cron='0 1 * * *'")
    old = start_worker()
    declare("'kept', cron='0 2 * * *'", more="horus.tool('count')(lambda: 1)")
    new = start_worker()
    lose_the_modules()

    horus("sync", "--prune")
    assert crons() == {"kept": "0 2 * * *", "dropped": "0 1 * * *"}
    heartbeats.retire(old)
    assert "No live worker has the handler dropped" in horus.attempt("doctor").out
    horus("sync", "--prune")
    heartbeats.retire(new)
    assert "no worker that has any handlers is alive" in horus.refused("sync", "--prune")
    assert crons() == {"kept": "0 2 * * *"}

    create = "schedule", "create", "more", "--cron", "@daily", "--task"
    horus("agent", "create", "helper", "--model", "openai:tiny", "--tool", "count")
    horus(*create, "kept", "--owner", "shop")
    assert "may not use the handler kept" in horus.refused(*create, "kept", "--owner", "owner")
    assert "No handler named typo" in horus.refused(*create, "typo")


def test_nothing_is_pruned_on_the_word_of_workers_that_run_no_handlers(
    horus, declare, start_worker, lose_the_modules
):
    declare("'nightly', cron='0 1 * * *'")
    horus("sync")
    declare("'a-gate'")
    start_worker([Kind.AGENT])
    lose_the_modules()

    assert "No worker that runs handlers" in horus.refused("sync", "--prune")
    assert crons().keys() == {"nightly"}


def test_published_fields_are_encrypted(horus, declare, start_worker, lose_the_modules, settings):
    settings.HORUS_ENCRYPTION_KEYS = (Fernet.generate_key().decode(),)
    declare("'told', cron='@daily', deliver_to=['https://shop.example/?hush']")
    start_worker()
    lose_the_modules()
    horus("sync")

    assert Schedule.objects.get().job.deliver_to == ["https://shop.example/?hush"]
    assert places_of("hush") == set()


def test_one_project_does_not_prune_anothers(horus, declare, project, settings):
    declare("'theirs', cron='@daily'")
    horus("sync")
    settings.HORUS_TASK_PYTHON, settings.HORUS_TASK_SETTINGS = "", "ours"
    project.write("ours.py", "")
    declare("'ours', cron='@daily'")

    horus("sync", "--prune")
    assert crons().keys() == {"theirs", "ours"}
