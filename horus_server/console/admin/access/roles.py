from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any

from django.conf import settings
from django.contrib import admin
from django.contrib.auth.models import Group

from horus_server.console.admin.access.tenants import count_accounts
from horus_server.console.screens import Screen

# Django's own screen for groups offers permissions, which Horus does not use.
import_module("django.contrib.auth.admin")
admin.site.unregister(Group)


@admin.register(Group)
class RoleAdmin(Screen):
    list_display = ("name", "grants", "holders")
    ordering = ("name",)
    plural = "roles"
    when_empty = "A role is made when an account is given it. Those in SCHEDULE_ROLES let people schedule."

    def prepare(self, rows: Sequence[Any]) -> None:
        count_accounts(rows, "groups")

    def grants(self, role: Group) -> str:
        if role.name in settings.SCHEDULE_ADMIN_ROLES:
            return "Scheduling, and managing the tenant's schedules"
        return "Scheduling" if role.name in settings.SCHEDULE_ROLES else "Only the agents that name it"

    def holders(self, role: Any) -> Any:
        return role.account_links

    def facts(self, role: Group) -> Mapping[str, Any]:
        return {"Grants": self.grants(role), "Holders": self.holders(role)}
