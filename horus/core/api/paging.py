"""Lists are newest first. Ids sort by age, so the cursor is simply the last id of the page."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar
from uuid import UUID

from django.conf import settings
from django.db.models import IntegerField, Model, QuerySet
from django.utils.encoding import escape_uri_path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request

from horus.core.db.row_sizes import keys_and_sizes
from horus.core.links import link

M = TypeVar("M", bound=Model)
F = TypeVar("F", bound=Callable[..., Any])

MAX_PAGE_CHARACTERS = 2_000_000


class PageQuery(serializers.Serializer[Any]):
    limit = serializers.IntegerField(
        default=100,
        min_value=1,
        max_value=1000,
        help_text="A page of large items holds fewer. Follow `next`.",
    )
    cursor = serializers.UUIDField(required=False, help_text="Follow `next` rather than set this.")


class NumberedPageQuery(PageQuery):
    """For a table whose ids are counted up."""

    cursor = serializers.IntegerField(  # type: ignore[assignment]
        required=False, min_value=0, max_value=2**31 - 1, help_text="Follow `next` rather than set this."
    )


def query_of(request: Request, shape: type[serializers.Serializer[Any]]) -> dict[str, Any]:
    query = shape(data=request.query_params)
    query.is_valid(raise_exception=True)
    return dict(query.validated_data)


def page(request: Request, rows: QuerySet[M]) -> tuple[list[M], str | None]:
    """The requested page of the rows, and the address of the next one."""
    query = query_of(
        request, NumberedPageQuery if isinstance(rows.model._meta.pk, IntegerField) else PageQuery
    )
    if "cursor" in query:
        rows = rows.filter(pk__lt=query["cursor"])
    keys, has_more = _keys_that_fit(rows, query["limit"])
    return _load(rows, keys), _address(request, keys[-1]) if has_more else None


def first_page(rows: QuerySet[M], limit: int) -> list[M]:
    """For a list inside another answer, which has no next page."""
    keys, _ = _keys_that_fit(rows, limit)
    return _load(rows, keys)


def _load(rows: QuerySet[M], keys: list[UUID]) -> list[M]:
    return list(rows.filter(pk__among=keys).order_by("-pk"))


def _keys_that_fit(rows: QuerySet[M], limit: int) -> tuple[list[UUID], bool]:
    """The keys of a page, which has at least one row however large, and whether more rows follow."""
    keys: list[UUID] = []
    characters = 0
    for key, size in keys_and_sizes(rows):
        characters += size
        if len(keys) == limit or (keys and characters > MAX_PAGE_CHARACTERS):
            return keys, True
        keys.append(key)
    return keys, False


def _address(request: Request, cursor: UUID) -> str:
    query = request.query_params.copy()
    query["cursor"] = str(cursor)
    path = f"{escape_uri_path(request.path)}?{query.urlencode()}"
    return link(path) if settings.HORUS_PUBLIC_URL else request.build_absolute_uri(path)


def page_schema(
    operation_id: str, key: str, item: type[serializers.Serializer[Any]], query: type = PageQuery, **more: Any
) -> Callable[[F], F]:
    """Describes to OpenAPI a route that answers with a page of these items, under `key`."""
    return extend_schema(operation_id=operation_id, parameters=[query], responses=_page_of(key, item, **more))


@cache
def _page_of(key: str, item: type[serializers.Serializer[Any]], **more: Any) -> type:
    """Routes that list the same items share one, since OpenAPI knows a shape by its name."""
    fields = {key: item(many=True), "next": serializers.URLField(allow_null=True), **more}
    return type(f"{item.__name__.removesuffix('Serializer')}Page", (serializers.Serializer,), fields)
