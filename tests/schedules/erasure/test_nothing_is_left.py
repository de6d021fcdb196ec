"""Two customers use all that stores anything. One is erased, and every table is searched."""

from decimal import Decimal
from importlib import import_module
from ipaddress import ip_network

import pytest
from cryptography.fernet import Fernet
from django.apps import apps
from django.contrib.admin.models import CHANGE, LogEntry
from django.test import Client

from horus.accounts.models import Account, Erasure, Tenant
from horus.accounts.operations import create_account
from horus.core.ids import new_id
from schedules.erasure.removal import batches
from schedules.models import Change
from tasks_app.models import Agent, Channel, Job, JobState, RecordedCall, Task
from tasks_app.targets.agent.profiles import create_agent
from tasks_app.targets.delivery.channels import create_channel
from tests.horus_server.console.rows import usage_rows
from tests.support.plans import Plan
from tests.support.servers.model_server import Call, Say
from tests.support.spending import assert_totals_match_the_ledger
from tests.support.tables import contents, places_of
from tests.support.web_pages import HTML, news_page

# They hold ids and amounts, for billing.
BILLING = {"tasks_app_usage", "tasks_app_total", "accounts_erasure"}
# What no customer has rows in, or only in a test of its own. A new table must be used below, or named here.
NOBODYS = {
    *("django_migrations", "django_content_type", "auth_permission", "auth_group", "auth_group_permissions"),
    *("schedules_clockgap", "schedules_clockmark", "tasks_app_process", "tasks_app_reservation"),
    *("tasks_app_agent", "tasks_app_channel", "accounts_erasure", "accounts_rolerights"),
    # What workers' code declares.
    "tasks_app_publication",
    # Hashes of events' ids, which expire.
    "tasks_app_sentevent",
}


class Platform:
    def __init__(self, api, operator, worker, model_server, receiver):
        self.api, self.operator, self.worker, self.receiver = api, operator, worker, receiver
        self.client = api(operator)
        self.model_server = model_server
        agent = {"model": "tiny", "base_url": model_server.openai_url, "tenants": ["acme", "zeta"]}
        agent |= {"tools": ["ask_human"], "fetch_networks": ["127.0.0.1/32"]}
        ok(self.client.post("/subscriptions", {"url": receiver.url("/events")}))
        create_agent({"name": "helper", "input_price": 1000, "output_price": 1000, **agent})

    def add_tenant(self, tenant, mark):
        self.add_customer(tenant, mark)
        ok(self.client.call("PUT", f"/tenants/{tenant}/secrets/{mark}-key", {"value": f"{mark}-value"}))

    def add_customer(self, tenant, mark):
        """A person and an app, all of whose text holds the mark."""
        account = {"tenant": tenant, "callback_prefixes": [self.receiver.url(f"/{mark}")]}
        person = {"name": f"{mark}-person", "email": f"{mark}@example.com", "roles": ["member"]}
        person = create_account(account | person)
        self._use_as_person(person, mark)
        self._use_as_app(create_account(account | {"name": f"{mark}-app", "kind": "app"}), mark)
        # Horus's own screens write no admin log, but a deployment's may.
        for row in (person, Job.objects.filter(owner=person).first()):
            LogEntry.objects.log_actions(self.operator.pk, [row], CHANGE)
        LogEntry.objects.log_actions(person.pk, [Agent.objects.get()], CHANGE, mark)
        Client().force_login(person)
        # Its event stays queued.
        waiting = Task.objects.get(job__owner__name=f"{mark}-app", status="pending")
        ok(self.client.post(f"/tasks/{waiting.pk}/cancel"))

    def _use_as_person(self, person, mark):
        client, url = self.api(person), self.receiver.url(f"/{mark}")
        self.receiver.script(
            f"/{mark}/news", (200, HTML, news_page([f"The {mark} bridge is open again."] * 9))
        )
        self.model_server.script("tiny", Call("ask_human", {"question": f"{mark}?"}), Say(f"A {mark} report"))
        brief = {"name": f"{mark} brief", "metadata": {"user": mark}, "cron": "@daily", "remember": 3}
        brief |= {"agent": "helper", "prompt": f"Brief {mark}", "watch": [f"{url}/news"]}
        id = ok(client.post("/schedules", brief | {"deliver_to": [f"{url}/in"], "alert_to": ["email"]}))["id"]
        run = ok(client.post(f"/schedules/{id}/runs"))
        self.worker.drain()
        ok(client.post(f"/runs/{run['id']}/answer", {"answer": f"Yes, {mark}"}))
        self.worker.drain()
        thread = ok(client.get(f"/runs/{run['id']}"))["thread_id"]
        ok(client.post(f"/conversations/{thread}/messages", {"message": f"More on {mark}"}))
        ok(client.post("/conversations", {"agent": "helper", "message": f"Hello from {mark}"}))
        self.worker.drain()
        # Made directly: a handler's process would take longer than all the rest.
        JobState.objects.create(job_id=id, value=f'{{"cursor": "{mark}"}}')
        RecordedCall.objects.create(id=new_id(), task=Task.objects.get(pk=run["task_id"]), body=mark.encode())

        gone = ok(client.post("/schedules", brief | {"name": f"{mark} deleted"}))["id"]
        ok(self.client.patch(f"/schedules/{gone}", {"prompt": mark}))
        ok(self.client.delete(f"/schedules/{gone}"))

    def _use_as_app(self, app, mark):
        client = self.api(app)
        ok(client.post("/subscriptions", {"url": self.receiver.url(f"/{mark}/events")}))
        self.receiver.script(f"/{mark}", (200, None, f"Thanks, {mark}"))
        call = {"handler_url": self.receiver.url(f"/{mark}?token={mark}"), "headers": {"X-Key": mark}}
        ok(
            client.post(
                "/entries", {"name": f"{mark}-entry", "cron": "@yearly", "handler_url": call["handler_url"]}
            )
        )
        one_off = {"title": mark, "metadata": {mark: mark}, "body": {"note": mark}, **call}
        ok(client.post("/tasks", one_off, HTTP_IDEMPOTENCY_KEY=mark))
        ok(client.post("/tasks", one_off | {"run_at": "2999-01-01T00:00Z"}))
        hook = {"name": mark, "cron": "@daily", "enabled": False, "webhook": "token", "webhook_secret": mark}
        id = ok(client.post("/schedules", hook | call))["id"]
        signed = {"HTTP_AUTHORIZATION": f"Bearer {mark}", "HTTP_IDEMPOTENCY_KEY": mark}
        ok(self.api(None).post(f"/hooks/{id}", {"note": mark}, **signed))
        ok(client.post(f"/schedules/{id}/backfill", {"from": "2026-01-01T00:00Z", "to": "2026-01-02T00:00Z"}))
        self.worker.drain()

    def invoice(self, query):
        return ok(self.client.get(f"/usage?{query}"))["usage"]


