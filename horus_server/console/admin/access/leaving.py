"""When a person or a customer leaves: deactivating and erasing an account or a tenant."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from django import forms
from django.db.models import Count, QuerySet
from django.http import HttpRequest

from horus.accounts import operations
from horus.accounts.models import Account, ApiKey, Tenant
from horus.core.errors import ValidationError
from horus_server.console import fields, formats
from horus_server.console.admin.spending.budgets import BudgetedScreen
from horus_server.console.formats import counted
from horus_server.console.forms import Confirmation
from horus_server.console.screens import Button
from schedules.erasure.operations import erase_account, erase_tenant
from tasks_app.models import Conversation, Job, Origin, Subscription


def _accounts(row: Account | Tenant) -> QuerySet[Account]:
    return row.accounts.all() if isinstance(row, Tenant) else Account.objects.filter(pk=row.pk)


def _jobs(row: Account | Tenant) -> dict[str, int]:
    counts = Job.objects.filter(owner__in=_accounts(row)).values_list("origin").annotate(Count("pk"))
    return dict.fromkeys(Origin.values, 0) | dict(counts)


def _keys(row: Account | Tenant) -> int:
    return ApiKey.objects.filter(account__in=_accounts(row), revoked_at=None).count()


def _set_active(row: Account | Tenant, active: bool) -> Account | Tenant:
    if isinstance(row, Tenant):
        return operations.update_tenant(row, {"active": active})
    return operations.update_account(row, {"active": active})


def _refuse_own(row: Account | Tenant, actor: Account) -> None:
    if row in (actor, actor.tenant):
        raise ValidationError("That would lock you out. Ask another operator to do it.")


class Deactivation(Confirmation):
    title = verb = "Deactivate"

    def consequences(self) -> Mapping[str, Iterable[str]]:
        sign_ins = counted(_accounts(self.row).count(), "account")
        schedules = counted(_jobs(self.row)[Origin.SCHEDULE], "schedule")
        return {
            "What stops": [f"Signing in, for {sign_ins}", counted(_keys(self.row), "API key"), schedules],
            "What stays": ["Everything. Nothing is deleted, and you can activate it again."],
        }

    def perform(self, actor: Account) -> Account | Tenant:
        _refuse_own(self.row, actor)
        return _set_active(self.row, False)

    def outcome(self) -> str:
        return f"Deactivated {self.row.name}."


class Erasing(Confirmation):
    title, verb = "Erase", "Erase for good"

    transfer_to = forms.ChoiceField(
        label="Its schedules",
        required=False,
        help_text="An account that is handed them gets them paused, without their history.",
    )
    name = fields.text(required=True)

    def __init__(self, data: Any, row: Account | Tenant) -> None:
        super().__init__(data, row)
        self.fields["name"].label = f"Type {row.name} to confirm"
        self._counts = _jobs(row)
        if isinstance(row, Tenant) or not self._counts[Origin.SCHEDULE]:
            del self.fields["transfer_to"]
            return
        others = row.tenant.accounts.filter(is_active=True).exclude(pk=row.pk).order_by("name")
        heirs = [(name, f"Hand them over to {name}") for name in others.values_list("name", flat=True)]
        self.fields["transfer_to"].choices = [("", "Erase them"), *heirs]  # type: ignore[attr-defined]

    def consequences(self) -> Mapping[str, Iterable[str]]:
        stays = ["Its usage, for billing, without the names of people and schedules"]
        if isinstance(self.row, Tenant):
            stays.append("The tenant's name, in reports of usage")
        return {"What goes, and cannot be brought back": self._losses(), "What stays": stays}

    def _losses(self) -> Iterator[str]:
        accounts, is_tenant = _accounts(self.row), isinstance(self.row, Tenant)
        counts = {
            "account": accounts.count(),
            "secret": self.row.secrets.count() if is_tenant else 0,
            "schedule": self._counts[Origin.SCHEDULE],
            "one-off task": self._counts[Origin.ONE_OFF],
            "conversation": Conversation.objects.filter(owner__in=accounts).count(),
            "API key": _keys(self.row),
            "subscription": Subscription.objects.filter(owner__in=accounts).count(),
        }
        for noun, count in counts.items():
            may_stay = noun == "schedule" and "transfer_to" in self.fields
            if count:
                yield counted(count, noun) + ", unless handed over below" * may_stay
        yield "All of its runs, traces and deliveries. Work that is under way is stopped."

    def clean_name(self) -> str:
        if self.cleaned_data["name"].split() != self.row.name.split():
            raise forms.ValidationError("That is not its name.")
        return str(self.row.name)

    def perform(self, actor: Account) -> Account | Tenant:
        _refuse_own(self.row, actor)
        row: Account | Tenant = self.row
        if isinstance(row, Tenant):
            erase_tenant(row, {})
        else:
            heir = self.cleaned_data.get("transfer_to")
            erase_account(row, {"transfer_to": heir} if heir else {})
        return row

    def outcome(self) -> str:
        heir = self.cleaned_data.get("transfer_to")
        return f"Erasing {self.row.name}." + (f" Its schedules go to {heir}, paused." if heir else "")


def _is_being_erased(row: Account | Tenant) -> bool:
    return bool(row.erasure_id if isinstance(row, Tenant) else row.pending_erasure_id)


def _why_inactive(row: Account | Tenant) -> str | None:
    if isinstance(row, Account):
        return row.why_inactive
    return None if row.is_active else row.inactive_reason


class LeavingScreen(BudgetedScreen):
    """Its `row_forms` include `FORMS`."""

    FORMS = {"deactivate": Deactivation, "erase": Erasing}
    commands = ("activate",)

    def state(self, row: Account | Tenant) -> str:
        if _is_being_erased(row):
            return formats.badge("erasing")
        return formats.badge("inactive" if _why_inactive(row) else "active")

    def notices(self, row: Account | Tenant) -> Iterator[tuple[str, str]]:
        if _is_being_erased(row):
            yield "busy", "It is being erased. Its work has stopped, and beat is removing the rest."
        elif why := _why_inactive(row):
            yield "ask", f"{why} Its keys, sign-ins and schedules do not work."

    def details(self, request: HttpRequest, row: Any) -> Mapping[str, Any]:
        return {**super().details(request, row), "is_live": _is_being_erased(row)}

    def buttons(self, row: Account | Tenant) -> list[Button]:
        if _is_being_erased(row):
            return []
        activate = self.command("Activate", "activate", row, "primary")
        return [
            activate if name == "deactivate" and not row.is_active else self.form_button(name, row)
            for name in self.row_forms
        ]

    def activate(self, request: HttpRequest, row: Account | Tenant) -> str:
        return f"Activated {_set_active(row, True).name}."
