"""Applies an operation to the rows that are ticked in a list, or to all that its filters leave."""

from collections.abc import Callable, Iterable
from typing import Any
from uuid import UUID

from django.contrib import admin, messages
from django.core.exceptions import BadRequest
from django.db.models import Q, QuerySet
from django.http import HttpRequest

from horus.accounts.models import Account
from horus.core.errors import NotFound, Refusal, explain
from horus_server.console.formats import counted
from horus_server.console.screens import actor

# Each row is a transaction of its own, inside one request.
MOST = 1000
_CAUSES_SHOWN = 3


def selected(request: HttpRequest, rows: QuerySet[Any]) -> list[UUID]:
    ids = list(rows.values_list("pk", flat=True)[: MOST + 1])
    if len(ids) > MOST:
        messages.error(request, f"Nothing was done: select at most {MOST:,} at a time.")
        return []
    return ids


def among(model: Any, ids: Iterable[str]) -> QuerySet[Any]:
    try:
        return model.objects.filter(pk__in=[UUID(id) for id in ids])  # type: ignore[no-any-return]
    except ValueError:
        raise BadRequest("An id is malformed.") from None


def apply(
    request: HttpRequest,
    rows: QuerySet[Any],
    done: str,
    act: Callable[[Account, UUID], object],
    unless: tuple[Q, str] | None = None,
) -> None:
    """`unless` picks the rows for which `act` would succeed and change nothing, and says why."""
    screen: Any = admin.site.get_model_admin(rows.model)
    ids, causes = selected(request, rows), []
    idle = set(rows.filter(unless[0], pk__in=ids).values_list("pk", flat=True)) if unless else set()
    for id in ids:
        try:
            if unless and id in idle:
                causes.append(unless[1])
            else:
                act(actor(request), id)
        except NotFound:
            causes.append("Deleted meanwhile.")
        except Refusal as refusal:
            causes.append(explain(refusal))
    if len(ids) > len(causes):
        messages.success(request, f"{done} {counted(len(ids) - len(causes), screen.noun)}.")
    if causes:
        distinct = " ".join(list(dict.fromkeys(causes))[:_CAUSES_SHOWN])
        messages.error(request, f"Left {counted(len(causes), screen.noun)} unchanged. {distinct}")
