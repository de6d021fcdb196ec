"""Resolves a run's owner again when it starts, so that it acts with today's rights.

A plug-in's exception may quote a token, so only its type is ever logged or stored.
"""

import logging

from django.db import connection
from django.http import HttpRequest

from horus.accounts import host_accounts, plugins
from horus.accounts.identity import Credentials
from horus.accounts.models import Account

logger = logging.getLogger(__name__)


class OwnerRefused(Exception):
    """The host no longer vouches for the owner."""


class OwnerUnavailable(Exception):
    """The host could not say; it may later."""


def needs_resolving(owner: Account) -> bool:
    return owner.subject is not None and plugins.provider() is not None


def resolve(owner: Account) -> Credentials:
    """Set `owner.roles` to today's and return the owner's credentials. It may block on the host."""
    provider, resolver = plugins.provider(), plugins.resolver()
    assert provider is not None and resolver is not None
    try:
        credentials = provider.credentials_for(owner, request=None)
        credentials = None if credentials is None else _headers(credentials)
        identity = None if credentials is None else host_accounts.identify(resolver, credentials)
    except host_accounts.BadIdentity as error:
        raise OwnerRefused(str(error)) from None
    except Exception as error:
        raise OwnerUnavailable(f"The owner could not be resolved ({type(error).__name__}).") from None
    finally:
        # The plug-ins may have used the ORM on this borrowed thread.
        connection.close()
    if credentials is None:
        raise OwnerRefused("The credentials provider has no credentials for the owner.")
    if identity is None:
        raise OwnerRefused("The owner's credentials were not accepted.")
    if (identity.tenant, identity.subject) != (owner.tenant.name, owner.subject):
        raise OwnerRefused("The owner's credentials belong to someone else.")
    owner.roles = frozenset(identity.roles)
    return credentials


def _headers(credentials: Credentials) -> dict[str, str]:
    """A copy, which the provider cannot change under the run."""
    if not all(isinstance(text, str) for header in credentials.items() for text in header):
        raise TypeError("Credentials map the names of headers to their values.")
    return dict(credentials)


def enrol(owner: Account, request: HttpRequest) -> None:
    """Show the provider a request in which the owner orders work, so that it can act for them later."""
    # Its credentials are the operator's, and must not be kept as the owner's.
    if owner.acting_operator:
        return
    if owner.subject is not None and (provider := plugins.provider()):
        try:
            provider.credentials_for(owner, request=request)
        except Exception as error:
            logger.warning("The credentials provider failed for %s (%s).", owner.name, type(error).__name__)


def release(owner: Account) -> None:
    """Tell the provider that the owner's last schedule is gone."""
    if owner.subject is not None and (let_go := getattr(plugins.provider(), "release", None)):
        try:
            let_go(owner)
        except Exception as error:
            logger.warning(
                "The credentials provider could not release %s (%s).", owner.name, type(error).__name__
            )
