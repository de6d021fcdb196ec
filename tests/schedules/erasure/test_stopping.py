"""What holds from the moment that an erasure is asked for, before anything has been removed."""

import io

import pytest
from django.core.management import CommandError, call_command
from django.db import connection, transaction

from horus.accounts import rights
from horus.accounts.models import Account, Erasure, Tenant
from horus.accounts.operations import create_account
from horus.core.errors import Conflict
from horus.core.ids import new_id
from schedules import operations
from schedules.erasure import eraser, removal
from schedules.erasure.operations import erase_account, erase_tenant
from tasks_app.execution import journal
from tasks_app.models import Agent, Run, Step, Task, Usage
from tasks_app.targets.delivery import outbox
from tests.support import engine
from tests.support.plans import Plan
from tests.support.racing import at_once, needs_row_locks
from tests.support.servers.model_server import Hang
from tests.support.spending import usage_of
from tests.support.tables import places_of
from tests.support.waiting import wait_for

EITHER = pytest.mark.parametrize("path", ["/accounts/leaver", "/tenants/acme"])
AGENT = {"agent": "helper", "prompt": "A leaver's prompt", "cron": "@hourly"}


@pytest.fixture
def leaver(db, model_server):
    Agent.objects.create(name="helper", model="tiny", base_url=model_server.openai_url, tenants=["*"])
    fields = {"name": "leaver", "tenant": "acme", "roles": ["member"], "email": "leaver@example.com"}
    return create_account(fields)


@EITHER
def test_keys_and_slots_stop_at_once_and_for_good(api, operator, leaver, owner, time, upkeep, path):
    client, key = api(operator), api(leaver)
    plan, other = Plan(leaver, **AGENT), Plan(owner, **AGENT)

    begun = client.delete(path)
    time.advance(hours=1)
    engine.tick()

    assert (begun.status_code, begun.json()["status"]) == (202, "erasing")
    assert (plan.history, other.history) == ([], ["13:00 pending"])
    assert key.get("/schedules").status_code == 401
    assert (
        client.delete(path).json()
        == client.get(begun["Location"].removeprefix("/api")).json()
        == begun.json()
    )
    assert client.get(path).json()["erasure_id"] == begun.json()["id"]
    revivals = (
        client.patch(path, {"active": True}),
        client.patch("/accounts/leaver", {"active": True}),
        client.post("/accounts/leaver/keys", {}),
        client.patch(f"/schedules/{plan.id}", {"enabled": True}),
    )
    assert [answer.status_code for answer in revivals] == [409] * 4
    with pytest.raises(Conflict, match="being erased"):
        # As a request would that was let in a moment before.
        Plan(leaver, **AGENT)

    engine.finish(engine.start())
    upkeep()
    assert (client.get(path).status_code, client.delete(path).status_code) == (404, 404)
    assert client.get(f"/erasures/{begun.json()['id']}").json()["status"] == "finished"


def test_a_tenant_that_is_being_erased_takes_no_new_account_or_secret(api, operator, leaver):
    assert api(operator).delete("/tenants/acme?transfer_to=admin").status_code == 400
    api(operator).delete("/tenants/acme")
    assert (
        api(operator).call("PUT", "/tenants/acme/secrets/late", {"value": "a-long-value"}).status_code == 409
    )
    refused = api(operator).post("/accounts", {"name": "late", "tenant": "acme"})
    assert (refused.status_code, refused.json()["detail"]) == (409, "The tenant acme is being erased.")


@EITHER
def test_running_work_stops_and_queued_work_never_starts(
    api, operator, leaver, worker, model_server, mailbox, path
):
    model_server.script("tiny", Hang())
    running, queued = (Plan(leaver, **AGENT, alert_to=["email"]) for _ in range(2))
    running.run_now()
    worker.begin()
    wait_for(lambda: model_server.requests)
    run = queued.run_now()
    report = outbox.Message(outbox.Event.REPORT, "A report", "For the leaver")
    outbox.enqueue([outbox.Delivery(run.job, "email", report)], run.due_at)

    api(operator).delete(path)
    worker.drain()

    assert list(Task.objects.values_list("status", flat=True)) == ["cancelled"] * 3
    assert (len(model_server.requests), mailbox.messages) == (1, [])


def late_rows(work):
    call = usage_of(work.job.owner, run_id=work.run_id, schedule_id=work.job.pk, schedule_name=work.job.name)
    step = Step(id=new_id(), run_id=work.run_id, type="log", name="leaver", started_at=work.started_at)
    return [(work, call), (work, step)]


@pytest.mark.parametrize("batches_before", range(5))
def test_what_a_frozen_worker_writes_late_is_billed_without_names(leaver, batches_before):
    Plan(leaver, **AGENT, name="leaver's brief").run_now()
    (work,) = engine.start()
    batches = removal.batches(erase_tenant(leaver.tenant, {}))

    for _ in range(batches_before):
        next(batches, None)
    journal._write(late_rows(work))
    engine.finish([work])
    list(batches)

    assert places_of("leaver") == set()
    assert Usage.objects.get().tenant_id == leaver.tenant_id


