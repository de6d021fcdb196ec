"""Queries that are compiled and planned once. For a few rows, those two cost more than all the rest.

    @compiled
    def _names(ids: Any) -> QuerySet[Any, Any]:
        return Job.objects.filter(pk__among=ids).values_list("pk", "name")

    for id, name in _names(job_ids): ...

The function is called once, with a stand-in for each argument. So it may only use them as values in lookups.
"""

import inspect
from collections.abc import Callable, Iterable, Sequence, Sized
from datetime import datetime
from functools import cache, wraps
from typing import Any, NamedTuple, TypeVar
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, connection, models

from horus.core.db import sql
from horus.core.encryption import configured_keys

M = TypeVar("M", bound=models.Model)
Row = Sequence[Any]


class Parameter(NamedTuple):
    """Stands in a compiled query's parameters until there is a value."""

    position: int
    encode: Callable[[Any], Any]


class Argument(models.Expression):
    def __init__(self, position: int) -> None:
        super().__init__()
        self.position = position

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        return "%s", [Parameter(self.position, _encode)]


def compiled(build: Callable[..., "models.QuerySet[Any, Any]"]) -> Callable[..., list[Row]]:
    """`build` must end in `values_list`. A plan is kept only for a few ids, where one suits all values."""

    # The converters differ while columns are encrypted.
    @cache
    def compile_for(vendor: str, is_encrypted: bool) -> tuple[Any, str, list[Parameter], Any]:
        arguments = map(Argument, range(len(inspect.signature(build).parameters)))
        compiler: Any = build(*arguments).query.get_compiler(DEFAULT_DB_ALIAS)
        text, operands = compiler.as_sql()
        # A plan can use a partial index only if it sees the constants.
        quote = compiler.connection.schema_editor().quote_value
        text %= tuple("%s" if isinstance(each, Parameter) else quote(each) for each in operands)
        parameters = [each for each in operands if isinstance(each, Parameter)]
        return compiler, text, parameters, compiler.get_converters([each[0] for each in compiler.select])

    @wraps(build)
    def rows(*values: Any) -> list[Row]:
        compiler, text, parameters, converters = compile_for(connection.vendor, bool(configured_keys()))
        sizes = [len(value) for value in values if isinstance(value, Sized) and not isinstance(value, str)]
        with sql.cursor(prepares=bool(sizes) and max(sizes) <= sql.SMALL_BATCH) as cursor:
            cursor.execute(text, [encode(values[position]) for position, encode in parameters])
            found = cursor.fetchall()
        return list(compiler.apply_converters(found, converters) if converters else found)

    return rows


@cache
def columns(model: type[models.Model], path: str = "") -> list[str]:
    """All of a model's, for `values_list`. The path leads to it from another, as `tenant__` does."""
    return [path + field.attname for field in model._meta.concrete_fields]


def instance(model: type[M], values: Iterable[Any]) -> M:
    """From the values of its `columns`."""
    return model.from_db(DEFAULT_DB_ALIAS, columns(model), list(values))


def _encode(value: Any) -> Any:
    if isinstance(value, datetime):
        return sql.parameter(value)
    return value.hex if isinstance(value, UUID) else value
