from collections.abc import Mapping, Sequence
from typing import Any
from uuid import UUID

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.html import format_html

from horus.accounts.models import ERASED, Account
from horus.core.errors import NotFound
from horus_server.console import formats, selections
from horus_server.console.screens import Button, Screen, actor
from tasks_app.models import Reservation, Run
from tasks_app.operations import write_offs

_MEANING = (
    "A write-off is what was reserved for a model call that never told its cost. It counts against budgets."
)
_ADVICE = f"{_MEANING} Release it once you know that the provider did not bill the call."


def _release(operator: Account, id: UUID) -> None:
    if not write_offs.release(operator, {"id": id})["released"]:
        raise NotFound


@admin.register(Reservation)
class WriteOffAdmin(Screen):
    noun, plural = "write-off", "write-offs"
    list_display = ("amount", "run", "payer", "when", "control")
    actions = ("release_selected",)
    commands = ("release",)
    introduction = _ADVICE
    when_empty = _MEANING

    def get_queryset(self, request: HttpRequest) -> QuerySet[Reservation]:
        return write_offs.write_offs_for(actor(request), {}).order_by("-pk")

    def prepare(self, rows: Sequence[Any]) -> None:
        names = dict(Run.objects.filter(pk__in=[row.run_id for row in rows]).values_list("pk", "job__name"))
        for row in rows:
            row.run_name = names.get(row.run_id)

    def heading(self, write_off: Reservation) -> str:
        return f"{self.amount(write_off)} written off"

    def amount(self, write_off: Reservation) -> str:
        return formats.dollars(write_off.cost_usd)

    def run(self, write_off: Any) -> str:
        page = formats.address(Run, "change", write_off.run_id)
        return formats.anchor(page, write_off.run_name) if write_off.run_name else "No longer kept"

    @admin.display(description="Account")
    def payer(self, write_off: Any) -> str:
        return formats.stacked(write_off.account or ERASED, write_off.tenant)

    def when(self, write_off: Reservation) -> str | None:
        return formats.dated(write_off.created_at)

    @admin.display(description="")
    def control(self, write_off: Reservation) -> str:
        """It submits the list's own form, which holds the CSRF token."""
        button = '<button class="h-button h-small" formaction="{}">Release</button>'
        return format_html(button, self.address("release", write_off))

    def notices(self, write_off: Reservation) -> list[tuple[str, str]]:
        return [("busy", _ADVICE)]

    def facts(self, write_off: Reservation) -> Mapping[str, Any]:
        return {"Run": self.run(write_off), "Account": self.payer(write_off), "When": self.when(write_off)}

    def buttons(self, write_off: Reservation) -> list[Button]:
        return [self.command("Release", "release", write_off, "primary")]

    def release(self, request: HttpRequest, write_off: Reservation) -> HttpResponse:
        _release(actor(request), write_off.pk)
        self.message_user(request, f"Released {self.amount(write_off)}.", "success")
        return redirect(self.address())

    @admin.action(description="Release")
    def release_selected(self, request: HttpRequest, rows: QuerySet[Reservation]) -> None:
        selections.apply(request, rows, "Released", _release)
