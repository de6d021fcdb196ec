"""Setting, listing and deleting tenants' named secrets. No operation gives a value back."""

import re
from collections.abc import Mapping
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from horus.accounts.models import Account, Tenant
from horus.accounts.operations import existing_tenant
from horus.accounts.rights import refuse_if_erased, require_operator
from horus.core.db.row_edits import lock_and_reread, save_fields
from horus.core.errors import NotFound, ValidationError
from horus.core.inputs import Input, Text
from horus.core.text import clean
from tasks_app.model_calls.providers.variable_names import SecretName
from tasks_app.models import Secret

MAX_CHARACTERS = 32_768

_CONTROL = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f]")


class SecretInput(Input):
    value = Text(max_length=MAX_CHARACTERS, trim_whitespace=False, help_text="It is never read back.")

    def validate_value(self, value: str) -> str:
        if not value.strip():
            raise ValidationError("This field may not be blank.")
        if _CONTROL.search(value):
            raise ValidationError("Of control characters, only tabs and line breaks are allowed.")
        return value


class _NameInput(Input):
    name = SecretName()


def secrets_of(actor: Account, tenant: str) -> QuerySet[Secret]:
    return _tenant(actor, tenant).secrets.defer("value")


def set_secret(actor: Account, tenant: str, name: str, data: Mapping[str, Any]) -> tuple[Secret, bool]:
    """Returns the secret, and whether it is new."""
    holder = _tenant(actor, tenant)
    name, fields = _NameInput.check({"name": name})["name"], SecretInput.check(data)
    with transaction.atomic():
        lock_and_reread(holder)
        refuse_if_erased(holder)
        stored = holder.secrets.defer("value").select_for_update().filter(name=name).first()
        secret = stored or Secret(tenant=holder, name=name)
        save_fields(secret, fields)
    return secret, stored is None


def delete_secret(actor: Account, tenant: str, name: str) -> None:
    if not secrets_of(actor, tenant).filter(name=clean(name)).delete()[0]:
        # What was typed is not repeated, since it may be a value in place of a name.
        raise NotFound(f"The tenant {tenant} has no secret of that name.")


def _tenant(actor: Account, name: str) -> Tenant:
    require_operator(actor)
    return existing_tenant(clean(name))
