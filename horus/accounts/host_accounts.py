"""The accounts of people who sign in at the host: made on first sight, and refreshed by each request."""

from typing import Any

from django.contrib.auth.hashers import make_password
from django.db import IntegrityError, transaction
from django.utils.datastructures import CaseInsensitiveMapping
from rest_framework import serializers

from horus.accounts import rights
from horus.accounts.identity import Credentials, Identity, IdentityResolver
from horus.accounts.models import Account, Tenant
from horus.accounts.operations import set_roles
from horus.core.errors import ValidationError, explain
from horus.core.inputs import Input, Name

MAX_ROLES = 1000
MAX_NAME_CHARACTERS = 500


class BadIdentity(Exception):
    """The resolver named someone whom Horus cannot store."""


class _IdentityInput(Input):
    # Nothing is trimmed: two subjects that differ by a space are two people.
    subject = Name(max_length=255, trim_whitespace=False)
    tenant = Name(trim_whitespace=False)
    roles = serializers.ListField(child=Name(max_length=150, trim_whitespace=False), max_length=MAX_ROLES)
    email = Name(max_length=254, allow_blank=True, allow_null=True)

    def validate(self, fields: dict[str, Any]) -> dict[str, Any]:
        if len(_name(fields["tenant"], fields["subject"])) > MAX_NAME_CHARACTERS:
            raise ValidationError("Its tenant and subject are too long together.")
        return fields


def identify(resolver: IdentityResolver, credentials: Credentials) -> Identity | None:
    """Ask the resolver, and check its answer. Its own exceptions pass through."""
    identity = resolver.resolve(CaseInsensitiveMapping(credentials))
    if identity is None:
        return None
    try:
        fields = _IdentityInput.check({name: getattr(identity, name) for name in Identity.__match_args__})
    except ValidationError as error:
        raise BadIdentity(f"The identity cannot be used. {explain(error)}") from None
    return Identity(fields["subject"], fields["tenant"], frozenset(fields["roles"]), fields["email"] or "")


def account_of(identity: Identity) -> Account:
    """The account of a checked identity, with its roles. Nothing is written unless something changed."""
    stored = Account.objects.select_related("tenant")
    account = stored.filter(tenant__name=identity.tenant, subject=identity.subject).first() or _make(identity)
    if (account.roles, account.email) != (identity.roles, identity.email) and not account.pending_erasure_id:
        with transaction.atomic():
            # Two requests with different roles must not leave a mixture of them.
            rights.lock(account)
            set_roles(account, identity.roles)
            account.email = identity.email or ""
            account.save(update_fields=["email"])
    return account


def _make(identity: Identity) -> Account:
    tenant, _ = Tenant.objects.get_or_create(name=identity.tenant)
    if tenant.erasure_id:
        raise BadIdentity(tenant.inactive_reason)
    fields = {"name": _name(identity.tenant, identity.subject), "password": make_password(None)}
    try:
        return Account.objects.get_or_create(tenant=tenant, subject=identity.subject, defaults=fields)[0]
    except IntegrityError:
        raise BadIdentity(f"Another account is named {fields['name']}.") from None


def _name(tenant: str, subject: str) -> str:
    """Local names have no colon, and the first colon here always ends the tenant, so no two can be equal."""
    return f"{tenant.replace('%', '%25').replace(':', '%3A')}:{subject}"
