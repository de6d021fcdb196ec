"""Tenants, accounts, keys and roles, as an operator's program manages them."""

from datetime import timedelta
from ipaddress import ip_network
from urllib.parse import quote

import pytest
from standardwebhooks import Webhook

from horus import Identity
from horus.accounts import host_accounts, operations
from horus.accounts.models import Account, ApiKey
from horus.core import clock
from horus.core.errors import Conflict
from tasks_app.models import Agent
from tests.support.racing import at_once, needs_row_locks
from tests.support.spending import reserve_for

SCHEDULE = {"name": "job", "cron": "@daily", "agent": "helper", "prompt": "Hi"}


@pytest.fixture
def admin(api, operator):
    return api(operator)


def bearing(key):
    return {"headers": {"Authorization": f"Bearer {key}"}}


def test_a_tenant_and_its_account_are_made_read_and_changed(admin):
    tenant = admin.post("/tenants", {"name": "Acme Ltd", "monthly_budget_usd": 50}).json()
    assert (tenant["active"], tenant["daily_budget_usd"], tenant["monthly_budget_usd"]) == (True, None, 50)
    assert admin.get("/tenants/Acme%20Ltd").json() == tenant
    assert admin.patch("/tenants/Acme%20Ltd", {"monthly_budget_usd": None}).json()["budgets"] == []

    given = {"name": "ann", "tenant": "Acme Ltd", "roles": ["a", "b"], "email": "ann@example.com"}
    account = admin.post("/accounts", given).json()
    assert account.items() >= (given | {"kind": "person", "active": True}).items()
    changes = {"roles": ["c"], "active": False, "kind": "app"}
    assert admin.patch("/accounts/ann", changes).json() == account | changes
    assert admin.get("/accounts?tenant=Acme Ltd&kind=app").json()["accounts"] == [account | changes]
    assert admin.get("/accounts?tenant=Acme Ltd&kind=person").json()["accounts"] == []


@pytest.mark.parametrize("things", ["tenants", "accounts", "roles"])
def test_lists_come_in_pages(admin, things):
    for name in "abc":
        admin.post(f"/{things}", {"name": name})
    first = admin.get(f"/{things}?limit=2").json()
    second = admin.client.get(first["next"]).json()
    assert [each["name"] for each in first[things] + second[things]][:3] == ["c", "b", "a"]
    assert second["next"] is None
    assert admin.get(f"/{things}?cursor={10**30}").status_code == 400
    assert admin.get(f"/{things}/a%00").status_code == admin.get(f"/{things}/missing").status_code == 404


def test_the_next_page_is_found_under_a_name_that_a_url_must_escape(admin):
    account = Account.objects.create(name="host:a?b#c%41", tenant=operations.admin().tenant)
    path = f"/accounts/{quote(account.name)}/keys"
    older, _ = (admin.post(path, {}).json()["id"] for _ in range(2))
    following = admin.get(f"{path}?limit=1").json()["next"]
    assert [key["id"] for key in admin.client.get(following).json()["keys"]] == [older]


def test_an_account_makes_no_tenant_whose_route_would_be_anothers(admin):
    assert list(admin.post("/accounts", {"name": "ann", "tenant": "acme/"}).json()["errors"]) == ["tenant"]
    operations.create_account({"name": "bob", "tenant": "made/before"})
    assert admin.post("/accounts", {"name": "ann", "tenant": "made/before"}).status_code == 201


def test_bad_input_is_refused_by_its_field(admin, owner):
    admin.post("/roles", {"name": "defined"})
    cases = [
        ("POST /tenants", {"name": "default"}),
        ("POST /tenants", {"name": "a/b"}),
        ("POST /tenants", {"name": ".."}),
        ("PATCH /tenants/default", {"active": "no"}),
        ("PATCH /tenants/default", {"daily_budget_usd": 1e30}),
        ("PATCH /tenants/default", {"name": "other"}),
        ("POST /accounts", {"name": "owner"}),
        ("POST /accounts", {"name": "acme:ann"}),
        ("PATCH /accounts/owner", {"kind": "robot"}),
        ("PATCH /accounts/owner", {"tenant": "other"}),
        ("PATCH /accounts/owner", {"callback_prefixes": ["shop.example"]}),
        ("POST /accounts/owner/keys", {"expires_at": "2001-01-01T00:00:00Z"}),
        ("POST /accounts/owner/keys", {"label": "a\nb"}),
        ("POST /roles", {"name": "defined"}),
        ("POST /roles", {"name": "a,b"}),
    ]
    for request, body in cases:
        answer = admin.call(*request.split(), body)
        assert (answer.status_code, answer.json()["errors"].keys()) == (400, body.keys()), request


