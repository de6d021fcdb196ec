"""Signatures that let a receiver trust a callback, as https://www.standardwebhooks.com specifies."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache

from standardwebhooks.webhooks import Webhook

_signer = lru_cache(maxsize=1024)(Webhook)


def signature_headers(secrets: Sequence[str], message_id: str, timestamp: int, body: bytes) -> dict[str, str]:
    """Sign with every secret, so that a receiver may hold any one of them during a rotation."""
    sent_at = datetime.fromtimestamp(timestamp, UTC)
    return {
        "webhook-id": message_id,
        "webhook-timestamp": str(timestamp),
        "webhook-signature": " ".join(_signer(secret).sign(message_id, sent_at, body) for secret in secrets),
    }
