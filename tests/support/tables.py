"""Reads every column of every table that the database itself lists, whatever the models say."""

from django.db import connection


def contents():
    """Each table's rows as a set. A row is its columns' names, each with its value as text."""
    tables = {}
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names(cursor):
            cursor.execute(f"SELECT * FROM {connection.ops.quote_name(table)}")
            names = [column[0] for column in cursor.description]
            tables[table] = {tuple(zip(names, map(_text, row), strict=True)) for row in cursor.fetchall()}
    return tables


def places_of(text):
    """The columns that hold it, in any case, as `table.column`."""
    return {
        f"{table}.{column}"
        for table, rows in contents().items()
        for row in rows
        for column, value in row
        if text.lower() in value.lower()
    }


def _text(value):
    return bytes(value).decode(errors="replace") if isinstance(value, bytes | memoryview) else str(value)
