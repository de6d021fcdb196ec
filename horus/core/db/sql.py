"""Runs the few named statements that the ORM cannot say, or cannot say cheaply enough."""

import json
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, NamedTuple
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, connection, connections


class Dialects(NamedTuple):
    postgresql: str
    sqlite: str


# Planning is most of the cost of a statement for this few rows. For more, a plan of its own pays.
SMALL_BATCH = 50


def rows(statement: str | Dialects, **parameters: Any) -> list[tuple[Any, ...]]:
    return _fetch(statement, parameters, prepares=False)


def prepared_rows(statement: str | Dialects, **parameters: Any) -> list[tuple[Any, ...]]:
    """For a frequent statement that takes longer to plan than to run, and whose plan suits any values."""
    return _fetch(statement, parameters, prepares=True)


def cursor(*, prepares: bool) -> Any:
    database = connections[DEFAULT_DB_ALIAS]
    # SQLite's driver keeps every statement by itself.
    return getattr(database, "preparing_cursor", database.cursor)() if prepares else database.cursor()


def _fetch(statement: str | Dialects, parameters: Any, *, prepares: bool) -> list[tuple[Any, ...]]:
    text = statement if isinstance(statement, str) else getattr(statement, connection.vendor)
    with cursor(prepares=prepares) as opened:
        opened.execute(text, parameters or None)
        return list(opened.fetchall())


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
