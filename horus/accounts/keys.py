"""API keys. Only a digest is stored; a key has 256 random bits, so a fast hash is enough."""

import hashlib
import secrets
from collections.abc import Mapping
from datetime import datetime
from typing import Any
from uuid import UUID

from horus.accounts import rights
from horus.accounts.models import Account, ApiKey
from horus.core import clock
from horus.core.errors import ValidationError
from horus.core.ids import new_id
from horus.core.inputs import Input, Moment, Name

KEY_PREFIX = "horus_"


class KeyInput(Input):
    label = Name(required=False, allow_blank=True, help_text="What the key is for.")  # type: ignore[assignment]
    expires_at = Moment(required=False, allow_null=True, help_text="When it stops working, if ever.")

    def validate_expires_at(self, moment: datetime | None) -> datetime | None:
        if moment and moment <= clock.now():
            raise ValidationError("It must be in the future.")
        return moment


def create(account: Account, data: Mapping[str, Any], id: UUID | None = None) -> tuple[ApiKey, str]:
    """The stored row, and the key itself, which cannot be had again."""
    fields = KeyInput.check(data)
    rights.refuse_if_erased(account)
    key = KEY_PREFIX + secrets.token_urlsafe(32)
    fields |= {"id": id or new_id(), "prefix": key[:12], "digest": _digest(key)}
    return ApiKey.objects.create(account=account, **fields), key


def issue(account: Account, **fields: Any) -> str:
    return create(account, fields)[1]


def revoke(key: ApiKey) -> None:
    ApiKey.objects.filter(pk=key.pk, revoked_at=None).update(revoked_at=clock.now())


def find(key: str) -> ApiKey | None:
    """Unless it was revoked. It may have expired, and its account may be inactive."""
    stored = ApiKey.objects.select_related("account__tenant")
    return stored.filter(digest=_digest(key), revoked_at=None).first()


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()
