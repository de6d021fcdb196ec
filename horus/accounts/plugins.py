"""Loads the classes that a host plugs in by dotted path."""

from functools import cache
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.utils.module_loading import import_string

from horus.accounts.identity import CredentialsProvider, IdentityResolver


def resolver() -> IdentityResolver | None:
    path = settings.HORUS_IDENTITY_RESOLVER
    return _load("HORUS_IDENTITY_RESOLVER", path, "resolve") if path else None


def provider() -> CredentialsProvider | None:
    path = settings.HORUS_CREDENTIALS_PROVIDER
    if path and not settings.HORUS_IDENTITY_RESOLVER:
        raise ImproperlyConfigured("HORUS_CREDENTIALS_PROVIDER needs HORUS_IDENTITY_RESOLVER to be set too.")
    return _load("HORUS_CREDENTIALS_PROVIDER", path, "credentials_for") if path else None


@cache
def _load(setting: str, path: str, method: str) -> Any:
    try:
        plugin = import_string(path)()
    except ImproperlyConfigured:
        raise
    except Exception as error:
        raise ImproperlyConfigured(f"{setting}: {path} cannot be loaded: {error}") from error
    if not callable(getattr(plugin, method, None)):
        raise ImproperlyConfigured(f"{setting}: {path} has no method {method}.")
    return plugin