def ok(answer):
    assert answer.status_code < 300, answer.json()
    return answer.content and answer.json()


@pytest.fixture
def platform(api, operator, worker, model_server, receiver, settings):
    settings.HORUS_CALLBACK_NETWORKS = (ip_network("127.0.0.1/32"),)
    settings.HORUS_ENCRYPTION_KEYS = (Fernet.generate_key().decode(),)
    return Platform(api, operator, worker, model_server, receiver)


def changed_since(before):
    """The tables that lost or changed a row, and those that gained one."""
    # The worker renews its lease whatever happens.
    renewed = "tasks_app_process", "tasks_app_publication"
    after = {table: rows for table, rows in contents().items() if table not in renewed}
    lost = {table for table in after if before[table] - after[table]}
    return lost, {table for table in after if len(after[table]) > len(before[table])}


@pytest.mark.slow
def test_an_erased_tenant_leaves_only_its_bill_and_the_other_is_untouched(platform, upkeep):
    platform.add_tenant("zeta", "stayer")
    platform.worker.drain()
    upkeep()
    before = contents()
    platform.add_tenant("acme", "leaver")
    assert Task.objects.filter(job__kind="event", status="pending", job__body__icontains="leaver")
    assert changed_since(before)[1] == before.keys() - NOBODYS
    bill = platform.invoice("tenant=acme&by=tenant,model,day")
    assert [(row["calls"], Decimal(str(row["cost_usd"]))) for row in bill] == [(4, Decimal("0.06"))]

    erasure = ok(platform.client.delete("/tenants/acme"))
    upkeep()

    assert ok(platform.client.get(f"/erasures/{erasure['id']}"))["status"] == "finished"
    assert places_of("leaver") == set()
    assert places_of("acme") == {"accounts_erasure.tenant_name"}
    assert changed_since(before) == ({"tasks_app_agent"}, BILLING)
    assert Agent.objects.get().tenants == ["zeta"]
    assert platform.invoice("tenant=acme&by=tenant,model,day") == [
        row | {"tenant_erased_at": erasure["created_at"]} for row in bill
    ]
    assert {(row["schedule"], row["owner"]) for row in platform.invoice("tenant=acme")} == {(None, None)}
    assert_totals_match_the_ledger()
    assert dict(usage_rows("schedule")).keys() == {
        "stayer brief stayer-person",
        "(erased)",
        "Chats and one-offs",
    }
    assert dict(usage_rows("owner")).keys() == {"stayer-person", "(erased)"}


