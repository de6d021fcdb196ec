from django.contrib.auth.models import Group

from horus.accounts import rights
from horus.accounts.models import Account, ApiKey, Tenant
from horus.accounts.operations import create_account, named
from horus_server.console.formats import address
from tasks_app.models import Secret
from tests.horus_server.console.rows import send_back


def submit(console, page, **typed):
    return send_back(console, console.get(page), **typed)


def test_a_tenant_is_stopped_but_not_ones_own(console, operator, outsider):
    submit(console, address(Tenant, "deactivate", outsider.tenant_id))
    for row in (operator, operator.tenant):
        assert "lock you out" in submit(console, address(type(row), "deactivate", row.pk)).text
        assert "lock you out" in submit(console, address(type(row), "erase", row.pk), name=row.name).text
    assert dict(Tenant.objects.values_list("name", "is_active")) == {"default": True, "elsewhere": False}


def test_a_mistyped_tenant_makes_no_new_one(console):
    assert (
        "valid choice"
        in submit(console, address(Account, "add"), name="ann", kind="app", tenant="defualt").text
    )
    assert Tenant.objects.count() == 1


def test_a_secret_is_not_overwritten_by_accident_nor_echoed(console, operator):
    page = address(Secret, "add")
    submit(console, page, name="KEY", value="first")
    refused = submit(console, page, name="KEY", value="second-value")
    assert "has this secret already" in refused.text and "second-value" not in refused.text
    pasted = "gsk_abc123DEF456ghi789JKL012mno345PQR678"
    assert pasted not in submit(console, page, name=pasted, value="KEY").text
    assert Secret.objects.get().value == "first"


def test_a_kind_is_changed_but_not_ones_own(console, operator, owner):
    submit(console, address(Account, "edit", owner.pk), kind="operator")
    assert "lock you out" in submit(console, address(Account, "edit", operator.pk), kind="app").text
    assert named("owner").is_operator and named("admin").is_operator


def test_a_role_is_given_a_right(console):
    create_account({"name": "ann", "roles": ["analyst"]})
    submit(console, address(Group, "edit", Group.objects.get(name="analyst").pk), can_schedule=True)
    assert rights.can_schedule(named("ann")) and not rights.can_view_tenant(named("ann"))


def test_a_key_gets_a_label_and_an_expiry(console, shop):
    submit(console, address(ApiKey, "add"), account="shop", label="<b>live", expires_at="3000-01-01T00:00:00")
    assert shop.keys.get().expires_at.year == 3000
    for page in (address(ApiKey, state="active"), address(Account, "change", shop.pk)):
        assert "&lt;b&gt;live" in console.get(page).text
    shop.keys.update(expires_at="2001-01-01T00:00:00Z")
    listed = [console.get(address(ApiKey, state=state)).text for state in ("active", "expired")]
    assert ["&lt;b&gt;live" in text for text in listed] == [False, True]
