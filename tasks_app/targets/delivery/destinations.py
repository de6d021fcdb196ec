"""Where a message may go: the owner's email, a URL, or a channel."""

from collections.abc import Sequence
from typing import Any

from rest_framework import serializers

from horus.accounts import rights
from horus.accounts.models import Account
from horus.core.errors import ValidationError
from horus.core.inputs import Name
from horus.core.outbound.rules import MAX_URL_LENGTH, mask
from horus.core.text import MASK
from tasks_app.models import Channel

EMAIL = "email"
MOST = 10


class Destinations(serializers.ListField):
    def __init__(self, **options: Any) -> None:
        super().__init__(child=Name(MAX_URL_LENGTH), max_length=MOST, allow_null=True, **options)
        self.style = {"value": "TO", "mask": lambda urls, _: list(map(mask, urls)), **self.style}


def is_url(destination: str) -> bool:
    return "://" in destination


def checked(
    given: Sequence[str] | None, stored: Sequence[str] | None, owner: Account, field: str
) -> list[str] | None:
    """The list to store. Only new destinations are checked, and each is checked again as it is used."""
    stored = stored or []
    # What was read masked may be sent back as it is.
    unmasked = [old for each in given or () for old in [o for o in stored if mask(o) == each] or [each]]
    chosen = list(dict.fromkeys(unmasked))
    for destination in chosen:
        if destination not in stored:
            _check(destination, owner, field)
    return chosen or None


def _check(destination: str, owner: Account, field: str) -> None:
    if destination == EMAIL:
        if not owner.email:
            raise ValidationError({field: f"The account {owner.name} has no email address."})
    elif is_url(destination):
        if destination.endswith(f"?{MASK}"):
            raise ValidationError({field: "Give the query: none is stored for this URL."})
        rights.check_url(destination, owner, field)
    elif usable_channel(destination, owner) is None:
        choices = f"{EMAIL} (the owner's), a URL, or a channel that {owner.name} may use"
        raise ValidationError({field: f"{destination} is not {choices}."})


def usable_channel(name: str, owner: Account) -> Channel | None:
    channel = Channel.objects.filter(name=name).first()
    return channel if channel and channel.usable_by(owner) else None
