"""Two people who edit one row, each from their own copy of it."""

from functools import partial

import pytest

from horus.accounts.models import Account, Tenant
from horus.accounts.operations import create_account, update_account, update_tenant
from horus.core.errors import NotFound, ValidationError
from tasks_app.targets.agent.profiles import create_agent, update_agent
from tasks_app.targets.delivery.channels import create_channel, update_channel
from tests.support.racing import at_once, needs_row_locks

AGENT = {"name": "helper", "model": "openai:gpt-5"}
EDITS = {
    "agent": (lambda: create_agent(AGENT), update_agent, {"model": "openai:gpt-5-mini"}, {"active": False}),
    "channel": (
        lambda: create_channel({"name": "chat", "url": "json://127.0.0.1:9"}),
        update_channel,
        {"name": "talk"},
        {"tenants": ["*"]},
    ),
    "account": (
        lambda: create_account({"name": "ana"}),
        update_account,
        {"is_active": False},
        {"email": "ana@shop.example"},
    ),
    "tenant": (
        lambda: Tenant.objects.create(name="acme"),
        update_tenant,
        {"daily_budget_usd": 1},
        {"monthly_budget_usd": 2},
    ),
}
each_kind = pytest.mark.parametrize(("create", "update", "one", "other"), EDITS.values(), ids=EDITS)


def reread(row):
    return type(row).objects.get(pk=row.pk)


def values(row, names):
    return {name: getattr(row, name) for name in names}


@each_kind
def test_an_edit_of_a_stale_copy_keeps_the_other_edit(db, create, update, one, other):
    stale = create()
    update(reread(stale), one)
    assert values(update(stale, other), one | other) == values(reread(stale), one | other) == one | other


@each_kind
def test_an_edit_does_not_bring_back_a_deleted_row(db, create, update, one, other):
    stale = create()
    reread(stale).delete()
    with pytest.raises(NotFound, match="has been deleted"):
        update(stale, one)


def test_an_agent_notes_when_it_was_edited(db):
    agent = create_agent(AGENT)
    assert reread(update_agent(reread(agent), {"active": False})).updated_at > agent.updated_at


def test_an_edit_is_checked_against_what_is_stored(db):
    stale = create_agent(AGENT | {"tools": ["fetch_url"]})
    update_agent(reread(stale), {"tools": []})
    with pytest.raises(ValidationError, match="no tool named fetch_url"):
        update_agent(stale, {"needs_approval": ["fetch_url"]})


@needs_row_locks
@each_kind
def test_two_edits_at_once_both_stand(transactional_db, create, update, one, other):
    row = create()
    at_once(partial(update, reread(row), fields) for fields in (one, other))
    assert values(reread(row), one | other) == one | other


@needs_row_locks
def test_lists_of_roles_set_at_once_are_not_mixed(transactional_db):
    account = create_account({"name": "ana"})
    for turn in range(5):
        lists = [[f"{name}{turn}"] for name in "abcd"]
        at_once(partial(update_account, reread(account), {"roles": roles}) for roles in lists)
        assert sorted(Account.objects.get(name="ana").roles) in lists
