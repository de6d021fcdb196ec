"""Applies an operation to the rows that are ticked in a list, or to all that its filters leave."""

from collections.abc import Callable, Iterable
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.core.exceptions import BadRequest
from django.db.models import QuerySet
from django.http import HttpRequest

from horus.accounts.models import Account
from horus.core.errors import Refusal, explain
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
    request: HttpRequest, rows: QuerySet[Any], done: str, act: Callable[[Account, UUID], object]
) -> None:
    noun, ids = str(rows.model._meta.verbose_name), selected(request, rows)
    causes = []
    for id in ids:
        try:
            act(actor(request), id)
        except Refusal as refusal:
            causes.append(explain(refusal))
    if len(ids) > len(causes):
        messages.success(request, f"{done} {counted(len(ids) - len(causes), noun)}.")
    if causes:
        distinct = " ".join(list(dict.fromkeys(causes))[:_CAUSES_SHOWN])
        messages.error(request, f"Left {counted(len(causes), noun)} unchanged. {distinct}")
