import json
import sqlite3
from contextlib import closing

import pytest

from tests.upgrades import stored


def rows(path, columns=None):
    """Every table's rows, in these columns or else in all."""
    with closing(sqlite3.connect(path)) as database:
        tables = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
        columns = columns or {
            table: ", ".join(f'"{column[1]}"' for column in database.execute(f"PRAGMA table_info({table})"))
            for (table,) in database.execute(tables).fetchall()
        }
        return columns, {
            table: set(database.execute(f"SELECT {columns[table]} FROM {table}")) for table in columns
        }


def known_part(new, old):
    """A later release may add fields."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {name: known_part(value, old[name]) for name, value in new.items() if name in old}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(known_part, new, old))
    return new


@pytest.mark.parametrize("release", sorted(stored.RELEASES.iterdir()), ids=lambda folder: folder.name)
def test_a_releases_database_migrates_and_reads_back_whole(release, embedded):
    recorded = json.loads((release / "api.json").read_text())
    columns, before = rows(path := stored.restore(release, embedded))

    assert known_part(stored.answers(embedded, recorded["key"]), recorded["answers"]) == recorded["answers"]

    _, after = rows(path, columns)
    assert [table for table in before if not before[table] <= after[table]] == []