@needs_row_locks
def test_an_erasure_waits_for_late_usage_that_is_not_yet_committed(transactional_db, leaver):
    (plan := Plan(leaver, **AGENT)).run_now()
    (work,) = engine.start()
    plan.delete()
    written = []

    def write():
        with transaction.atomic(), connection.cursor() as cursor:
            written.append(journal._write(late_rows(work)))
            wait_for(lambda: cursor.execute("SELECT 1 FROM pg_locks WHERE NOT granted").fetchone())

    def erase():
        wait_for(lambda: written)
        eraser.finish(erase_account(leaver, {}))

    at_once([write, erase])

    assert (places_of("leaver"), Usage.objects.count()) == (set(), 1)


def test_a_large_erasure_holds_up_no_small_one_nor_does_one_that_fails(leaver, owner, teammate, monkeypatch):
    monkeypatch.setattr(removal, "ROWS", 1)
    monkeypatch.setattr(removal.owners, "release", lambda account: 1 / (account != teammate))
    for _ in range(5):
        Plan(leaver, **AGENT)
    for account in (teammate, leaver, owner):
        erase_account(account, {})

    (turns := eraser.Eraser()).look()
    while Account.objects.filter(pk=owner.pk).exists():
        assert turns.do_batch()

    assert operations.own_schedules(leaver).count() > 2
    for _ in range(100):
        if not turns.do_batch():
            break
    assert [each.account_id for each in Erasure.objects.filter(finished_at=None)] == [teammate.pk]


def test_the_last_operator_cannot_be_deleted_alone_or_with_its_tenant(api, operator):
    client = api(operator)
    create_account({"name": "asleep", "kind": "operator", "tenant": "staff"})
    client.patch("/accounts/asleep", {"active": False})
    create_account({"name": "other", "kind": "operator", "tenant": "leaving"})
    assert client.delete("/tenants/leaving").status_code == 202

    for path in ("/accounts/admin", "/tenants/default"):
        refused = client.delete(path)
        assert refused.status_code == 409 and "last active operator" in refused.json()["detail"]

    client.patch("/accounts/asleep", {"active": True})
    assert client.delete("/accounts/admin").status_code == 202


@needs_row_locks
def test_two_operators_cannot_erase_each_other(transactional_db):
    one, other = (create_account({"name": name, "kind": "operator", "tenant": name}) for name in "ab")

    def attempt(erase, *arguments):
        try:
            return bool(erase(*arguments))
        except Conflict:
            return False

    calls = lambda: attempt(erase_account, one, {}), lambda: attempt(erase_tenant, other.tenant, {})
    assert sorted(at_once(calls)) == [False, True]


@needs_row_locks
def test_an_erasure_does_not_deadlock_with_one_who_locks_accounts_in_order(transactional_db, leaver):
    later = create_account({"name": "later", "kind": "operator"})
    locked = []

    def apply():
        with transaction.atomic(), connection.cursor() as cursor:
            locked.append(rights.lock(leaver))
            wait_for(lambda: cursor.execute("SELECT 1 FROM pg_locks WHERE NOT granted").fetchone())
            rights.lock(later)

    def erase():
        wait_for(lambda: locked)
        return erase_account(leaver, {})

    assert at_once([apply, erase])[1].account_id == leaver.pk


def test_the_hosts_credentials_provider_is_told_to_let_go(api, operator, host, upkeep):
    assert host.sign_in(api, "reader", "acme").get("/schedules").status_code == 200
    api(operator).delete("/tenants/acme")
    assert host.sign_in(api, "newcomer", "acme").get("/schedules").status_code == 401
    upkeep()
    assert "reader" in host.released and places_of("reader") == places_of("newcomer") == set()


def test_the_commands_erase_without_a_beat(leaver, owner, operator):
    def horus(*arguments):
        call_command(*arguments, stdout=(output := io.StringIO()), stderr=io.StringIO())
        return output.getvalue()

    Plan(leaver, **AGENT).run_now()
    assert horus("tenant", "delete", "acme") == "Erased the tenant acme.\n"
    assert places_of("leaver") == set() and not Run.objects.exists()
    assert not Tenant.objects.filter(name="acme").exists()

    assert (
        str(horus("account", "delete", "owner", "--no-wait"))
        == f"{Erasure.objects.get(finished_at=None).pk}\n"
    )
    assert horus("account", "delete", "owner") == "Erased the account owner.\n"
    with pytest.raises(
        CommandError, match="--transfer-to: The account's tenant has no other account named x"
    ):
        horus("account", "delete", "admin", "--transfer-to", "x")
