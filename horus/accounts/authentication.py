"""Finds the account behind an API request: by its key, its session or the host's identity resolver."""

import logging

from django.contrib.auth import get_user
from drf_spectacular.authentication import SessionScheme
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import BaseAuthentication, SessionAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request

from horus.accounts import acting, host_accounts, keys, plugins
from horus.accounts.identity import Identity, IdentityResolver, Unverifiable
from horus.accounts.models import Account
from horus.core import clock
from horus.core.errors import PermissionDenied, Refusal

logger = logging.getLogger(__name__)


class LoginUnavailable(Refusal):
    status_code = 503
    default_detail = "The login service is unavailable."
    # DRF sends this as Retry-After.
    wait = 5


class BearerAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[Account, None] | None:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        is_bearer, token = scheme.lower() == "bearer", token.strip()
        resolver = plugins.resolver()
        # Keys and console sessions are Horus's own: the host never sees them, and they outlast its outages.
        if is_bearer and (resolver is None or token.startswith(keys.KEY_PREFIX)):
            return acting.actor(_key_holder(token), request), None
        if resolver is None or (not scheme and get_user(request._request).is_authenticated):
            return None
        account = _person(resolver, request)
        if account is None and is_bearer:
            raise AuthenticationFailed("The token was not accepted.")
        return (acting.actor(account, request), None) if account else None

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class CookieAuthentication(SessionAuthentication):
    def authenticate(self, request: Request) -> tuple[Account, None] | None:
        signed_in = super().authenticate(request)
        return (acting.actor(_active(signed_in[0]), request), None) if signed_in else None


def _key_holder(key: str) -> Account:
    stored = keys.find(key)
    if stored is None:
        raise AuthenticationFailed("The key is unknown or revoked.")
    if stored.expires_at and stored.expires_at <= clock.now():
        raise AuthenticationFailed(f"The key expired at {clock.iso_seconds(stored.expires_at)}.")
    return _active(stored.account)


def _active(account: Account) -> Account:
    if reason := account.why_inactive:
        raise AuthenticationFailed(reason)
    return account


def _person(resolver: IdentityResolver, request: Request) -> Account | None:
    try:
        identity = _identity(resolver, request)
        if identity is None:
            return None
        _refuse_forgery(request)
        account = host_accounts.account_of(identity)
    except host_accounts.BadIdentity as error:
        raise AuthenticationFailed(str(error)) from None
    return _active(account)


def _identity(resolver: IdentityResolver, request: Request) -> Identity | None:
    try:
        return host_accounts.identify(resolver, request.headers)
    except Unverifiable:
        return None
    except host_accounts.BadIdentity:
        raise
    except Exception as error:
        # Its message may quote a token.
        logger.warning("The identity resolver failed (%s).", type(error).__name__)
        raise LoginUnavailable from None


def _refuse_forgery(request: Request) -> None:
    """A resolver may go by a cookie, which a browser also sends when another site's page tells it to."""
    cross_site = request.headers.get("Sec-Fetch-Site") == "cross-site"
    if cross_site and request.method not in SAFE_METHODS and "Authorization" not in request.headers:
        raise PermissionDenied("A request from another site needs an Authorization header.")


class BearerScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = BearerAuthentication
    name = "key"

    def get_security_definition(self, auto_schema: object) -> dict[str, str]:
        acts_as = f"An operator may add the header `{acting.HEADER}: NAME` to act as that account."
        return {"type": "http", "scheme": "bearer", "description": acts_as}


class CookieScheme(SessionScheme):  # type: ignore[no-untyped-call]
    target_class = "horus.accounts.authentication.CookieAuthentication"


def caller(request: Request) -> Account:
    assert isinstance(request.user, Account), "the route must require authentication"
    return request.user
