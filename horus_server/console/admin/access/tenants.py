from collections.abc import Mapping, Sequence
from typing import Any

from django.contrib import admin
from django.db.models import Count

from horus.accounts import operations
from horus.accounts.models import Account, Tenant
from horus_server.console import fields, formats
from horus_server.console.admin.access.leaving import LeavingScreen
from horus_server.console.admin.spending.budgets import BudgetForm
from horus_server.console.screens import Button
from schedules.models import Schedule
from tasks_app.models import Secret
from tasks_app.spending.totals import Holder


def count_accounts(rows: Sequence[Any], relation: str) -> None:
    accounts = Account.objects.filter(**{f"{relation}__in": rows})
    counts = dict(accounts.values_list(relation).annotate(Count("pk")))
    for row in rows:
        row.account_links = formats.anchor(
            formats.address(Account, **{relation: row.pk}), formats.counted(counts.get(row.pk, 0), "account")
        )


class TenantForm(BudgetForm):
    field_order = ["name"]
    fixed_once_made = ("name",)

    name = fields.text("It cannot be changed later.", required=True)

    def perform(self, actor: Account) -> Tenant:
        if self.row:
            return operations.update_tenant(self.row, self.changes())
        return operations.create_tenant(self.changes())


@admin.register(Tenant)
class TenantAdmin(LeavingScreen):
    list_display = ("name", "state", "members", "today", "month")
    search_fields = ("name",)
    search_help_text = "Search by name"
    ordering = ("name",)
    add_form, row_forms = TenantForm, {"edit": TenantForm, **LeavingScreen.FORMS}
    holder = Holder.TENANT

    def prepare(self, rows: Sequence[Any]) -> None:
        super().prepare(rows)
        count_accounts(rows, "tenant")

    def members(self, tenant: Any) -> Any:
        return tenant.account_links

    def facts(self, tenant: Tenant) -> Mapping[str, Any]:
        secrets = formats.counted(tenant.secrets.count(), "secret")
        return {
            "State": self.state(tenant),
            "Members": self.members(tenant),
            "Schedules": formats.anchor(formats.address(Schedule, tenant=tenant.name), "All its schedules"),
            "Secrets": formats.anchor(formats.address(Secret, tenant=tenant.pk), secrets),
            "This month": self.month_so_far(tenant, tenant=tenant.name),
            "Created": formats.dated(tenant.created_at),
        }

    def buttons(self, tenant: Any) -> list[Button]:
        new_account = Button("New account", formats.address(Account, "add", tenant=tenant.name))
        return [new_account] * tenant.is_active + super().buttons(tenant)
