from collections.abc import Mapping, Sequence
from typing import Any

from django.contrib import admin
from django.contrib.auth import update_session_auth_hash
from django.db.models import prefetch_related_objects
from django.http import HttpRequest, HttpResponse

from horus.accounts import rights
from horus.accounts.models import Account
from horus_server.console import formats
from horus_server.console.admin.access.account_forms import AccountForm, PasswordForm
from horus_server.console.admin.access.leaving import LeavingScreen
from schedules.models import Schedule
from tasks_app.spending.totals import Holder

KEYS_SHOWN = 20


@admin.register(Account)
class AccountAdmin(LeavingScreen):
    list_display = ("account", "state", "kind", "tenant", "held_roles", "today", "month")
    list_filter = ("kind", "is_active")
    list_select_related = ("tenant",)
    search_fields = ("name", "email")
    search_help_text = "Search by name or email"
    linked_lookups = ("groups",)
    ordering = ("name",)
    add_form, row_forms = AccountForm, {"edit": AccountForm, "password": PasswordForm, **LeavingScreen.FORMS}
    page_template = "console/account.html"
    holder = Holder.ACCOUNT

    def prepare(self, rows: Sequence[Any]) -> None:
        super().prepare(rows)
        prefetch_related_objects(rows, "groups")

    @admin.display(ordering="name")
    def account(self, account: Account) -> str:
        return formats.stacked(account.name, account.email)

    @admin.display(description="Roles")
    def held_roles(self, account: Account) -> str | None:
        return ", ".join(sorted(account.roles)) or None

    def facts(self, account: Account) -> Mapping[str, Any]:
        return {
            "State": self.state(account),
            "Kind": account.get_kind_display(),
            "Tenant": formats.link(account.tenant),
            "Email": account.email,
            "Time zone": account.timezone,
            "Roles": self.held_roles(account),
            "May schedule": rights.why_not_schedule(account) or "Yes",
            "Schedules": formats.anchor(
                formats.address(Schedule, job__owner=account.pk), "All its schedules"
            ),
            "Callbacks under": "\n".join(account.callback_prefixes),
            "At the host's login": account.subject,
            "This month": self.month_so_far(account, owner=account.name),
            "Last signed in": formats.dated(account.last_login),
            "Signing secret": formats.stacked("Not shown here", f"horus account secret {account.name}"),
        }

    def details(self, request: HttpRequest, account: Account) -> Mapping[str, Any]:
        keys = account.keys.filter(revoked_at=None).order_by("-pk")[:KEYS_SHOWN]
        return {**super().details(request, account), "keys": keys}

    def saved(self, request: HttpRequest, form: Any, account: Account) -> HttpResponse:
        # A new password ends the account's sessions, and would end this one too.
        if account == request.user:
            update_session_auth_hash(request, account)
        return super().saved(request, form, account)
