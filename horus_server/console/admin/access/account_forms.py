from typing import Any

from django import forms
from django.conf import settings
from django.contrib.auth.password_validation import validate_password

from horus.accounts import operations
from horus.accounts.models import Account, AccountKind, GrantingRoles
from horus.core.errors import ValidationError
from horus_server.console import fields
from horus_server.console.admin.spending.budgets import BudgetForm
from horus_server.console.forms import OperationForm


class AccountForm(BudgetForm):
    sections = {
        "Account": ("name", "kind", "tenant", "email", "timezone"),
        "Rights": ("roles", "callback_prefixes"),
        "Budgets": ("daily_budget_usd", "monthly_budget_usd"),
    }
    fixed_once_made = ("name", "tenant")
    linkable = ("tenant",)

    name = fields.text(required=True)
    kind = forms.ChoiceField(choices=AccountKind.choices, help_text="An operator may do everything.")
    tenant = fields.tenant()
    email = fields.text()
    timezone = fields.text(
        "For its chats and new schedules, such as Europe/Rome. Empty is the server's.", label="Time zone"
    )
    roles = fields.Lines()
    callback_prefixes = fields.Lines("Its callbacks must lie under one of these URLs.")

    def __init__(self, data: Any, row: Account | None) -> None:
        super().__init__(data, row)
        scheduling = sorted(
            {*settings.SCHEDULE_ROLES, *settings.SCHEDULE_ADMIN_ROLES, *GrantingRoles.read().scheduling}
        )
        self.fields["roles"].help_text += (
            fields.offer(scheduling, "These let a person schedule")
            if scheduling
            else "No role lets a person schedule yet. Define one under Roles."
        )

    def clean_roles(self) -> list[str]:
        """A comma cannot be part of a role, since SCHEDULE_ROLES could not name it."""
        return [
            role.strip() for line in self.cleaned_data["roles"] for role in line.split(",") if role.strip()
        ]

    def stored(self) -> dict[str, Any]:
        return super().stored() | {"roles": self.unmasked("roles")}

    def unmasked(self, name: str) -> Any:
        return sorted(self.row.roles) if name == "roles" else super().unmasked(name)

    def perform(self, actor: Account) -> Account:
        if self.row is None:
            return operations.create_account(self.changes())
        if self.row == actor and self.cleaned_data["kind"] != AccountKind.OPERATOR:
            raise ValidationError({"kind": "That would lock you out. Ask another operator to do it."})
        return operations.update_account(self.row, self.changes())


class PasswordForm(OperationForm):
    title = "Set password"

    password = forms.CharField(
        label="New password", strip=False, widget=forms.PasswordInput({"autocomplete": "new-password"})
    )
    again = forms.CharField(strip=False, widget=forms.PasswordInput({"autocomplete": "new-password"}))

    def stored(self) -> dict[str, Any]:
        return {}

    def clean_password(self) -> Any:
        validate_password(self.cleaned_data["password"], self.row)
        return self.cleaned_data["password"]

    def perform(self, actor: Account) -> Account:
        if self.cleaned_data["again"] != self.cleaned_data["password"]:
            raise ValidationError({"again": "The two passwords differ."})
        account: Account = self.row
        account.set_password(self.cleaned_data["password"])
        account.save(update_fields=["password"])
        return account
