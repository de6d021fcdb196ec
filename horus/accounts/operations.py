"""Creating and changing tenants and accounts: the one way in for the API, command line and console."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import Group
from django.core.validators import RegexValidator
from django.db import IntegrityError, transaction
from django.dispatch import Signal
from rest_framework import serializers

from horus.accounts import rights
from horus.accounts.models import DEFAULT_TENANT, Account, AccountKind, Tenant
from horus.core import clock
from horus.core.cli.options import LIMITS
from horus.core.db import sql
from horus.core.db.row_edits import lock_and_reread, save_fields
from horus.core.errors import Conflict, ValidationError, or_not_found
from horus.core.inputs import Flag, Input, Name, Text, Zone, option
from horus.core.money import Dollars
from horus.core.outbound.rules import check_prefix
from horus.core.outbound.signing import new_secret

ADMIN = "admin"

# No colon: names with one are kept for the identities of a host's login.
_LOCAL_NAME = RegexValidator(r"\A[\w.@+-]+\Z", "Use only letters, digits and . @ + - _")
# So that it can be a segment of a route's path.
PATH_SEGMENT = RegexValidator(r"\A(?!\.\.?\Z)[^/]+\Z", "It cannot hold a slash, or be . or ..")

MAX_LIST = 1000

# Locks on the operators' rows would be out of order with other accounts'. SQLite has one writer anyway.
_TAKE_TURNS = sql.Dialects(
    postgresql="SELECT pg_advisory_xact_lock(hashtext('horus operators'))", sqlite="SELECT 1"
)

# Sent with `tenant`, once the change is committed.
tenant_reactivated = Signal()


class BudgetInput(Input):
    daily_budget_usd = Dollars(**option(LIMITS, "The most to spend in a UTC day, if there is a limit."))
    monthly_budget_usd = Dollars(**option(LIMITS, "The most to spend in a UTC month, if there is a limit."))


class TenantChanges(BudgetInput):
    active = Flag(
        source="is_active",
        required=False,
        help_text="An inactive tenant's keys, sessions and schedules stop.",
        style={"flags": ["--active/--inactive"]},
    )


class NewTenant(TenantChanges):
    name = Name(validators=[PATH_SEGMENT])


class Preferences(Input):
    """What an account may change about itself."""

    timezone = Zone(
        required=False,
        allow_blank=True,
        help_text="An IANA zone, for its chats and new schedules. Empty is the server's.",
    )


class AccountChanges(BudgetInput, Preferences):
    aliases = {"is_active": "active"}

    kind = serializers.ChoiceField(AccountKind.values, required=False)
    email = serializers.EmailField(required=False, allow_blank=True, max_length=254)
    active = Flag(
        source="is_active", required=False, help_text="An inactive account's keys and schedules stop."
    )
    roles = serializers.ListField(child=Name(max_length=150), required=False, max_length=MAX_LIST)
    callback_prefixes = serializers.ListField(
        child=Text(max_length=2000),
        required=False,
        max_length=MAX_LIST,
        help_text="Its callbacks must lie under one of these URLs.",
    )

    def validate_callback_prefixes(self, prefixes: list[str]) -> list[str]:
        try:
            return [check_prefix(prefix) for prefix in prefixes]
        except ValueError as error:
            raise ValidationError(str(error)) from None


class NewAccount(AccountChanges):
    name = Name(max_length=150, validators=[_LOCAL_NAME])
    kind = serializers.ChoiceField(AccountKind.values, default=AccountKind.PERSON.value)
    tenant = Name(default=DEFAULT_TENANT, help_text="It is made if it is new.")


def create_account(data: Mapping[str, Any]) -> Account:
    fields = NewAccount.check(data)
    roles = fields.pop("roles", ())
    try:
        with transaction.atomic():
            fields["tenant"], _ = Tenant.objects.get_or_create(name=fields["tenant"])
            rights.refuse_if_erased(fields["tenant"])
            account = Account.objects.create(password=make_password(None), **fields)
            set_roles(account, roles)
    except IntegrityError:
        raise ValidationError({"name": f"An account named {fields['name']} already exists."}) from None
    return account


@transaction.atomic
def update_account(account: Account, data: Mapping[str, Any]) -> Account:
    fields = AccountChanges.check(data)
    if account.subject is not None and fields.get("kind", account.kind) != account.kind:
        raise ValidationError({"kind": "An account from the host's login is always a person."})
    with keeping_an_operator() if "kind" in fields or fields.get("is_active") is False else nullcontext():
        lock_and_reread(account)
        rights.refuse_if_erased(account)
        if "roles" in fields:
            set_roles(account, fields.pop("roles"))
        save_fields(account, fields)
    return account


def set_preferences(account: Account, data: Mapping[str, Any]) -> None:
    save_fields(account, Preferences.check(data))


def create_tenant(data: Mapping[str, Any]) -> Tenant:
    fields = NewTenant.check(data)
    tenant, is_new = Tenant.objects.get_or_create(name=fields["name"], defaults=fields)
    if not is_new:
        raise ValidationError({"name": f"A tenant named {tenant.name} already exists."})
    return tenant


@transaction.atomic
def update_tenant(tenant: Tenant, data: Mapping[str, Any]) -> Tenant:
    fields = TenantChanges.check(data)
    lock_and_reread(tenant)
    rights.refuse_if_erased(tenant)
    if fields.get("is_active") and not tenant.is_active:
        fields["reactivated_at"] = clock.now()
        transaction.on_commit(lambda: tenant_reactivated.send(Tenant, tenant=tenant))
    with keeping_an_operator() if fields.get("is_active") is False else nullcontext():
        save_fields(tenant, fields)
    return tenant


@contextmanager
def keeping_an_operator() -> Iterator[None]:
    """Undo the change inside if it leaves no active operator. Its transaction must lock nothing after it."""
    active = Account.objects.filter(kind=AccountKind.OPERATOR, is_active=True, tenant__is_active=True)
    with transaction.atomic():
        had_one = active.exists()
        yield
        # Two operators must not each remove the other.
        sql.rows(_TAKE_TURNS)
        if had_one and not active.exists():
            raise Conflict("That would remove the last active operator. Make another operator first.")


def set_roles(account: Account, roles: Iterable[str]) -> None:
    account.roles = frozenset(roles)
    Group.objects.bulk_create([Group(name=role) for role in sorted(account.roles)], ignore_conflicts=True)
    account.groups.set(Group.objects.filter(name__in=account.roles))


@transaction.atomic
def rotate_secret(account: Account) -> None:
    lock_and_reread(account)
    account.previous_secret, account.secret = account.secret, new_secret()
    account.secret_rotated_at = clock.now()
    account.save(update_fields=["secret", "previous_secret", "secret_rotated_at"])


def admin() -> Account:
    """The operator as whom the command line acts, made if it is missing."""
    tenant, _ = Tenant.objects.get_or_create(name=DEFAULT_TENANT)
    defaults = {"kind": AccountKind.OPERATOR, "tenant": tenant, "password": make_password(None)}
    return Account.objects.get_or_create(name=ADMIN, defaults=defaults)[0]


def named(name: str) -> Account:
    return admin() if name == ADMIN else existing_account(name)


def existing_account(name: str) -> Account:
    account = Account.objects.select_related("tenant").filter(name=name).first()
    return or_not_found(account, f"There is no account named {name}.")


def existing_tenant(name: str) -> Tenant:
    return or_not_found(Tenant.objects.filter(name=name).first(), f"There is no tenant named {name}.")