def test_names_from_a_hosts_login_can_be_addressed(admin):
    account = host_accounts.account_of(Identity("https://id.example/u/7", tenant="/org/acme"))
    path = f"/accounts/{quote(account.name, safe='')}"
    assert admin.get(path).json()["name"] == admin.post(f"{path}/keys").json()["account"] == account.name
    assert admin.get("/tenants/%2Forg%2Facme").json()["name"] == "/org/acme"
    assert "always a person" in admin.patch(path, {"kind": "operator"}).json()["detail"]


def test_a_key_is_shown_once_and_works_until_it_expires_or_is_revoked(admin, shop, time):
    expiry = clock.iso(time.now + timedelta(hours=1))
    issued = admin.post("/accounts/shop/keys", {"label": "staging", "expires_at": expiry})
    brief, lasting = issued.json(), admin.post("/accounts/shop/keys").json()
    assert (brief["label"], brief["expires_at"], issued["Cache-Control"]) == ("staging", expiry, "no-store")
    listed = admin.get("/accounts/shop/keys")
    assert {key["id"] for key in listed.json()["keys"]} == {brief["id"], lasting["id"]}
    assert brief["key"] not in listed.text + str(list(ApiKey.objects.values()))
    assert admin.get("/me", **bearing(brief["key"])).json()["account"]["name"] == "shop"

    time.advance(hours=1)
    refused = admin.get("/me", **bearing(brief["key"]))
    assert (refused.status_code, refused.json()["detail"]) == (401, f"The key expired at {expiry}.")
    assert admin.get("/me", **bearing(lasting["key"])).status_code == 200
    assert admin.delete(f"/keys/{lasting['id']}").status_code == 204
    assert admin.get("/me", **bearing(lasting["key"])).status_code == 401
    assert [key["id"] for key in admin.get("/accounts/shop/keys").json()["keys"]] == [brief["id"]]


def test_an_app_is_set_up_and_verifies_its_callback_by_api_alone(admin, worker, receiver, settings):
    settings.HORUS_CALLBACK_NETWORKS = (ip_network("127.0.0.0/8"),)
    admin.post("/accounts", {"name": "shop", "kind": "app", "callback_prefixes": [receiver.url()]})
    as_shop = bearing(admin.post("/accounts/shop/keys").json()["key"])
    old = admin.get("/accounts/shop/signing-secret").json()["secret"]
    new = admin.post("/accounts/shop/signing-secret/rotate", **as_shop).json()["secret"]
    assert old != new and new not in admin.get("/accounts/shop").text

    assert admin.post("/tasks", {"handler_url": receiver.url()}, **as_shop).status_code == 201
    worker.drain()
    (request,) = receiver.requests
    for secret in (old, new):
        assert Webhook(secret).verify(request.body, dict(request.headers))


def test_a_role_grants_at_once_and_the_settings_add_to_it(admin, api, owner):
    Agent.objects.create(name="helper", model="tiny")
    ann = api(operations.create_account({"name": "ann", "roles": ["analyst"]}))
    path = f"/schedules/{api(owner).post('/schedules', SCHEDULE).json()['id']}"
    assert ann.post("/schedules", SCHEDULE).status_code == 403

    assert admin.post("/roles", {"name": "analyst", "can_schedule": True}).status_code == 201
    assert (ann.post("/schedules", SCHEDULE).status_code, ann.get(path).status_code) == (201, 404)
    admin.patch("/roles/analyst", {"can_schedule": False, "can_manage_tenant": True})
    assert ann.patch(path, {"cron": "@hourly"}).status_code == 200
    assert admin.delete("/roles/analyst").status_code == 204
    assert (ann.get(path).status_code, ann.get("/me").json()["account"]["roles"]) == (404, [])

    member = admin.patch("/roles/member", {"can_schedule": False}).json()
    assert member["granted_by_settings"] == ["can_schedule"]
    assert api(owner).get("/me").json()["rights"]["can_schedule"]


