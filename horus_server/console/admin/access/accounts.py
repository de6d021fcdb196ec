from collections.abc import Mapping, Sequence
from typing import Any

from django.contrib import admin
from django.contrib.auth import update_session_auth_hash
from django.db.models import prefetch_related_objects
from django.http import HttpRequest, HttpResponse

from horus.accounts import keys, rights
from horus.accounts.models import Account
from horus_server.console import formats
from horus_server.console.admin.access.account_forms import AccountForm, PasswordForm
from horus_server.console.admin.spending.budgets import BudgetedScreen
from horus_server.console.screens import Button
from schedules.models import Schedule

KEYS_SHOWN = 20


@admin.register(Account)
class AccountAdmin(BudgetedScreen):
    list_display = ("account", "state", "kind", "tenant", "held_roles", "today", "month")
    list_filter = ("kind", "is_active")
    list_select_related = ("tenant",)
    search_fields = ("name", "email")
    search_help_text = "Search by name or email"
    ordering = ("name",)
    add_form, row_forms = AccountForm, {"edit": AccountForm, "password": PasswordForm}
    commands = ("issue",)
    page_template = "console/account.html"
    usage_column = "owner_id"

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        return lookup == "groups" or bool(super().lookup_allowed(lookup, value, request))

    def prepare(self, rows: Sequence[Any]) -> None:
        super().prepare(rows)
        prefetch_related_objects(rows, "groups")

    @admin.display(ordering="name")
    def account(self, account: Account) -> str:
        return formats.stacked(account.name, account.email)

    def state(self, account: Account) -> str:
        return formats.badge("active" if account.is_active else "inactive")

    @admin.display(description="Roles")
    def held_roles(self, account: Account) -> str | None:
        return ", ".join(sorted(account.roles)) or None

    def facts(self, account: Account) -> Mapping[str, Any]:
        return {
            "State": self.state(account),
            "Kind": account.get_kind_display(),
            "Tenant": formats.link(account.tenant),
            "Email": account.email,
            "Roles": self.held_roles(account),
            "May schedule": rights.why_not_schedule(account) or "Yes",
            "Schedules": formats.anchor(
                formats.address(Schedule, job__owner=account.pk), "All its schedules"
            ),
            "Callbacks under": "\n".join(account.callback_prefixes),
            "At the host's login": account.subject,
            "Spent today": self.today(account),
            "This month": self.month(account),
            "Last signed in": formats.dated(account.last_login),
            "Signing secret": formats.stacked("Not shown here", f"horus account secret {account.name}"),
        }

    def details(self, request: HttpRequest, account: Account) -> Mapping[str, Any]:
        return {"keys": account.keys.filter(revoked_at=None).order_by("-pk")[:KEYS_SHOWN]}

    def buttons(self, account: Account) -> list[Button]:
        return [*super().buttons(account), self.command("Issue key", "issue", account)]

    def saved(self, request: HttpRequest, form: Any, account: Account) -> HttpResponse:
        # A new password ends the account's sessions, and would end this one too.
        if account == request.user:
            update_session_auth_hash(request, account)
        return super().saved(request, form, account)

    def issue(self, request: HttpRequest, account: Account) -> HttpResponse:
        """The key goes straight into the answer: a message would store it in a cookie or a session."""
        context = {"key": keys.issue(account), "back": self.address("change", account)}
        return self.render(request, "console/key.html", f"New key for {account.name}", **context)