@pytest.mark.slow
def test_erased_accounts_leave_their_colleagues_untouched_however_often_the_work_is_cut_off(
    platform, upkeep, monkeypatch
):
    for name in ("schedules.erasure.removal.ROWS", "tasks_app.lifecycle.erasing.RUNS"):
        monkeypatch.setattr(name, 1)
    monkeypatch.setattr("tasks_app.spending.unnaming.BATCH", 1)
    platform.add_customer("acme", "stayer")
    platform.worker.drain()
    upkeep()
    before = contents()
    platform.add_customer("acme", "leaver")

    for name in ("leaver-person", "leaver-app"):
        ok(platform.client.delete(f"/accounts/{name}"))
    starts = 0
    while erasure := Erasure.objects.filter(finished_at=None).first():
        next(batches(erasure), None)
        assert (starts := starts + 1) < 100

    assert starts > 15
    assert places_of("leaver") == set()
    # The tenant's total for the day has grown.
    assert changed_since(before) == ({"tasks_app_total"}, BILLING)
    assert {row["owner"]: row["calls"] for row in platform.invoice("by=owner")} == {
        "stayer-person": 4,
        None: 4,
    }


def test_an_erased_operator_is_not_named_in_what_it_did_for_others(platform, api, owner, upkeep):
    Agent.objects.update(tenants=["*"])
    staff = api(create_account({"name": "leaver", "kind": "operator"}))
    platform.model_server.script("tiny", *[Call("ask_human", {"question": "Shall I?"})] * 3, Say())
    fields = {"name": "brief", "cron": "@daily", "agent": "helper", "prompt": "Brief me"}
    id = ok(api(owner).post("/schedules", fields))["id"]
    ok(staff.patch(f"/schedules/{id}", {"prompt": "One"}))
    ok(staff.patch(f"/schedules/{id}", {"prompt": "Two"}, HTTP_HORUS_ACCOUNT="owner"))
    run = ok(staff.post(f"/schedules/{id}/runs"))
    platform.worker.drain()
    for sender, name in ((staff, None), (staff, "owner"), (platform.client, "leaver")):
        acting = {"HTTP_HORUS_ACCOUNT": name} if name else {}
        ok(sender.post(f"/runs/{run['id']}/answer", {"answer": "Yes"}, **acting))
        platform.worker.drain()
    assert places_of("leaver") > {"tasks_app_step.name", "tasks_app_conversationmessage.body"}

    ok(platform.client.delete("/accounts/leaver"))
    upkeep()

    assert places_of("leaver") == set()
    thread = ok(api(owner).get(f"/runs/{run['id']}"))["thread_id"]
    messages = ok(api(owner).get(f"/conversations/{thread}"))["messages"]
    deciders = [each["decision"]["by"] for each in messages if each["decision"]]
    assert deciders == ["(erased)", "owner", "(erased)"]


def test_nobody_inherits_an_erased_tenants_access_or_bill(platform, api, outsider, upkeep):
    Agent.objects.update(tenants=["acme"])
    create_channel({"name": "news", "url": "json://example.com/hook", "tenants": ["acme"]})
    first = create_account({"name": "first", "tenant": "acme"})
    ok(api(first).post("/conversations", {"agent": "helper", "message": "Hello"}))
    platform.worker.drain()
    erasure = ok(platform.client.delete("/tenants/acme"))
    upkeep()

    second = create_account({"name": "first", "tenant": "acme"})

    assert (Tenant.objects.filter(name="acme").count(), Account.objects.filter(pk=first.pk).count()) == (1, 0)
    for account in (second, outsider):
        assert not Agent.objects.get().usable_by(account) and not Channel.objects.get().usable_by(account)
    assert platform.invoice("tenant=acme") == platform.invoice("owner=first") == []
    assert [(row["tenant"], row["tenant_erased_at"]) for row in platform.invoice("by=tenant")] == [
        ("acme", erasure["created_at"])
    ]


def test_changes_recorded_before_they_had_an_owner_are_given_theirs(api, operator, owner):
    kept, deleted = Plan(owner, cron="@daily"), Plan(owner, cron="@daily")
    ok(api(operator).patch(f"/schedules/{kept.id}", {"enabled": False}))
    ok(api(operator).delete(f"/schedules/{deleted.id}"))
    Change.objects.filter(schedule_id=kept.id, action="created").delete()
    Change.objects.update(owner_id=None)

    import_module("schedules.migrations.0007_fill_change_owners").fill_owners(apps, None)

    assert list(Change.objects.values_list("owner_id", flat=True)) == [owner.pk] * 3
