"""Checks that a request was signed with a webhook's secret, over its raw bytes and in constant time."""

import hmac
import re
import time
from collections.abc import Callable, Mapping
from typing import Any

from django.db import models
from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook, WebhookVerificationError

from horus.core.errors import Unauthorized, ValidationError

# The same as Standard Webhooks' own, and the default of Stripe's libraries.
TOLERANCE_SECONDS = 300

Headers = Mapping[str, str]


class Scheme(models.TextChoices):
    STANDARD = "standard", "Standard Webhooks"
    GITHUB = "github", "GitHub"
    STRIPE = "stripe", "Stripe"
    TOKEN = "token", "Bearer token"


def verify(scheme: str, secret: str, headers: Headers, body: bytes) -> None:
    _CHECKS[scheme](secret, headers, body)


def delivery_id(scheme: str, headers: Headers, input: Any) -> Any:
    """What stays the same when the sender tries a delivery again, if there is such a thing."""
    if scheme == Scheme.STRIPE:
        return input.get("id") if isinstance(input, dict) else None
    return headers.get(_ID_HEADERS[scheme]) if scheme in _ID_HEADERS else None


def is_ping(scheme: str, headers: Headers) -> bool:
    """GitHub sends one when a webhook is added, only to see that it is answered."""
    return scheme == Scheme.GITHUB and headers.get("X-GitHub-Event") == "ping"


def check_secret(scheme: str, secret: str) -> None:
    if scheme == Scheme.TOKEN and not secret.isascii():
        raise ValidationError({"webhook_secret": "A token travels in a header, so it must be ASCII."})
    if scheme == Scheme.STANDARD:
        try:
            Webhook(secret)
        except (ValueError, EmptyWebhookSecretError):
            raise ValidationError({"webhook_secret": "For standard, it is whsec_ and then base64."}) from None


def _standard(secret: str, headers: Headers, body: bytes) -> None:
    try:
        Webhook(secret).verify(body, dict(headers), json_parse=False)
    except WebhookVerificationError as error:
        raise Unauthorized(f"The request fails Standard Webhooks' check: {error}.") from None


def _github(secret: str, headers: Headers, body: bytes) -> None:
    if not _matches(headers.get("X-Hub-Signature-256", ""), f"sha256={_digest(secret, body)}"):
        raise Unauthorized("X-Hub-Signature-256 is missing or wrong.")


def _stripe(secret: str, headers: Headers, body: bytes) -> None:
    pairs = [part.strip().partition("=")[::2] for part in headers.get("Stripe-Signature", "").split(",")]
    sent_at = dict(pairs).get("t", "")
    if not re.fullmatch("[0-9]{1,12}", sent_at) or abs(time.time() - int(sent_at)) > TOLERANCE_SECONDS:
        raise Unauthorized("Stripe-Signature has no timestamp within five minutes of now.")
    expected = _digest(secret, f"{sent_at}.".encode() + body)
    # While a secret is being rolled, there is one signature for each.
    if not any(_matches(signature, expected) for version, signature in pairs if version == "v1"):
        raise Unauthorized("Stripe-Signature is wrong.")


def _token(secret: str, headers: Headers, body: bytes) -> None:
    word, _, token = headers.get("Authorization", "").partition(" ")
    if word.lower() != "bearer" or not _matches(token.strip(), secret):
        raise Unauthorized("The bearer token is missing or wrong.")


def _digest(secret: str, signed: bytes) -> str:
    return hmac.digest(secret.encode(), signed, "sha256").hex()


def _matches(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(), expected.encode())


_ID_HEADERS: dict[str, str] = {Scheme.STANDARD: "webhook-id", Scheme.GITHUB: "X-GitHub-Delivery"}
_CHECKS: dict[str, Callable[[str, Headers, bytes], None]] = {
    Scheme.STANDARD: _standard,
    Scheme.GITHUB: _github,
    Scheme.STRIPE: _stripe,
    Scheme.TOKEN: _token,
}