def test_me_shows_the_rights_and_each_budget_that_binds(admin, api, owner, teammate):
    admin.patch("/accounts/owner", {"daily_budget_usd": 2})
    admin.patch("/tenants/default", {"monthly_budget_usd": 50})
    held = float(reserve_for(teammate).cost_usd)

    me = api(owner).get("/me").json()
    assert me["account"] == admin.get("/accounts/owner").json()
    rights = {"can_schedule": True, "can_manage_tenant": False, "is_operator": False, "max_schedules": 20}
    assert (me["rights"], me["acting_operator"]) == (rights, None)
    assert [
        (each["name"], each["period"], each["limit_usd"], each["reserved_usd"] + each["written_off_usd"])
        for each in me["budgets"]
    ] == [("owner", "daily", 2, 0), ("default", "monthly", 50, held)]


@pytest.mark.parametrize(
    ("path", "change"),
    [
        ("/accounts/admin", {"active": False}),
        ("/accounts/admin", {"kind": "person"}),
        ("/tenants/default", {"active": False}),
    ],
)
def test_the_last_active_operator_stays(admin, path, change):
    admin.post("/accounts", {"name": "idle", "kind": "operator", "active": False})
    admin.post("/tenants", {"name": "closed", "active": False})
    admin.post("/accounts", {"name": "shut-out", "kind": "operator", "tenant": "closed"})
    before = admin.get(path).json()

    refused = admin.patch(path, change | {"daily_budget_usd": 1})
    assert refused.status_code == 409 and "last active operator" in refused.json()["detail"]
    assert admin.get(path).json() == before

    admin.patch("/tenants/closed", {"active": True})
    assert admin.patch(path, change).status_code == 200
    assert admin.get(path).status_code in (401, 403)


@needs_row_locks
def test_operators_cannot_all_be_removed_at_once(transactional_db):
    ways = [
        lambda account: operations.update_account(account, {"active": False}),
        lambda account: operations.update_account(account, {"kind": "app"}),
        lambda account: operations.update_tenant(account.tenant, {"active": False}),
    ] * 2

    def removal(number, way):
        account = operations.create_account(
            {"name": f"o{number}", "kind": "operator", "tenant": f"t{number}"}
        )

        def remove():
            try:
                return bool(way(account))
            except Conflict:
                return False

        return remove

    assert at_once(removal(*each) for each in enumerate(ways)).count(False) == 1
    assert sum(account.is_staff for account in Account.objects.all()) == 1


def test_a_person_sets_their_own_zone_and_new_schedules_take_it(api, operator, owner):
    client, daily = api(owner), {"cron": "@daily", "task": "echo"}
    assert "Write 'Asia/Tokyo'" in client.patch("/me", {"timezone": "tokyo"}).json()["detail"]
    assert client.patch("/me", {"roles": ["manager"]}).status_code == 400
    assert client.patch("/me", {"timezone": "Asia/Tokyo"}).json()["account"]["timezone"] == "Asia/Tokyo"
    assert client.post("/schedules/preview", {"cron": "@daily"}).json()["timezone"] == "Asia/Tokyo"

    admin = api(operator)
    admin.patch("/accounts/admin", {"timezone": "Europe/Rome"})
    first = admin.post("/schedules", {"name": "first", **daily}).json()
    admin.patch("/accounts/admin", {"timezone": ""})
    second = admin.post("/schedules", {"name": "second", **daily}).json()
    assert (admin.get(f"/schedules/{first['id']}").json()["timezone"], second["timezone"]) == (
        "Europe/Rome",
        "UTC",
    )


def test_me_names_the_handlers_that_the_caller_may_schedule(api, operator, owner, teammate, settings):
    def handlers(account):
        return api(account).get("/me").json()["handlers"]

    assert (handlers(owner), handlers(teammate)) == (["echo"], [])
    assert "python" in handlers(operator) and "horus.shell" not in handlers(operator)
    settings.HORUS_SHELL_HANDLER = True
    assert "horus.shell" in handlers(operator)
