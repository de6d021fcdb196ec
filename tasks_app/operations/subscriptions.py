"""What callers may do with subscriptions to events."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from rest_framework import serializers

from horus.accounts import rights
from horus.accounts.models import Account, AccountKind
from horus.core import clock
from horus.core.errors import PermissionDenied, ValidationError
from horus.core.ids import new_id
from horus.core.inputs import Input, Name
from horus.core.outbound.rules import MAX_URL_LENGTH
from horus.core.text import MASK
from tasks_app.models import EventType, Subscription
from tasks_app.operations import get_or_404

# Each one adds a delivery to every ending that it hears of.
MOST = 20


class SubscriptionInput(Input):
    url = Name(MAX_URL_LENGTH, help_text="It must be one that the account's callbacks may call.")
    types = serializers.ListField(
        child=serializers.ChoiceField(EventType.values),
        required=False,
        min_length=1,
        max_length=100,
        help_text="All of them, if left out.",
    )

    def validate_url(self, url: str) -> str:
        if url.endswith(f"?{MASK}"):
            raise ValidationError("Give the query: it is masked in this URL.")
        return url


def subscriptions_for(actor: Account) -> QuerySet[Subscription]:
    _require_right(actor)
    return Subscription.objects.filter(rights.visible_to(actor)).select_related("owner")


def create_subscription(actor: Account, data: Mapping[str, Any], id: UUID | None = None) -> Subscription:
    _require_right(actor)
    fields = SubscriptionInput.check(data)
    rights.check_url(fields["url"], actor, "url")
    types = list(dict.fromkeys(fields.get("types", EventType.values)))
    with transaction.atomic():
        rights.lock(actor)
        if actor.subscriptions.count() >= MOST:
            raise ValidationError(f"The account {actor.name} may have at most {MOST} subscriptions.")
        now = clock.now()
        id = id or new_id(now)
        return actor.subscriptions.create(id=id, url=fields["url"], types=types, created_at=now)


def delete_subscription(actor: Account, id: UUID) -> None:
    """Its queued events are cancelled as their turns come, since there may be too many to do so here."""
    get_or_404(subscriptions_for(actor), id, "subscription").delete()


def _require_right(actor: Account) -> None:
    if actor.kind == AccountKind.PERSON:
        raise PermissionDenied("Only an operator or an app may subscribe to events.")
