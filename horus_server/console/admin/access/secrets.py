from collections.abc import Mapping
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from horus.accounts.models import Account
from horus.core.db.row_edits import lock_and_reread
from horus.core.errors import ValidationError
from horus_server.console import fields, formats
from horus_server.console.forms import OperationForm, Textarea
from horus_server.console.screens import Screen, actor
from tasks_app.model_calls.providers.variable_names import mask_secret_name
from tasks_app.models import Secret
from tasks_app.operations import secrets


class NeverShown(Textarea):
    """A password's box would drop the line breaks of a private key."""

    def format_value(self, value: Any) -> None:
        return None


class SecretName(forms.CharField):
    def prepare_value(self, value: Any) -> Any:
        # A refused form comes back filled in, but a key that was pasted here must not.
        return value and mask_secret_name(value)


class SecretForm(OperationForm):
    title = "Replace value"
    fixed_once_made = ("tenant", "name")

    tenant = fields.tenant()
    name = SecretName(help_text="Agents and handlers use it by this name, such as OPENAI_KEY.")
    value = fields.Prose("It is never shown again.", required=True)

    def __init__(self, data: Any, row: Secret | None) -> None:
        super().__init__(data, row)
        self.fields["value"].widget = NeverShown({"rows": 3, "autocomplete": "off", "spellcheck": "false"})

    @classmethod
    def lock(cls, actor: Account, row: Secret) -> Any:
        # In the operation's order.
        lock_and_reread(row.tenant)
        return super().lock(actor, row)

    def stored(self) -> dict[str, Any]:
        return {}

    def perform(self, actor: Account) -> Secret:
        given = self.cleaned_data
        tenant, name = (self.row.tenant.name, self.row.name) if self.row else (given["tenant"], given["name"])
        secret, is_new = secrets.set_secret(actor, tenant, name, {"value": given["value"]})
        if not (is_new or self.row):
            raise ValidationError({"name": "The tenant has this secret already. Open it to replace it."})
        return secret


@admin.register(Secret)
class SecretAdmin(Screen):
    list_display = ("name", "holder", "last_set")
    search_fields = ("name", "tenant__name")
    search_help_text = "Search by name or tenant"
    ordering = ("tenant__name", "name")
    add_form, row_forms = SecretForm, {"edit": SecretForm}
    deletion_warning = "Runs that use it will fail."
    when_empty = "A secret is a value that one tenant's runs use by name, such as its own key for a provider."

    def get_queryset(self, request: HttpRequest) -> QuerySet[Secret]:
        return Secret.objects.select_related("tenant").defer("value")

    @admin.display(description="Tenant")
    def holder(self, secret: Secret) -> str:
        return formats.link(secret.tenant)

    def last_set(self, secret: Secret) -> str:
        return formats.relative(secret.updated_at)

    def facts(self, secret: Secret) -> Mapping[str, Any]:
        return {"Tenant": self.holder(secret), "Last set": formats.dated(secret.updated_at)}

    def remove(self, request: HttpRequest, secret: Secret) -> None:
        secrets.delete_secret(actor(request), secret.tenant.name, secret.name)
