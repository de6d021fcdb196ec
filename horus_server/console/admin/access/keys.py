from collections.abc import Mapping, Sequence
from typing import Any

from django.contrib import admin
from django.db.models import Q
from django.db.models.functions import Now
from django.http import HttpRequest

from horus.accounts import keys, operations
from horus.accounts.models import Account, ApiKey
from horus.core import clock
from horus_server.console import fields, formats
from horus_server.console.forms import SecretMakingForm
from horus_server.console.lists import States
from horus_server.console.screens import Button, Screen


class KeyStates(States):
    states = {
        "active": Q(revoked_at__isnull=True) & ~Q(expires_at__lte=Now()),
        "expired": Q(revoked_at__isnull=True, expires_at__lte=Now()),
        "revoked": Q(revoked_at__isnull=False),
    }


class KeyForm(SecretMakingForm):
    linkable = ("account",)
    verb = "Issue key"
    advice = "Send it in the header Authorization: Bearer KEY. Horus stores only a digest of it."

    account = fields.text("The name of the account that the key acts as.", required=True)
    label = fields.text("What the key is for.")
    expires_at = fields.Moment("Expires", "Empty is never.")

    def perform(self, actor: Account) -> ApiKey:
        given = self.changes()
        account, id = operations.named(given.pop("account")), given.pop("id")
        key, self.secret = keys.create(account, given, id)
        return key


@admin.register(ApiKey)
class KeyAdmin(Screen):
    list_display = ("key", "state", "holder", "issued", "expires", "revoked")
    list_filter = (KeyStates,)
    list_select_related = ("account",)
    search_fields = ("prefix", "label", "account__name")
    search_help_text = "Search by account, label or prefix"
    add_form = KeyForm
    commands = ("revoke",)
    when_empty = "A key lets a program call the API as an account."

    def prepare(self, rows: Sequence[Any]) -> None:
        now = clock.now()
        for key in rows:
            has_expired = key.expires_at and key.expires_at <= now
            key.shown_state = "revoked" if key.revoked_at else "expired" if has_expired else "active"

    def key(self, key: ApiKey) -> str:
        return formats.stacked(key, key.label)

    def state(self, key: Any) -> str:
        return formats.badge(key.shown_state)

    @admin.display(description="Account")
    def holder(self, key: ApiKey) -> str:
        return formats.link(key.account)

    def issued(self, key: ApiKey) -> str:
        return formats.relative(key.created_at)

    def expires(self, key: ApiKey) -> str:
        return formats.relative(key.expires_at)

    def revoked(self, key: ApiKey) -> str:
        return formats.relative(key.revoked_at)

    def facts(self, key: ApiKey) -> Mapping[str, Any]:
        return {
            "State": self.state(key),
            "Account": self.holder(key),
            "Label": key.label,
            "Issued": formats.dated(key.created_at),
            "Expires": formats.dated(key.expires_at),
            "Revoked": formats.dated(key.revoked_at),
        }

    def buttons(self, key: ApiKey) -> list[Button]:
        return [] if key.revoked_at else [self.command("Revoke", "revoke", key, "danger")]

    def revoke(self, request: HttpRequest, key: ApiKey) -> str:
        keys.revoke(key)
        return f"Revoked {key}"
