"""What a host implements to put Horus behind its own login. Importing this needs no settings."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from django.http import HttpRequest

    from horus.accounts.models import Account

# HTTP headers, such as {"Authorization": "Bearer …"}. A resolver may spell their names in any case.
Credentials = Mapping[str, str]


@dataclass(frozen=True)
class Identity:
    subject: str
    tenant: str = "default"
    roles: Collection[str] = ()
    email: str | None = ""


class Unverifiable(Exception):
    """The credentials look wrong, but it is too early to be sure: refuse a request, but suspend nothing."""


class IdentityResolver(Protocol):
    def resolve(self, credentials: Credentials) -> Identity | None:
        """Who these credentials belong to, or None. Raise if that cannot be told right now."""


class CredentialsProvider(Protocol):
    def credentials_for(self, owner: "Account", *, request: "HttpRequest | None") -> Credentials | None:
        """Fresh credentials to act as the owner, or None if there will be no more."""
