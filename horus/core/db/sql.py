"""Runs the few named statements that the ORM cannot say, or cannot say cheaply enough."""

import json
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Any, NamedTuple
from uuid import UUID

from django.db import connection


class Dialects(NamedTuple):
    postgresql: str
    sqlite: str


def rows(statement: str | Dialects, **parameters: Any) -> list[tuple[Any, ...]]:
    return _fetch(connection.cursor, statement, parameters)


def prepared_rows(statement: str | Dialects, **parameters: Any) -> list[tuple[Any, ...]]:
    """For a frequent statement that takes longer to plan than to run, and whose plan suits any values.

    PostgreSQL may keep one plan until the tables are next analyzed.
    """
    # SQLite's driver keeps every statement by itself.
    return _fetch(getattr(connection, "preparing_cursor", connection.cursor), statement, parameters)


def _fetch(
    open_cursor: Callable[[], Any], statement: str | Dialects, parameters: Any
) -> list[tuple[Any, ...]]:
    text = statement if isinstance(statement, str) else getattr(statement, connection.vendor)
    with open_cursor() as cursor:
        cursor.execute(text, parameters or None)
        return list(cursor.fetchall())


def array(numbers: Iterable[int]) -> str:
    """A parameter that both databases can unpack as JSON."""
    return json.dumps(list(numbers))


def parameter(value: datetime) -> Any:
    return connection.ops.adapt_datetimefield_value(value)


# SQLite hands times and ids back as text.


def moment(value: datetime | str | None) -> datetime | None:
    if isinstance(value, str):
        value = datetime.fromisoformat(value)
    return value and value.replace(tzinfo=UTC)


def uuid(value: UUID | str) -> UUID:
    return UUID(value) if isinstance(value, str) else value
