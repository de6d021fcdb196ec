"""Writes many rows with one statement, without building a model instance for each.

Django's `bulk_update` costs about a millisecond of Python a row, which a herd cannot afford.
Rows are dicts with the same keys, named after the columns.
"""

from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter
from typing import Any

from django.db import connection, connections, models

from horus.core.db import sql
from horus.core.db.encrypted_fields import encrypt_rows
from horus.core.text import as_bytes

Row = Mapping[str, Any]

_POSTGRESQL_ROWS = "json_populate_recordset(NULL::{table}, %s)"


def insert(model: type[models.Model], rows: Sequence[Row], *, skip_duplicates: bool = False) -> int:
    """Columns that the rows leave out take their `db_default` or null. Returns the number inserted."""
    if not rows:
        return 0
    return _insert(model, rows, " ON CONFLICT DO NOTHING" if skip_duplicates else "")


def add_up(model: type[models.Model], rows: Sequence[Row]) -> None:
    """Add each row's numbers to those stored under its key, if any. Rows are locked in their keys' order."""
    if not rows:
        return
    table, keys = model._meta.db_table, [field.attname for field in model._meta.pk_fields]
    # SQLite's decimals are floats, whose errors would add up too.
    sums = (
        f"{field.attname} = ROUND({table}.{field.attname} + excluded.{field.attname}, "
        f"{getattr(field, 'decimal_places', 0)})"
        for field in model._meta.concrete_fields
        if field.attname not in keys
    )
    conflict = f" ON CONFLICT ({', '.join(keys)}) DO UPDATE SET {', '.join(sums)}"
    _insert(model, sorted(rows, key=itemgetter(*keys)), conflict)


def _insert(model: type[models.Model], rows: Sequence[Row], conflict: str) -> int:
    table, columns = model._meta.db_table, ", ".join(map(connection.ops.quote_name, rows[0]))
    if connection.vendor == "postgresql":
        source = f"SELECT {columns} FROM {_POSTGRESQL_ROWS.format(table=table)}"
    else:
        source = f"VALUES ({', '.join(['%s'] * len(rows[0]))})"
    return _execute(f"INSERT INTO {table} ({columns}) {source}{conflict}", model, rows, list(rows[0]))


def update(model: type[models.Model], rows: Sequence[Row]) -> None:
    """Each row holds its primary key and the new values. A row that was deleted stays deleted."""
    if not rows:
        return
    table, key = model._meta.db_table, model._meta.pk.attname
    columns = [column for column in rows[0] if column != key]
    quoted = list(map(connection.ops.quote_name, columns))
    if connection.vendor == "postgresql":
        changes = ", ".join(f"{column} = new.{column}" for column in quoted)
        match = f"FROM {_POSTGRESQL_ROWS.format(table=table)} AS new WHERE {table}.{key} = new.{key}"
    else:
        changes = ", ".join(f"{column} = %s" for column in quoted)
        match = f"WHERE {key} = %s"
    _execute(f"UPDATE {table} SET {changes} {match}", model, rows, [*columns, key])


def _execute(text: str, model: type[models.Model], rows: Sequence[Row], columns: list[str]) -> int:
    database = connections["default"]
    with sql.cursor(prepares=len(rows) <= sql.SMALL_BATCH) as cursor:
        if database.vendor == "postgresql":
            cursor.execute(text, [as_bytes(encrypt_rows(model, rows)).decode()])
        else:
            fields = {field.attname: field for field in model._meta.concrete_fields}
            values = [
                [fields[name].get_db_prep_save(row[name], database) for name in columns] for row in rows
            ]
            cursor.executemany(text, values)
        return int(cursor.rowcount)


def rows_of(instances: Iterable[models.Model]) -> list[Row]:
    return [
        {field.attname: getattr(instance, field.attname) for field in instance._meta.concrete_fields}
        for instance in instances
    ]
