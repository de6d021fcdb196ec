import io
import sys
from types import SimpleNamespace

import pytest

from horus.accounts.management import passwords
from horus.accounts.operations import named


def test_an_account_is_created_and_its_lists_are_replaced(horus):
    prefix = "https://shop.example/cron"
    horus("account", "create", "shop", "--app", "--tenant", "east", "--role", "a", "--allow-callback", prefix)
    expected = {"kind": "app", "tenant": "east", "roles": ["a"], "callback_prefixes": [prefix]}
    (listed,) = horus.json("account", "list")["accounts"]
    assert listed.items() >= expected.items()

    horus("account", "edit", "shop", "--role", "b", "--role", "c", "--inactive")
    assert horus.json("account", "show", "shop") == listed | {
        "roles": ["b", "c"],
        "active": False,
        "is_active": False,
    }
    horus("account", "edit", "shop", "--no-roles", "--no-callbacks", "--active")
    assert horus.json("account", "show", "shop") == listed | {"roles": [], "callback_prefixes": []}


def test_the_secret_changes_only_when_it_is_rotated(horus, shop):
    assert horus("account", "secret", "shop").out == f"{shop.secret}\n"
    rotated = horus("account", "secret", "shop", "--rotate").out.strip()
    assert (named("shop").secret, named("shop").previous_secret) == (rotated, shop.secret)


def test_a_key_is_printed_alone_and_works_until_it_is_revoked(horus, shop, client):
    key = horus("key", "create", "shop").out.removesuffix("\n")

    def status():
        return client.get("/api/schedules", headers={"Authorization": f"Bearer {key}"}).status_code

    assert status() == 200
    assert key not in horus("key", "list").out
    (listed,) = horus.json("key", "list", "shop")["keys"]
    horus("key", "revoke", listed["id"])
    assert status() == 401


def test_a_piped_password_loses_only_its_line_break(horus, owner, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(" long énough \n".encode())))
    horus("account", "password", "owner")
    assert named("owner").check_password(" long énough ")


@pytest.mark.parametrize(
    ("piped", "cause"),
    [(b"", "No password"), (b"short\n", "too short"), (b"caf\xe9" * 3, "UTF-8"), (b"x" * 5000, "longer")],
    ids=["empty", "short", "latin-1", "long"],
)
def test_a_bad_password_is_refused(horus, owner, monkeypatch, piped, cause):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped)))
    assert cause in horus.refused("account", "password", "owner")
    assert not named("owner").has_usable_password()


def test_a_terminal_is_asked_for_the_password_twice(horus, owner, monkeypatch):
    typed = iter(["long enough", "long enouhg", "long enough", "long enough"])
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(isatty=lambda: True))
    monkeypatch.setattr(passwords, "getpass", lambda prompt: next(typed))
    assert "differ" in horus.refused("account", "password", "owner")
    horus("account", "password", "owner")
    assert named("owner").check_password("long enough")


def test_a_key_takes_a_label_and_an_expiry(horus, shop):
    horus("key", "create", "shop", "--label", "staging", "--expires-at", "3000-01-01T00:00:00Z")
    (listed,) = horus.json("key", "list", "shop")["keys"]
    assert (listed["label"], listed["expires_at"]) == ("staging", "3000-01-01T00:00:00Z")
    assert "staging" in horus("key", "list").out
    assert "--expires-at: It must be" in horus.refused("key", "create", "--expires-at", "2001-01-01T00:00Z")


def test_a_tenant_is_made_stopped_and_restarted(horus):
    horus("tenant", "create", "acme", "--inactive", "--daily-budget", "2")
    assert "tenant acme is inactive" in horus("account", "create", "shop", "--app", "--tenant", "acme").err
    horus("tenant", "edit", "acme", "--active")
    (listed,) = horus.json("tenant", "list")["tenants"]
    assert (listed["active"], listed["daily_budget_usd"]) == (True, 2)


def test_a_role_is_defined_changed_and_deleted(horus):
    horus("role", "create", "member", "--can-manage-tenant")
    assert "still gives it can_schedule" in horus("role", "edit", "member", "--no-can-schedule").err
    (listed,) = horus.json("role", "list")["roles"]
    assert (listed["can_schedule"], listed["can_manage_tenant"]) == (False, True)
    assert "by the settings" in horus("role", "list").out
    horus("role", "delete", "member")
    assert horus.json("role", "list")["roles"] == []


def test_the_last_operator_is_not_demoted(horus, operator, owner):
    assert "last active operator" in horus.refused("account", "edit", "admin", "--kind", "person")
    horus("account", "edit", "owner", "--kind", "operator")
    horus("account", "edit", "admin", "--kind", "person")
    assert not named("admin").is_operator
