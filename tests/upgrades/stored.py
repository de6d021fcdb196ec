"""A release's database as SQL, and what the API said of it then."""

import json
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psycopg

from tests.support.servers.services import find_program

RELEASES = Path(__file__).parent / "releases"


class SQLite:
    COLUMNS = """
        SELECT t.name, c.name FROM sqlite_schema AS t, pragma_table_info(t.name) AS c
        WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite%'
    """

    def __init__(self, path):
        self.path = Path(path)

    def connect(self):
        return closing(sqlite3.connect(self.path))

    def dump(self):
        with self.connect() as database:
            return "\n".join(database.iterdump()) + "\n"

    def restore(self, script):
        self.path.parent.mkdir()
        with self.connect() as database:
            database.executescript(script)


class PostgreSQL:
    COLUMNS = "SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = 'public'"

    def __init__(self, url):
        self.url = url

    def connect(self):
        return psycopg.connect(self.url)

    def dump(self):
        command = [find_program("pg_dump"), "--inserts", "--no-owner", self.url]
        script = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        # Without comments and psql's own commands, any client can run it.
        return re.sub(r"^(--.*|\\(un)?restrict .*|)\n", "", script, flags=re.MULTILINE)

    def restore(self, script):
        with self.connect() as database:
            database.execute(script)


def database_of(deployment):
    url = deployment.env.get("DATABASE_URL")
    return PostgreSQL(url) if url else SQLite(deployment.folder / "data/horus.sqlite3")


def columns(database):
    by_table = {}
    with database.connect() as connection:
        for table, column in connection.execute(database.COLUMNS):
            by_table.setdefault(table, []).append(column)
    return by_table


def rows(database, columns_by_table):
    with database.connect() as connection:
        return {
            table: set(connection.execute(f"SELECT {', '.join(map(_as_text, names))} FROM {table}"))
            for table, names in columns_by_table.items()
        }


def _as_text(column):
    return f'CAST("{column}" AS text)'


def answers(deployment, key):
    command = [sys.executable, Path(__file__).parent / "reading.py", key]
    done = subprocess.run(command, env=deployment.env | {"SECRET_KEY": "new"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
