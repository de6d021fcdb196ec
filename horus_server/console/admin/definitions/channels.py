from collections.abc import Mapping
from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest

from horus.accounts.models import DEFAULT_TENANT, Account
from horus_server.console import fields, formats
from horus_server.console.forms import OperationForm
from horus_server.console.screens import Button, Screen
from tasks_app.models import Channel
from tasks_app.targets.delivery import channels


class ChannelForm(OperationForm):
    name = fields.text("Schedules use it to deliver results and alerts here.", required=True)
    url = fields.text(
        "An Apprise URL, such as ntfy://host/topic or slack://TOKEN. It is never shown again.",
        label="URL",
        required=True,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )
    tenants = fields.Lines("Who may use it; * is every tenant.", initial=[DEFAULT_TENANT])

    def __init__(self, data: Any, row: Channel | None) -> None:
        super().__init__(data, row)
        if row:
            self.fields["url"].required = False
            self.fields["url"].help_text = "Leave it empty to keep the stored one."

    def stored(self) -> dict[str, Any]:
        return super().stored() | {"url": ""}

    def perform(self, actor: Account) -> Channel:
        if self.row:
            return channels.update_channel(self.row, self.changes())
        return channels.create_channel(self.changes())


@admin.register(Channel)
class ChannelAdmin(Screen):
    list_display = ("name", "service", "open_to", "created")
    ordering = ("name",)
    add_form, row_forms = ChannelForm, {"edit": ChannelForm}
    commands = ("test",)
    deletion_warning = "Deliveries and alerts that name it will fail."
    when_empty = "A channel sends schedules' results and alerts to Slack, ntfy, Telegram or another service."

    def service(self, channel: Channel) -> str:
        return channels.shown_url(channel)

    @admin.display(description="Tenants")
    def open_to(self, channel: Channel) -> str:
        return ", ".join(channel.tenants) or "None: operators only"

    def created(self, channel: Channel) -> str:
        return formats.relative(channel.created_at)

    def facts(self, channel: Channel) -> Mapping[str, Any]:
        return {
            "Service": self.service(channel),
            "Tenants": self.open_to(channel),
            "Created": formats.dated(channel.created_at),
        }

    def buttons(self, channel: Channel) -> list[Button]:
        return [self.command("Send a test", "test", channel, "primary"), *super().buttons(channel)]

    def test(self, request: HttpRequest, channel: Channel) -> str:
        channels.send_test(channel)
        return f"The channel {channel.name} took the test message."

    def remove(self, request: HttpRequest, channel: Channel) -> None:
        channel.delete()
