from collections.abc import Mapping, Sequence
from typing import Any

from django.contrib import admin
from django.db.models import Count

from horus.accounts import operations
from horus.accounts.models import Account, Tenant
from horus.core.errors import ValidationError
from horus_server.console import fields, formats
from horus_server.console.admin.spending.budgets import BudgetedScreen, BudgetForm
from schedules.models import Schedule


def count_accounts(rows: Sequence[Any], relation: str) -> None:
    accounts = Account.objects.filter(**{f"{relation}__in": rows})
    counts = dict(accounts.values_list(relation).annotate(Count("pk")))
    for row in rows:
        row.account_links = formats.anchor(
            formats.address(Account, **{relation: row.pk}), formats.counted(counts.get(row.pk, 0), "account")
        )


class TenantForm(BudgetForm):
    is_active = fields.flag("An inactive tenant's keys, sessions and schedules stop.", label="Active")

    def perform(self, actor: Account) -> Tenant:
        if self.row == actor.tenant and not self.cleaned_data["is_active"]:
            raise ValidationError({"is_active": "That would lock you out, as it is your own tenant."})
        changes = {name.removeprefix("is_"): value for name, value in self.changes().items()}
        return operations.update_tenant(self.row, changes)


@admin.register(Tenant)
class TenantAdmin(BudgetedScreen):
    list_display = ("name", "state", "members", "today", "month")
    search_fields = ("name",)
    search_help_text = "Search by name"
    ordering = ("name",)
    row_forms = {"edit": TenantForm}
    usage_column = "tenant_id"

    def prepare(self, rows: Sequence[Any]) -> None:
        super().prepare(rows)
        count_accounts(rows, "tenant")

    def state(self, tenant: Tenant) -> str:
        return formats.badge("active" if tenant.is_active else "inactive")

    def members(self, tenant: Any) -> Any:
        return tenant.account_links

    def facts(self, tenant: Tenant) -> Mapping[str, Any]:
        return {
            "State": self.state(tenant),
            "Members": self.members(tenant),
            "Schedules": formats.anchor(formats.address(Schedule, tenant=tenant.name), "All its schedules"),
            "Spent today": self.today(tenant),
            "This month": self.month(tenant),
            "Created": formats.dated(tenant.created_at),
        }
