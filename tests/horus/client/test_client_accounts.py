from datetime import UTC, datetime

import pytest

from horus.client import Client, Forbidden, Unauthenticated


def test_a_customer_is_signed_up(horus, wire):
    assert horus.roles.create("analyst", can_schedule=True) == horus.roles.get("analyst")
    assert horus.tenants.create("Acme & Co.", monthly_budget_usd=50) == horus.tenants.get("Acme & Co.")
    account = horus.accounts.create("..", kind="app", tenant="Acme & Co.")
    assert [account] == list(horus.accounts.list(tenant="Acme & Co.")) == [horus.accounts.get("..")]
    assert [each.name for each in horus.tenants.list(page_size=1)] == ["Acme & Co.", "default"]

    issued = horus.keys.create("..", label="live", expires_at=datetime(3000, 1, 1, tzinfo=UTC))
    assert issued.key not in repr(issued)
    app = Client("http://testserver", issued.key, transport=wire)
    assert [budget.limit_usd for budget in app.me().budgets] == [50]
    assert horus.accounts.rotate_signing_secret("..") == app.accounts.signing_secret("..")
    horus.keys.revoke(next(horus.keys.list("..")).id)
    with pytest.raises(Unauthenticated):
        app.me()


def test_acting_as_an_account_leaves_the_client_as_it_was(horus, owner):
    with horus.acting_as("owner") as theirs:
        assert theirs.schedules.create("job", "@daily", task="echo").owner == "owner"
        with pytest.raises(Forbidden):
            theirs.tenants.create("acme")
    assert horus.me().account.name == "admin"


@pytest.mark.parametrize("name", ["", None, "owner ", "a\nb"])
def test_a_name_that_a_header_would_change_is_refused(horus, name):
    with pytest.raises(ValueError, match="cannot be sent"):
        horus.acting_as(name)


@pytest.mark.parametrize("name", ["", "owner/"])
def test_a_name_that_a_path_would_change_is_refused(horus, name):
    with pytest.raises(ValueError, match="cannot be used in a URL"):
        horus.accounts.update(name, active=False)
