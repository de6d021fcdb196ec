"""Keeps a list of rows small in memory, however much text each row holds."""

from collections.abc import Iterator
from typing import Any, TypeVar

from django.db.models import Func, IntegerField, JSONField, Model, QuerySet, TextField, Value

M = TypeVar("M", bound=Model)

# The database reads a value to measure it, so it is not asked about many more rows than will fit.
MEASURED_FIRST = 16
GROWTH = 8


class Characters(Func):
    """In all these columns. It is one flat node, since Django takes longer over a sum than the database."""

    template = "COALESCE(LENGTH(CAST(%(expressions)s AS text)), 0)"
    arg_joiner = " AS text)), 0) + COALESCE(LENGTH(CAST("
    output_field = IntegerField()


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
    size = Characters(*columns) if (columns := long_columns(rows)) else Value(0)
    sizes = older = rows.order_by("-pk").values_list("pk", size)
    count = MEASURED_FIRST
    while batch := list(older[:count]):
        yield from batch
        if len(batch) < count:
            return
        older, count = sizes.filter(pk__lt=batch[-1][0]), count * GROWTH
