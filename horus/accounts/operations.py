"""Creating and changing accounts: the one way in for the command line and the admin."""

from collections.abc import Iterable, Mapping
from typing import Any

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import Group
from django.core.validators import RegexValidator
from django.db import IntegrityError, transaction
from rest_framework import serializers

from horus.accounts.models import DEFAULT_TENANT, Account, AccountKind, Tenant
from horus.core import clock
from horus.core.cli.options import LIMITS
from horus.core.db.row_edits import lock_and_reread, save_fields
from horus.core.errors import ValidationError, or_not_found
from horus.core.inputs import Flag, Input, Name, Text, option
from horus.core.money import Dollars
from horus.core.outbound.rules import check_prefix
from horus.core.outbound.signing import new_secret

ADMIN = "admin"

# No colon: names with one are kept for the identities of a host's login.
_LOCAL_NAME = RegexValidator(r"\A[\w.@+-]+\Z", "Use only letters, digits and . @ + - _")


class BudgetInput(Input):
    daily_budget_usd = Dollars(**option(LIMITS, "The most to spend in a UTC day, if there is a limit."))
    monthly_budget_usd = Dollars(**option(LIMITS, "The most to spend in a UTC month, if there is a limit."))


class AccountChanges(BudgetInput):
    email = serializers.EmailField(required=False, allow_blank=True, max_length=254)
    is_active = Flag(required=False)
    roles = serializers.ListField(child=Name(max_length=150), required=False)
    callback_prefixes = serializers.ListField(child=Text(max_length=2000), required=False)

    def validate_callback_prefixes(self, prefixes: list[str]) -> list[str]:
        try:
            return [check_prefix(prefix) for prefix in prefixes]
        except ValueError as error:
            raise ValidationError(str(error)) from None


class NewAccount(AccountChanges):
    name = Name(max_length=150, validators=[_LOCAL_NAME])
    kind = serializers.ChoiceField(AccountKind.choices, default=AccountKind.PERSON)
    tenant = Name(default=DEFAULT_TENANT)


def create_account(data: Mapping[str, Any]) -> Account:
    fields = NewAccount.check(data)
    roles = fields.pop("roles", ())
    try:
        with transaction.atomic():
            fields["tenant"], _ = Tenant.objects.get_or_create(name=fields["tenant"])
            account = Account.objects.create(password=make_password(None), **fields)
            set_roles(account, roles)
    except IntegrityError:
        raise ValidationError({"name": f"An account named {fields['name']} already exists."}) from None
    return account


@transaction.atomic
def update_account(account: Account, data: Mapping[str, Any]) -> Account:
    fields = AccountChanges.check(data)
    lock_and_reread(account)
    if "roles" in fields:
        set_roles(account, fields.pop("roles"))
    save_fields(account, fields)
    return account


@transaction.atomic
def update_tenant(tenant: Tenant, data: Mapping[str, Any]) -> Tenant:
    fields = BudgetInput.check(data)
    lock_and_reread(tenant)
    save_fields(tenant, fields)
    return tenant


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
    account = admin() if name == ADMIN else Account.objects.filter(name=name).first()
    return or_not_found(account, f"There is no account named {name}.")
