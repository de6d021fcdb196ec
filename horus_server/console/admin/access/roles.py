from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any

from django.contrib import admin
from django.contrib.auth.models import Group
from django.http import HttpRequest

from horus.accounts import roles
from horus.accounts.models import Account
from horus_server.console import fields
from horus_server.console.admin.access.tenants import count_accounts
from horus_server.console.forms import OperationForm
from horus_server.console.screens import Screen

# Django's own screen for groups offers permissions, which Horus does not use.
import_module("django.contrib.auth.admin")
admin.site.unregister(Group)


class RoleForm(OperationForm):
    sections = {"Role": ("name",), "Rights": ("can_schedule", "can_manage_tenant")}
    fixed_once_made = ("name",)

    name = fields.text(required=True)
    can_schedule = fields.flag("Its holders may have schedules. SCHEDULE_ROLES may grant this too.")
    can_manage_tenant = fields.flag(
        "Its holders may also manage their tenant's schedules. SCHEDULE_ADMIN_ROLES may grant this too."
    )

    def stored(self) -> dict[str, Any]:
        return {name: self.unmasked(name) for name in self.base_fields}

    def unmasked(self, name: str) -> Any:
        return getattr(roles.rights_of(self.row), name, None)

    def perform(self, actor: Account) -> Group:
        return roles.update_role(self.row, self.changes()) if self.row else roles.create_role(self.changes())


@admin.register(Group)
class RoleAdmin(Screen):
    list_display = ("name", "grants", "holders")
    ordering = ("name",)
    noun, plural = "role", "roles"
    list_select_related = ("rights",)
    add_form, row_forms = RoleForm, {"edit": RoleForm}
    deletion_warning = "Its holders lose it. If it gave them the right to schedule, their schedules stop."
    when_empty = "A role lets the people who hold it schedule, or use the agents that name it."

    def prepare(self, rows: Sequence[Any]) -> None:
        count_accounts(rows, "groups")

    def grants(self, role: Group) -> str:
        rights, by_settings = roles.rights_of(role), roles.granted_by_settings(role.name)
        if rights.can_manage_tenant or "can_manage_tenant" in by_settings:
            return "Scheduling, and managing the tenant's schedules"
        return "Scheduling" if rights.can_schedule or by_settings else "Only the agents that name it"

    def holders(self, role: Any) -> Any:
        return role.account_links

    def facts(self, role: Group) -> Mapping[str, Any]:
        return {"Grants": self.grants(role), "Holders": self.holders(role)}

    def remove(self, request: HttpRequest, role: Group) -> None:
        roles.delete_role(role)
