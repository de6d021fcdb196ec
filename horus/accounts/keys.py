"""API keys. Only a digest is stored; a key has 256 random bits, so a fast hash is enough."""

import hashlib
import secrets

from horus.accounts.models import Account, ApiKey
from horus.core import clock

KEY_PREFIX = "horus_"


def issue(account: Account) -> str:
    key = KEY_PREFIX + secrets.token_urlsafe(32)
    ApiKey.objects.create(account=account, prefix=key[:12], digest=_digest(key))
    return key


def revoke(key: ApiKey) -> None:
    ApiKey.objects.filter(pk=key.pk, revoked_at=None).update(revoked_at=clock.now())


def holder(key: str) -> Account | None:
    holders = Account.objects.select_related("tenant").filter(is_active=True)
    return holders.filter(keys__digest=_digest(key), keys__revoked_at=None).first()


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()
