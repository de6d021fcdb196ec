"""What operators may do with write-offs: list them, and release those that a provider did not bill."""

import logging
from collections.abc import Mapping
from typing import Any

from django.db.models import OuterRef, QuerySet, Subquery
from rest_framework import serializers

from horus.accounts.models import Account, Tenant
from horus.core import money
from horus.core.errors import PermissionDenied, ValidationError
from horus.core.inputs import Input, Name
from tasks_app.models import Reservation
from tasks_app.spending import ledger

logger = logging.getLogger(__name__)

_HOLDERS: dict[str, tuple[type[Account | Tenant], str]] = {
    "account": (Account, "owner_id"),
    "tenant": (Tenant, "tenant_id"),
}


class WriteOffChoiceInput(Input):
    """Write-offs that match all that is given."""

    id = serializers.UUIDField(required=False)
    run_id = serializers.UUIDField(required=False)
    schedule_id = serializers.UUIDField(required=False)
    account = Name(required=False, max_length=500)
    tenant = Name(required=False)


def write_offs_for(actor: Account, data: Mapping[str, Any]) -> QuerySet[Reservation]:
    """Each has the name of its `account` and its `tenant`, where they still exist."""
    names = {
        field: Subquery(model.objects.filter(pk=OuterRef(column)).values("name"))
        for field, (model, column) in _HOLDERS.items()
    }
    return _chosen(actor, data).annotate(**names)


def release(actor: Account, data: Mapping[str, Any]) -> dict[str, Any]:
    chosen = _chosen(actor, data)
    if not data:
        raise ValidationError(
            {"non_field_errors": ["Name a write-off, a run, a schedule, an account or a tenant."]}
        )
    released = ledger.remove(chosen)
    amount = sum(each.cost_usd for each in released)
    logger.info("%s released write-offs of %s.", actor.name, money.as_usd(amount))
    return {"released": len(released), "released_usd": amount}


def _chosen(actor: Account, data: Mapping[str, Any]) -> QuerySet[Reservation]:
    if not actor.is_operator:
        raise PermissionDenied("Only an operator may list or release write-offs.")
    filters = WriteOffChoiceInput.check(data)
    for field, (model, column) in _HOLDERS.items():
        if name := filters.pop(field, None):
            if (holder := model.objects.filter(name=name).first()) is None:
                raise ValidationError({field: f"There is no {field} named {name}."})
            filters[column] = holder.pk
    return Reservation.objects.filter(ledger.WRITTEN_OFF, **filters)
