"""Keeps a list of rows small in memory, however much text each row holds."""

from collections.abc import Iterator
from typing import Any, TypeVar

from django.db.models import Expression, JSONField, Model, QuerySet, TextField, Value
from django.db.models.functions import Cast, Coalesce, Length

M = TypeVar("M", bound=Model)

# The database reads a value to measure it, so it is not asked about many more rows than will fit.
MEASURED_FIRST = 16
GROWTH = 8


def long_columns(rows: QuerySet[M]) -> list[str]:
    """The text and JSON columns that these rows would load, with those of `select_related`."""
    names, are_deferred = rows.query.deferred_loading
    columns = _long_columns(rows.model, rows.query.select_related)
    return [column for column in columns if (column in names) != are_deferred]


def _long_columns(model: Any, joined: Any) -> Iterator[str]:
    yield from (field.name for field in model._meta.fields if isinstance(field, TextField | JSONField))
    for name, further in joined.items() if isinstance(joined, dict) else ():
        related = model._meta.get_field(name).related_model
        yield from (f"{name}__{column}" for column in _long_columns(related, further))


def keys_and_sizes(rows: QuerySet[M]) -> Iterator[tuple[Any, int]]:
    """Each row's key and the characters in its long columns, newest first. No row is loaded."""
    size: Expression = Value(0)
    for column in long_columns(rows):
        size += Coalesce(Length(Cast(column, TextField())), 0)
    sizes = older = rows.order_by("-pk").values_list("pk", size)
    count = MEASURED_FIRST
    while batch := list(older[:count]):
        yield from batch
        if len(batch) < count:
            return
        older, count = sizes.filter(pk__lt=batch[-1][0]), count * GROWTH
