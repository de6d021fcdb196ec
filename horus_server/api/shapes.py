"""How tenants, accounts, keys and roles are shown. The command line's JSON shares the shapes."""

from collections.abc import Sequence
from typing import Any

from django.contrib.auth.models import Group
from rest_framework import serializers as fields
from rest_framework.serializers import Serializer

from horus.accounts import roles
from horus.accounts.models import Account, AccountKind, Tenant
from horus.core.api.shapes import Shape
from tasks_app.api.budgets import BudgetSerializer, show_budgets_on


class _Holder(Serializer[Any]):
    name = fields.CharField()
    active = fields.BooleanField(source="is_active")
    daily_budget_usd = fields.FloatField(allow_null=True)
    monthly_budget_usd = fields.FloatField(allow_null=True)
    budgets = BudgetSerializer(many=True, source="shown_budgets", help_text="Its own, with what is used.")
    created_at = fields.DateTimeField()


class TenantSerializer(_Holder):
    erasure_id = fields.UUIDField(allow_null=True, help_text="Set while it is being erased.")


class AccountSerializer(_Holder):
    kind = fields.ChoiceField(AccountKind.values)
    tenant = fields.CharField(source="tenant.name")
    email = fields.CharField(allow_blank=True)
    timezone = fields.CharField(allow_blank=True, help_text="Empty is the server's.")
    roles = fields.SerializerMethodField()
    callback_prefixes = fields.ListField(child=fields.CharField())
    erasure_id = fields.UUIDField(
        source="pending_erasure_id", allow_null=True, help_text="Set while it or its tenant is being erased."
    )

    def get_roles(self, account: Account) -> list[str]:
        return sorted(account.roles)


def show_tenants(tenants: Sequence[Tenant]) -> list[dict[str, Any]]:
    return _with_budgets(TenantSerializer, tenants)


def show_accounts(accounts: Sequence[Account]) -> list[dict[str, Any]]:
    return _with_budgets(AccountSerializer, accounts)


def _with_budgets(shape: type[_Holder], holders: Sequence[Any]) -> list[dict[str, Any]]:
    for holder, budgets in zip(holders, show_budgets_on(holders), strict=True):
        holder.shown_budgets = budgets
    return list(shape(holders, many=True).data)


class SigningSecretSerializer(Serializer[Any]):
    secret = fields.CharField(help_text="It signs what Horus sends for the account.")


class KeySerializer(Shape):
    id = fields.UUIDField()
    account = fields.CharField(source="account.name")
    prefix = fields.CharField(help_text="The start of the key, to recognise it by.")
    label = fields.CharField(allow_blank=True)  # type: ignore[assignment]
    created_at = fields.DateTimeField()
    expires_at = fields.DateTimeField(allow_null=True)


class IssuedKeySerializer(KeySerializer):
    key = fields.CharField(help_text="It is shown only this once.")


class RoleSerializer(Serializer[Any]):
    name = fields.CharField()
    can_schedule = fields.BooleanField()
    can_manage_tenant = fields.BooleanField()
    granted_by_settings = fields.ListField(
        child=fields.CharField(),
        help_text="Which of the two it has in any case, through SCHEDULE_ROLES or SCHEDULE_ADMIN_ROLES.",
    )


def show_role(role: Group) -> dict[str, Any]:
    rights = roles.rights_of(role)
    return {
        "name": role.name,
        "can_schedule": rights.can_schedule,
        "can_manage_tenant": rights.can_manage_tenant,
        "granted_by_settings": roles.granted_by_settings(role.name),
    }
